"""A site's bad night costs no page, and a real change still arrives."""

import itertools
import random
import time
from datetime import timedelta

import pytest

from nutchpy import UsageError
from tests.site import html, redirect, reply
from tests.support import column, cycle, links, pages, rows

PATHS = [f"/{name}" for name in "oak beech birch alder rowan hazel maple larch".split()]
MENU = "Home Trees Shrubs About Contact. "
_requests = itertools.count(1000)


def article(path, edition=0, menu=MENU):
    generator = random.Random(f"{path} {edition}")
    words = " ".join("".join(generator.choices("abcdefghiklmnoprstu", k=6)) for _ in range(40))
    return html(*(PATHS if path == "/" else ["/"]), title=f"On {path}", text=menu + words)


def serve_well(site, **options):
    site.answers.clear()
    site.fallback = reply("Not here", 404)
    for path in ["/", *PATHS]:
        site.serve(path, article(path, **options))


def serve_everywhere(site, answer):
    site.answers.clear()
    site.serve("/robots.txt", reply(status=404))
    site.fallback = answer


def stand_in(title, text):
    def answer(handler):
        details = f"{handler.path} {next(_requests)}-{random.getrandbits(64):x}"
        page = html("/status", title=title, text=f"{text} {details}")
        reply(page, Content_Type="text/html; charset=utf-8")(handler)

    return answer


def to_sign_in(handler):
    if handler.path.startswith("/login"):
        return reply(html(title="Sign in", text="Your name and password, please"))(handler)
    return redirect(f"/login?next={handler.path}")(handler)


def forbid_everything(site):
    site.serve("/robots.txt", "User-agent: *\nDisallow: /")


def everywhere(answer):
    return lambda site: serve_everywhere(site, answer)


BAD_NIGHTS = {
    "404": everywhere(reply("No such page", 404)),
    "robots": forbid_everything,
    "noindex": everywhere(reply(html(text="Staging"), X_Robots_Tag="noindex")),
    "empty": everywhere(reply("")),
    "sign-in": everywhere(to_sign_in),
    "elsewhere": everywhere(redirect("http://parked.test/")),
    "maintenance": everywhere(stand_in("Back soon", "We are down for maintenance. Request")),
    "in its frame": everywhere(stand_in("Trees", f"{MENU} Wartungsarbeiten, bitte später.")),
    "Chinese": everywhere(stand_in("维护中", "网站正在维护，请稍后再试。")),
}


def texts(crawl, site):
    return {path: page["text"] for path, page in pages(crawl, site).items()}


def changes(crawl, site):
    found = crawl.changes().read_all().to_pylist()
    return {row["url"].removeprefix(site.url): row["change"] for row in found}


@pytest.fixture
def good(site, crawl, days_pass):
    """The texts of a site that is crawled, indexed and due again."""
    serve_well(site)
    crawl.crawl(site.url, index=True)
    days_pass(31)
    return texts(crawl, site)


@pytest.mark.parametrize("night", BAD_NIGHTS)
def test_a_bad_night_is_held_until_a_healthy_answer(site, crawl, good, days_pass, night):
    linked = links(crawl, site)
    BAD_NIGHTS[night](site)
    site.log.clear()

    report = crawl.crawl(index=True, prune=True)

    assert (texts(crawl, site), changes(crawl, site), links(crawl, site)) == (good, {}, linked)
    assert (report.index.indexed, report.index.deleted) == (0, 0)
    assert {rows(crawl, site)[path]["reason"] for path in good} == {"held"}
    (message,) = report.attention
    assert f"{site.host}: 9 pages are held" in message
    assert f"nutchpy accept {site.host} --dir" in message
    assert "accept" in crawl.why(f"{site.url}/oak").next_step
    assert night != "robots" or site.requested == ["/robots.txt"]

    serve_well(site)
    days_pass(1.1)
    assert crawl.crawl(index=True, prune=True).attention == []
    assert (texts(crawl, site), changes(crawl, site), links(crawl, site)) == (good, {}, linked)
    assert {rows(crawl, site)[path]["reason"] for path in good} == {None}


@pytest.mark.parametrize("night", ["404", "sign-in", "maintenance"])
@pytest.mark.parametrize("top_n", [None, 2])
def test_the_separate_stages_hold_too(site, crawl, good, night, top_n):
    linked = links(crawl, site)
    BAD_NIGHTS[night](site)
    while segment := crawl.generate(top_n=top_n).segment:
        crawl.fetch(segment), crawl.parse(segment), crawl.invertlinks(segment)
        crawl.updatedb(segment)
    crawl.prune()
    assert (texts(crawl, site), links(crawl, site)) == (good, linked)
    assert len(crawl.index().attention) == 1

    crawl.parse(force=True), crawl.updatedb(), crawl.invertlinks()
    assert (texts(crawl, site), links(crawl, site)) == (good, linked)


