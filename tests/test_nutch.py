"""Nutch's commands and configuration."""

import csv
import os
import random
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from nutchpy import Crawl
from nutchpy.nutch.properties import DIRECT
from nutchpy.nutch.regex import python_pattern, python_replacement
from tests.site import html
from tests.support import rows

LOOP = """
set -e
nutchpy nutch inject crawl/crawldb urls
while nutchpy nutch generate crawl/crawldb crawl/segments -topN 1000 -numFetchers 2; do
    s=$(ls -d crawl/segments/2* | tail -1)
    nutchpy nutch fetch -D fetcher.server.delay=0 -Dhttp.agent.name=mybot -Dmapreduce.x=2 $s
    nutchpy nutch parse $s; nutchpy nutch updatedb crawl/crawldb $s
done
nutchpy nutch invertlinks crawl/linkdb -dir crawl/segments
nutchpy nutch dedup crawl/crawldb
nutchpy nutch index crawl/crawldb/ -linkdb crawl/linkdb/ -dir crawl/segments -deleteGone
nutchpy nutch clean crawl/crawldb
nutchpy nutch readdb crawl/crawldb -stats
"""


def test_the_classic_loop_and_the_readers(site, cli, tmp_path):
    site.serve("/", html("/a", "/missing"))
    site.serve("/a", html(text="walnut"))
    (tmp_path / "urls").mkdir()
    (tmp_path / "urls/seed.txt").write_text(site.url)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    done = subprocess.run(
        ["bash", "-c", LOOP],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert "TOTAL urls:\t3" in done.stdout and "status 2 (db_fetched):\t2" in done.stdout
    assert "-numFetchers has no effect" in done.stderr and "mapreduce.x is not" in done.stderr
    assert site.log[0].headers["User-Agent"].startswith("mybot")
    assert Crawl(tmp_path / "crawl").search("walnut").total == 1

    def nutch(line):
        return cli("nutch", *line.split()).stdout

    segment = max((tmp_path / "crawl/segments").iterdir())
    assert "not_found" in nutch(f"readdb crawl/crawldb -url {site.url}/missing")
    assert "to /a" in nutch(f"readlinkdb crawl/linkdb -url {site.url}/a")
    assert segment.name in nutch("readseg -list -dir crawl/segments")
    assert "<p>walnut" in nutch(f"readseg -get {segment} {site.url}/a")
    nutch("readdb crawl/crawldb -dump gone -format csv -status db_gone -regex .*/m.*")
    with (tmp_path / "gone/part-r-00000").open() as file:
        assert [row["url"] for row in csv.DictReader(file)] == [f"{site.url}/missing"]
    nutch("readdb crawl/crawldb -topN 5 best 0.9")
    assert (tmp_path / "best/part-r-00000").read_text() == f"1.0\t{site.url}/\n"
    nutch("readlinkdb crawl/linkdb -dump links")
    assert "to /missing" in (tmp_path / "links/part-r-00000").read_text()
    nutch(f"readseg -dump {segment} out -nocontent")
    dump = (tmp_path / "out/dump").read_text()
    assert "walnut" in dump and "<p>" not in dump


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("inject crawl/crawldb urls -overwrite", "-overwrite has no counterpart"),
        ("inject crawl/db urls", "crawl/db has no counterpart"),
        ("generate crawl/crawldb other/segments", "other/segments has no counterpart"),
        ("generate crawl/crawldb crawl/segments -topN many", "give a number"),
        ("updatedb crawl/crawldb", "SEGMENT..."),
        ("dedup crawl/crawldb -group host", "-group host"),
        ("webgraph", "'webgraph' has no counterpart"),
    ],
)
def test_what_has_no_counterpart_is_named(cli, tmp_path, line, named):
    assert named in cli("nutch", *line.split(), status=2).stderr
    assert not list(tmp_path.iterdir())


def write_conf(folder, properties, **files):
    folder.mkdir()
    items = "".join(
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in properties.items()
    )
    (folder / "nutch-site.xml").write_text(f"<configuration>{items}</configuration>", "utf-16")
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8-sig", newline="\r\n")


