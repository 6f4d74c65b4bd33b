"""The web's protocols: HTTP/2, TLS, cookies and look-ups, and the httpx interface above them."""

import asyncio
import datetime
import gzip
import socket
import ssl
import time

import httpx
import pytest
import trustme

from benchmarks.nginx import find_nginx, serve_folders
from nutchpy import NutchpyError
from nutchpy.config.settings import Settings
from nutchpy.fetching.client import Client
from nutchpy.fetching.cookies import CookieJars
from tests.site import html, raw, reply
from tests.support import column, need, pages, rows


def test_any_httpx_transport_serves_the_client():
    asked = []

    def answer(request):
        asked.append((str(request.url), request.headers["Host"], request.headers.get("Cookie")))
        headers = {"Content-Encoding": "gzip", "Set-Cookie": "a=1"}
        return httpx.Response(200, headers=headers, content=gzip.compress(b"Hello"))

    client = Client(Settings(), httpx.MockTransport(answer), CookieJars({}))
    replies = [asyncio.run(client.send(f"https://site.test:8443/{n}?q=|", 100)) for n in (1, 2)]

    assert [(found.status, found.body) for found in replies] == [(200, b"Hello")] * 2
    assert asked == [
        ("https://site.test:8443/1?q=|", "site.test:8443", None),
        ("https://site.test:8443/2?q=|", "site.test:8443", "a=1"),
    ]


def test_addresses_are_sent_as_they_are_stored(site, crawl):
    paths = ["/a?", "/a//b", "/%e9%zz", "/a|b?c={d}&e=%2f`", "/[x]"]
    site.fallback = reply(html())

    crawl.crawl([site.url + path for path in paths])

    assert site.pages_requested == sorted(paths)
    assert {request.headers["Accept-Language"] for request in site.log} == {"*"}


def test_http2_keeps_the_delay(open_crawl, tmp_path):
    need(find_nginx(), "install nginx")
    (tmp_path / "www").mkdir()
    for number in range(6):
        (tmp_path / f"www/{number}.html").write_text(html(text=f"Page {number}"))
    log, ca_file = tmp_path / "access.log", tmp_path / "ca.pem"
    crawl = open_crawl("c", fetch__delay=0.1, fetch__per_host=4, fetch__ca_file=str(ca_file))

    with serve_folders([tmp_path / "www"], ca_file, http2=True, log=log) as (origin,):
        crawl.crawl([f"{origin}/{number}.html" for number in range(6)])

    times, protocols = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert len(pages(crawl)) == 6 and protocols == ("HTTP/2.0",) * 7
    assert float(times[-1]) - float(times[0]) >= 0.6


def tls_site(sites, certificate, configure=lambda context: None):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    configure(context)
    site = sites("127.0.0.9", context)
    site.serve("/", html())
    return site


def test_old_ciphers_and_a_false_offer_of_http2(sites, open_crawl, tmp_path):
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.9", key_type=trustme.KeyType.RSA)

    def only_old(context):
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("ECDHE-RSA-AES128-SHA")

    old = tls_site(sites, certificate, only_old)
    old.serve("/", raw(b"HTTP/1.0 200 OK\r\n\r\n<p>It ends with no goodbye"))
    liar = tls_site(sites, certificate, lambda context: context.set_alpn_protocols(["h2"]))
    odd = tls_site(sites, certificate)
    odd.serve("/", raw(b"HTTP/1.1 200 OK\r\nno colon\r\nContent-Length: x\r\n\r\n<p>Odd"))
    crawl = open_crawl("c", fetch__ca_file=str(tmp_path / "ca.pem"))

    crawl.crawl([old.url, liar.url, odd.url])

    assert list(column(crawl, "status").values()) == ["fetched"] * 3
    assert pages(crawl)[f"{odd.url}/"]["text"] == "Odd"


@pytest.mark.parametrize(
    ("fault", "advice"),
    [("expired", "clock"), ("no_intermediate", "intermediate"), ("plain", "plain HTTP")],
)
def test_a_tls_failure_names_its_cause(sites, open_crawl, tmp_path, fault, advice):
    root = trustme.CA()
    root.cert_pem.write_to_path(tmp_path / "ca.pem")
    if fault == "expired":
        url = tls_site(
            sites, root.issue_cert("127.0.0.9", not_after=datetime.datetime(2020, 1, 1))
        ).url
    elif fault == "no_intermediate":
        certificate = root.create_child_ca().issue_cert("127.0.0.9")
        certificate.cert_chain_pems[1:] = []
        pem = tmp_path / "leaf.pem"
        pem.write_bytes(
            certificate.private_key_pem.bytes() + certificate.cert_chain_pems[0].bytes()
        )
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(pem)
        url = sites("127.0.0.9", context).url
    else:
        url = sites().url.replace("http", "https")

    with pytest.raises(NutchpyError, match=advice):
        open_crawl("c", fetch__ca_file=str(tmp_path / "ca.pem"), fetch__timeout=5).crawl(url)


def test_cookies_as_a_browser_keeps_them(site, open_crawl, names, tmp_path):
    names["wiki"] = "127.0.0.1"
    city = "city=Köln à".encode().decode("latin-1")
    site.serve("/", reply(html("/next"), Set_Cookie=["a=1; Domain=", "b=2; Domain=wiki", city]))
    (tmp_path / "c.txt").write_text("wiki\tFALSE\t/\tFALSE\t0\tmy name\t3\n")

    open_crawl(access__cookies_file=str(tmp_path / "c.txt")).crawl(f"http://wiki:{site.port}/")

    assert sorted(site.log[-1].headers["Cookie"].split("; ")) == ["a=1", "b=2", city, "my name=3"]


def test_a_new_cookie_on_every_page_keeps_the_login_and_the_header_short(site, crawl):
    def answer(handler):
        cookies = handler.headers["Cookie"] or ""
        status = 400 if len(cookies) > 8000 else 200 if "login=1" in cookies else 403
        reply(html(), status, Set_Cookie=f"seen{handler.path[1:]}={'x' * 80}")(handler)

    site.serve("/robots.txt", reply(status=404, Set_Cookie="login=1"))
    site.fallback = answer

    crawl.crawl([f"{site.url}/{number}" for number in range(300)])

    assert list(column(crawl, "http_status").values()) == [200] * 300


def test_slow_names_hold_up_no_other_host(site, open_crawl, monkeypatch):
    real, answered = socket.getaddrinfo, []

    def look_up(host, *arguments, **options):
        if host.startswith(b"good"):
            return real("127.0.0.1", *arguments, **options)
        time.sleep(3)
        answered.append(time.time())
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    site.fallback = reply(html())
    hosts = [f"{'good' if number % 10 == 9 else 'dead'}{number}.test" for number in range(110)]
    crawl = open_crawl(fetch__connections=4, run__workers=1)  # a worker would ask a name server

    crawl.crawl([f"http://{host}:{site.port}/" for host in hosts])

    assert len(site.pages_requested) == 11 and site.log[-1].began < min(answered)
    assert [row["reason"] for row in rows(crawl).values()].count("dns") == 99


def test_a_stalling_host_is_left_after_three_timeouts(site, open_crawl):
    site.serve("/robots.txt", "")
    site.fallback = reply(wait=5)

    open_crawl(fetch__timeout=2.1, fetch__attempts=3).crawl([f"{site.url}/{n}" for n in range(9)])

    assert len(set(site.pages_requested)) == len(site.pages_requested) == 3
