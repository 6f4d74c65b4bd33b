"""Real sites under nginx, against a walk over their files that shares no code with nutchpy."""

import gzip
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import lxml.html
import pytest

from benchmarks.manuals import HANDBOOK, PACKAGES, POSTGRESQL, PYTHON
from benchmarks.nginx import find_nginx, serve_folders
from tests.support import need, pages, rows, table

UNSEEN = """//script | //style | //noscript | //span[@class="linenos"]
    | //a[.="¶" or .="#" or .="§" or .="[source]"]"""
INVISIBLE = re.compile(r"[\s\xad\u200b\u2060\ufeff]")


@pytest.fixture
def manuals():
    folders = [PYTHON, POSTGRESQL, HANDBOOK]
    need(find_nginx() and all(map(Path.is_dir, folders)), f"apt-get install {PACKAGES}")
    with serve_folders(folders) as origins:
        yield dict(zip(origins, folders, strict=True))


def read_file(manuals, url):
    parts = urlsplit(url)
    folder = manuals.get(f"{parts.scheme}://{parts.netloc}")
    path = folder and folder / unquote(parts.path).lstrip("/")
    if not (path and path.suffix == ".html"):
        return None
    if (packed := path.with_suffix(".html.gz")).is_file():  # nginx serves these as well
        page = gzip.decompress(packed.read_bytes())
    elif path.is_file():
        page = path.read_bytes()
    else:
        return None
    return lxml.html.fromstring(page, parser=lxml.html.HTMLParser(encoding="utf-8"))


def comparable(url):
    """`urljoin` merges slashes and drops an empty query, which browsers do not."""
    parts = urlsplit(url)
    path = re.sub("/+", "/", f"/{parts.path}")
    return unquote(parts._replace(netloc=parts.netloc.lower(), path=path).geturl())


def test_pages_links_and_text_at_each_depth(manuals, open_crawl):
    crawl = open_crawl(parse__main_text=False)
    python, postgresql, handbook = manuals
    languages = sorted(path.parent.name for path in HANDBOOK.glob("*/index.html"))
    level = {f"{python}/index.html", f"{postgresql}/index.html"}
    level |= {f"{handbook}/{language}/index.html" for language in languages}
    crawl.inject(level)
    trees, depths, expected_links = {}, {}, set()
    for depth in range(4):
        found = set()
        for url in level - set(depths):
            if (tree := read_file(manuals, url)) is None:
                continue
            depths[url] = depth
            title = tree.findtext(".//title")
            hrefs = tree.xpath("//a/@href | //area/@href")
            hrefs = [re.sub("^https:/(?!/)", "https://", href) for href in hrefs]  # as browsers do
            targets = {urljoin(url, href.strip()).partition("#")[0] for href in hrefs} - {url}
            found |= targets
            expected_links |= {
                (url, comparable(to)) for to in targets if re.match(r"https?://[^/ ]+(/|$)", to)
            }
            for unseen in tree.xpath(UNSEEN):
                unseen.drop_tree()
            trees[url] = (title, tree.body.text_content())
        level = found

        crawl.crawl(depth=1)

        exported, known = pages(crawl), rows(crawl)
        assert {url: known[url]["depth"] for url in exported} == depths
        stored = [link for link in table(crawl.directory, "linkdb") if link["tag"] == "a"]
        assert {(link["source"], comparable(link["url"])) for link in stored} == expected_links

    assert len(languages) >= 20 and len(depths) > 4000
    for url, (title, text) in trees.items():
        assert exported[url]["title"] == " ".join(title.replace("\u200b", "").split())
        assert "".join(exported[url]["text"].split()) == INVISIBLE.sub("", text), url
    for language, words in {
        "vi-VN": "Sổ tay",
        "zh-CN": "管理员手册",
        "ru-RU": "администратора",
    }.items():
        page = exported[f"{handbook}/{language}/index.html"]
        assert (words in page["text"], page["language"]) == (True, language)


def test_a_title_finds_its_page(manuals, crawl):
    python, postgresql, handbook = manuals
    starts = [python, postgresql, *(f"{handbook}/{name}" for name in ("en-US", "vi-VN", "zh-CN"))]
    crawl.crawl([f"{start}/index.html" for start in starts], depth=6)
    crawl.linkrank()
    crawl.index()
    exported = pages(crawl)
    uses = Counter(page["title"] for page in exported.values())

    for start in (python, postgresql, f"{handbook}/vi-VN", f"{handbook}/zh-CN"):
        own = {url: page["title"] for url, page in exported.items() if url.startswith(start)}
        unique = {url: title for url, title in own.items() if uses[title] == 1}
        found = [
            url in [hit.url for hit in crawl.search(title, limit=3).hits]
            for url, title in unique.items()
        ]
        print(start, sum(found), len(found))
        assert len(found) >= 20 and sum(found) >= 0.95 * len(found), start


def test_questions_and_slips_find_their_pages(manuals, crawl):
    python, _, handbook = manuals
    starts = [python, f"{handbook}/de-DE", f"{handbook}/ar-MA"]
    crawl.crawl([f"{start}/index.html" for start in starts], depth=6, index=True)

    for query, path in {
        "sorting dictionaries": "howto/sorting",
        "list comprehention": "tutorial/datastructures",
        "subproces": "library/subprocess",
        "how do I read a file line by line": "tutorial/inputoutput",
    }.items():
        assert f"{python}/{path}.html" in [hit.url for hit in crawl.search(query, limit=3).hits]
    for typed, written in {"ادارة": "إدارة", "Verschluesselung": "Verschlüsselung"}.items():
        having = {
            url for url, page in pages(crawl).items() if re.search(rf"\b{written}\b", page["text"])
        }
        assert {hit.url for hit in crawl.search(typed, limit=500).hits} >= having != set()