def test_import_keeps_the_meaning_of_the_files(cli, tmp_path):
    properties = {
        "http.agent.name": "My Spider",
        "fetcher.server.delay": "2.5",
        "http.content.limit": "-1",
        "fetcher.threads.fetch": "lots",
        "http.proxy.host": "proxy.test",
        "http.proxy.username": "me",
        "http.proxy.password": "hunter2",
        "hadoop.tmp.dir": "/x",
    }
    files = {
        "regex-urlfilter.txt": "# comment\n-\\.(?i)pdf$\n-[a-z&&[^b]]\n"
        ">shop.example.com\n-^.*/cart\n<\n\n+/keep/\n",
        "domain-urlfilter.txt": "Example.COM\n# comment\nwww.example.org\nnet\n",
        "regex-normalize.xml": r"""<regex-normalize><regex><pattern>/v(\d)/(?&lt;rest>.*)</pattern>
            <substitution>/${rest}\$$10</substitution></regex></regex-normalize>""",
    }
    write_conf(tmp_path / "conf", properties, **files)

    notes = cli("import-nutch", "conf", "--dir", "crawl").stderr

    for left_behind in ("hadoop.tmp.dir", "fetcher.threads.fetch", "regex-urlfilter.txt, line 3"):
        assert left_behind in notes
    text = (tmp_path / "crawl/nutchpy.toml").read_text()
    settings = tomllib.loads(text)
    assert (settings["agent"]["name"], settings["fetch"]["delay"]) == ("My-Spider", 2.5)
    assert "hunter2" not in text + notes
    kept = [
        "http://example.com/keep/a",
        "http://a.example.com:81/keep/cart",
        "http://shop.example.com/keep/b",
        "http://www.example.org/keep/",
        "http://any.net/keep/",
    ]
    rejected = [
        "http://example.com/other",
        "http://example.com/keep/a.PDF",
        "http://shop.example.com/keep/cart",
        "http://example.org/keep/",
        "http://notexample.com/keep/",
    ]
    crawl = Crawl(tmp_path / "crawl")
    crawl.inject([*kept, *rejected, "http://example.com/v2/keep/x"])
    assert sorted(rows(crawl)) == sorted([*kept, "http://example.com/keep/x$20"])
    assert "--force" in cli("import-nutch", "conf", "--dir", "crawl", status=2).stderr


@pytest.mark.parametrize(
    ("java", "matching", "other"),
    [
        (r"^(a(?i)b|c)d$", ["aBd", "Cd"], ["Abd", "cD"]),
        (r"\Qa.b\E\p{Digit}+\z", ["a.b12"], ["axb1", "a.b"]),
        (r"[?*!@=(|]", ["a|", "("], ["ab"]),
        (r".*(/[^/]+)/[^/]+\1/[^/]+\1/", ["/a/b/a/c/a/"], ["/a/b/a/c/d/"]),
        (r"(?<!:)/{2,}(?<n>x)\k<n>", ["a//xx"], ["://xx"]),
    ],
)
def test_java_patterns(java, matching, other):
    search = re.compile(f"x?(?:{python_pattern(java)})").search
    assert [text for text in matching + other if search(text)] == matching


def test_fuzzed_patterns_fail_only_as_values():
    generator = random.Random(9)
    pieces = [*r"()[]|^$\a1{}*&", "(?i)", "(?<n>", r"\Q", r"\E", r"\p{Alpha}", r"\x{41}", "${n}"]
    converted = 0
    for _ in range(5000):
        java, replacement = (
            "".join(generator.choices(pieces, k=generator.randint(0, 6))) for _ in "ab"
        )
        try:
            pattern = python_pattern(java)
            re.sub(pattern, python_replacement(replacement, pattern), "a1")
            converted += 1
        except ValueError:
            pass
    assert converted > 500


def test_the_guide_lists_every_property():
    guide = (Path(__file__).parents[1] / "docs/nutch.md").read_text()
    assert [name for name in DIRECT if f"`{name}`" not in guide] == []


def test_import_fills_in_variables_and_misses_no_filter_file(cli, tmp_path):
    properties = {"site": "https://a.test", "http.agent.url": "${site}/bot"}
    write_conf(tmp_path / "conf", properties | {"http.agent.name": "${unset}"})
    write_conf(tmp_path / "lost", {"own": "mine", "urlfilter.regex.file": "${own}.txt"})

    notes = cli("import-nutch", "conf").stderr

    assert "http.agent.name is not carried" in notes
    settings = tomllib.loads((tmp_path / "nutchpy.toml").read_text())
    assert settings["agent"] == {"contact": "https://a.test/bot"}
    assert "mine.txt" in cli("import-nutch", "lost", "--dir", "other", status=2).stderr


def test_repeated_settings_add_up_and_a_bad_pattern_is_named(cli):
    seeds = "\n".join(f"http://a.test/{name}" for name in "abc")
    cli("nutch", "inject", "crawldb", "-", "-Dscope.rules=-t/a", "-Dscope.rules=-t/b", stdin=seeds)

    assert [row["url"] for row in cli.lines("readdb", "--dump")] == ["http://a.test/c"]
    failure = cli("nutch", "readdb", "crawldb", "-dump", "out", "-regex", "(", status=2)
    assert "fix the pattern" in failure.stderr
