"""A real HTTP server on loopback that records what it is asked."""

import itertools
import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import AF_INET, AF_INET6


@dataclass
class Request:
    path: str
    headers: Message
    began: float
    answered: float | None = None
    method: str = "GET"
    body: bytes = b""
    was_held: bool = False


def html(*links, title="Page", text="", head=""):
    anchors = "".join(f'<a href="{link}">to {link}</a> ' for link in links)
    return f"<!doctype html><title>{title}</title>{head}<body><p>{text}</p>{anchors}"


def reply(body="", status=200, wait=0, **headers):
    """An answer for `Site.serve`. Underscores in header names become hyphens."""
    data = body.encode() if isinstance(body, str) else body
    headers = {"Content_Type": "text/html", "Content_Length": len(data)} | headers

    def answer(handler):
        if wait:
            time.sleep(wait)
        handler.send_response(status)
        for name, value in headers.items():
            for one in value if isinstance(value, list) else [value]:
                if one is not None:
                    handler.send_header(name.replace("_", "-"), str(one))
        handler.record.answered = time.time()
        handler.end_headers()
        handler.wfile.write(data)

    return answer


def redirect(location, status=302, **headers):
    return reply(status=status, Location=location, **headers)


def raw(*pieces, pause=0):
    """Bytes as given, then the connection closes."""

    def answer(handler):
        handler.close_connection = True
        for piece in itertools.chain.from_iterable(
            [piece] if isinstance(piece, bytes) else piece() for piece in pieces
        ):
            handler.wfile.write(piece)
            time.sleep(pause)

    return answer


class Site:
    def __init__(self, address="127.0.0.1", tls=None):
        self.log = []
        self.answers = {}
        self.allowance = math.inf  # later requests are held, so a crawl cannot outrun its test
        self.fallback = reply("Not here", 404)
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                self.record = Request(self.path, self.headers, time.time(), method=self.command)
                self.record.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.log.append(self.record)
                while len(site.log) > site.allowance:
                    self.record.was_held = True
                    time.sleep(0.01)
                answers = site.answers.get(self.path) or [site.fallback]
                (answers.pop(0) if len(answers) > 1 else answers[0])(self)

            do_POST = do_PUT = do_GET

            def handle(self):
                with suppress(OSError):
                    super().handle()

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            address_family = AF_INET6 if ":" in address else AF_INET
            request_queue_size = 256

            def server_bind(self):  # the standard one looks its own name up
                self.socket.bind(self.server_address)

        self._server = Server((address, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.socket.getsockname()[1]
        self.host = f"[{address}]" if ":" in address else address
        self.url = f"http{'s' if tls else ''}://{self.host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def serve(self, path, *answers):
        """The answers are given in turn, and the last one from then on."""
        self.answers[path] = [item if callable(item) else reply(item) for item in answers]

    @property
    def requested(self):
        return [request.path for request in self.log]

    @property
    def pages_requested(self):
        return sorted(path for path in self.requested if path != "/robots.txt")

    def shortest_gap(self):
        """From an answer to the next request. A held one may have been given up meanwhile."""
        return min(
            b.began - (a.began if a.was_held else a.answered or a.began)
            for a, b in itertools.pairwise(self.log)
        )

    def most_at_once(self):
        return most_at_once(self.log)

    def close(self):
        self.allowance = math.inf
        self._server.shutdown()
        self._server.server_close()


def most_at_once(log):
    events = sorted([(r.began, 1) for r in log] + [(r.answered, -1) for r in log])
    return max(itertools.accumulate(change for _, change in events))
