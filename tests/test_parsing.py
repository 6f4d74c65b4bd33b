import base64

import pytest

from nutchpy.parsing.markup import decode_page
from tests.site import html, reply
from tests.support import conformance_cases, links, pages, rows, table


def test_text_reads_as_it_looks(site, crawl):
    site.serve(
        "/",
        """<html lang=en_GB><title> A\n title </title><meta name=Description content="About us">
        <style>p {}</style><body>Lead<h1>Head</h1><p>un<b>believ</b>able&nbsp;中<i>文</i>
        <p>next<br>line
        <script>hidden()</script><svg><title>icon</title></svg><ul><li>a<li>b</ul>tail""",
    )
    crawl.crawl(site.url)
    page = pages(crawl, site)["/"]
    assert page["text"] == "Lead\nHead\nunbelievable 中文\nnext\nline\na\nb\ntail"
    assert (page["title"], page["description"], page["language"]) == (
        "A title",
        "About us",
        "en-GB",
    )


def test_links_and_their_anchors(site, crawl, tmp_path):
    site.serve(
        "/dir/page",
        """<base href="/base/"><link rel=next href=next><link rel=stylesheet href=style>
        <a href=" one#x "><b>First</b>\n link</a><a href="two"><img src=i.png alt="A picture"></a>
        <a href="?q=1">query</a><a name=none></a><iframe src=frame></iframe>""",
    )
    crawl.crawl(f"{site.url}/dir/page", depth=1)
    found = {
        r["url"].split("/base/")[1]: (r["anchor"], r["tag"]) for r in table(tmp_path, "linkdb")
    }
    assert found == {
        "one": ("First link", "a"),
        "two": ("A picture", "a"),
        "?q=1": ("query", "a"),
        "next": ("", "link"),
        "style": ("", "link"),
        "i.png": ("", "img"),
        "frame": ("", "iframe"),
    }
    queued = {url.rpartition("/")[2] for url in rows(crawl)}
    assert queued == {"page", "one", "two", "?q=1", "next", "frame"}


def test_a_query_link_belongs_to_its_own_page(site, crawl):
    site.serve("/a", html("?p=2"))
    site.serve("/b", html("?p=2"))
    crawl.crawl([f"{site.url}/a", f"{site.url}/b"], depth=1)
    assert links(crawl, site) == {("/a", "/a?p=2"), ("/b", "/b?p=2")}


@pytest.mark.parametrize(
    ("head", "header", "is_exported", "is_followed"),
    [
        ('<meta name="ROBOTS" content="NoIndex, follow">', None, False, True),
        ('<meta name="nutchpy" content="nofollow">', None, True, False),
        ('<meta name="robots" content="none">', None, False, False),
        ('<meta name="robots" content="max-image-preview: none">', None, True, True),
        ('<meta name="otherbot" content="none">', None, True, True),
        ("", "noindex", False, True),
        ("", "otherbot: noindex, nofollow", True, True),
        ("", ["otherbot: noindex", "nofollow"], True, False),
        ("", "unavailable_after: 25 Jun 2040 15:00:00 PST, nutchpy: none", False, False),
    ],
)
def test_noindex_and_nofollow(site, crawl, head, header, is_exported, is_followed):
    site.serve("/", reply(html("/a", head=head), X_Robots_Tag=header))
    crawl.crawl(site.url)
    assert ("/" in pages(crawl, site), "/a" in site.requested) == (is_exported, is_followed)
    assert crawl.readlinkdb()["nofollow"].to_pylist() == [not is_followed]


@pytest.mark.parametrize(
    ("text", "encoding", "declaration"),
    [
        (
            "中文网页的内容是这样的",
            "gbk",
            '<meta httpequiv="ContentType" content="text/html; charset=gbk">',
        ),
        ("日本語のページです。これは文字コードの試験です。", "shift_jis", ""),
        ("Это страница на русском языке без объявленной кодировки", "cp1251", ""),
        ("Это страница на русском языке", "koi8-r", '<meta charset="koi8-r">'),
        ("Viê\u0323t Nam đe\u0323p", "cp1258", '<meta charset="windows-1258">'),
        ("Tiếng Việt có dấu", "utf-8", ""),
        ("Tiếng Việt có dấu", "utf-16", ""),
    ],
)
def test_charsets(site, crawl, text, encoding, declaration):
    site.serve("/", html(text=text, head=declaration).encode(encoding))
    crawl.crawl(site.url)
    assert pages(crawl, site)["/"]["text"] == text


def test_a_query_is_sent_in_the_pages_encoding(site, crawl):
    site.serve("/", html("/é?q=é", head="<meta charset=latin1>").encode("latin-1"))
    crawl.crawl(site.url)
    assert site.pages_requested == ["/", "/%C3%A9?q=%E9"]


def test_declared_encodings_are_found_as_in_a_browser():
    sample = b"\xa1\xb1\xe9\xfe"
    cases = [
        case for case in conformance_cases("encoding.jsonl") if case["encoding"] != "windows-1252"
    ]
    wrong = []
    for case in cases:
        _, text = decode_page(base64.b64decode(case["html_b64"]) + sample, "", "http://a.test/")
        if not text.endswith(sample.decode(case["encoding"], "replace")):
            wrong.append(case["source"].rpartition("/")[2])
    assert wrong == ["tests1.dat#55", "tests1.dat#56"]  # the two that w3lib misses


@pytest.mark.parametrize(
    "content_type", [None, "application/octet-stream", "TEXT/HTML;charset=nope"]
)
def test_html_is_read_whatever_vague_type_it_comes_with(site, crawl, content_type):
    site.serve("/", reply(html(text="Hello") + "<meta", Content_Type=content_type))
    crawl.crawl(site.url)
    assert pages(crawl, site)["/"]["text"] == "Hello"


def test_an_unknown_format_is_stored_but_not_exported(site, crawl):
    site.serve("/", reply(b"\x89PNG", Content_Type="image/png"))
    crawl.crawl(site.url)
    row = rows(crawl, site)["/"]
    assert (row["status"], row["reason"], pages(crawl)) == ("fetched", "unsupported_type", {})
    assert crawl.readseg(part="content")["body"].to_pylist() == [b"\x89PNG"]
