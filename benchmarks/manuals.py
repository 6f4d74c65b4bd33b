"""Debian's HTML manuals, copied into sites whose every page is distinct."""

import gzip
import re
from pathlib import Path

DOCS = Path("/usr/share/doc")
PYTHON = DOCS / "python3/html"
POSTGRESQL = DOCS / "postgresql-doc-15/html"
HANDBOOK = DOCS / "debian-handbook/html"
PACKAGES = "nginx-light python3-doc postgresql-doc-15 debian-handbook"

# Never profiled or tuned on.
OTHER_MANUALS = [DOCS / "python-django-doc/html", DOCS / "git-doc", DOCS / "sqlite3"]
OTHER_PACKAGES = "python-django-doc git-doc sqlite3-doc"

_BODY = re.compile(rb"<body[^>]*>", re.IGNORECASE)


def fifty_manuals() -> list[Path]:
    languages = sorted(path for path in require(HANDBOOK, PACKAGES).iterdir() if path.is_dir())
    return [PYTHON] * 5 + [POSTGRESQL] * 9 + (languages * 2)[:36]


def require(manual: Path, packages: str) -> Path:
    if not manual.is_dir():
        raise SystemExit(f"{manual} is missing. Run: apt-get install {packages}")
    return manual


def build_sites(manuals: list[Path], folder: Path, compressed: bool = False) -> list[Path]:
    """A folder for each manual. They are kept, and reused by later runs."""
    sites = [folder / f"{number:02d}" for number in range(len(manuals))]
    for manual, site in zip(manuals, sites, strict=True):
        if not (site / ".complete").exists():
            _copy(require(manual, f"{PACKAGES} {OTHER_PACKAGES}"), site, compressed)
            (site / ".complete").touch()
    links = "".join(f'<a href="{site.name}/index.html">Manual {site.name}</a>' for site in sites)
    (folder / "index.html").write_text(f"<title>Manuals</title><body>{links}")
    return sites


def _copy(manual: Path, site: Path, compressed: bool) -> None:
    for source in manual.resolve().rglob("*.html"):
        target = site / source.relative_to(manual.resolve())
        target.parent.mkdir(parents=True, exist_ok=True)
        page = _BODY.sub(rb"\g<0><p>Copy %s</p>" % site.name.encode(), source.read_bytes(), count=1)
        target.write_bytes(page)
        if compressed:
            target.with_suffix(".html.gz").write_bytes(gzip.compress(page, 6))
