"""Answers that are broken, endless or too large. Each costs its own URL at most."""

import gzip
import itertools
import random
import socket
import struct
import zlib

import pyarrow as pa
import pytest

from tests.site import html, raw, redirect, reply
from tests.support import column, need, pages, rows

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
PAGE = html(text="Readable").encode()
PACKERS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: pa.Codec("brotli", 1).compress(data, asbytes=True),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def crawl_all(site, crawl, answers):
    for path, answer in answers.items():
        site.serve(path, answer)
    crawl.crawl([site.url + path for path in answers], depth=1)
    return column(crawl, "reason", site)


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.close_connection = True
    handler.connection.close()


@pytest.mark.parametrize("coding", PACKERS)
def test_compressed_bodies_whole_cut_and_huge(site, open_crawl, coding):
    pack, crawl = PACKERS[coding], open_crawl(fetch__max_bytes="1MB")
    answers = {
        "/whole": reply(pack(PAGE), Content_Encoding=coding),
        "/cut": reply(pack(PAGE + bytes(range(256)))[:-40], Content_Encoding=coding),
        "/bomb": reply(pack(PAGE + b" " * 200_000_000), Content_Encoding=coding),
    }

    reasons = crawl_all(site, crawl, answers)

    assert reasons == {"/whole": None, "/cut": "bad_encoding", "/bomb": "truncated"}
    assert {page["text"] for page in pages(crawl).values()} == {"Readable"}
    assert max(crawl.readseg()["size"].to_pylist()) == 1024**2


def test_endless_dripping_and_broken_bodies(site, open_crawl):
    packed = gzip.compress(PAGE * 20)
    short = b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % (len(PAGE) * 20)
    audio = b"HTTP/1.0 200 OK\r\nContent-Type: audio/mpeg\r\n\r\n"
    answers = {
        "/radio": raw(audio, lambda: itertools.repeat(bytes(65_536))),
        "/drip": raw(HEAD + b"\r\n", lambda: itertools.repeat(b"x"), pause=0.1),
        "/header-drip": raw(HEAD, lambda: itertools.repeat(b"X: y\r\n"), pause=0.1),
        "/short": raw(HEAD + short + packed),
        "/chunk": raw(HEAD + b"Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n"),
        "/reset": reset,
        "/not-http": raw(b"SSH-2.0-OpenSSH\r\n\r\n"),
        "/good": html(),
    }
    crawl = open_crawl(fetch__max_bytes="1MB", fetch__timeout=2)

    reasons = crawl_all(site, crawl, answers)

    assert reasons == {
        "/radio": "unsupported_type",
        "/drip": "timeout",
        "/header-drip": "timeout",
        "/short": "cut_off",
        "/chunk": "cut_off",
        "/reset": "reset",
        "/not-http": "bad_response",
        "/good": None,
    }
    assert crawl.readseg(url=f"{site.url}/radio")["truncated"].to_pylist() == [True]


SLOPPY = {
    "/bare-line-feeds": b"HTTP/1.1 200 OK\nContent-Type: text/html\n\n",
    "/no-phrase": b"HTTP/1.1 200\r\n\r\n",
    "/folded": HEAD + b"X-Long: one\r\n two\r\n\r\n",
    "/space-before-colon": HEAD + b"X-Odd : one\r\n\r\n",
    "/space-in-name": HEAD + b"X Odd Name: one\r\n\r\n",
    "/no-colon": HEAD + b"just some words\r\n\r\n",
    "/no-name": HEAD + b": value\r\n\r\n",
    "/raw-bytes": HEAD + b"X-Name: \xe9\xff\x01\r\n\r\n",
    "/two-types": HEAD + b"Content-Type: text/html; charset=utf-8\r\n\r\n",
    "/two-lengths": HEAD + b"Content-Length: %d\r\n" % len(PAGE) * 2 + b"\r\n",
    "/long-header": HEAD + b"Content-Security-Policy: " + b"x" * 40_000 + b"\r\n\r\n",
    "/early-hints": b"HTTP/1.1 103 Early Hints\r\n\r\n" + HEAD + b"\r\n",
    "/false-coding": HEAD + b"Content-Encoding: utf-8\r\n\r\n",
}


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_kept_connection_that_was_dropped_costs_no_attempt(site, open_crawl, lanes):
    def once_a_connection(handler):
        if getattr(handler, "has_answered", False):
            handler.close_connection = True
        else:
            handler.has_answered = True
            reply(html(), 404 if handler.path == "/robots.txt" else 200)(handler)

    site.fallback = once_a_connection
    crawl = open_crawl(fetch__delay=0.05, fetch__per_host=lanes)

    reasons = crawl_all(site, crawl, {f"/{number}": once_a_connection for number in range(8)})

    assert list(reasons.values()) == [None] * 8
    assert len(site.log) > 9 and (lanes > 1 or site.shortest_gap() >= 0.05)


def test_sloppy_headers_that_browsers_accept(site, crawl):
    answers = {path: raw(head + PAGE) for path, head in SLOPPY.items()}
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(PAGE), PAGE)
    both = b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n"
    answers["/length-and-chunks"] = raw(HEAD + both + chunks)
    answers["/surplus"] = raw(HEAD + b"Content-Length: %d\r\n\r\n" % len(PAGE) + PAGE + b"more")

    assert crawl_all(site, crawl, answers) == dict.fromkeys(answers)
    assert {page["text"] for page in pages(crawl).values()} == {"Readable"}


