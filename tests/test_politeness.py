import time
from email.utils import formatdate

import pytest

from tests.site import html, most_at_once, raw, reply
from tests.support import column, cycle, rows, table, wait_until


def seeds(site, count):
    site.fallback = reply(html())
    site.serve("/robots.txt", "")
    return [f"{site.url}/{number}" for number in range(count)]


def test_the_default_is_a_second_and_an_honest_name(site, cli):
    site.serve("/", html())
    cli("crawl", site.url, "-D", "agent.contact=https://example.test/bot")
    assert site.shortest_gap() >= 1
    assert site.log[1].headers["User-Agent"] == "nutchpy/0.2.0 (+https://example.test/bot)"


def test_www_and_the_bare_name_share_one_delay(site, names, open_crawl):
    names.update({"a.test": site.host, "www.a.test": site.host})
    urls = [url.replace(site.host, name) for url in seeds(site, 3) for name in names]
    open_crawl(fetch__delay=0.4).crawl(urls)
    assert len(site.log) == 8
    assert site.shortest_gap() >= 0.4  # load can only make a gap after an answer longer


def test_requests_in_flight_are_bounded_by_host_domain_and_in_all(sites, names, open_crawl):
    servers = [sites() for _ in range(5)]
    urls = []
    for number, site in enumerate(servers):
        names[f"h{number}.a.test"] = site.host
        urls += [url.replace(site.host, f"h{number}.a.test") for url in seeds(site, 6)]
        site.fallback = reply(html(), wait=0.3)

    open_crawl(fetch__per_host=2, fetch__per_domain=7).crawl(urls)
    assert max(site.most_at_once() for site in servers) == 2
    assert most_at_once([request for site in servers for request in site.log]) == 7

    for site in servers:
        site.log.clear()
    open_crawl("other", fetch__connections=3).crawl(urls)
    assert most_at_once([request for site in servers for request in site.log]) == 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_pauses_the_whole_host(site, open_crawl, as_date):
    urls = seeds(site, 3)

    def refuse_once(handler):
        site.fallback = reply(html())
        wait = formatdate(time.time() + 2, usegmt=True) if as_date else 1
        reply(status=503, Retry_After=wait)(handler)

    site.fallback = refuse_once
    crawl = open_crawl(fetch__attempts=3)
    crawl.crawl(urls)

    assert site.log[2].began - site.log[1].answered >= 1
    assert set(column(crawl, "status").values()) == {"fetched"}


@pytest.mark.parametrize("seconds", [3600, "9" * 400])
def test_a_long_pause_postpones_the_host_to_a_later_cycle(site, open_crawl, days_pass, seconds):
    urls = seeds(site, 3)
    site.fallback = reply(status=429, Retry_After=seconds)
    crawl = open_crawl(fetch__attempts=3)

    report = crawl.crawl(urls)

    assert (len(site.log), report.due, report.fetch.left_due) == (2, 3, {"rate_limited": 3})
    assert crawl.generate().left_due == {"host_postponed": 3}
    cycle(crawl, add_days=30)  # pretending does not fool the fetcher
    assert len(site.log) == 2
    site.fallback = reply(html())
    days_pass(7.1)
    assert crawl.crawl().fetch.fetched == 3


def test_a_long_crawl_delay_is_obeyed_across_cycles(site, crawl, days_pass):
    urls = seeds(site, 2)
    site.serve("/robots.txt", "User-agent: *\nCrawl-delay: 600\n")
    for expected in (1, 2, 3):
        crawl.crawl(urls)
        assert len(site.log) == expected
        days_pass(601 / 86_400)
    assert site.shortest_gap() >= 600


@pytest.mark.parametrize("answer", [reply(status=403), reply(status=500), raw(b"")])
def test_a_host_that_only_fails_is_postponed(site, crawl, tmp_path, answer):
    urls = seeds(site, 40)
    site.fallback = answer
    crawl.crawl(urls)
    statuses = list(column(crawl, "status").values())
    asked = len(set(site.pages_requested))
    assert (asked, statuses.count("failed"), statuses.count("unfetched")) == (10, 10, 30)
    assert len(site.pages_requested) <= 11  # once more where the kept connection was dropped
    assert table(tmp_path, "hostdb")[0]["postponed_until"]


def test_a_slow_host_holds_up_no_other(sites, open_crawl):
    slow, quick = sites(), sites()
    urls = seeds(slow, 1) + seeds(quick, 20)

    def answer_last(handler):
        wait_until(lambda: len(quick.log) == 21 and quick.log[-1].answered)
        reply(html())(handler)

    slow.fallback = answer_last
    open_crawl(run__workers=1).crawl(urls)
    assert quick.log[-1].answered < slow.log[-1].answered


def test_a_fetch_that_ends_on_its_time_limit_leaves_the_rest_due(site, open_crawl):
    crawl = open_crawl(fetch__delay=0.5, fetch__time_limit=4)
    report = crawl.crawl(seeds(site, 30), depth=1)
    waiting = [row for row in rows(crawl).values() if row["status"] == "unfetched"]
    assert 20 < len(waiting) == report.due == report.fetch.left_due["time_limit"] < 30


def test_generate_says_how_long_politeness_will_take(open_crawl):
    crawl = open_crawl(fetch__delay=2)
    crawl.inject([f"http://big.test/{number}" for number in range(301)] + ["http://small.test/"])
    report = crawl.generate()
    assert report.politeness_seconds == 600
    assert all(word in report.notes[0] for word in ("10.0 minutes", "big.test", "--max-per-host"))


@pytest.mark.parametrize("is_killed", [False, True])
def test_many_broken_pages_do_not_postpone_a_sound_host(site, open_crawl, cli, is_killed):
    site.fallback = reply(html())
    for number in range(60):
        site.serve(f"/{3 * number}", reply(status=500))
    crawl = open_crawl(fetch__attempts=2)

    crawl.inject(f"{site.url}/{{0..179}}", expand=True)
    if is_killed:  # when only the retries are left
        running = cli.start("crawl", "-Dfetch.delay=0")
        wait_until(lambda: len(site.log) > 200)
        running.kill()
        running.communicate()

    report = crawl.crawl(depth=1)

    assert report.fetch.statuses == {"fetched": 120, "failed": 60}
    assert crawl.host_stats().postponed == {}