@pytest.mark.parametrize(("night", "left"), [("404", 0), ("robots", 0), ("maintenance", 9)])
def test_accept_applies_the_answers(site, crawl, good, night, left):
    BAD_NIGHTS[night](site)
    crawl.crawl(prune=True)
    crawl.mergesegs()
    site.log.clear()
    assert (crawl.accept(site.host, dry_run=True).urls, texts(crawl, site)) == (9, good)

    assert crawl.accept(site.url).urls == 9

    now = texts(crawl, site)
    assert (len(now), now.items() & good.items(), site.log) == (left, set(), [])
    report = crawl.index()
    assert (report.indexed, report.deleted, report.attention) == (left, 9 - left, [])
    assert crawl.accept(site.host).notes == [f"No page of {site.host} is held."]
    with pytest.raises(UsageError, match="no URL on"):
        crawl.accept("other.test")


def test_a_hold_that_lasts_three_runs_over_a_week_is_applied(site, crawl, good, days_pass):
    BAD_NIGHTS["404"](site)
    sizes = []
    for _ in range(9):
        crawl.crawl(prune=True)
        sizes.append(len(pages(crawl)))
        days_pass(1.01)
    assert sizes == [9] * 7 + [0] * 2


def test_a_few_removed_pages_go(site, crawl, good):
    for path in PATHS[:3]:
        site.serve(path, reply(status=404))
    assert crawl.crawl().attention == []
    assert changes(crawl, site) == dict.fromkeys(PATHS[:3], "gone")


@pytest.mark.parametrize("options", [{"menu": "Start, our forest, imprint. " * 9}, {"edition": 2}])
def test_a_redesign_or_a_rewrite_is_no_loss(site, crawl, good, options):
    serve_well(site, **options)
    assert crawl.crawl().attention == []
    assert changes(crawl, site) == dict.fromkeys(good, "changed")


def test_a_move_is_no_loss(site, crawl, good):
    for path in PATHS:
        site.serve(path, redirect(f"/trees{path}", 301))
        site.serve(f"/trees{path}", article(path))
    assert crawl.crawl().attention == []
    assert sorted(pages(crawl, site)) == sorted(["/", *(f"/trees{path}" for path in PATHS)])


def test_exit_status_4_even_when_quiet(site, cli):
    serve_well(site)
    again = ["--quiet", "-Dfetch.delay=0", "-Dschedule.interval=1"]
    cli("crawl", site.url, "--index", "--quiet", "-Dfetch.delay=0")
    BAD_NIGHTS["404"](site)
    time.sleep(1)

    for command in (["crawl", "--depth", "1"], ["index"]):
        message = cli(*command, *again, status=4).stderr
        assert all(part in message for part in (site.host, "9 pages", "answer 404", "accept"))
    cli("updatedb")
    assert "are held" in cli("crawl", "--every", "1s", "--until", "3s", *again, status=4).stderr
    cli(*message.strip().partition("run: nutchpy ")[2].split())
    assert cli.json("index")["deleted"] == 9


def test_a_seeded_host_that_mostly_fails_needs_attention(site, crawl, good):
    serve_everywhere(site, reply(status=500))
    (message,) = crawl.crawl().attention
    assert f"{site.host}: 9 of 9 URLs failed" in message
    assert texts(crawl, site) == good


def test_a_lost_page_is_looked_at_again_and_kept_until_then(site, crawl, good, days_pass):
    site.serve("/oak", reply(status=404))
    waits, is_stored = [], []
    for _ in range(5):
        crawl.crawl(prune=True)
        row = rows(crawl, site)["/oak"]
        waits.append(round((row["next_fetch"] - row["fetched_at"]) / timedelta(1)))
        is_stored.append(f"{site.url}/oak" in crawl.readseg(part="content")["url"].to_pylist())
        days_pass((row["next_fetch"].timestamp() + 1 - time.time()) / 86_400)
    assert (waits, is_stored) == ([1, 1, 2, 4, 30], [True] * 4 + [False])


@pytest.mark.parametrize("remedy", ["wait", "retry", "freegen"])
def test_an_older_file_returns_after_a_newer_stand_in(site, crawl, days_pass, remedy):
    def file(text, year):
        def answer(handler):
            date = f"Mon, 01 Jan {year} 00:00:00 GMT"
            if handler.headers.get("If-Modified-Since", "").split()[3:4] >= [str(year)]:
                return reply(status=304)(handler)
            return reply(html(text=text), Last_Modified=date)(handler)

        return answer

    site.serve("/", file("Real", 2020), file("Maintenance", 2024), file("Real", 2020))
    crawl.crawl(site.url)
    days_pass(31)
    crawl.crawl()
    if remedy == "freegen":
        crawl.freegen(site.url)
    else:
        days_pass(31) if remedy == "wait" else crawl.retry("^")
        crawl.crawl()
    assert texts(crawl, site) == {"/": "Real"}


