import json
import os
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

COMMAND = [sys.executable, "-m", "nutchpy"]
TIMES = ("fetched_at", "next_fetch", "settled_at", "failing_since", "changed_at", "live_since")
HISTORY = (
    *TIMES,
    *"first_fetched_at export_since lost_at content_segment aside_segment".split(),
    "changed_version",
    "relinked_version",
)


def need(available, advice):
    """Users may lack a server or outside data. CI may not."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


def conformance(name):
    folder = Path(os.environ.get("NUTCHPY_CONFORMANCE_DIR", "conformance"))
    need((folder / name).exists(), "set NUTCHPY_CONFORMANCE_DIR to a folder of conformance data")
    return folder / name


def conformance_cases(name):
    return [json.loads(line) for line in conformance(name).read_text().split("\n") if line]


class Cli:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, stdin=None, env=None):
        result = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.folder,
            input=stdin,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode in ([status] if isinstance(status, int) else status), result.stderr
        assert "Traceback" not in result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments).stdout.split("\n") if line]

    def start(self, *arguments):
        return subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )


def wait_until(condition, seconds=30, pause=0.005):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def table(folder, name):
    """As another tool would read it."""
    path = name if name.startswith("segments") else f"{name}/current"
    query = duckdb.connect().sql(f"SELECT * FROM '{folder}/{path}/*.parquet' ORDER BY ALL")
    return query.to_arrow_table().to_pylist(maps_as_pydicts="strict")


def rows(crawl, site=None):
    """The CrawlDB by URL, or by path for the URLs of `site`."""
    prefix = site.url if site else ""
    return {row["url"].removeprefix(prefix): row for row in table(crawl.directory, "crawldb")}


def column(crawl, name, site=None):
    return {url: row[name] for url, row in rows(crawl, site).items()}


def pages(crawl, site=None):
    exported = crawl.pages().read_all().to_pylist(maps_as_pydicts="strict")
    by_url = {page["url"].removeprefix(site.url if site else ""): page for page in exported}
    assert len(by_url) == len(exported)
    return by_url


def links(crawl, site):
    found = table(crawl.directory, "linkdb")
    return {tuple(link[end].removeprefix(site.url) for end in ("source", "url")) for link in found}


def outcome(crawl):
    """All that must be the same after two runs: everything but times and version numbers."""

    def timeless(found):
        return {
            url: {k: v for k, v in row.items() if k not in HISTORY} for url, row in found.items()
        }

    return timeless(rows(crawl)), table(crawl.directory, "linkdb"), timeless(pages(crawl))


def cycle(crawl, **options):
    segment = crawl.generate(**options).segment
    crawl.fetch(segment)
    crawl.parse(segment)
    crawl.updatedb(segment)
    crawl.invertlinks(segment)
    return segment


def run_recipe(title, folder, **variables):
    """Run the script under a heading of docs/recipes.md, with no delay between requests."""
    section = (Path(__file__).parent.parent / "docs/recipes.md").read_text().split(f"## {title}")[1]
    script = section.split("```sh\n")[1].partition("```")[0]
    quick = 'nutchpy() { python -m nutchpy "$@" -Dfetch.delay=0 -Dfetch.attempts=1; }\n'
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", quick + script],
        cwd=folder,
        env=os.environ | variables | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done
