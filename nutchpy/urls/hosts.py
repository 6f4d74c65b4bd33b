"""Which hosts belong together."""

import ipaddress
import zlib
from functools import cache, lru_cache
from typing import Any

PARTITIONS = 1024

# `host_of` and `site_of` for whole tables. A test holds each pair to the same answers.
AUTHORITY_SQL = "split_part(url, '/', 3)"
HOST_SQL = f"""CASE
    WHEN NOT (contains({AUTHORITY_SQL}, ':') OR ends_with({AUTHORITY_SQL}, '.'))
    THEN {AUTHORITY_SQL}
    WHEN starts_with({AUTHORITY_SQL}, '[') THEN split_part({AUTHORITY_SQL}, ']', 1) || ']'
    ELSE rtrim(split_part({AUTHORITY_SQL}, ':', 1), '.') END"""
SITE_SQL = "CASE WHEN starts_with(host, 'www.') THEN substr(host, 5) ELSE host END"

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def origin_of(url: str) -> str:
    """Scheme, host and port of a normalised URL."""
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """The host of a normalised URL, without its port or a final dot."""
    authority = url[url.index(":") + 3 : url.index("/", 8)]
    if authority.startswith("["):
        return authority[: authority.index("]") + 1]
    return authority.partition(":")[0].removesuffix(".")


def site_of(host: str) -> str:
    """The name under which politeness and scope know a host: `www.` makes no difference."""
    return host.removeprefix("www.")


@lru_cache(maxsize=65_536)
def domain_of(host: str) -> str:
    """The registered domain, or the host itself where it has none."""
    site = site_of(host)
    return site if is_ip_address(site) else _suffixes().privatesuffix(site) or site


def partition_of(host: str) -> int:
    """A stable hash of the registered domain; one fetch task owns each bucket."""
    return zlib.crc32(domain_of(host).encode()) % PARTITIONS


def has_public_suffix(host: str) -> bool:
    return _suffixes().privatesuffix(host, accept_unknown=False) is not None


def is_ip_address(host: str) -> bool:
    """Whether a normalised host is an address. Only IPv4 can have a numeric last label."""
    return host.startswith("[") or host.rpartition(".")[2].isdigit()


def is_private_address(address: str) -> bool:
    """Whether an IP address is anything but an ordinary one on the public internet."""
    ip = ipaddress.ip_address(address.strip("[]"))
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return True
        wraps_ipv4 = ip in _NAT64 or int(ip) < 2**32
        ip = ipaddress.IPv4Address(ip.packed[-4:]) if wraps_ipv4 else ip
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or ip
    return not ip.is_global or ip.is_multicast


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # reads its bundled list, which takes a while

    return PublicSuffixList()
