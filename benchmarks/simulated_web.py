"""Many small hosts on loopback, in one process, that watch how politely they are crawled."""

import asyncio
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

import uvloop

from benchmarks import faults
from benchmarks.nginx import free_port

_FILLER = "A small page of plain words. " * 60


@dataclass
class Web:
    hosts: int
    reply_seconds: float = 0
    troubled: bool = False  # of 40 hosts two refuse, one stalls at once, one after robots.txt
    linked_pages: int = 0  # if set, each host is a tree of this many pages, a tenth of them faulty
    port: int = field(default_factory=free_port)
    seen: dict = field(default_factory=dict)  # filled in when the servers have stopped

    def address(self, number: int) -> str:
        return f"127.1.{number // 250}.{number % 250 + 1}"

    def trouble(self, number: int) -> str | None:
        kinds = {0: "refuses", 1: "refuses", 2: "stalls", 3: "stalls_on_pages"}
        return kinds.get(number % 40) if self.troubled else None

    def urls(self, pages: int) -> Iterator[str]:
        for number in range(self.hosts):
            yield from (f"http://{self.address(number)}:{self.port}/{n}\n" for n in range(pages))

    @contextmanager
    def serving(self) -> Iterator[None]:
        command = [sys.executable, "-m", __name__, json.dumps(asdict(self))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            server.stdout.readline()
            yield
            self.seen = json.loads(server.communicate()[0])


class _Connection(asyncio.Protocol):
    def __init__(self, web: Web, number: int, last_activity: dict[int, float]) -> None:
        self.web, self.number, self.last_activity = web, number, last_activity
        self.received = b""

    def connection_made(self, transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        if not self.received.endswith(b"\r\n\r\n"):
            return
        path, self.received = self.received.split(b" ", 2)[1].decode(), b""
        now, seen = time.monotonic(), self.web.seen
        gap = now - self.last_activity.get(self.number, -1e9)
        seen["shortest_gap"] = min(seen["shortest_gap"], gap)
        self.last_activity[self.number] = now
        trouble = self.web.trouble(self.number)
        if trouble == "stalls" or (trouble and path != "/robots.txt"):
            return
        asyncio.get_running_loop().call_later(self.web.reply_seconds, self.answer, path)

    def answer(self, path: str) -> None:
        if self.transport.is_closing():
            return
        self.last_activity[self.number] = time.monotonic()
        if path == "/robots.txt":
            self.transport.write(faults.response(b""))
            return
        self.web.seen["pages"] += 1
        page = int(path[1:])
        children = range(10 * page + 1, min(10 * page + 11, self.web.linked_pages))
        links = "".join(f"<a href=/{child}>Page</a>" for child in (0, *children))
        body = f"<title>{self.number}{path}</title><p>{_FILLER}{links}".encode()
        if fault := self.web.linked_pages and faults.due(self.number, page, self.web.linked_pages):
            fault.answer(self.transport, path, body)
        else:
            self.transport.write(faults.response(body))


async def _serve(web: Web) -> None:
    loop, last_activity = asyncio.get_running_loop(), {}
    web.seen = {"pages": 0, "shortest_gap": 1e9}
    servers = [
        await loop.create_server(
            lambda number=number: _Connection(web, number, last_activity),
            web.address(number),
            web.port,
        )
        for number in range(web.hosts)
        if web.trouble(number) != "refuses"
    ]
    print(len(servers), flush=True)
    await loop.run_in_executor(None, sys.stdin.read)
    print(json.dumps(web.seen))


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(_serve(Web(**json.loads(sys.argv[1]))))
