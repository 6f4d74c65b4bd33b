"""Many nights of a changing site, with bad nights, interruptions and an index that is away."""

import random
from contextlib import suppress

import pytest

from nutchpy import NutchpyError
from nutchpy.storage import versions
from tests.site import html, reply
from tests.support import pages
from tests.test_holds import BAD_NIGHTS, MENU, article

NIGHTS = 16


class Index:
    """A destination in this process, which can be away."""

    documents = None
    is_away = False

    def __init__(self, address, settings):
        pass

    def prepare(self):
        return bool(self.documents)

    def add(self, documents):
        self.commit()
        self.documents.update({page["url"]: page for page in documents})

    def delete(self, urls):
        self.commit()
        for url in urls:
            self.documents.pop(url, None)

    def delete_older(self, field, values, moment):
        older = [url for url, page in self.documents.items() if page["indexed_at"] < moment]
        self.delete(older)
        return len(older)

    def count(self, crawl_id, since):
        return sum(page["indexed_at"] >= since for page in self.documents.values())

    def commit(self):
        if self.is_away:
            raise ConnectionRefusedError

    def close(self):
        pass


class ChangingSite:
    def __init__(self, site, generator):
        self._site, self._generator = site, generator
        self.editions = {f"/{number}": 0 for number in range(14)}
        self._made = len(self.editions)

    def edit(self):
        chance = self._generator
        for path in chance.sample(sorted(self.editions), chance.randrange(4)):
            self.editions[path] += 1
        if chance.random() < 0.5:
            del self.editions[chance.choice(sorted(self.editions))]
        if chance.random() < 0.5:
            self.editions[f"/{self._made}"] = 0
            self._made += 1

    def serve(self):
        self._site.answers.clear()
        self._site.fallback = reply(status=404)
        self._site.serve("/robots.txt", "User-agent: *\nDisallow: /private")
        self._site.serve("/", html(*self.editions, title="All the trees", text=MENU))
        for path, edition in self.editions.items():
            self._site.serve(path, article(path, edition))

    def texts(self):
        return {
            self._site.url + path: article(path, edition).split("<p>")[1].partition("<")[0]
            for path, edition in self.editions.items()
        }


def stop_at_commit(patch, number):
    """As a kill would, just before that commit: files are written, and nothing is tidied."""
    publish, commits = versions.publish, iter(range(number))

    def publish_or_stop(store, state):
        if next(commits, None) is None:
            raise KeyboardInterrupt
        publish(store, state)

    patch.setattr(versions, "publish", publish_or_stop)


@pytest.mark.parametrize("seed", range(3))
def test_no_good_page_is_missing_and_every_change_arrives(
    site, open_crawl, days_pass, monkeypatch, seed
):
    generator = random.Random(seed)
    web = ChangingSite(site, generator)
    monkeypatch.setattr(Index, "documents", {})
    crawl = open_crawl(
        schedule__interval="1d",
        index__to="model://index/pages",
        plugins__destinations={"model": f"{__name__}:Index"},
    )
    good, bad_in_a_row, calm_in_a_row = {}, 0, 9  # `good` has each page's acceptable texts

    for night in range(NIGHTS):
        is_calm = night in (0, NIGHTS - 2, NIGHTS - 1)
        is_bad = not is_calm and bad_in_a_row < 2 and generator.random() < 0.35
        is_killed, is_away = (not is_calm and generator.random() < 0.25 for _ in range(2))
        web.edit()
        web.serve()
        if is_bad:
            BAD_NIGHTS[generator.choice(sorted(BAD_NIGHTS))](site)
        with monkeypatch.context() as patch:
            patch.setattr(Index, "is_away", is_away)
            if is_killed:
                stop_at_commit(patch, generator.randrange(8))
            expected = [KeyboardInterrupt] if is_killed else []
            with suppress(*expected, *([NutchpyError] if is_away else [])):
                crawl.crawl(site.url, index=True, prune=True)
        bad_in_a_row = bad_in_a_row + 1 if is_bad else 0
        calm_in_a_row = 0 if is_bad or is_killed or is_away else calm_in_a_row + 1

        now = web.texts()
        for url, text in now.items():
            good.setdefault(url, set()).add(text)
        exported = pages(crawl)
        if night == 0:
            known = set(exported)
        for found in (exported, Index.documents):
            texts = {url: page["text"] for url, page in found.items() if url != f"{site.url}/"}
            assert found[f"{site.url}/"]["title"] == "All the trees"
            assert known & now.keys() <= texts.keys(), night
            assert all(any(map(text.startswith, good[url])) for url, text in texts.items()), night
            if calm_in_a_row >= 2:  # a page that failed twice waits two days
                assert texts.keys() == now.keys(), night
                assert all(texts[url].startswith(text) for url, text in now.items()), night
        known |= exported.keys() & Index.documents.keys()
        days_pass(1.01)
