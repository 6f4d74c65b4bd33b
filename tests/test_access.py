"""Proxies, logins, cookies and TLS."""

import base64
import random
import ssl
from pathlib import Path

import pytest
import trustme

from nutchpy import NutchpyError, UsageError
from nutchpy.fetching.cookies import read_cookie_file
from tests.proxies import Proxy
from tests.site import html, redirect, reply
from tests.support import column, pages, table


@pytest.fixture
def proxies():
    started = []
    yield lambda *arguments: started.append(Proxy(*arguments)) or started[-1]
    for proxy in started:
        proxy.close()


@pytest.fixture
def secure(sites, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def start(name="127.0.0.9"):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(name).configure_cert(context)
        site = sites("127.0.0.9", context)
        site.serve("/", html(title="Secure"))
        return site

    return start


def everything_stored(folder):
    names = [
        "crawldb",
        "linkdb",
        "hostdb",
        *(f"segments/*/{p.name}" for p in folder.glob("segments/*/[!.]*")),
    ]
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return str([table(folder, name) for name in names]) + str(files)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_with_a_login_carries_http_and_https(
    site, secure, proxies, open_crawl, tmp_path, scheme
):
    proxy, encrypted = proxies(scheme), secure()
    site.serve("/", html())
    crawl = open_crawl("crawl", fetch__proxy=proxy.url, fetch__ca_file=str(tmp_path / "ca.pem"))

    crawl.crawl([site.url, encrypted.url])

    assert len(pages(crawl)) == 2 and set(proxy.targets) == {"127.0.0.1", "127.0.0.9"}
    assert not any("Proxy-Authorization" in request.headers for request in site.log + encrypted.log)
    assert "s3cr" not in everything_stored(tmp_path / "crawl")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("reason", ["proxy_auth", "proxy_unreachable"])
def test_a_proxys_failure_is_not_charged_to_the_site(
    site, secure, proxies, open_crawl, cli, scheme, reason
):
    proxy, encrypted = proxies(scheme, "someone:else"), secure()
    if reason == "proxy_unreachable":
        proxy.close()
    crawl = open_crawl(fetch__proxy=proxy.url)

    with pytest.raises(NutchpyError, match=reason) as failure:
        crawl.crawl([site.url, encrypted.url])
    checked = cli("check", site.url, f"-Dfetch.proxy={proxy.url}", "-Dfetch.attempts=1", status=3)

    assert reason in checked.stdout and f"{scheme}://{proxy.address}" in checked.stdout
    assert "s3cr" not in checked.stdout + checked.stderr + str(failure.value)
    assert set(column(crawl, "status").values()) == {"unfetched"}
    hosts = crawl.readhostdb().select(["failures", "postponed_until"]).to_pylist()
    assert hosts == [{"failures": 0, "postponed_until": None}] * 2
    assert open_crawl().generate().urls == 2


def test_a_proxy_of_another_kind_fails_the_fetch_and_not_the_site(site, proxies, crawl, cli):
    site.serve("/", html())
    proxy = proxies("socks5")
    crawl.inject(site.url), crawl.generate()

    wrong = [f"-Dfetch.proxy=http://{proxy.address}", "-Dfetch.attempts=1"]
    assert "socks5://" in cli("fetch", *wrong, status=3).stderr

    assert (
        cli.json("crawl", f"-Dfetch.proxy={proxy.url}", "-Dfetch.delay=0")["fetch"]["fetched"] == 1
    )


def test_a_cookie_that_is_not_ascii_is_sent_as_it_is(site, open_crawl, tmp_path):
    (tmp_path / "c.txt").write_text(f"{site.host}\tFALSE\t/\tFALSE\t0\tcity\tKöln\n", "utf-8")
    open_crawl(access__cookies_file=str(tmp_path / "c.txt")).crawl(site.url)
    assert site.log[-1].headers["Cookie"].encode("latin-1") == "city=Köln".encode()


def test_each_host_keeps_its_proxy_and_user_agent(sites, proxies, open_crawl):
    servers, pool = [sites() for _ in range(8)], [proxies("http"), proxies("socks5")]
    for site in servers:
        site.serve("/", html("/refused", "/next"))
        site.serve("/refused", reply(status=403))
    crawl = open_crawl(
        fetch__proxy=[proxy.url for proxy in pool], agent__user_agents=["A/1", "B/2"]
    )

    crawl.crawl([site.url for site in servers])

    agents = [{request.headers["User-Agent"] for request in site.log} for site in servers]
    assert {"A/1"} in agents and {"B/2"} in agents and max(map(len, agents)) == 1
    first, second = (set(proxy.targets) for proxy in pool)
    assert first and second and not first & second


def test_credentials_go_only_to_their_origin(sites, cli, tmp_path):
    site, other_port, api = sites("127.0.0.1"), sites("127.0.0.1"), sites()
    site.serve("/", reply(html("/away", "/near"), Set_Cookie="visit=cookie-secret"))
    site.serve("/away", redirect(f"{other_port.url}/landing"))
    site.serve("/near", redirect("/here"))
    (tmp_path / "crawl").mkdir()
    (tmp_path / "crawl/nutchpy.toml").write_text(f"""
        fetch.delay = 0
        [[access.sites]]
        origin = "{site.url}"
        basic = "me:${{PASSWORD}}"
        headers = {{ X-Api-Key = "${{KEY}}", Accept = "text/html" }}
        [[access.sites]]
        origin = "{api.url}/"
        bearer = "${{KEY}}"
    """)
    secrets = {"PASSWORD": "pass-secret", "KEY": "key-secret"}
    assert "PASSWORD" in cli("crawl", site.url, "--dir", "crawl", status=2, env={"KEY": "k"}).stderr

    result = cli("crawl", site.url, api.url, "--dir", "crawl", env=secrets)

    basic = base64.b64encode(b"me:pass-secret").decode()
    sent = {
        (r.headers["Authorization"], r.headers["X-Api-Key"], r.headers["Accept"]) for r in site.log
    }
    assert sent == {(f"Basic {basic}", "key-secret", "text/html")}
    assert {request.headers["Authorization"] for request in api.log} == {"Bearer key-secret"}
    assert "/landing" in other_port.requested
    assert not any(r.headers["Authorization"] or r.headers["X-Api-Key"] for r in other_port.log)
    assert site.log[-1].headers["Cookie"] == "visit=cookie-secret"  # set a cycle earlier
    assert not any(request.headers["Cookie"] for request in api.log)
    written = everything_stored(tmp_path / "crawl") + result.stdout + result.stderr
    assert "-secret" not in written and basic not in written
    cli("export", "--dir", "crawl")  # reading needs no secret


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"origin": "example.com", "bearer": "hush"}, "scheme"),
        ({"origin": "https://example.com", "basic": "hush"}, "user:password"),
        ({"origin": "https://example.com", "headers": {"X": "hush\r\nY: 1"}}, "one line"),
        ({"origin": "https://example.com", "headers": {"Host": "hush"}}, "no header"),
        ({"origin": "https://example.com", "token": "hush"}, "token"),
    ],
)
def test_bad_access_settings(site, open_crawl, entry, message):
    with pytest.raises(UsageError, match=message) as failure:
        open_crawl(access__sites=[entry]).crawl(site.url)
    assert "hush" not in str(failure.value) and site.log == []


