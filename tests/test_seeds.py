import gzip

import pytest

from nutchpy import UsageError
from tests.site import html
from tests.support import column, rows

A, B = "https://example.com/a", "https://example.org/b?x=1,2"
PLAIN = f"{A}\n{B}\n"

FORMS = {
    "bom.txt": PLAIN.encode("utf-8-sig"),
    "utf16.txt": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "mac.txt": PLAIN.replace("\n", "\r").encode(),
    "zipped.txt.gz": gzip.compress(PLAIN.encode("utf-16")),
    "comments.txt": f"# ours\n\n  {A}  # the first\n\t{B}\xa0\n{A}#again".encode(),
    "bare.txt": b"Example.COM/a\n<example.org/b?x=1,2>",
    "column.txt": f"URL\n{PLAIN}".encode(),
    "comma.csv": f'Our sites\n\nName,URL\n"A, Inc.",{A}\n,\n"Two\nlines","{B}"\n'.encode(),
    "semicolon.txt": f"Website ; Owner\n{A};ann.example.net\n{B};bo\n".encode(),
    "tabs.tsv": f"id\tlink\n1\t{A}\n2\t{B}\n".encode(),
    "headless.csv": f'{A},first\n"{B}",second\n'.encode(),
    "logos.csv": f'Link,Logo URL\n{A},{A}.png\n"{B}",\n'.encode(),
    "images.csv": f'Page,Title,Image URL\n{A},One,{A}.png\n"{B}",Two,\n'.encode(),
    "lexicon.csv": f'lexicon_url,source\n{A},{A}x\n"{B}",\n'.encode(),
    "anchors.csv": f'Link,Page URL\nRead more,{A}\nHome,"{B}"\n'.encode(),
    "numbered.csv": f'title,url\n#1 best seller,{A}\n# old,{A}x\n#2,"{B}"\n'.encode(),
    "german.csv": f"Name;Adresse\neins;{A}\nzwei;{B}\n".encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_lists_as_people_save_them(crawl, tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    report = crawl.inject(tmp_path / name)
    assert (list(rows(crawl)), report.dropped) == ([A, B], {})


def test_a_folder_as_nutch_has_it(crawl, tmp_path):
    folder = tmp_path / "urls"
    folder.mkdir()
    (folder / "one").write_text(f"{A}\tnutch.score=2.5\tnutch.fetchInterval=60\tteam=a=b\n")
    (folder / "two").write_text(f"{B}\n{A}\tnutch.score=9\n")
    (folder / ".DS_Store").write_bytes(b"\0\1")

    report = crawl.inject(folder)

    first, second = rows(crawl).values()
    assert (report.added, report.known, report.dropped) == (2, 1, {})
    assert (first["score"], first["fetch_interval"], first["metadata"]) == (
        2.5,
        60,
        {"team": "a=b"},
    )
    assert (second["score"], second["fetch_interval"]) == (1, 30 * 86_400)


def test_bad_lines_are_numbered_and_the_rest_go_in(cli, tmp_path):
    lines = ["Sites to crawl", A, "ftp://example.com/", "http://[broken", f"{B}\tnutch.score=high"]
    lines += ["https://me:hunter2@example.com/", f"{A} {B}", "http://example.com/caf\xe9", B]
    (tmp_path / "seeds.txt").write_bytes("\n".join(lines).encode("latin-1"))

    result = cli("inject", "seeds.txt")

    assert [n for n in range(1, 10) if f"line {n}:" in result.stderr] == [1, 3, 4, 5, 6, 7, 8]
    assert "hunter2" not in result.stderr
    assert [row["url"] for row in cli.lines("readdb", "--dump")] == [A, B]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "no usable seed"),
        (b"# only\nwords here\n", "line 2"),
        (b"PK\x03\x04...", "Save it as CSV"),
        (gzip.compress(PLAIN.encode())[:-9], "cannot read"),
        (f"from,to\n{A},{A}\n".encode(), "'from' and 'to'"),
        (f"Link,Page URL\n{A},{A}\n".encode(), "'Link' and 'Page URL'"),
        (b"x" * 10_000_000, "over 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files(crawl, tmp_path, content, advice):
    (tmp_path / "seeds").write_bytes(content)
    with pytest.raises(UsageError, match=advice):
        crawl.inject(tmp_path / "seeds")


def test_a_mistyped_file_name_is_not_taken_for_a_host(crawl, tmp_path):
    with pytest.raises(UsageError, match="no file or folder"):
        crawl.inject("seeeds.txt")
    assert list(tmp_path.iterdir()) == []
    crawl.inject(["example.com", "localhost:8000/x"])
    assert list(rows(crawl)) == ["http://localhost:8000/x", "https://example.com/"]


def test_injecting_again_resets_nothing_and_metadata_is_inherited(site, crawl, tmp_path):
    site.serve("/", html("/a"))
    site.serve("/a", html())
    (tmp_path / "seeds.txt").write_text(f"{site.url}/\tteam=docs")
    crawl.crawl(tmp_path / "seeds.txt")
    before = rows(crawl, site)

    (tmp_path / "seeds.txt").write_text(f"{site.url}/\tnutch.score=7\n{site.url}/a")
    report = crawl.inject(tmp_path / "seeds.txt")

    before["/a"]["depth"] = 0
    assert (report.added, report.known, rows(crawl, site)) == (0, 2, before)
    assert column(crawl, "metadata", site) == {"/": {"team": "docs"}, "/a": {"team": "docs"}}


@pytest.mark.parametrize("header", ["url,nutch.score", "URL\tcontact.name", "link;nutch.score"])
def test_a_dotted_heading_is_no_seed(crawl, tmp_path, header):
    mark = next(mark for mark in ",;\t" if mark in header)
    (tmp_path / "t.csv").write_text(f"{header}\nhttp://a.test/{mark}2\n")
    assert crawl.inject(tmp_path / "t.csv").dropped == {}
    assert crawl.readdb()["url"].to_pylist() == ["http://a.test/"]


@pytest.mark.parametrize("second_line", ["Soon;n/a;1", ";;(0-9)"])
def test_a_row_with_no_address_is_no_header(crawl, tmp_path, second_line):
    rows_below = f"One;{A};2,5\nTwo;{B};1,000\n"
    (tmp_path / "t.csv").write_text(
        f"Seed URLs;;\nname;url;nutch.score\n{second_line}\n{rows_below}"
    )

    report = crawl.inject(tmp_path / "t.csv")

    assert report.dropped == {"invalid_url": 1, "bad_score": 1}
    assert (column(crawl, "score"), column(crawl, "metadata")) == ({A: 2.5}, {A: {"name": "One"}})


def test_a_title_with_a_comma_is_no_header(crawl, tmp_path):
    (tmp_path / "seeds.txt").write_text(f"URLs, one per line\n{B}\n- {A}\n{A}\n")
    assert crawl.inject(tmp_path / "seeds.txt").dropped == {"invalid_url": 1}
    assert list(rows(crawl)) == [A, B]
