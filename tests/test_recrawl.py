import itertools
import time

import pytest

from nutchpy import UsageError
from tests.site import html, raw, redirect, reply
from tests.support import column, cycle, pages, rows, wait_until

DAY = 86_400


def changes(crawl, site, since=None):
    found = crawl.changes(since).read_all().to_pylist()
    return {row["url"].removeprefix(site.url): row["change"] for row in found}


def test_conditional_requests_keep_the_earlier_content(site, crawl, days_pass):
    date = "Sat, 02 Jan 2027 10:00:00 GMT"
    site.serve("/", reply(html(text="Kept"), ETag='"v1"', Last_Modified=date), reply(status=304))
    crawl.crawl(site.url)
    days_pass(31)

    crawl.crawl()

    first, second = (request.headers for request in site.log if request.path == "/")
    assert first["If-None-Match"] is None
    assert (second["If-None-Match"], second["If-Modified-Since"]) == ('"v1"', date)
    assert column(crawl, "status", site) == {"/": "notmodified"}
    assert pages(crawl, site)["/"]["text"] == "Kept"


def test_the_adaptive_schedule(site, open_crawl, days_pass):
    site.serve("/news", *(html(text=f"Story {n}") for n in range(9)))
    site.serve("/still", *(html(head=f"<!-- made at {n} -->") for n in range(9)))
    site.serve("/pinned", html())
    crawl = open_crawl(
        schedule__mode="adaptive", schedule__interval="10d", schedule__min_interval="7d"
    )
    crawl.inject([f"{site.url}/news", f"{site.url}/still"])
    crawl.inject(f"{site.url}/pinned\tnutch.fetchInterval.fixed={DAY}")
    history = []
    for _ in range(3):
        cycle(crawl, add_days=100)
        history.append({k: v / DAY for k, v in column(crawl, "fetch_interval", site).items()})
        days_pass(10)

    assert [round(days["/news"], 1) for days in history] == [10, 8, 7]
    assert [round(days["/still"], 1) for days in history] == [10, 14, 20]
    assert [days["/pinned"] for days in history] == [1, 1, 1]
    still = rows(crawl, site)["/still"]
    assert (still["next_fetch"] - still["fetched_at"]).total_seconds() == pytest.approx(
        14 * DAY, 1e-3
    )


def test_changes_since_a_segment_a_date_or_the_last_run(site, crawl, cli):
    site.serve("/", html("/same", "/edited", "/removed", "/moved", "/down", "/never"))
    site.serve("/same", html(head="<!-- 1 -->"), html(head="<!-- 2 -->"))
    site.serve("/edited", html(text="Old"), html("/added", text="New"))
    site.serve("/removed", html(), reply(status=404))
    site.serve("/moved", html(), redirect("/same", 301))
    site.serve("/down", html(), reply(status=500))
    site.serve("/added", html())
    before = crawl.crawl(site.url).fetch.segments[-1]
    assert set(changes(crawl, site).values()) == {"new"}

    cycle(crawl, add_days=31)
    cycle(crawl)

    expected = {"/added": "new", "/edited": "changed", "/removed": "gone", "/moved": "gone"}
    assert changes(crawl, site, before) == expected
    assert changes(crawl, site) == {"/added": "new"}
    assert (
        changes(crawl, site, "2020-01-01")["/edited"]
        == changes(crawl, site, "1h")["/same"]
        == "new"
    )
    assert changes(crawl, site, "2999-01-01T00:00Z") == {}
    assert len(cli.json("changes", "--since", f"segments/{before}")["changes"]) == 4
    for ambiguous in ("01/02/2027", "20270102", "2027-13-01"):
        assert "2027-01-31" in cli("changes", "--since", ambiguous, status=2).stderr
    crawl.parse(force=True), crawl.updatedb()
    assert changes(crawl, site, before) == expected