COOKIES = """# Netscape HTTP Cookie File
.shop.test\tTRUE\t/\tFALSE\t0\twide\t1
#HttpOnly_shop.test\tFALSE\t/\tFALSE\t4102444800\tlogin\ta=b
shop.test\tFALSE\t/admin\tFALSE\t0\tadmin\t3
shop.test\tFALSE\t/\tTRUE\t0\tsecure\t4
shop.test\tFALSE\t/\tFALSE\t1000\texpired\t5
localhost\tFALSE\t/\tFALSE\t0\tlocal\t
"""


@pytest.mark.parametrize(
    "data",
    [
        COOKIES.encode(),
        COOKIES.replace("\n", "\r\n\r\n").encode("utf-16"),
        ("My cookies\n" + COOKIES.replace("\t", "  ").replace("FALSE", "false")).encode(
            "utf-8-sig"
        ),
    ],
)
def test_cookies_from_a_file(site, open_crawl, names, tmp_path, data):
    hosts = ["shop.test", "img.shop.test", "other.test", "localhost"]
    names.update(dict.fromkeys(hosts, "127.0.0.1"))
    (tmp_path / "cookies.txt").write_bytes(data)
    (tmp_path / "nutchpy.toml").write_text("access.cookies_file = 'cookies.txt'")

    open_crawl().crawl([f"http://{host}:{site.port}/" for host in hosts])

    sent = {r.headers["Host"].split(":")[0]: r.headers["Cookie"] for r in site.log if r.path == "/"}
    assert sorted(sent.pop("shop.test").split("; ")) == ["login=a=b", "wide=1"]
    assert sent == {"img.shop.test": "wide=1", "other.test": None, "localhost": "local="}


