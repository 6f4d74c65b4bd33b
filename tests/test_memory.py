"""Inputs that swell in memory stay within `run.memory`."""

import pytest

from benchmarks.measure import MB, measure
from tests.site import html, reply
from tests.support import COMMAND, column


@pytest.fixture(autouse=True)
def without_coverage(monkeypatch):
    """Its own memory in each process is not the crawl's."""
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)


def peak_of_crawl(folder, seeds):
    options = ["--depth=1", "-Dfetch.delay=0", "-Drun.memory=512MB", "--dir", folder, "--quiet"]
    return measure([*COMMAND, "crawl", *seeds, *options]).peak_bytes / MB


def test_many_large_robots_files(sites, crawl, tmp_path):
    rules = "".join(f"Disallow: /private/{number}/\n" for number in range(19_000))
    hosts = [sites() for _ in range(200)]
    for number, site in enumerate(hosts):
        site.serve("/robots.txt", f"# {number}\nUser-agent: *\n{rules}")
        site.serve("/", html(text="A page"))
    assert peak_of_crawl(tmp_path, [site.url for site in hosts]) < 512
    assert crawl.stats().exportable == 200


def test_a_long_base_with_many_links(site, crawl, tmp_path):
    site.serve("/", html(*range(30_000), head=f'<base href="/{"x" * 7000}/">'))
    assert peak_of_crawl(tmp_path, [site.url]) < 512
    assert crawl.stats().exportable == 1


def test_huge_pages(site, crawl, tmp_path):
    site.fallback = reply(html(text=f"{'A line of some words. ' * 50}</p><p>" * 28_000))
    site.serve("/robots.txt", "")
    assert peak_of_crawl(tmp_path, [f"{site.url}/{number}" for number in range(6)]) < 512
    assert list(column(crawl, "reason").values()) == [None] * 6