def test_every_recrawls_until_the_time_is_up(site, cli):
    site.serve("/", html("/a"))
    site.serve("/a", html(text="First"), html(text="Later"))

    summary = cli.json(
        "crawl", site.url, "--every", "4s", "--until", "11s", "--prune", "-Dfetch.delay=0"
    )

    assert 2 <= site.requested.count("/") <= summary["rounds"] <= 3
    assert sorted(page["text"] for page in cli.lines("export")) == ["Later", "to /a"]
    assert len(cli.json("readseg")["segments"]) <= 2


def test_every_round_takes_the_pages_that_the_last_one_reached_late(site, cli):
    site.serve("/robots.txt", reply("", wait=1.2))
    site.serve("/", html())

    process = cli.start("crawl", site.url, "--every", 2, "-Dfetch.delay=0")
    rounds = [process.stderr.readline() for _ in range(2)]
    process.terminate()

    assert process.wait() == 130 and all("1 URLs tried" in line for line in rounds)


def test_rounds_under_a_page_limit_starve_no_page(site, cli):
    site.fallback = reply(html())
    site.serve("/", html(*(f"/{number}" for number in range(5))))

    process = cli.start("crawl", site.url, "--every", 1, "--max-pages", 2, "-Dfetch.delay=0")
    for _ in range(4):
        process.stderr.readline()
    process.terminate()

    assert process.wait() == 130
    assert len(set(site.pages_requested)) == 6 and site.requested.count("/") >= 2


def test_every_begun_in_an_outage_goes_on_and_tries_again(site, crawl, cli):
    site.serve("/", html(text="old"), raw(b""), html(text="new"))
    crawl.crawl(site.url)

    process = cli.start("crawl", "--every", 1, "-Dfetch.delay=0", "-Dfetch.attempts=1")
    rounds = list(itertools.islice((line for line in process.stderr if "Round of" in line), 2))
    process.terminate()

    assert process.wait() == 130
    assert "got an answer" in rounds[0] and pages(crawl, site)["/"]["text"] == "new"


def test_every_outlives_an_outage_and_lets_others_write(site, cli):
    site.serve("/", html())
    process = cli.start("crawl", site.url, "--every", 2, "-Dfetch.delay=0", "-Dfetch.attempts=1")
    assert "1 URLs tried" in process.stderr.readline()
    site.close()

    assert any("got an answer" in process.stderr.readline() for _ in range(3))
    wait_until(lambda: cli("dedup", status=(0, 3)).returncode == 0)
    assert process.poll() is None
    process.terminate()
    assert process.wait() == 130


def test_until_cuts_a_fetch_short_and_leaves_the_rest_due(site, open_crawl):
    site.fallback = reply(html())
    began = time.time()

    report = open_crawl(fetch__delay=0.5).crawl(f"{site.url}/{{1..100}}", expand=True, until=4)

    assert report.fetch.fetched + report.due == 100 and report.due > 90
    assert max(request.began for request in site.log) < began + 6


def test_patterns_in_seeds(crawl, tmp_path):
    (tmp_path / "seeds.txt").write_text("# {1..9}\nhttps://{a,b}.example/p{08..10}\tset={x,y}\n")

    assert crawl.inject(tmp_path / "seeds.txt", expand=True).added == 6
    assert rows(crawl)["https://b.example/p09"]["metadata"] == {"set": "{x,y}"}
    assert crawl.inject("https://a.example/?q={1..3}").added == 1
    with pytest.raises(UsageError, match="over 1,000,000"):
        crawl.inject("https://a.example/{1..9999}/{1..99999999999}", expand=True)


def test_freegen_fetches_a_list_now(site, crawl, cli):
    site.serve("/", html("/a", "/b"))
    site.serve("/a", html(text="Old"), html(text="New"))
    site.serve("/extra", html())
    crawl.crawl(site.url)
    site.log.clear()

    segment = cli("freegen", f"{site.url}/a", f"{site.url}/extra", "-Dfetch.delay=0").stdout.strip()

    assert site.requested == ["/a", "/extra"] or site.requested == ["/extra", "/a"]
    assert crawl.segments(segment)["waits_for"].to_pylist() == [None]
    assert pages(crawl, site)["/a"]["text"] == "New"
    assert column(crawl, "depth", site) == {"/": 0, "/a": 1, "/b": 1, "/extra": 0}