def test_fuzzed_cookie_files_fail_clearly_and_quote_nothing(tmp_path):
    generator, path, outcomes = random.Random(8), tmp_path / "cookies.txt", set()
    for _ in range(1500):
        data = bytearray(COOKIES.replace("a=b", "hush").encode())
        start = generator.randrange(len(data))
        data[start : start + generator.randrange(6)] = generator.choices(
            b"\t\n\r .:[\0\xff#9;", k=2
        )
        path.write_bytes(data)
        try:
            cookies = [cookie for jar in read_cookie_file(str(path)).values() for cookie in jar]
            assert all((cookie.name + cookie.value).isprintable() for cookie in cookies)
            outcomes.add("read")
        except UsageError as error:
            assert "line" in str(error) and "hush" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_tls_is_verified(site, secure, open_crawl, tmp_path):
    good, misnamed = secure(), secure("elsewhere.test")
    trusting = open_crawl("trusting", fetch__ca_file=str(tmp_path / "ca.pem"))

    trusting.crawl([good.url, misnamed.url])

    assert column(trusting, "reason") == {
        f"{good.url}/": None,
        f"{misnamed.url}/": "tls_wrong_name",
    }
    with pytest.raises(NutchpyError, match="tls"):
        open_crawl("plain").crawl(good.url)
    with pytest.raises(UsageError, match="no certificate"):
        open_crawl(fetch__ca_file=__file__).crawl(good.url)


def test_check_shows_each_step_and_leaves_nothing(site, proxies, cli, tmp_path):
    proxy = proxies("socks5")
    site.serve("/robots.txt", "User-agent: *\nDisallow: /no")
    site.serve("/old", redirect("/new", 301))
    site.serve("/new", html("/a", "https://example.org/", title="\x1b[2JNew", text="Hello"))
    options = ["-Dfetch.delay=0", f"-Dfetch.proxy={proxy.url}"]

    steps = cli.json("check", f"{site.url}/x/../old?utm_source=a#top", *options)

    assert (steps["url"], steps["scope"]) == (f"{site.url}/old", "in_scope")
    assert steps["robots"].startswith("allowed") and steps["proxy"] == f"socks5://{proxy.address}"
    assert (steps["redirects"], steps["http_status"]) == ([f"301 {site.url}/new"], 200)
    assert steps["text"].startswith("Hello") and len(steps["links"]) == 2
    assert (steps["queued"], steps["dropped"]) == (1, {"out_of_scope": 1})
    assert "\x1b" not in cli("check", f"{site.url}/new", *options).stdout
    assert "line 2: Disallow: /no" in cli("check", f"{site.url}/no", *options).stdout
    assert "/no" not in site.requested and list(Path(tmp_path).iterdir()) == []


def test_check_within_a_crawl_is_polite_and_widens_nothing(sites, open_crawl):
    site, other = sites(), sites()
    crawl = open_crawl(fetch__delay=0.4)
    crawl.crawl(site.url)

    crawl.check(f"{site.url}/a")
    report = crawl.check(other.url)

    assert site.requested == ["/robots.txt", "/", "/a"] and site.shortest_gap() >= 0.4
    assert (report.scope, report.http_status) == ("out_of_scope", 404)
    assert (crawl.stats().urls, crawl.host_stats().in_scope, len(crawl.segments())) == (1, 1, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        "index --to mongodb://user:hunter#two@127.0.0.1:{port}/db.pages",
        "index --to opensearch+http://user:hunter/two@127.0.0.1:{port}/pages",
        "index mongodb://user:hunter-two@127.0.0.1:{port}/db.pages",
        "inject http://user:hunter/two@127.0.0.1:{port}/",
        "inject user:hunter-two@127.0.0.1:{port}/",
        "why http://user:hunter/two@127.0.0.1:{port}/",
    ],
)
def test_a_password_is_never_shown_or_stored(site, crawl, cli, tmp_path, arguments):
    site.serve("/", html())
    crawl.crawl(site.url)
    result = cli(*arguments.format(port=site.port).split(), "-vv", status=(0, 2, 3))
    assert "hunter" not in result.stdout + result.stderr + str(crawl.readdb().to_pylist())
    assert not [path for path in tmp_path.rglob("*.json") if b"hunter" in path.read_bytes()]
