"""A web of manuals under meaningless file names, and topics labelled by their publishers."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin

import lxml.html

from benchmarks import manuals

OFFICE = Path("/usr/share/libreoffice/help")
PACKAGES = f"{manuals.PACKAGES} {manuals.OTHER_PACKAGES} libreoffice-help-vi libreoffice-help-zh-cn"
MANUALS = {
    "python": manuals.PYTHON,
    "postgresql": manuals.POSTGRESQL,
    **dict(zip(("django", "git", "sqlite"), manuals.OTHER_MANUALS, strict=True)),
    **{f"handbook-{name}": manuals.HANDBOOK / name for name in ("en-US", "vi-VN", "zh-CN")},
    **{f"office-{name}": OFFICE / name for name in ("vi", "zh-CN")},
}


@dataclass(frozen=True)
class Topic:
    """The pages in a folder of a manual, or those whose "Up" links lead to one page."""

    name: str
    manual: str
    root: str

    def holds(self, path: str, parents: dict[str, str | None]) -> bool:
        if self.root.endswith("/"):
            return path.startswith(self.root)
        parent = parents.get(path)
        return path == self.root or (parent not in (None, path) and self.holds(parent, parents))


TUNED_ON = [
    Topic("Python: C API", "python", "c-api/"),
    Topic("PostgreSQL: Client Interfaces", "postgresql", "client-interfaces.html"),
    Topic("Django: GeoDjango", "django", "ref/contrib/gis/"),
    Topic("LibreOffice: Chart (vi)", "office-vi", "text/schart/"),
    Topic("LibreOffice: Impress (zh)", "office-zh-CN", "text/simpress/"),
    Topic("PostgreSQL: Internals", "postgresql", "internals.html"),
    Topic("Python: Unix Services", "python", "library/unix.html"),
    Topic("LibreOffice: Writer (vi)", "office-vi", "text/swriter/"),
]
HELD_OUT = [
    Topic("PostgreSQL: Server Programming", "postgresql", "server-programming.html"),
    Topic("PostgreSQL: Server Administration", "postgresql", "admin.html"),
    Topic("Python: Internet Protocols", "python", "library/internet.html"),
    Topic("SQLite: C Interface", "sqlite", "c3ref/"),
    Topic("LibreOffice: Math (vi)", "office-vi", "text/smath/"),
    Topic("LibreOffice: Calc (vi)", "office-vi", "text/scalc/"),
    Topic("LibreOffice: Basic (zh)", "office-zh-CN", "text/sbasic/"),
    Topic("LibreOffice: Base (zh)", "office-zh-CN", "text/sdatabase/"),
]
NEW = [
    Topic("Python: Text Processing", "python", "library/text.html"),
    Topic("Django: Models and databases", "django", "topics/db/"),
    Topic("PostgreSQL: The SQL Language", "postgresql", "sql.html"),
    Topic("LibreOffice: Draw (zh)", "office-zh-CN", "text/sdraw/"),
]


def disguised(path: str) -> str:
    return f"{int(hashlib.sha256(path.encode()).hexdigest()[:12], 16)}.html"


def build(name: str, folder: Path) -> dict[str, str | None]:
    """Copy what links reach of a manual. Returns each page's "Up" page, by their real paths."""
    record = folder / "parents.json"
    if record.exists():
        return json.loads(record.read_text())
    source = manuals.require(MANUALS[name], PACKAGES).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    parents, waiting = {"index.html": None}, ["index.html"]
    while waiting:
        path = waiting.pop()
        page, base = _read(source, path)
        for link in page.xpath("//*[@href]"):
            address = urljoin(base, link.attrib.pop("href").strip())
            target = unquote(re.split("[?#]", address)[0]).removeprefix(f"file://{source}/")
            if address.startswith(f"file://{source}/") and _is_page(source, target):
                link.set("href", disguised(target))
                if link.get("accesskey", "").lower() == "u":
                    parents[path] = target
                if target not in parents:
                    parents[target] = None
                    waiting.append(target)
        markup = lxml.html.tostring(page, encoding="utf-8")
        (folder / disguised(path)).write_bytes(b"\xef\xbb\xbf" + markup)
    record.write_text(json.dumps(parents))
    return parents


def _is_page(source: Path, path: str) -> bool:
    return path.endswith(".html") and (source / path).is_file()


def _read(source: Path, path: str):
    """The tree and its base. LibreOffice's start page is the contents that a script would show."""
    if source.parent == OFFICE and path == "index.html":
        contents = (source / "contents.js").read_text().partition("'")[2].replace("\\\n", "")
        return lxml.html.document_fromstring(contents), f"file://{OFFICE}/"
    parser = lxml.html.HTMLParser(encoding="utf-8")
    page = lxml.html.document_fromstring((source / path).read_bytes(), parser)
    base = urljoin(f"file://{source}/{path}", page.xpath("string(//base/@href)"))
    for unwanted in page.xpath("//base | //noscript"):
        unwanted.drop_tree()
    return page, base
