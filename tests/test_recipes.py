"""docs/recipes.md, run as it is written."""

import csv
import json
from contextlib import closing
from pathlib import Path

from nutchpy import Crawl
from tests.servers import MediaWiki
from tests.site import html, reply
from tests.support import need, pages, run_recipe
from tests.test_real_software import prose


def test_chunks_records_and_a_graph(site, tmp_path):
    site.serve("/", html("/docs/", "/shop/"))
    site.serve("/docs/", html("/", "planting", title="Docs"))
    site.serve("/docs/planting", "<h1>Planting</h1><p>Dig a <b>hole</b>.")
    site.serve("/shop/", "<a href=/>Home</a><div class=product><h2>Spade</h2><p class=price>12")

    run_recipe("A docs section", tmp_path, SITE=site.url)
    run_recipe("Records to CSV", tmp_path, SITE=site.url)
    ranking = run_recipe("A link graph", tmp_path, SITE=site.url).stdout

    chunks = list(map(json.loads, (tmp_path / "chunks.jsonl").read_text().splitlines()))
    assert len(chunks) == 2 and any("Dig a **hole**." in chunk["text"] for chunk in chunks)
    with open(tmp_path / "products.csv", encoding="utf-8-sig") as file:
        assert [(row["name"], row["price"]) for row in csv.DictReader(file)] == [("Spade", "12")]
    assert [f"{site.url}/", "2"] in map(str.split, ranking.splitlines())


def test_a_wiki_behind_a_login(tmp_path):
    with closing(MediaWiki({"Oak": prose("Oak"), "Main Page": "[[Oak]]"}, is_private=True)) as wiki:
        login = {"WIKI_USER": "Admin", "WIKI_PASSWORD": wiki.PASSWORD}
        run_recipe("A wiki behind", tmp_path, SITE=wiki.start().url, **login)

    assert "About Oak" in (tmp_path / "wiki.jsonl").read_text()
    assert wiki.PASSWORD not in (tmp_path / "wiki/nutchpy.toml").read_text()


def test_thirty_nights(site, tmp_path):
    faketime = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    need(faketime, "install libfaketime")
    texts = {f"/{number}": prose(number) for number in range(12)}
    bad_nights = {9: reply(status=404), 20: reply(html(title="Back soon", text="We are away."))}
    alerts, sizes = [], []
    for night in range(30):
        texts[f"/{night % 12}"] = prose(f"night {night}")
        site.answers.clear()
        site.serve("/robots.txt", "")
        site.fallback = bad_nights.get(night)
        if night not in bad_nights:
            site.serve("/", html(*texts))
            for path, text in texts.items():
                site.serve(path, html(title=f"Page {path}", text=text))
        # Every other night the job starts a minute early.
        clock = {"FAKETIME": f"+{night * 86_400 - night % 2 * 60}", "DONT_FAKE_MONOTONIC": "1"}

        done = run_recipe(
            "A nightly job", tmp_path, SITE=site.url, LD_PRELOAD=str(faketime), **clock
        )

        alerts += [night] if done.stdout or done.stderr else []
        exported = {
            path: page["text"] for path, page in pages(Crawl(tmp_path / "nightly"), site).items()
        }
        assert len(exported) == 13
        assert night in bad_nights or texts.items() <= exported.items()
        sizes.append(sum(path.stat().st_size for path in tmp_path.glob("nightly/**/*")))

    assert alerts == list(bad_nights)
    assert max(sizes[20:]) < 1.25 * max(sizes[8:20])
    assert (
        'nutchpy_last_run_exit_status{command="crawl"} 0' in (tmp_path / "nutchpy.prom").read_text()
    )
