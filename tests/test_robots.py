import base64
import random
import re

import pytest

from benchmarks.nginx import free_port
from nutchpy.fetching.robots import parse_robots
from nutchpy.urls.normalize import request_form
from tests.site import html, raw, redirect, reply
from tests.support import column, conformance_cases, pages, rows

FORBID_ALL = "User-agent: *\nDisallow: /\n"


def allows(text, path):
    return not parse_robots(text.encode(), "nutchpy").forbidding_line(f"http://a.test{path}")


def test_the_standards_cases():
    cases, wrong = conformance_cases("robots.jsonl"), []
    for case in cases:
        robots = parse_robots(base64.b64decode(case["robots_b64"]), case["agent"])
        if (robots.forbidding_line(request_form(case["url"])) is None) != case["allowed"]:
            wrong.append(case["source"])
    assert cases and wrong == []


@pytest.mark.parametrize(
    ("text", "path", "allowed"),
    [
        ("\ufeff" + FORBID_ALL, "/", False),
        ("User-agent: nutch\nDisallow: /", "/", True),
        ("User-agent: NutchPy/1.0\nDisallow: /", "/", False),
        (FORBID_ALL + "User-agent: nutchpy\nDisallow:", "/", True),
        ("User-agent: *\rDisallow: /a\rAllow: /a", "/a", True),
        ("User-agent: *\nDisallow: /*.pdf$", "/x.pdf.pdf", False),
        ("User-agent: *\nDisallow: /*.pdf$", "/x.pdf?y", True),
        ("User-agent: *\nDisallow: /café", "/caf%C3%A9", False),
        ("User-agent: *\nDisallow: /%7ea", "/~a", False),
        ("User-agent: *\nDisallow: /a%2Ab", "/a*b", False),
        ("User-agent: *\nDisallow: /" + "*a" * 200 + "b", "/" + "a" * 4000, True),
    ],
    ids=range(11),
)
def test_rules(text, path, allowed):
    assert allows(text, path) == allowed


def test_random_files_and_patterns():
    generator = random.Random(3)
    words = [b"User-agent:", b"Disallow:", b"Allow:", b"Crawl-delay:", b"*", b"nan", b"\n", b"\r"]
    words += [b"$", b"%", b"/", b"\xff", b"#", b" ", b"-1", b"1e999", b"\0"]
    for _ in range(5000):
        robots = parse_robots(b"".join(generator.choices(words, k=30)), "nutchpy")
        assert robots.crawl_delay >= 0
        robots.forbidding_line("http://a.test/%/$")
        pattern = "/" + "".join(generator.choices("ab*", k=5)) + generator.choice(["", "$"])
        path = "/" + "".join(generator.choices("ab", k=generator.randrange(8)))
        expected = not re.match(pattern.replace("*", ".*"), path)
        assert allows(f"User-agent: *\nDisallow: {pattern}", path) == expected


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_missing_file_allows_all(site, crawl, status):
    site.serve("/robots.txt", reply(FORBID_ALL, status))
    site.serve("/", html())
    crawl.crawl(site.url)
    assert list(pages(crawl, site)) == ["/"]


@pytest.mark.parametrize("answer", [reply(status=500), reply(status=429), raw(b"")])
def test_an_unavailable_file_postpones_the_host(site, crawl, days_pass, answer):
    site.serve("/robots.txt", answer, "")
    site.serve("/", html())
    crawl.inject(site.url)
    crawl.generate()
    crawl.fetch(), crawl.parse(), crawl.updatedb()

    row = rows(crawl, site)["/"]
    assert (row["status"], row["retries"], site.requested) == ("unfetched", 0, ["/robots.txt"])
    assert row["reason"] in ("robots_unavailable", "reset")
    assert crawl.generate().segment is None
    days_pass(0.01)
    crawl.crawl()
    assert list(pages(crawl, site)) == ["/"]


@pytest.mark.parametrize(("hops", "status"), [(5, "robots_denied"), (6, "gone")])
def test_five_redirects_are_followed(site, crawl, hops, status):
    site.serve("/robots.txt", redirect("/r1"))
    for hop in range(1, hops):
        site.serve(f"/r{hop}", redirect(f"/r{hop + 1}"))
    site.serve(f"/r{hops}", FORBID_ALL)
    crawl.crawl(site.url)
    assert column(crawl, "status", site) == {"/": status}


def test_each_port_has_its_own_file_and_a_dead_one_starves_no_other(sites, crawl):
    first, second = sites("127.0.0.1"), sites("127.0.0.1")
    dead = f"http://127.0.0.1:{free_port()}/"
    first.serve("/", html(second.url, dead, "/a"))
    first.serve("/a", html("/b"))
    second.serve("/robots.txt", FORBID_ALL)

    crawl.crawl(first.url)

    assert (first.pages_requested, second.requested) == (["/", "/a", "/b"], ["/robots.txt"])
    assert rows(crawl)[dead]["reason"] == "refused"


def test_a_copy_serves_for_a_day(site, crawl, days_pass):
    site.serve("/robots.txt", "", FORBID_ALL)
    for number in range(3):
        site.serve(f"/{number}", html(f"/{number + 1}"))
    for days in (0, 0.9, 0.2):
        days_pass(days)
        crawl.crawl(f"{site.url}/0", depth=1)
    assert site.requested == ["/robots.txt", "/0", "/1", "/robots.txt"]


def test_a_refusal_to_show_the_file_lasts_for_one_command(site, crawl):
    site.serve("/robots.txt", reply(status=401), "User-agent: *\nDisallow: /private")
    site.serve("/", html("/a"))

    crawl.crawl(site.url)
    crawl.crawl(f"{site.url}/private")

    assert site.requested == ["/robots.txt", "/", "/a", "/robots.txt"]


def test_another_crawlers_delay_is_not_ours():
    text = b"User-agent: *\nCrawl-delay: 1\nUser-agent: OtherBot\nCrawl-delay: 600"
    assert parse_robots(text, "nutchpy").crawl_delay == 1
