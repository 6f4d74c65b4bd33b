"""Settings for processes that are nutchpy's own: the command and its workers."""

import ctypes
import gc
import os
import sys
import traceback
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_OPEN_FILES = 10_240


class _NoPandasForArrow:
    """Arrow imports pandas, if it is installed, only to see whether a list is one of its types.

    That costs each process 0.3 s and 50 MB. A plug-in or a library that imports it still gets it.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            frames = traceback.walk_stack(sys._getframe(1))
            modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
            importer = next((module for module in modules if "importlib" not in module), "")
            if importer.startswith("nutchpy."):
                raise ModuleNotFoundError(name=name)


def tune_process() -> None:
    sys.meta_path.insert(0, _NoPandasForArrow())
    # Pages make many short-lived objects and hardly any cycles.
    gc.set_threshold(50_000, 20, 20)
    # Arrow loads NumPy if it is installed, whose idle threads would spin at each start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform != "win32":
        import resource

        # The usual 1,024 open files are too few for a broad crawl, and a process may ask for more.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard)
        if 0 < soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # one heap to keep, not two
        # glibc would give each parsed tree's memory back to the kernel, and fault it in again
        # for the next page, which takes longer than the parsing.
        with suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_TRIM_THRESHOLD, 64 * 1024**2)
            mallopt(_M_MMAP_THRESHOLD, 16 * 1024**2)
            mallopt(_M_ARENA_MAX, 2)  # each further heap would keep that much too
