"""Signing in through a form."""

from contextlib import closing
from urllib.parse import parse_qs

import pytest

from nutchpy import Crawl, NutchpyError
from nutchpy.progress import NoProgress
from tests.servers import DjangoAdmin, MediaWiki
from tests.site import html, redirect, reply
from tests.support import column, pages
from tests.test_access import everything_stored
from tests.test_real_software import TOPICS, articles, times_found


class EndsSessions(NoProgress):
    """Ends the sessions as the second cycle begins to fetch."""

    def __init__(self, server):
        self.server, self.fetches = server, 0

    def start(self, stage, total):
        self.fetches += stage == "fetch"
        if stage == "fetch" and self.fetches == 2:
            self.server.end_sessions()


def crawl_behind(server, folder, seed, login, **entry):
    sites = [{"origin": server.url, "login": login} | entry]
    crawl = Crawl(folder, {"fetch.delay": 0, "access.sites": sites}, progress=EndsSessions(server))
    crawl.crawl(server.url + seed)
    return crawl


def test_djangos_admin(tmp_path):
    with closing(DjangoAdmin(TOPICS[:5])) as admin:
        admin.start()
        fields = {"username": "admin", "password": admin.PASSWORD}
        options = {"ignore": ["noindex", "nofollow"]}
        login = {"url": "/admin/login/", "fields": fields}
        crawl = crawl_behind(admin, tmp_path / "a", "/admin/", login, **options)
        with pytest.raises(NutchpyError, match="did not accept"):
            wrong = login | {"fields": fields | {"password": "wrong"}}
            crawl_behind(admin, tmp_path / "b", "/admin/", wrong, **options)

    titles = [page["title"] for page in pages(crawl).values()]
    assert all(any(title.startswith(name) for title in titles) for name in TOPICS[:5])
    assert not any("Log in" in title for title in titles)
    assert admin.PASSWORD not in everything_stored(tmp_path / "a")


def test_a_private_mediawiki(tmp_path):
    with closing(MediaWiki(articles("Main Page"), is_private=True)) as wiki:
        fields = {"wpName": "Admin", "wpPassword": wiki.start().PASSWORD}
        login = {"url": "/index.php?title=Special:UserLogin", "fields": fields}
        crawl = crawl_behind(wiki, tmp_path, "/index.php/Main_Page", login)

    assert times_found(pages(crawl), TOPICS) == {1}
    assert not any("Login required" in page["title"] for page in pages(crawl).values())


FORM = """<form method=post action="{}"><input type=hidden name=token value="a&amp;b">
    <input name=user><input type=password name=pass><input type=checkbox name=spam></form>"""


@pytest.fixture
def members(site):
    """A site that shows its form in place of any page, and whose sessions last `lifetime` pages."""
    site.lifetime, site.left = 100, 0

    def answer(handler):
        if handler.command == "POST":
            expected = {"token": ["a&b"], "user": ["me"], "pass": ["sécret"]}
            if parse_qs(handler.record.body.decode()) == expected:
                site.left = site.lifetime
                return redirect("/", Set_Cookie="in=1")(handler)
        if handler.path == "/login" or not (site.left and handler.headers["Cookie"]):
            return reply(FORM.format("/login"))(handler)
        site.left -= 1
        if handler.path == "/admin":
            return reply(status=403)(handler)
        links = ["/login", "/admin", *(f"/{number}" for number in range(8))]
        return reply(html(*links, text=f"For members: {handler.path[::-1]}"))(handler)

    site.serve("/robots.txt", "")
    site.fallback = answer
    return site


def settings_for(site, password):
    login = {"url": "/login", "fields": {"user": "me", "pass": password}}
    return [{"origin": site.url, "login": login}]


def posts(site):
    return sum(request.method == "POST" for request in site.log)


@pytest.mark.parametrize(("lifetime", "logins"), [(100, 1), (8, 2)])
def test_one_login_for_each_session(members, open_crawl, lifetime, logins):
    members.lifetime = lifetime
    crawl = open_crawl(access__sites=settings_for(members, "sécret"), fetch__delay=0.02)

    crawl.crawl(members.url)

    assert len(pages(crawl)) == 9 and posts(members) == logins and members.shortest_gap() >= 0.02
    reasons = column(crawl, "reason", members)
    assert (reasons["/login"], reasons["/admin"]) == ("sign_in_page", "forbidden")


def test_a_wrong_password_is_tried_once_and_each_command_signs_in(members, cli, tmp_path):
    (tmp_path / "nutchpy.toml").write_text(f"""
        fetch = {{ delay = 0, per_host = 4 }}
        [[access.sites]]
        origin = "{members.url}"
        login = {{ url = "/login", fields = {{ user = "me", pass = "${{PASSWORD}}" }} }}""")
    cli("inject", *(f"{members.url}/{number}" for number in range(8))), cli("generate")

    failed = cli("fetch", "-vv", status=3, env={"PASSWORD": "hunter2"})

    assert "did not accept" in failed.stderr and "hunter2" not in failed.stderr
    assert posts(members) == 1
    assert cli.json("fetch", env={"PASSWORD": "sécret"})["fetched"] == 8


def test_a_password_never_goes_to_another_origin(sites, open_crawl):
    site, other = sites(), sites()
    site.serve("/login", FORM.format(f"{other.url}/collect"))
    with pytest.raises(NutchpyError, match="posts to"):
        open_crawl(access__sites=settings_for(site, "x"), fetch__allow_private=True).crawl(site.url)
    assert other.log == []


@pytest.mark.parametrize("status", [401, 422])
def test_a_refusal_is_not_hidden_by_a_public_front_page(site, open_crawl, status):
    site.serve("/", html())
    site.serve("/login", FORM.format(""), reply(FORM.format(""), status))
    with pytest.raises(NutchpyError, match="did not accept"):
        open_crawl(access__sites=settings_for(site, "wrong")).crawl(site.url)
