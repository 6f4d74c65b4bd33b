"""A page's text: its main content, as a reader sees it, with its dates and author."""

from datetime import date

import pytest

from tests.site import html, reply
from tests.support import column, cycle, links, pages

STORY = "The oak lives for centuries, and its acorns feed the jays and squirrels of the wood."
GERMAN = "Die Eiche lebt viele Jahrhunderte, und ihre Früchte ernähren die Tiere des Waldes. "
ARTICLE = "".join(f"<p>{STORY} This is part {n}.</p>" for n in range(8))
MENU = '<nav><ul><li><a href="/shop">Our shop</a><li><a href="/jobs">Careers</a></ul></nav>'
PAGE = f"""{MENU}<article><h1>Oaks</h1>{ARTICLE}<p class=advert data-kind="a,b">Buy acorns</p>
    </article><div id=contact>Write to the forester</div><footer>Imprint</footer>"""

AS_SEEN = {
    "<pre># set up\nif x:\n    make\tall\n\nend</pre>": "# set up\nif x:\n    make\tall\n\nend",
    "<pre><div>a = 1</div><div>  b = 2</div></pre>": "a = 1\n  b = 2",
    "<table><tr><th>A<th>B<th>C<tr><td>1<td><td>3<tr><td><td>5<td>6</table>": (
        "A\tB\tC\n1\t\t3\n\t5\t6"
    ),
    "<table><tr><th colspan=2>A<th>C<tr><td rowspan=2>1<td>2<td>3<tr><td>5<td>6</table>": (
        "A\t\tC\n1\t2\t3\n\t5\t6"
    ),
    "<a href=a>Pricing</a><a href=b>Careers</a>": "Pricing Careers",
    "<p>Fahr&shy;plan<wbr>wechsel": "Fahrplanwechsel",
    "<noscript>Switch on JavaScript</noscript><p>Real text": "Real text",
    '<h2>Install<a href="#install">¶</a></h2>': "Install",
    '<h2>Life<span class="mw-editsection">[<a href=e>edit</a>]</span></h2>': "Life",
    '<h3>Why?</h3><div style="display:none">A folded answer</div>': "Why?\nA folded answer",
    "<x-card><template shadowrootmode=open><h2>Card</h2><slot></slot></template>Light</x-card>": (
        "Card\nLight"
    ),
    "<template><p>A stencil</p></template><p>Shown": "Shown",
}


def test_text_is_what_a_reader_sees(site, crawl):
    for number, markup in enumerate(AS_SEEN):
        site.serve(f"/{number}", f"<meta charset=utf-8><body>{markup}")

    crawl.crawl([f"{site.url}/{number}" for number in range(len(AS_SEEN))], depth=1)

    found = pages(crawl, site)
    assert [found[f"/{number}"]["text"] for number in range(len(AS_SEEN))] == [*AS_SEEN.values()]


def test_links_in_a_shadow_root_count(site, crawl):
    site.serve("/", "<x-a><template shadowrootmode=open><a href=/in>Inside</a></template></x-a>")
    crawl.crawl(site.url, depth=1)
    assert links(crawl, site) == {("/", "/in")}


def test_a_wrong_language_and_a_missing_encoding_are_seen_through(site, crawl):
    site.serve("/de", f"<html lang=en><meta charset=utf-8><p>{GERMAN * 7}")
    site.serve("/price", reply("<p>It costs £25 a night.".encode("cp1252")))

    crawl.crawl([f"{site.url}/de", f"{site.url}/price"])

    found = pages(crawl, site)
    assert found["/de"]["language"] == "de"
    assert found["/price"]["text"] == "It costs £25 a night."


def test_the_main_content_is_the_text_and_every_link_counts(site, crawl):
    site.serve("/", PAGE)

    crawl.crawl(site.url, depth=1)

    text = pages(crawl, site)["/"]["text"]
    assert text.startswith(f"Oaks\n{STORY} This is part 0.\n") and "part 7" in text
    assert "Careers" not in text and "Imprint" not in text
    assert ("/", "/jobs") in links(crawl, site)


