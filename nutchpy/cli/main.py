"""Signals and exit statuses. Status 1 means "nothing is due", so nothing else may end with it."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from nutchpy.errors import FAILED, INTERRUPTED
from nutchpy.runtime.tuning import tune_process

_SECONDS_TO_STOP = 1.6


def main() -> NoReturn:
    try:
        _stop_on_signals()
        tune_process()
        from nutchpy.cli.app import run

        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:  # as after `| head`
        status = 0
    except BaseException:  # a bug keeps its traceback
        traceback.print_exc()
        status = FAILED
    _exit(status)


def _exit(status: int) -> NoReturn:
    """At once: all is saved, and a name look-up or a query may still be holding a thread."""
    with suppress(OSError):
        if status == INTERRUPTED:
            restore_cursor = "\x1b[?25h\n" if sys.stderr.isatty() else ""
            message = "Stopped. Everything so far is saved: run the same command to go on."
            print(restore_cursor + message, file=sys.stderr)
        sys.stderr.flush()
    os._exit(status)


def _stop_on_signals() -> None:
    def interrupt(*_: object) -> None:
        for name in (signal.SIGINT, signal.SIGTERM):  # a second one must not cut the saving short
            signal.signal(name, signal.SIG_IGN)
        raise KeyboardInterrupt

    # Python runs handlers only between its own instructions, and a large sort has none.
    waker, listener = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.detach())

    def enforce() -> None:
        listener.recv(1)
        time.sleep(_SECONDS_TO_STOP)
        _exit(INTERRUPTED)

    threading.Thread(target=enforce, daemon=True).start()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, interrupt)
