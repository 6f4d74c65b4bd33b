import random
import re

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nutchpy.config.settings import Settings, UrlSettings
from nutchpy.urls.hosts import HOST_SQL, SITE_SQL, domain_of, host_of, is_private_address, site_of
from nutchpy.urls.normalize import PLAIN_URL, Normalizer, RejectedUrlError, resolve
from nutchpy.urls.scope import Scope
from tests.support import conformance_cases, rows

normalize = Normalizer(Settings())


def or_none(function, *arguments):
    try:
        return function(*arguments)
    except RejectedUrlError:
        return None


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("HTTP://Example.COM:80", "http://example.com/"),
        ("https://example.com:443/a/./b/../c#top", "https://example.com/a/c"),
        ("http://example.com/%7euser/%2f%c3%a9", "http://example.com/~user/%2F%C3%A9"),
        ("http://example.com/a;JSESSIONID=1F?x=1", "http://example.com/a?x=1"),
        ("http://example.com/?UTM_source=x&id=2&gclid=3", "http://example.com/?id=2"),
        ("http://example.com/?utm_source=x", "http://example.com/"),
        ("http://me:secret@bücher.example/a@b", "http://xn--bcher-kva.example/a@b"),
    ],
)
def test_what_is_surely_the_same_page_is_merged(written, normal):
    assert normalize(written) == normal


@pytest.mark.parametrize(
    "path", ["/A/", "/a//b", "/a?", "/?b=1&a=&c&&a=2", "/?q=%7e+%2f", "/%%34%31", "/?sid=4", "/a;b"]
)
def test_what_may_be_another_page_stays(path):
    assert normalize(f"http://example.com{path}") == f"http://example.com{path}"


def test_rewrites_apply_in_order():
    rewrites = ((r"/index\.html$", "/"), (r"^http://(\w+)\.test", r"https://\1.test"))
    assert (
        Normalizer(Settings(urls=UrlSettings(rewrites=rewrites)))("http://a.test/x/index.html")
        == "https://a.test/x/"
    )


def random_urls(count):
    generator = random.Random(7)
    hosts = [
        "a.test",
        "WWW.a.test",
        "1.2.3.4",
        "1.2.3.04",
        "a.0x",
        "a-.test",
        "xn--a.test",
        "[::1]",
    ]
    hosts += ["a.test:80", "a.test:443", "a.test:8080", "a.test:0080", "a.test:70000", "a.test."]
    pieces = [*"/////.?&=#;%a1~@ \\é", "..", "%2e", "%41", "%2f", ";jsessionid=1", "utm_x", "GCLID"]
    for _ in range(count):
        rest = "".join(generator.choices(pieces, k=generator.randrange(8)))
        yield f"{generator.choice(['http', 'https'])}://{generator.choice(hosts)}/{rest}"


def test_normalising_twice_changes_nothing():
    normal = list(filter(None, (or_none(normalize, url) for url in random_urls(30_000))))
    assert len(normal) > 15_000
    assert [url for url in normal if normalize(url) != url] == []


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*"/.?&=#;%:@\\ ", "..", "%2e", "%41", "//"]) | st.text(max_size=3))
)
def test_any_reference_is_refused_or_gives_a_plain_url(pieces):
    if url := or_none(normalize, "".join(pieces), "http://a.test/folder/page?q"):
        assert re.fullmatch(r"https?://[^/@#\s]+/[^#\s]*(#!?/[^#\s]+)?", url) and url.isascii()
        assert normalize(url) == url
        assert normalize(f"{url}#part") == url
        assert isinstance(Scope(Settings(), ["a.test"]).reject(url, host_of(url)), str | None)


def test_whole_column_shortcuts_agree_with_the_normaliser(crawl, tmp_path):
    urls = [url for url in random_urls(30_000) if " " not in url]
    assert sum(bool(re.match(PLAIN_URL, url)) for url in urls) > 1000
    (tmp_path / "seeds.txt").write_text("\n".join(urls))

    crawl.inject(tmp_path / "seeds.txt")

    expected = set(filter(None, (or_none(normalize, url) for url in urls)))
    assert {url: row["host"] for url, row in rows(crawl).items()} == {
        url: host_of(url) for url in expected
    }
    assert crawl.stats().hosts == len({host_of(url).removeprefix("www.") for url in expected})


@pytest.mark.parametrize("name", ["urls.jsonl", "resolve.jsonl"])
def test_references_resolve_as_in_a_browser(name):
    cases = conformance_cases(name)
    wrong = [c for c in cases if or_none(resolve, c["input"], c["base"]) != c["expected"]]
    assert cases and wrong == []


def test_registered_domains():
    hosts = ["a.b.example.co.uk", "www.gov.uk", "me.github.io", "127.0.0.2", "localhost"]
    expected = ["example.co.uk", "gov.uk", "me.github.io", "127.0.0.2", "localhost"]
    assert [domain_of(host) for host in hosts] == expected


def test_private_addresses():
    private = "127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1"
    private += " [::1] :: fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::"
    assert all(map(is_private_address, private.split()))
    assert not any(map(is_private_address, ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"]))


def test_hosts_in_sql_are_those_in_python():
    urls = ["http://www.a.test/", "https://a.test.:8443/x:y", "http://[::1]:81/", "http://www./"]
    for url in urls:
        query = f"SELECT host, {SITE_SQL} FROM (SELECT {HOST_SQL} AS host FROM (SELECT ? AS url))"
        assert duckdb.execute(query, [url]).fetchall() == [(host_of(url), site_of(host_of(url)))]
