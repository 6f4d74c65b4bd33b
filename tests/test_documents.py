"""Formats other than HTML, what else is kept of a page, and documents that fight back."""

import json
from contextlib import suppress

import psutil
import pytest

from nutchpy.runtime.processes import Child
from tests import documents
from tests.site import html, reply
from tests.support import column, cycle, links, pages, table, wait_until

FRENCH = "Le chene vit pendant des siecles et ses glands nourrissent les geais dans la foret."
ENGLISH = "The oak lives for centuries, and its acorns feed the jays and squirrels of the wood."
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


@pytest.mark.parametrize("wrong", [None, "application/octet-stream", "text/html", ""])
def test_text_pdf_and_word(site, crawl, wrong):
    def serve(path, body, kind):
        site.serve(path, reply(body, Content_Type=kind if wrong is None else wrong or None))

    site.serve("/", html("/a.pdf", "/b.docx", "/c.txt"))
    serve("/a.pdf", documents.pdf(FRENCH, "Le chene", f"{site.url}/from-pdf"), "application/pdf")
    serve(
        "/b.docx",
        documents.word("Oaks", "Age", ENGLISH, "in a cell", f"{site.url}/from-word"),
        DOCX,
    )
    notes = f"Field notes\n\n{ENGLISH} See ({site.url}/from-text)."
    site.serve("/c.txt", reply(notes.encode("utf-16"), Content_Type="text/plain"))

    servers = psutil.Process().children()

    crawl.crawl(site.url, depth=2)

    found = pages(crawl, site)
    summary = {path: (p["title"], p["language"], p["content_type"]) for path, p in found.items()}
    assert summary["/a.pdf"] == ("Le chene", "fr", "application/pdf")
    assert summary["/b.docx"] == ("Oaks", "en", DOCX)
    assert summary["/c.txt"] == ("Field notes", "en", "text/plain")
    assert found["/a.pdf"]["text"] == FRENCH
    assert found["/b.docx"]["text"] == f"Age\n{ENGLISH}\nin a cell\nread on"
    assert found["/b.docx"]["headings"] == ["Age"]
    assert links(crawl, site) > {
        ("/a.pdf", "/from-pdf"),
        ("/b.docx", "/from-word"),
        ("/c.txt", "/from-text"),
    }
    assert set(psutil.Process().children()) <= set(servers)


