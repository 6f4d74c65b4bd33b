"""The text, dates and code that are found in real pages and manuals, beside trafilatura."""

import operator
import statistics
import time
from collections import defaultdict
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from benchmarks import corpus, manuals, train_content
from benchmarks.measure import report
from nutchpy.config.settings import ParseSettings
from nutchpy.document import Document, squeeze, visible
from nutchpy.parsing.content import Model, remove_clutter, stored_model
from nutchpy.parsing.markup import parse_markup
from nutchpy.parsing.outline import Outline
from nutchpy.parsing.text import remove_unseen
from nutchpy.parsing.tree import WHOLE_PAGE, read_markup

MAIN = ParseSettings()
# Where each manual has its code and signatures. The last was never tuned on.
CODE = {
    manuals.PYTHON: "div[role=main] pre, div[role=main] dt.sig",
    manuals.POSTGRESQL: "pre, p.func_signature",
    manuals.OTHER_MANUALS[0]: "#yui-main pre, #yui-main dt.sig",
    manuals.OTHER_MANUALS[1]: "pre",
}


def text(work: Path, runs: int) -> None:
    """Main content, cross-validated by site, and dates, on real pages; code in manuals."""
    pages = corpus.real_pages()
    documents = cross_validated(pages)
    compare_texts(pages, documents)
    compare_dates(pages, documents)
    for folder, selector in CODE.items():
        check_code(folder, selector)
    time_choosing("a real page", [page["html"] for page in pages], 1)
    files = [path for folder in set(manuals.fifty_manuals()) for path in folder.rglob("*.html")]
    time_choosing("a manual's page", [path.read_bytes() for path in files], 0.1)


def read(page: dict, settings: ParseSettings = MAIN, model: Model | None = None) -> Document:
    body = page["html"].encode() if isinstance(page["html"], str) else page["html"]
    return read_markup(parse_markup(body, "text/html; charset=utf-8", page["url"]), settings, model)


def cross_validated(pages: list[dict]) -> list[Document]:
    """Each page as read by a model that never saw its site."""
    labelled = train_content.labelled_pages(pages)
    real, of_manuals = labelled[: len(pages)], labelled[len(pages) :]
    models = [
        Model(
            train_content.fit(
                [item for item in real if corpus.fold_of(item[0]) != fold] + of_manuals
            )
        )
        for fold in range(corpus.FOLDS)
    ]
    return [read(page, MAIN, models[corpus.fold_of(page)]) for page in pages]


def compare_texts(pages: list[dict], documents: list[Document]) -> None:
    import trafilatura

    texts = {
        "nutchpy": [document.text for document in documents],
        "whole page": [read(page, WHOLE_PAGE).text for page in pages],
        "trafilatura": [trafilatura.extract(page["html"]) or "" for page in pages],
    }
    means: dict[str, dict] = defaultdict(dict)
    for name, found in texts.items():
        scores = defaultdict(list)
        for page, one in zip(pages, found, strict=True):
            for kind in ("all", page["page_type"]):
                scores[kind].append(corpus.f1_and_recall(one, page["main_content"]))
        for kind, some in scores.items():
            means[kind][name] = [statistics.mean(column) for column in zip(*some, strict=True)]
    for kind, by_name in means.items():
        f1, recall = by_name["nutchpy"]
        target, met = {
            "all": ("0.86, recall 0.92", f1 >= 0.86 and recall >= 0.92),
            "article": ("trafilatura's", f1 >= by_name["trafilatura"][0]),
        }.get(kind, ("the whole page's", f1 >= by_name["whole page"][0]))
        result = ", ".join(
            f"{name} {f1:.3f} ({recall:.2f})" for name, (f1, recall) in by_name.items()
        )
        report(f"F1 (recall), {kind}", result, target, met)


def compare_dates(pages: list[dict], documents: list[Document]) -> None:
    import htmldate

    dated = [
        (page, found) for page, found in zip(pages, documents, strict=True) if page["published"]
    ]
    days = {
        "nutchpy": [found.published and found.published.isoformat() for _, found in dated],
        "htmldate": [
            htmldate.find_date(
                page["html"], extensive_search=False, original_date=True, url=page["url"]
            )
            for page, _ in dated
        ],
    }
    wanted = [page["published"][:10] for page, _ in dated]
    right = {
        name: sum(map(operator.eq, found, wanted, strict=True)) for name, found in days.items()
    }
    result = ", ".join(
        f"{name} {right[name]} right, {sum(map(bool, found)) - right[name]} wrong"
        for name, found in days.items()
    )
    report(
        f"publication day, of {len(dated)}",
        result,
        "htmldate's",
        right["nutchpy"] >= right["htmldate"],
    )


def check_code(folder: Path, selector: str) -> None:
    lost = total = 0
    for path in manuals.require(folder, f"{manuals.PACKAGES} {manuals.OTHER_PACKAGES}").rglob(
        "*.html"
    ):
        source = path.read_bytes()
        found = read({"url": "http://manual.test/", "html": source}).text
        lines = "\n".join(line.rstrip() for line in found.split("\n"))
        for node in LexborHTMLParser(source).css(selector):
            for sign in node.css("a.headerlink, .viewcode-link, .linenos"):
                sign.decompose()
            if node.tag == "pre":
                code = "\n".join(line.rstrip() for line in visible(node.text()).split("\n"))
                is_kept = code.strip("\n") in lines
            else:
                is_kept = squeeze(node.text()) in found
            total += 1
            lost += not is_kept
    report(
        f"code and signatures of {folder}", f"{total - lost:,} of {total:,} kept", "all", not lost
    )


def time_choosing(name: str, sources: list, target: float) -> None:
    stored_model()
    seconds = 0.0
    for source in sources:
        tree = LexborHTMLParser(source)
        if tree.body is not None:
            remove_unseen(outline := Outline(tree.root), tree.body)
            anchors = [node.text() for node in outline.select(b"a")]
            began = time.process_time()
            remove_clutter(outline, tree.body, anchors)
            seconds += time.process_time() - began
    mean = seconds / len(sources) * 1000
    report(f"choosing the content of {name}", f"{mean:.2f} ms", f"{target} ms", mean < target)
