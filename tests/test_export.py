import csv
import gzip
import json
import subprocess
import sys

import pyarrow.parquet as pq
from warcio import ArchiveIterator

from tests.site import html, reply


def test_every_format_holds_the_same_pages(site, crawl, cli, tmp_path):
    site.serve("/", html("/a", title="=HYPERLINK(1)", text='a "quoted", line'))
    site.serve("/a", html(title="Ä"), reply(status=500))
    crawl.crawl(site.url)
    expected = crawl.pages().read_all()

    for name in ("p.jsonl.gz", "p.CSV", "p.parquet"):
        assert cli.json("export", "-o", name)["exported"] == 2

    assert pq.read_table(tmp_path / "p.parquet").to_pylist() == expected.to_pylist()
    with gzip.open(tmp_path / "p.jsonl.gz") as file:
        assert [json.loads(line)["anchors"] for line in file] == [[], ["to /a"]]
    with (tmp_path / "p.CSV").open(newline="", encoding="utf-8") as file:
        assert [row["title"] for row in csv.DictReader(file)] == ["'=HYPERLINK(1)", "Ä"]
    piped = subprocess.check_output(
        [sys.executable, "-m", "nutchpy", "export", "--format", "parquet"], cwd=tmp_path
    )
    assert piped == (tmp_path / "p.parquet").read_bytes()


def test_warc_is_true_to_the_stored_bodies(site, open_crawl, cli, tmp_path):
    home = html("/long", "/data.bin2").encode()
    site.serve("/", reply(gzip.compress(home), Content_Encoding="gzip", Link=["<a>", "<é>"]))
    site.serve("/long", html(text="x" * 5000))
    site.serve("/data.bin2", reply(b"\0\r\n\r\nWARC/1.1", Content_Type="application/x-thing"))
    open_crawl(fetch__max_bytes=1000).crawl(site.url)

    for name in ("pages.warc", "pages.warc.gz"):
        cli("export", "-o", name)

        check = [sys.executable, "-m", "warcio.cli", "check", "-v", tmp_path / name]
        assert subprocess.check_output(check, text=True).count("digest pass") == 4
        with (tmp_path / name).open("rb") as file:
            records = {
                (record.rec_headers["WARC-Target-URI"] or "").removeprefix(site.url): (
                    record,
                    record.content_stream().read(),
                )
                for record in ArchiveIterator(file)
            }
        assert {record.rec_headers.protocol for record, _ in records.values()} == {"WARC/1.1"}
        assert (records["/"][1], records["/"][0].http_headers["Content-Encoding"]) == (home, None)
        del records[""]
        for path, (record, body) in records.items():
            assert record.http_headers["Content-Length"] == str(len(body))
            assert record.rec_headers["WARC-Truncated"] == ("length" if path == "/long" else None)


def test_warc_keeps_a_header_that_is_not_ascii(site, crawl, tmp_path):
    site.serve("/", reply(html(), Link="</café>; rel=preload".encode().decode("latin-1")))
    crawl.crawl(site.url)
    assert crawl.export(tmp_path / "pages.warc").exported == 1
    assert "link: </café>".encode() in (tmp_path / "pages.warc").read_bytes()