@pytest.mark.parametrize(
    "wall",
    [
        reply("", 202, x_amzn_waf_action="challenge"),
        reply(html(title="Just a moment...", text="Enable JavaScript and cookies")),
        reply("<script src=https://ct.captcha-delivery.com/c.js></script>", 403),
        reply("", 404, cf_mitigated="challenge"),
    ],
)
def test_a_bot_wall_is_a_failure(site, crawl, wall):
    site.serve("/", html(text="Real"), wall)
    crawl.crawl(site.url)
    cycle(crawl, add_days=31)
    row = rows(crawl, site)["/"]
    assert (row["status"], row["reason"]) == ("failed", "challenge")
    assert (texts(crawl, site), site.pages_requested) == ({"/": "Real"}, ["/", "/"])


def test_an_article_about_bot_walls_is_a_page(site, crawl):
    site.serve("/", html(title="Just a moment", text="What is _cf_chl_opt? Read on. " * 99))
    crawl.crawl(site.url)
    assert list(pages(crawl, site)) == ["/"]


def test_different_pages_that_name_one_canonical_all_stay(site, crawl):
    for path in ["/", *PATHS]:
        site.serve(path, article(path) + '<link rel="canonical" href="/">')
    crawl.crawl(site.url)
    assert len(pages(crawl)) == 9
    found = crawl.audit().findings["canonical_problems"].rows
    assert [row["problem"] for row in found] == ["different_page"] * 8


def test_an_endless_chain_of_canonicals_ends(site, crawl):
    def next_one(handler):
        reply(html(text="Same", head=f'<link rel=canonical href="{handler.path}x">'))(handler)

    serve_everywhere(site, next_one)
    assert crawl.crawl(site.url, depth=12).due == 0
    assert (len(site.pages_requested), len(pages(crawl))) == (4, 1)


def test_links_that_log_out_or_delete_are_never_requested(site, crawl):
    unsafe = """
        /logout/ /accounts/sign_out /index.php?title=Special:UserLogout /wiki/Special:UserLogout
        /index.php?title=Oak&action=delete /wp-login.php?action=logout /posts/12/delete
    """.split()
    safe = ["/docs/logout", "/how-to-delete-a-file", "/sql-delete.html", "/api/delete"]
    site.serve("/", html(*unsafe, *safe, "/via"))
    site.serve("/via", redirect("/signout"))
    report = crawl.crawl(site.url)
    assert site.pages_requested == sorted(["/", "/via", *safe])
    assert report.parse.dropped["unsafe_link"] == len(unsafe)


def test_a_maintenance_page_does_not_replace_robots_txt(site, crawl, days_pass):
    site.serve("/robots.txt", "User-agent: *\nDisallow: /b\nCrawl-delay: 0.1", html(text="Soon"))
    site.serve("/", html("/b"))
    crawl.crawl(site.url)
    days_pass(2)
    crawl.freegen(f"{site.url}/b")
    assert site.requested == ["/robots.txt", "/", "/robots.txt"]
    assert crawl.readhostdb()["crawl_delay"].to_pylist() == [0.1]


def test_a_named_feed_is_asked_for_again_after_a_404(site, crawl):
    feed = f"<rss><channel><item><link>{site.url}/news</link></item></channel></rss>"
    site.serve(
        "/feed", "<rss><channel></channel></rss>", reply(status=404), reply(status=500), feed
    )
    crawl.sitemap(f"{site.url}/feed")
    assert [crawl.sitemap().failed for _ in range(2)] == [{"not_found": 1}, {"server_error": 1}]
    assert crawl.sitemap().added == 1


def test_one_night_of_302_does_not_widen_the_scope(site, crawl, names, days_pass):
    names.update(dict.fromkeys(["shop.example.test", "status.example.test"], site.host))
    shop, status = (f"http://{name}:{site.port}/" for name in names)
    crawl = type(crawl)(crawl.directory, {"fetch.delay": 0, "fetch.allow_private": True})
    site.serve("/", html(text="Shop"), redirect(f"{status}down"), html(f"{status}history"))
    site.serve("/down", html("/history", text="We are down"))
    site.serve("/history", html(text="Outages"))
    for _ in range(3):
        crawl.crawl(shop)
        days_pass(31)
        assert set(column(crawl, "host").values()) == {"shop.example.test"}
    assert list(pages(crawl)) == [shop]


def test_one_run_with_the_clock_a_year_ahead(site, crawl, good, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda real=time.time: real() + 365 * 86_400)
        crawl.crawl(index=True)
    serve_well(site, edition=2)

    report = crawl.crawl(index=True)

    assert (report.fetch.fetched, report.index.indexed) == (9, 9)
    assert texts(crawl, site).items() & good.items() == set()
    assert crawl.crawl().fetch.requests == 0
