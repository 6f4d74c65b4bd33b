"""Focused crawls beside breadth-first ones."""

import random
import shutil
import statistics
from contextlib import contextmanager
from pathlib import Path

from benchmarks import topics
from benchmarks.measure import fresh, median, nutchpy, report
from benchmarks.nginx import serve_folders
from benchmarks.topics import Topic, disguised
from nutchpy import Crawl

WAYS = {
    "breadth-first": {"generate.order": "breadth"},
    "classifier": {"focus.enabled": True, "focus.learn": False},
    "learning": {"focus.enabled": True},
}


def focus(work: Path, runs: int) -> None:
    """Twelve topics, with a budget of twice their size."""
    compare(work, runs, topics.HELD_OUT + topics.NEW)


def focus_tuning(work: Path, runs: int) -> None:
    """The same on the topics that the constants were chosen on."""
    compare(work, runs, topics.TUNED_ON)


def focus_cost(work: Path, runs: int) -> None:
    """CPU for a whole crawl of the English manuals, with every page judged and with none."""
    with Web.served(work) as web:
        seeds = [web.url(name, "index.html") for name in list(topics.MANUALS)[:6]]
        trained = web.train(topics.HELD_OUT[0], 0)[0]
        usages = {False: [], True: []}
        for _ in range(runs):
            for is_on, some in usages.items():
                folder = shutil.copytree(trained, fresh(work / "crawl"))
                options = [
                    f"-Dfocus.enabled={is_on}",
                    "-Dfocus.max_off_topic=99",
                    "-Dfetch.delay=0",
                ]
                some.append(nutchpy(folder, "crawl", *seeds, "--depth", 12, *options))
    off, on = map(median, usages.values())
    ratio = on.cpu_seconds / off.cpu_seconds
    report(f"off, {Crawl(folder).stats().urls:,} pages", off)
    report("on", f"{on}, {ratio:.2f} times the CPU", "2", ratio <= 2)


def compare(work: Path, runs: int, chosen: list[Topic]) -> None:
    with Web.served(work) as web:
        for topic in chosen:
            shares = {way: [] for way in WAYS}
            for seed in range(runs):  # each with other training pages
                trained, scored = web.train(topic, seed)
                for way, settings in WAYS.items():
                    found = web.crawl(topic, trained, settings | {"focus.seed": seed})
                    shares[way].append(len(found & scored) / len(scored))
            means = {way: statistics.mean(some) for way, some in shares.items()}
            size, total = (
                len(web.pages_of(topic)),
                sum(len(web.parents[n]) for n in web.beside(topic)),
            )
            result = ", ".join(f"{way} {share:.0%}" for way, share in means.items())
            met = means["learning"] >= max(3 * means["breadth-first"], 0.7) and size < total / 10
            report(topic.name, f"{size} of {total:,} pages; {result}", "3 times, 70%", met)


class Web:
    def __init__(self, work: Path, parents: dict, origins: list[str]) -> None:
        self.work, self.parents = work, parents
        self.origins = dict(zip(parents, origins, strict=True))

    @classmethod
    @contextmanager
    def served(cls, work: Path):
        parents = {name: topics.build(name, work / "topics" / name) for name in topics.MANUALS}
        with serve_folders([work / "topics" / name for name in parents]) as origins:
            yield cls(work, parents, origins)

    def url(self, manual: str, path: str) -> str:
        return f"{self.origins[manual]}/{disguised(path)}"

    def pages_of(self, topic: Topic) -> list[str]:
        parents = self.parents[topic.manual]
        return sorted(path for path in parents if topic.holds(path, parents))

    def beside(self, topic: Topic) -> list[str]:
        """All manuals, but only one translation of LibreOffice's, or a topic would be in two."""
        left_out = "office-vi" if topic.manual == "office-zh-CN" else "office-zh-CN"
        return [name for name in self.parents if name != left_out]

    def train(self, topic: Topic, seed: int) -> tuple[Path, set[str]]:
        """A crawl with only a model, and the URLs of the topic that it has not seen."""
        chance, own = random.Random(seed), self.pages_of(topic)
        relevant = chance.sample(own, min(max(len(own) // 4, 3), 20))
        near = sorted(set(self.parents[topic.manual]) - set(own))
        others = [name for name in self.beside(topic) if name != topic.manual]
        far = [(name, path) for name in others for path in sorted(self.parents[name])]
        examples = {
            "relevant": [(topic.manual, path) for path in relevant],
            "irrelevant": [(topic.manual, path) for path in chance.sample(near, 40)]
            + chance.sample(far, 20),
        }
        for kind, pages in examples.items():
            fresh(self.work / kind).mkdir()
            for name, path in pages:
                page = self.work / "topics" / name / disguised(path)
                shutil.copy(page, self.work / kind / f"{name}-{page.name}")
        folder = fresh(self.work / "trained")
        Crawl(folder).focus_train(self.work / "relevant", self.work / "irrelevant")
        return folder, {self.url(topic.manual, path) for path in set(own) - set(relevant)}

    def crawl(self, topic: Topic, trained: Path, settings: dict) -> set[str]:
        crawl = Crawl(
            shutil.copytree(trained, fresh(self.work / "crawl")), settings | {"fetch.delay": 0}
        )
        seeds = [self.url(name, "index.html") for name in self.beside(topic)]
        crawl.crawl(seeds, max_pages=2 * len(self.pages_of(topic)))
        return set(crawl.readdb(status="fetched")["url"].to_pylist())
