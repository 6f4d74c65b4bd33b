"""One small site with a bit of everything, crawled in each of the documented ways."""

import subprocess
import sys
from pathlib import Path

import pytest

from nutchpy import Crawl
from tests.site import html, redirect, reply
from tests.support import column, outcome, table

EXPECTED_REQUESTS = ["/", "/a", "/a/1", "/b", *["/broken"] * 3, "/c", *["/slow"] * 2]
EXPECTED_EXPORT = ["/", "/a", "/a/1", "/b", "/slow"]


@pytest.fixture
def mixed(sites, tmp_path):
    site, site.other = sites(), sites()
    site.serve("/robots.txt", "User-agent: *\nDisallow: /private/\nCrawl-delay: 0.2\n")
    targets = ["/a", "/b?utm_source=x", "/b#top", "/c", "/private/x", "/slow", "/broken"]
    site.serve("/", html(*targets, f"{site.other.url}/"))
    site.serve("/a", html("/a/1"))
    site.serve("/a/1", html(title="Deep", text="Two links from the seed."))
    site.serve("/b", html())
    site.serve("/c", html(head='<link rel="canonical" href="/b">'))
    site.serve("/private/x", html())
    site.serve("/slow", reply(status=429, Retry_After=1), html())
    site.serve("/broken", reply(status=500))
    (tmp_path / "seeds.txt").write_text(f"{site.url}/\n")
    (tmp_path / "nutchpy.toml").write_text("[fetch]\ndelay = 0\n")
    return site


def check(site, cli):
    assert site.requested[0] == "/robots.txt"
    assert sorted(site.requested[1:]) == EXPECTED_REQUESTS
    assert site.other.requested == []
    assert site.shortest_gap() >= 0.2
    refused = site.requested.index("/slow")
    assert site.log[refused + 1].began - site.log[refused].answered >= 1
    exported = [page["url"].removeprefix(site.url) for page in cli.lines("export")]
    assert sorted(exported) == EXPECTED_EXPORT


def test_crawl_command(mixed, cli, tmp_path):
    summary = cli.json("crawl", "seeds.txt", "--depth", 3)

    check(mixed, cli)
    assert (summary["cycles"], summary["due"]) == (3, 0)
    assert summary["parse"]["dropped"] == {"out_of_scope": 1}
    assert summary["fetch"]["reasons"] == {"robots": 1, "server_error": 1}
    first, second, third = (r.began for r in mixed.log if r.path == "/broken")
    assert second - first >= 2 and third - second >= 4
    crawl = Crawl(tmp_path)
    statuses = dict.fromkeys([*EXPECTED_EXPORT, "/c"], "fetched")
    statuses |= {"/broken": "failed", "/private/x": "robots_denied"}
    assert column(crawl, "status", mixed) == statuses
    assert column(crawl, "depth", mixed) == dict.fromkeys(statuses, 1) | {"/": 0, "/a/1": 2}


def test_the_tutorials_loop_gives_the_same_result(mixed, cli, tmp_path):
    tutorial = (Path(__file__).parents[1] / "docs/tutorial.md").read_text()
    (loop,) = [block for block in tutorial.split("```sh\n")[1:] if "for " in block.split("```")[0]]
    script = f'nutchpy() {{ "{sys.executable}" -m nutchpy "$@"; }}\n' + loop.split("```")[0]

    subprocess.run(["bash", "-c", script], cwd=tmp_path, check=True, capture_output=True)

    check(mixed, cli)
    mixed.serve("/slow", html())
    cli(
        "crawl",
        "seeds.txt",
        "--depth",
        3,
        "--dir",
        "whole",
        "-Dfetch.attempts=1",
        "-Dfetch.delay=0",
    )
    assert outcome(Crawl(tmp_path)) == outcome(Crawl(tmp_path / "whole"))
    (tmp_path / "nutchpy.toml").write_text("[fetch]\ndelai = 0\n")
    broken = script.replace("nutchpy inject seeds.txt", "")
    assert subprocess.run(["bash", "-c", broken], cwd=tmp_path, capture_output=True).returncode == 2


def test_stopping_after_three_pages_and_going_on(mixed, cli):
    first = cli.json("crawl", "seeds.txt", "--depth", 3, "--max-pages", 3)
    assert len(set(mixed.pages_requested)) == 3
    assert first["due"] > 0

    cli("crawl", "seeds.txt", "--depth", 3)

    check(mixed, cli)


def test_other_tools_find_the_documented_columns(site, crawl, tmp_path):
    site.serve("/", html("/a"))
    crawl.crawl(site.url, depth=1)

    (segment,) = (tmp_path / "segments").iterdir()
    assert len(segment.name) == 14 and segment.name.isdigit()
    documented = (Path(__file__).parents[1] / "docs/formats.md").read_text()
    parts = [f"segments/{segment.name}/{part.name}" for part in segment.glob("[!.]*")]
    assert len(parts) == 6
    for name in ("crawldb", "linkdb", "hostdb", *parts):
        section = documented.split(f"### {name.rpartition('/')[2]}\n")[1].split("\n#")[0]
        assert [key for key in table(tmp_path, name)[0] if f"`{key}`" not in section] == []


def test_depth_counts_cycles_and_a_finished_crawl_goes_further(site, crawl):
    for number in range(6):
        site.serve(f"/{number}", html(f"/{number + 1}"))

    crawl.crawl(f"{site.url}/0", depth=1)
    assert site.pages_requested == ["/0"]
    report = crawl.crawl(depth=2)
    assert site.pages_requested == ["/0", "/1", "/2"]
    assert (report.cycles, report.due) == (2, 1)


def test_a_crawl_of_one_site_follows_its_seed_to_a_new_address(sites, open_crawl):
    other, old, new = sites(), sites(), sites("127.0.0.2")
    old.serve("/", redirect(f"{new.url}/", 301))
    new.serve("/", html("/a"))
    new.serve("/a", html(title="A"))

    report = open_crawl(generate__sites=[old.url]).crawl([other.url, old.url])

    assert (other.log, new.pages_requested, report.due) == ([], ["/", "/a"], 1)
