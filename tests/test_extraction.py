import json
import re

import pytest

from nutchpy import UsageError
from tests.site import html
from tests.support import pages

SHOP = """<meta charset=utf-8><title>Shop</title><base href=/items/>
<h1>Tea <!-- x --><b>&amp;</b> caf<i>é</i><script>hidden()</script></h1>
<table><tr class=product><td><a href=1>Sencha</a><td>4.50<ul><li>green<li>mild</ul>
<tr class=product><td><a href=2>Assam</a></table>"""
RULES = """
[[extract.rules]]
url = '/shop$'
[extract.rules.fields]
name = "h1"
missing = ".none"
cells = { xpath = "count(//td)" }
links = { xpath = "//a/@href", many = true }
about = "tbody > tr td:nth-child(2)"

[extract.rules.fields.products]
css = ".product"
[extract.rules.fields.products.fields]
name = "//a"
link = { css = "a", attribute = "href" }
tags = { css = "li", many = true }
"""


def test_new_rules_apply_to_stored_pages(site, crawl, cli, tmp_path):
    site.serve("/", html("/shop"))
    site.serve("/shop", SHOP)
    crawl.crawl(site.url, index=True)
    requests = len(site.log)
    (tmp_path / "nutchpy.toml").write_text(RULES)

    cli("parse", "--force")
    cli("updatedb")

    first, second = f"{site.url}/items/1", f"{site.url}/items/2"
    expected = {
        "name": "Tea & café",
        "missing": None,
        "cells": 3,
        "links": [first, second],
        "about": "4.50 green mild",
        "products": [
            {"name": "Sencha", "link": first, "tags": ["green", "mild"]},
            {"name": "Assam", "link": second, "tags": []},
        ],
    }
    exported = {page["url"]: page["fields"] for page in cli.lines("export")}
    assert exported == {f"{site.url}/": {}, f"{site.url}/shop": expected}
    assert (len(site.log), crawl.index().indexed) == (requests, 1)
    assert cli.json("check", f"{site.url}/shop", "-Dfetch.delay=0")["fields"] == expected


def test_a_field_that_fails_costs_only_itself(site, open_crawl):
    site.serve("/", html(text="<b>bold</b>" + ("<div>" + "x" * 20_000) * 100))
    fields = {"odd": "//b[nonsense()]", "vast": {"css": "div", "many": True}, "good": "b"}
    crawl = open_crawl(extract__rules=[{"fields": fields}])

    assert crawl.crawl(site.url).parse.dropped["field_error"] == 2
    assert json.loads(pages(crawl, site)["/"]["fields"]) == {
        "odd": None,
        "vast": None,
        "good": "bold",
    }


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ({"fields": {"a": "p["}}, "fix the selector 'p['"),
        ({"fields": {"a": "//p["}}, "fix the selector '//p['"),
        ({"fields": {"a": "a::attr(href)"}}, 'attribute = "href"'),
        ({"fields": {"a": {"css": "p", "xpath": "//p"}}}, "either css or xpath"),
        ({"fields": {"a": {"css": "p", "attr": "id"}}}, "unknown field `attr`"),
        ({"fields": {"a.b": "p"}}, "letters"),
        ({"url": "(", "fields": {}}, "regular expression"),
    ],
)
def test_bad_rules_are_explained(open_crawl, rule, advice):
    with pytest.raises(UsageError, match=re.escape(advice)):
        open_crawl(extract__rules=[rule])


def test_selectors_see_sloppy_markup_as_a_browser_does(site, open_crawl):
    odd = '<i "x=1 @click="\1" <b>one\1two<!-- no --></i><x:y{z>'
    site.serve("/", f"<h1><p>Head</p></h1><b class=w><p>para</p></b>{odd}")
    crawl = open_crawl(extract__rules=[{"fields": {"h": "h1", "w": "b.w > p", "i": "i"}}])
    crawl.crawl(site.url)
    fields = json.loads(pages(crawl, site)["/"]["fields"])
    assert fields == {"h": "Head", "w": "para", "i": "one two"}


def test_records_and_formatted_fields(site, cli, tmp_path):
    (tmp_path / "nutchpy.toml").write_text("""
        [[extract.rules]]
        [extract.rules.fields]
        intro = { css = "#intro", format = "markdown" }
        source = { css = "#intro b", format = "html" }
        products = { css = "li", fields = { name = "b", url = { css = "a", attribute = "href" } } }
    """)
    items = '<li><b>Oak</b><a href="/oak">see</a><li><b>=1+1</b>'
    site.serve("/", f'<p id=intro>Our <b>best</b> <a href="/all">trees</a></p><ul>{items}</ul>')
    cli("crawl", site.url, "--depth=1")

    fields = cli.lines("export")[0]["fields"]
    assert fields["intro"] == f"Our **best** [trees]({site.url}/all)"
    assert fields["source"] == "<b>best</b>"
    assert cli.lines("export", "--records", "products") == [
        {"url": f"{site.url}/", "name": "Oak", "products_url": f"{site.url}/oak"},
        {"url": f"{site.url}/", "name": "=1+1", "products_url": None},
    ]
    as_csv = cli("export", "--records", "products", "--format", "csv").stdout
    assert len(as_csv.splitlines()) == 3 and "'=1+1" in as_csv
    assert "intro, products" in cli("export", "--records", "prodcts", status=2).stderr