def test_wrong_and_missing_types(site, crawl):
    served = {
        "/error.pdf": reply(html(title="Log in"), Content_Type="application/pdf"),
        "/untyped": reply(html(title="Untyped"), Content_Type=None),
        "/picture": reply(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", Content_Type="text/html"),
        "/broken.pdf": reply(b"%PDF-1.4 nothing more", Content_Type="application/pdf"),
        "/broken.docx": reply(b"PK\x03\x04 word/document.xml", Content_Type=DOCX),
    }
    for path, answer in served.items():
        site.serve(path, answer)

    crawl.crawl([site.url + path for path in served])

    assert sorted(pages(crawl, site)) == ["/error.pdf", "/untyped"]
    assert list(column(crawl, "reason", site).values()) == [
        *("parse_error", "parse_error", None, "unsupported_type", None)
    ]


def test_description_headings_and_json_ld(site, cli):
    data = '{"@type": "Product", "name": "Two\nlines"}'
    head = '<meta name="description" content=" An  oak "><script type="application/ld+json">'
    body = "<h1>Oak <em>tree</em></h1><h2> </h2><h3>Age</h3>"
    site.serve("/", f'{head}{data}</script><script type="application/ld+json">{{no</script>{body}')

    cli("crawl", site.url, "-Dfetch.delay=0")

    (page,) = cli.lines("export")
    assert (page["description"], page["headings"]) == ("An oak", ["Oak tree", "Age"])
    assert page["json_ld"] == [{"@type": "Product", "name": "Two\nlines"}]
    assert page["text"] == "Oak tree\nAge"


def test_documents_that_hang_or_explode_cost_only_themselves(site, open_crawl):
    reopened = "<p>" + "".join(f"<b id={n}>" for n in range(5000)) + "</p>" + "<p>x</p>" * 20_000
    served = {
        "/deep": "<div>" * 200_000,
        "/endless.pdf": reply(documents.endless_pdf(), Content_Type="application/pdf"),
        "/good.pdf": reply(documents.pdf(ENGLISH), Content_Type="application/pdf"),
        "/long": html(text="<br>word " * 90_000),
        "/reopened": reopened,
    }
    for path, answer in served.items():
        site.serve(path, answer)
    crawl = open_crawl(parse__timeout=3)

    crawl.crawl([site.url + path for path in served])

    reasons = column(crawl, "reason", site)
    assert sorted(pages(crawl, site)) == ["/good.pdf", "/long"]
    assert reasons["/deep"] == reasons["/endless.pdf"] == "parse_timeout"
    assert reasons["/reopened"] in (
        "parse_memory",
        "parse_error",
        "parse_timeout",
        "parser_crashed",
    )


def test_a_parser_that_crashes_costs_one_page(site, cli, tmp_path):
    site.serve("/a.pdf", reply(documents.endless_pdf(), Content_Type="application/pdf"))
    site.serve("/b.pdf", reply(documents.pdf(ENGLISH), Content_Type="application/pdf"))
    process = cli.start("crawl", f"{site.url}/a.pdf", f"{site.url}/b.pdf", "-Dfetch.delay=0")

    def busy_parsers():
        with suppress(psutil.NoSuchProcess):
            return [c for c in psutil.Process(process.pid).children() if c.cpu_times().user > 1]

    for _ in range(2):  # the first crash is not held against the page
        wait_until(busy_parsers)
        (parser := busy_parsers()[0]).send_signal(11)
        wait_until(lambda parser=parser: not parser.is_running())

    assert process.wait() == 0
    assert [row["reason"] for row in table(tmp_path, "crawldb")] == ["parser_crashed", None]


def test_collected_files_are_saved_under_safe_names(site, cli, tmp_path):
    paper, archive = documents.pdf(ENGLISH), b"PK\x03\x04\0 an archive"
    wanted = {
        "/a/report.pdf": paper + b"\n%a",
        "/b/REPORT.pdf": paper + b"\n%b",
        "/download?id=3": paper + b"\n%c",
        "/..%2F..%2F-rf%00%0A.zip": archive,
        f"/{'%E6%97%A5' * 200}.zip": archive + b"2",
    }
    for path, body in wanted.items():
        site.serve(path, reply(body, Content_Type="application/octet-stream"))
    site.serve("/", html(*wanted, "/film.mp4", "/notes.txt", "/missing.pdf", "/big.zip"))
    site.serve("/notes.txt", reply("Notes", Content_Type="text/plain"))
    site.serve("/missing.pdf", html(title="Not found"))
    site.serve("/big.zip", reply(archive * 1000, Content_Type="application/zip"))
    cli("crawl", site.url, "--collect", "pdf,.ZIP", "-Dfetch.delay=0", "-Dfetch.max_bytes=9000")

    summary = cli.json("export", "--format", "files", "-o", "out")

    assert "/film.mp4" not in site.requested
    assert (summary["exported"], summary["left_out"]) == (5, {"other_type": 3, "truncated": 1})
    listing = [json.loads(line) for line in (tmp_path / "out/files.jsonl").read_text().splitlines()]
    saved = {
        item["url"].removeprefix(site.url): tmp_path / "out" / item["file"] for item in listing
    }
    assert {path: file.read_bytes() for path, file in saved.items()} == wanted
    assert {file.parent.name for file in saved.values()} == {"127.0.0.1"}
    assert len({file.name.lower() for file in saved.values()}) == 5
    assert all(
        file.name[0].isalnum() and file.suffix in (".pdf", ".zip") for file in saved.values()
    )
    assert "--output" in cli("export", "--format", "files", status=2).stderr


def test_embedded_files_are_collected_too(site, open_crawl):
    site.serve("/", '<img src="/a.png"><img src="/b.gif">')

    open_crawl().crawl(site.url, collect="png")

    assert site.pages_requested == ["/", "/a.png"]


def test_the_advice_on_collecting_from_earlier_pages_works(site, cli):
    site.serve("/", html("/a.zip"))
    site.serve("/a.zip", reply(b"PK", Content_Type="application/zip"))
    cli("crawl", site.url, "-Dfetch.delay=0")
    again = ["crawl", "--collect", "zip", "-Dfetch.delay=0"]

    advice = cli(*again).stderr.split("`")[1]
    cli(*advice.split()[1:])

    assert "earlier pages" not in cli(*again).stderr and "/a.zip" in site.requested


def test_downloads_are_known_by_their_offered_name_or_type(site, open_crawl, tmp_path):
    crawl = open_crawl(scope__keep_copies=True)
    offered = {
        "Content_Type": "application/octet-stream",
        "Content_Disposition": "inline; filename=a.ZIP",
    }
    site.serve("/get?id=1", reply(b"PK\3\4\0", **offered))
    site.serve("/get.php", reply(b"PK\3\4\0", Content_Type="application/x-zip-compressed"))
    crawl.crawl([f"{site.url}/get?id=1", f"{site.url}/get.php"], collect="zip")

    crawl.export(tmp_path / "out", format="files")

    assert sorted(file.name.split("-")[0] for file in tmp_path.glob("out/*/*.zip")) == [
        "a",
        "get.php",
    ]


def test_xhtml_with_empty_elements(site, crawl):
    head = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script src="a.js"/></head>'
    body = '<body><a id="top"/>One<br/>two <a href="/b">link</a></body></html>'
    site.serve("/", reply(head + body, Content_Type="application/xhtml+xml"))
    crawl.crawl(site.url)
    page = pages(crawl, site)["/"]
    assert (page["title"], page["text"], "/b" in site.requested) == ("", "One\ntwo link", True)


@pytest.mark.parametrize("is_small", [False, True])
def test_a_tag_with_countless_attributes_costs_only_its_page(site, open_crawl, is_small):
    attributes = " ".join(f"a{number}" for number in range(60_000 if is_small else 300_000))
    site.serve("/", html("/crowded"))
    site.serve("/crowded", f"<p {attributes}>Text")
    crawl = open_crawl(parse__timeout=1)
    crawl.crawl(site.url)
    assert column(crawl, "reason", site) == {"/": None, "/crowded": "parse_timeout"}


@pytest.mark.parametrize("times", [1, 2])
def test_a_page_whose_parser_is_killed_keeps_its_text(site, crawl, monkeypatch, times):
    filler = f"<!--{'x' * 5_000_000}-->"
    site.serve("/", *(reply(html(text=text) + filler, ETag=text) for text in ("Old", "New")))
    crawl.crawl(site.url)
    call, kills = Child.call, iter(range(times))

    def kill_and_call(child, *arguments):
        if next(kills, None) is not None:
            child.kill()
        return call(child, *arguments)

    monkeypatch.setattr(Child, "call", kill_and_call)
    cycle(crawl, add_days=31)
    assert pages(crawl, site)["/"]["text"] == ("New" if times == 1 else "Old")
    cycle(crawl, add_days=31)
    assert pages(crawl, site)["/"]["text"] == "New"
    assert times == 1 or site.log[-1].headers["If-None-Match"] == "Old"
