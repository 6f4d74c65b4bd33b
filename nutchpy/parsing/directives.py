"""What a page asks of crawlers, in meta tags and headers."""

import re

_WITH_VALUE = re.compile(r"max-[a-z-]{1,20}\s*:\s*[^\s,;]*|unavailable_after\s*:[^,;]*")
_CANONICAL_LINK = re.compile(r'<([^<>]*)>[^<]{0,200}?;\s*rel="?canonical\b', re.IGNORECASE)


def robots_directives(agent: str, metas: list[tuple[str, str]], header: str) -> tuple[bool, bool]:
    """Noindex and nofollow, from what is addressed to every crawler or to this one."""
    agent = agent.lower()
    words = set()
    for name, content in metas:
        if name in ("robots", agent):
            words.update(re.split(r"[\s,;]+", content.lower().replace(": ", ":")))
    for line in header.lower().splitlines():
        addressee = agent
        for part in _WITH_VALUE.sub(" ", line).split(","):
            name, colon, rest = part.strip().partition(":")
            if colon and " " not in name:
                addressee, part = name, rest
            if addressee in (agent, "robots", "*") and ":" not in part:
                words.update(part.replace(";", " ").split())
    return bool(words & {"noindex", "none"}), bool(words & {"nofollow", "none"})


def canonical_in_header(link_header: str) -> str | None:
    match = _CANONICAL_LINK.search(link_header) if link_header else None
    return match[1] if match else None
