"""Crawls with a browser, beside Crawlee on the same Chromium.

NUTCHPY_NODE_MODULES names a folder in which npm has installed vue.
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

from benchmarks import manuals
from benchmarks.measure import MB, Usage, fresh, measure, median, nutchpy, report
from benchmarks.nginx import serve_folders
from nutchpy import Crawl

PEER = Path(__file__).with_name("crawlee_peer.py")
BROWSER = shutil.which("chromium")
OPTIONS = ("--depth", 20, "-Dfetch.delay=0", "-Dfetch.per_host=8", f"-Drender.browser={BROWSER}")
_SHELL = """<!doctype html><title>{title}</title><div id=app></div>
<script src=/vue.js></script><script src=/app.js></script>"""
_APP = """
fetch(location.pathname.replace('.html', '.json')).then(answer => answer.json()).then(page =>
  Vue.createApp({data: () => page, template: `<article><h1>{{title}}</h1>
    <p v-for="line in lines">{{line}}</p></article>
    <nav><a v-for="link in links" :href="link">More</a></nav>`}).mount('#app'));
"""


def render(work: Path, runs: int) -> None:
    """300 pages of a Vue application."""
    compare(work, runs, 300, 1, {"playwright": 2})


def render_some(work: Path, runs: int) -> None:
    """1,000 pages, of which a tenth are a Vue application's."""
    compare(work, runs, 1000, 10, {"playwright": 6, "adaptive": None})


def render_memory(work: Path, runs: int) -> None:
    """Memory for 1,000 rendered pages and for 3,000 (one run)."""
    for pages in (1000, 3000):
        with serve_folders([build_site(work / "app", pages, 1)]) as (origin,):
            usage, texts = run_nutchpy(work, f"{origin}/0.html")
        met = usage.peak_bytes < 2048 * MB and len(texts) == pages
        report(f"{len(texts):,} pages", usage, "2 GB", met)


def render_static(work: Path, runs: int) -> None:
    """Python's manual, which has scripts but needs none, with and without --render."""
    with serve_folders([manuals.PYTHON]) as (origin,):
        command = ("crawl", f"{origin}/index.html", *OPTIONS)
        plain, rendered = (
            median([nutchpy(fresh(work / "crawl"), *command, *extra) for _ in range(runs)])
            for extra in ([], ["--render"])
        )
    over = rendered.seconds / plain.seconds - 1
    report("without", plain)
    report("with", f"{rendered}, {over:.0%} longer", "20%", over <= 0.2)


def compare(work: Path, runs: int, pages: int, every: int, targets: dict) -> None:
    usages = {name: [] for name in (*targets, "nutchpy")}
    with serve_folders([build_site(work / "app", pages, every)]) as (origin,):
        for _ in range(runs):
            usage, texts = run_nutchpy(work, f"{origin}/0.html")
            usages["nutchpy"].append(usage)
            for kind in targets:
                output = work / "crawlee.json"
                usages[kind].append(
                    measure([sys.executable, PEER, output, kind, f"{origin}/0.html"])
                )
                theirs = {url: text.split() for url, text in json.loads(output.read_text()).items()}
                same = sum(texts.get(url) == words for url, words in theirs.items())
                report(f"pages with the same text as Crawlee's {kind}", f"{same} of {pages}")
    ours = median(usages["nutchpy"])
    report("nutchpy", ours)
    for kind, target in targets.items():
        ratio = median(usages[kind]).seconds / ours.seconds
        result = f"{median(usages[kind])}; nutchpy is {ratio:.2f} times as fast"
        report(f"Crawlee's {kind}", result, f"{target or 'none'}", target and ratio >= target)


def run_nutchpy(work: Path, seed: str) -> tuple[Usage, dict[str, list[str]]]:
    usage = nutchpy(fresh(work / "crawl"), "crawl", seed, "--render", *OPTIONS)
    pages = Crawl(work / "crawl").pages(columns=["url", "text"]).read_all().to_pylist()
    return usage, {page["url"]: page["text"].split() for page in pages}


def build_site(folder: Path, pages: int, every: int) -> Path:
    """A tree of pages, of which one in `every` is built by Vue from JSON."""
    fresh(folder).mkdir(parents=True)
    modules = Path(os.environ.get("NUTCHPY_NODE_MODULES", "node_modules"))
    shutil.copy(modules / "vue/dist/vue.global.prod.js", folder / "vue.js")
    (folder / "app.js").write_text(_APP)
    (folder / "counter.js").write_text("window.visits = 1;")
    for number in range(pages):
        chance = random.Random(number)
        words = ["".join(chance.choices("abdeiklmnoprstu", k=6)) for _ in range(400)]
        page = {
            "title": f"Page {number}",
            "lines": [f"{' '.join(words[start : start + 50])}." for start in range(0, 400, 50)],
            "links": [f"/{n}.html" for n in range(20 * number + 1, min(20 * number + 21, pages))],
        }
        (folder / f"{number}.json").write_text(json.dumps(page))
        (folder / f"{number}.html").write_text(
            _SHELL.format(**page) if number % every == every - 1 else _served_whole(**page)
        )
    return folder


def _served_whole(title: str, lines: list[str], links: list[str]) -> str:
    text = "".join(f"<p>{line}</p>" for line in lines)
    menu = "".join(f'<a href="{link}">More</a>' for link in links)
    return (
        f"<!doctype html><title>{title}</title><article><h1>{title}</h1>{text}</article>"
        f"<nav>{menu}</nav><script src=/counter.js></script>"
    )
