"""Crawls of a real MediaWiki."""

import random
from contextlib import closing

from tests.servers import MediaWiki
from tests.support import pages

TREES = "Oak Beech Birch Alder Rowan Hazel Maple Larch Willow Poplar".split()


def articles():
    found = {}
    for tree in TREES:
        generator = random.Random(tree)
        words = ("".join(generator.choices("abdeiklmnoprstu", k=6)) for _ in range(60))
        found[tree] = f"About the {tree}. {' '.join(words)}"
    # It comes last, or MediaWiki may cache it with links to pages that do not exist yet.
    found["Main Page"] = "The trees: " + ", ".join(f"[[{tree}]]" for tree in TREES)
    return found


def test_an_expired_session_costs_no_page(open_crawl, tmp_path, days_pass):
    cookies = tmp_path / "cookies.txt"

    def night():
        crawl = open_crawl(access__cookies_file=str(cookies), scope__rules=["-[?]", "-Special:"])
        report = crawl.crawl(f"{wiki.url}/index.php/Main_Page", index=True, prune=True)
        return report, {url: page["text"] for url, page in pages(crawl).items()}

    with closing(MediaWiki(articles(), is_private=True)) as wiki:
        wiki.start().log_in(cookies)
        report, good = night()
        assert "About the Rowan" in good[f"{wiki.url}/index.php/Rowan"]
        assert report.attention == []

        wiki.end_sessions()
        days_pass(31)
        report, kept = night()
        assert (kept, report.index.indexed, report.index.deleted) == (good, 0, 0)
        assert "pages are held" in report.attention[0]

        wiki.log_in(cookies)
        days_pass(1.1)
        report, again = night()
        assert (again, report.attention) == (good, [])