@pytest.mark.parametrize(
    ("options", "kept", "dropped"),
    [
        (["-Dparse.main_text=false"], ["Careers", "part 7", "Imprint"], []),
        (["-Dparse.content=#contact", "-Dparse.content=h1"], ["Oaks\nWrite to"], ["part 7"]),
        (["-Dparse.content=.absent"], ["part 7"], ["Careers"]),
        (['-Dparse.exclude=[data-kind="a,b"]'], ["part 7"], ["Buy acorns", "Careers"]),
        (["-Dparse.content=article", "-Dparse.exclude=h1"], ["Buy acorns"], ["Oaks", "Write"]),
    ],
)
def test_settings_choose_the_content(site, cli, options, kept, dropped):
    site.serve("/", PAGE)
    cli("crawl", site.url, "--depth=1", *options)

    (page,) = cli.lines("export", "--markdown")

    assert [words for words in kept + dropped if words in page["text"]] == kept
    assert [words for words in dropped if words in page["markdown"]] == []


def test_a_bad_selector_is_refused_at_the_start(site, cli):
    assert "parse.content" in cli("crawl", site.url, "-Dparse.content=p >> [", status=2).stderr
    assert site.requested == []


def test_another_way_of_reading_alone_is_no_change(site, open_crawl, days_pass):
    site.serve("/same", PAGE)
    site.serve("/edited", PAGE.replace("Oaks", "Elms"), PAGE.replace("Oaks", "Yews"))
    before = open_crawl(parse__main_text=False)
    before.crawl([f"{site.url}/same", f"{site.url}/edited"], depth=1)
    changed_at = column(before, "changed_at", site)
    crawl = open_crawl(scope__max_hops=0)
    assert "Careers" in pages(crawl, site)["/same"]["text"]

    days_pass(40)
    cycle(crawl)

    assert "Careers" not in pages(crawl, site)["/same"]["text"]
    now = column(crawl, "changed_at", site)
    assert now["/same"] == changed_at["/same"] and now["/edited"] > changed_at["/edited"]


def json_ld(text):
    return f'<script type="application/ld+json">{text}</script>'


BYLINES = {
    json_ld("""{"@graph": [{"@type": "NewsArticle", "author": {"name": "Forest Desk"},
        "datePublished": "2024-03-01T23:30:00-08:00", "dateModified": "2024-04-02"}]}"""): (
        date(2024, 3, 1),
        date(2024, 4, 2),
        "Forest Desk",
    ),
    """<meta property="article:published_time" content="2023-12-24T08:00:00Z">
        <meta name=author content="Forest Desk">""": (date(2023, 12, 24), None, "Forest Desk"),
    '<article><h1>Oaks</h1><time datetime="2022-05-06">In May</time></article>': (
        date(2022, 5, 6),
        None,
        None,
    ),
    "<p>The oak fell on 3 May 1999.</p><footer>© 2024</footer>": (None, None, None),
    '<meta property="article:published_time" content="0001-01-01T00:00:00">': (None, None, None),
    json_ld('{"@type": "Article", "datePublished": {"a": []}, "author": [7, null]}'): (
        (None, None, None)
    ),
}


def test_dates_and_authors_are_read_and_never_guessed(site, crawl):
    for number, markup in enumerate(BYLINES):
        site.serve(f"/{number}", html(head=markup, text=f"Page {number}"))

    crawl.crawl([f"{site.url}/{number}" for number in range(len(BYLINES))])

    found = [page for _, page in sorted(pages(crawl, site).items())]
    assert [(p["published"], p["modified"], p["author"]) for p in found] == [*BYLINES.values()]


def test_only_a_selector_may_stand_in_bare_brackets(cli):
    assert "expected a TOML value" in cli("readdb", "-Dscope.collect=[zip]", status=2).stderr
