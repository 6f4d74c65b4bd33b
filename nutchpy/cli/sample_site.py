"""The demo's site: a few pages, and one of each thing that a crawler meets."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TREES = {
    "oak": "Oaks live for centuries, and their acorns feed jays, squirrels and wild boar.",
    "birch": "The birch is a pioneer: its light seeds are the first to settle on bare ground.",
    "hazel": "Hazel flowers in late winter, and its nuts ripen in September.",
    "walnut": "A walnut tree gives dark timber, and nuts that keep through the winter.",
}
_HOME = """<h1>A field guide to trees</h1>
<p><a href="/trees/?utm_source=home">All trees</a>, <a href="/oak">the oak</a>,
<a href="/print/oak">the oak for printing</a>, <a href="/trees/elm">the elm</a>,
<a href="/staff/rota">staff only</a>, <a href="/map.png">a map</a>,
<a href="https://example.org/">another site</a>"""


def _page(title: str, body: str, head: str = "") -> str:
    return f'<!doctype html><html lang="en"><title>{title}</title>{head}<body>{body}'


_PAGES = {
    "/robots.txt": "User-agent: *\nDisallow: /staff/\n",
    "/": _page("A field guide to trees", _HOME),
    "/trees/": _page("All trees", "".join(f'<li><a href="{n}">{n.title()}</a>' for n in _TREES)),
    "/print/oak": _page("Oak", _TREES["oak"], '<link rel="canonical" href="/trees/oak">'),
} | {
    f"/trees/{name}": _page(name.title(), f'<p>{text}<p><a href="./">All trees</a>')
    for name, text in _TREES.items()
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = _PAGES.get(self.path, "").encode()
        self.send_response(301 if self.path == "/oak" else 200 if body else 404)
        if self.path == "/oak":
            self.send_header("Location", "/trees/oak")
        self.send_header("Content-Type", "text/plain" if "robots" in self.path else "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve_sample_site() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