CHINESE = "这是一个关于橡树的网页。橡树可以活几百年，它的果实是松鼠和野猪的食物。"
JAPANESE = "これは樫の木についてのページです。樫の木は何百年も生きることができます。"
RUSSIAN = "Это страница о дубах. Дуб живет столетиями, а его желуди кормят белок и кабанов."
VIETNAMESE = (
    "Đây là trang vê\u0300 cây sô\u0300i. Cây sô\u0300i sô\u0301ng hàng trăm năm trong rư\u0300ng."
)


def test_legacy_and_undeclared_charsets(site, open_crawl):
    crawl = open_crawl(scope__keep_copies=True)
    texts = {"gbk": CHINESE, "shift_jis": JAPANESE, "euc-jp": JAPANESE, "windows-1251": RUSSIAN}
    texts |= {"koi8-r": RUSSIAN, "windows-1258": VIETNAMESE, "utf-8": VIETNAMESE}
    answers = {}
    for name, text in texts.items():
        body = f"<p>{text}".encode(name)
        meta = f'<meta httpequiv="ContentType" content="text/html; charset={name}">'.encode()
        answers[f"/{name}/header"] = reply(body, Content_Type=f'text/html; charset="{name}"')
        answers[f"/{name}/meta"] = reply(meta + body)
        answers[f"/{name}/undeclared"] = reply(body)

    crawl_all(site, crawl, answers)

    found = pages(crawl, site)
    assert {path: found[path]["text"] for path in answers} == {
        p: texts[p.split("/")[1]] for p in answers
    }
    assert [found[f"/{name}/meta"]["language"] for name in ("gbk", "euc-jp", "koi8-r")] == [
        "zh",
        "ja",
        "ru",
    ]


def test_international_names_and_dead_dns(site, crawl, names):
    names.update({"xn--bcher-kva.test": "127.0.0.1", "xn--ls8h.test": "127.0.0.1"})
    site.serve("/", html("/bücher"))
    site.serve("/b%C3%BCcher", html())

    crawl.crawl([f"http://{host}:{site.port}/" for host in ("BÜCHER.test", "💩.test", "dead.test")])

    assert len(pages(crawl)) == 4
    assert {request.headers["Host"].split(":")[0] for request in site.log} == set(names)
    assert rows(crawl)[f"http://dead.test:{site.port}/"]["reason"] == "dns"


def test_ipv6(sites, crawl):
    try:
        site = sites("::1")
    except OSError:
        need(False, "this machine has no IPv6 loopback")
    site.serve("/", redirect(f"http://[0:0::1]:{site.port}/a"))
    site.serve("/a", html())

    crawl.crawl(site.url)

    assert list(pages(crawl, site)) == ["/a"]


def test_traps_end(site, open_crawl):
    numbers = itertools.count()

    def trap(handler):
        year = int(handler.path.partition("year=")[2] or 0)
        session = f"/shop;jsessionid={next(numbers)}?PHPSESSID={next(numbers)}"
        reply(html("www.other.test/p/", f"/calendar?year={year + 1}", session))(handler)

    site.fallback = trap
    crawl = open_crawl(scope__max_hops=6)

    report = crawl.crawl(site.url, depth=50)

    assert report.cycles == 7 and site.requested.count("/shop") == 1
    assert report.parse.dropped["repeated_path"] == 1 and report.updatedb.dropped["max_hops"]


def test_fuzzed_heads_in_any_pieces(site, open_crawl):
    generator, answers = random.Random(6), {}
    for number in range(300):
        head = bytearray(generator.choice(list(SLOPPY.values())[:10]))
        for _ in range(number % 3):
            start = generator.randrange(len(head))
            head[start : start + 1] = generator.choices(b"\r\n :,\0\xff1", k=generator.randrange(3))
        data, cut = bytes(head) + PAGE, generator.randrange(len(head))
        answers[f"/{number}"] = raw(data[:cut], data[cut:], pause=0.001)

    reasons = crawl_all(site, open_crawl(fetch__timeout=5), answers)

    assert {reasons[f"/{number}"] for number in range(0, 300, 3)} == {None}
    assert not {"timeout", "parse_error"} & set(reasons.values())


def test_ranges_empty_refreshes_and_directives_without_commas(site, crawl):
    whole = f"bytes 0-{len(PAGE) - 1}/{len(PAGE)}"
    answers = {
        "/part": reply(PAGE, 206, Content_Range=f"{whole}0"),
        "/whole": reply(PAGE, 206, Content_Range=whole),
        "/reload": html(head='<meta http-equiv="refresh" content="5 ; url=">'),
        "/hidden": reply(PAGE, X_Robots_Tag="noindex nofollow max-snippet:0"),
    }

    assert crawl_all(site, crawl, answers) == dict.fromkeys(answers) | {"/part": "truncated"}
    assert sorted(pages(crawl, site)) == ["/part", "/reload", "/whole"]
