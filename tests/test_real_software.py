"""How few requests it takes to find the content of wikis, a code browser and a folder listing."""

import random
import subprocess
from contextlib import closing

import pytest

from tests.servers import Apache, DokuWiki, MediaWiki
from tests.support import pages

TOPICS = [f"Tree{a}{b}" for a in "aeiou" for b in "bdklmn"]


def prose(seed):
    generator = random.Random(seed)
    words = ("".join(generator.choices("abdeiklmnoprstu", k=6)) for _ in range(80))
    return f"About {seed}. {' '.join(words)}"


def articles(front):
    """Each links only to earlier ones, or MediaWiki would cache it with links to missing pages."""
    found = {
        name: f"{prose(name)} [[{TOPICS[max(number - 1, 0)]}]]"
        for number, name in enumerate(TOPICS)
    }
    return found | {front: "The trees: " + ", ".join(f"[[{name}]]" for name in TOPICS[2::3])}


def useful_share(report, found):
    print(f"{len(found)} pages for {report.fetch.requests} requests")
    return len(found) / report.fetch.requests


def times_found(found, names):
    return {sum(f"About {name}." in page["text"] for page in found.values()) for name in names}


def test_mediawiki(crawl):
    with closing(MediaWiki(articles("Main Page"))) as wiki:
        report = crawl.crawl(wiki.start().url, depth=8)

    found = pages(crawl)
    assert useful_share(report, found) >= 0.6 and times_found(found, TOPICS) == {1}
    story = crawl.why(f"{wiki.url}/index.php?title=Treeab&action=history")
    assert (story.reason, story.rule) == ("trap", "mediawiki-action")


@pytest.mark.parametrize("allowed", [[], ["all"]])
def test_dokuwiki_with_and_without_its_rules(open_crawl, allowed):
    crawl = open_crawl(scope__allow_traps=allowed)
    texts = {name.lower(): text for name, text in articles("start").items()}
    with closing(DokuWiki(texts)) as wiki:
        report = crawl.crawl(f"{wiki.start().url}/doku.php", depth=8)

    found = pages(crawl)
    assert useful_share(report, found) >= 0.6 and times_found(found, TOPICS) == {1}


def test_a_folder_listing(crawl):
    with closing(Apache()) as server:
        for path in [f"{a}/{b}/{c}.txt" for a in "ab" for b in "cd" for c in "ef"]:
            (file := server.folder / "www" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(prose(path))
        report = crawl.crawl(server.start().url)

    assert len(pages(crawl)) == 7 + 8 == report.fetch.tried


def test_cgit_on_ones_own_site(open_crawl):
    with closing(Apache()) as server:
        (repository := server.folder / "git/trees").mkdir(parents=True)
        git = ["git", "-C", repository, "-c", "user.name=Tester", "-c", "user.email=t@example.com"]
        subprocess.run([*git, "init", "-q"], check=True)
        for name in TOPICS[:20]:
            (repository / f"{name}.txt").write_text(prose(name))
            subprocess.run([*git, "add", "."], check=True)
            subprocess.run([*git, "commit", "-qm", f"Plant {name}"], check=True)
        subprocess.run(["chown", "-R", "nobody", repository], check=False)
        seed = f"{server.start().url}/git/"
        polite = open_crawl("polite")
        polite.crawl(seed)
        own = open_crawl("own", access__sites=[{"origin": server.url, "ignore": ["nofollow"]}])
        report = own.crawl(seed, depth=8)

    found = pages(own)
    assert len(pages(polite)) == 1 and useful_share(report, found) >= 0.6
    assert all(any(f"/tree/{name}.txt" in url for url in found) for name in TOPICS[:20])
