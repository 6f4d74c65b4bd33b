"""Looks up host names, and hands out only addresses that may be dialled."""

import asyncio
import errno
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from nutchpy.reasons import Reason
from nutchpy.urls.hosts import is_ip_address, is_private_address

_QUICK_LOOKUPS, _QUICK_SECONDS = 64, 0.1
_LIFETIME = 300.0
_MAX_NAMES = 20_000


class Lookup(NamedTuple):
    addresses: list[str]  # as they stand in a URL
    failure: str | None
    expires: float


class Resolver:
    """Uses the system's own resolver, which alone knows about VPNs and the hosts file.

    A name server gets only so many questions at once. One that goes unanswered keeps its thread,
    but soon gives up its place, so that dead names do not hold up the rest.
    """

    def __init__(self, may_be_private: Callable[[str], bool], most_at_once: int) -> None:
        self.may_be_private = may_be_private
        self._threads = ThreadPoolExecutor(most_at_once)
        self._quick = asyncio.Semaphore(_QUICK_LOOKUPS)
        self._known: dict[str, Lookup] = {}

    async def look_up(self, host: str) -> Lookup:
        found = self._known.get(host)
        if found is None or found.expires < time.monotonic():
            found = self._known[host] = await self._permitted(host)
            if len(self._known) > _MAX_NAMES:
                del self._known[next(iter(self._known))]
        return found

    def forget(self, host: str) -> None:
        self._known.pop(host, None)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _permitted(self, host: str) -> Lookup:
        addresses = [host] if is_ip_address(host) else await self._ask(host)
        failure = Reason.PRIVATE_ADDRESS if addresses else Reason.DNS
        if not self.may_be_private(host.removesuffix(".")):
            addresses = [address for address in addresses if not is_private_address(address)]
        return Lookup(addresses, None if addresses else failure, time.monotonic() + _LIFETIME)

    async def _ask(self, host: str) -> list[str]:
        async with self._quick:
            answer = asyncio.get_running_loop().run_in_executor(self._threads, _addresses, host)
            await asyncio.wait([answer], timeout=_QUICK_SECONDS)
        return await answer


def _addresses(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host.encode(), 0, type=socket.SOCK_STREAM)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise  # this machine's trouble, not the site's
        return []
    return [
        f"[{place[0]}]" if family == socket.AF_INET6 else str(place[0])
        for family, _, _, _, place in found
    ]
