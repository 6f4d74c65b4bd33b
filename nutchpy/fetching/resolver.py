"""Name look-ups, and the rule that keeps a crawl out of private networks."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from aiohttp.abc import AbstractResolver, ResolveResult

from nutchpy.urls.hosts import is_private_address

# Dead name servers hold a thread for many seconds, and the event loop's own pool has only four.
_LOOKUP_THREADS = 64


class PrivateAddressError(Exception):
    """Not an `OSError`, which aiohttp would report as a failed look-up."""


class GuardedResolver(AbstractResolver):
    """Hands out only addresses that may be dialled, so no second look-up can answer otherwise."""

    def __init__(self, may_be_private: Callable[[str], bool]) -> None:
        self._may_be_private = may_be_private
        self._threads = ThreadPoolExecutor(_LOOKUP_THREADS)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await asyncio.get_running_loop().run_in_executor(
            self._threads, socket.getaddrinfo, host.encode(), port, family, socket.SOCK_STREAM
        )
        allowed = [
            ResolveResult(
                hostname=host,
                host=str(address[0]),
                port=port,
                family=kind,
                proto=protocol,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for kind, _, protocol, _, address in found
            if self.permits(host, str(address[0]))
        ]
        if not allowed:
            raise PrivateAddressError(host)
        return allowed

    def permits(self, host: str, address: str) -> bool:
        return self._may_be_private(host.removesuffix(".")) or not is_private_address(address)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
