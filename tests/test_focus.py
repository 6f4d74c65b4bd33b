import json
import random
import shutil
import unicodedata

import pytest

from nutchpy import UsageError
from tests.site import html, redirect, reply
from tests.support import column, outcome, pages, rows, wait_until

TREES = "oak acorn bark leaf root branch forest timber sapling beech canopy trunk".split()
CARS = "engine wheel brake piston diesel garage clutch tyre bumper gearbox sedan axle".split()
COMMON = "the a of and is in with for many good old new".split()


def prose(topic, seed):
    return " ".join(random.Random(seed).choices(topic + COMMON, k=80))


def page(topic, seed, *links):
    """A link is a path, or a path and its text."""
    pairs = [link if isinstance(link, tuple) else (link, "more") for link in links]
    anchors = "".join(f'<a href="{path}">{text}</a> ' for path, text in pairs)
    return f"<title>Page</title><p>{prose(topic, seed)}</p>{anchors}"


def write_examples(folder, texts, encoding="utf-8"):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, encoding)
    return folder


@pytest.fixture
def trained(tmp_path, crawl):
    good = write_examples(tmp_path / "good", [prose(TREES, n) for n in range(6)], "utf-16")
    bad = write_examples(tmp_path / "bad", [page(CARS, n) for n in range(6)])
    return crawl.focus_train(good, bad)


def test_training_reports_and_stores_plain_data(trained, cli, tmp_path):
    assert (trained.relevant, trained.irrelevant, trained.precision, trained.recall) == (6, 6, 1, 1)
    assert set(trained.words_for[:5]) < set(TREES) and set(trained.words_against[:5]) < {
        *CARS,
        "page",
    }
    assert json.loads((tmp_path / "focus/model.json").read_text())["weights"]["oak"] > 0
    shown = cli("focus", "train", "--relevant", "good", "--irrelevant", "bad").stdout
    assert "precision" in shown and trained.words_for[0] in shown


def test_training_from_crawled_urls(site, crawl, tmp_path):
    for name, topic in (("good", TREES), ("bad", CARS)):
        for number in range(3):
            site.serve(f"/{name}{number}", page(topic, number))
        urls = "".join(f"{site.url}/{name}{number}\r\n" for number in range(4))
        (tmp_path / f"{name}.txt").write_text(urls, "utf-16")
    lists = [tmp_path / "good.txt", tmp_path / "bad.txt"]
    crawl.inject(lists)
    with pytest.raises(UsageError, match=r"too few examples: 0 relevant.*not_crawled: 8"):
        crawl.focus_train(*lists)
    crawl.crawl(depth=1, index=True)

    assert crawl.focus_train(*lists).skipped == {"not_crawled": 2}

    focused = type(crawl)(tmp_path, {"focus.enabled": True})
    assert focused.parse(force=True).off_topic == 3
    focused.updatedb()
    assert sorted(pages(crawl, site)) == ["/good0", "/good1", "/good2"]
    assert crawl.index().deleted == 3


def test_no_topic_is_a_clear_error_before_any_request(site, cli):
    assert "focus train" in cli("crawl", site.url, "--focus", status=2).stderr
    assert "--irrelevant" in cli("focus", "train", "--relevant", ".", status=2).stderr
    assert not site.log


@pytest.mark.parametrize(
    ("sentence", "word", "other"),
    [
        ("Sinh viên học ở trường đại học.", "sinh viên", "Đội bóng đá thắng trận chung kết."),
        ("我们在数据库里保存记录。", "数据库", "今天的天气非常好。"),
        ("यह हिन्दी है", "हिन्दी", "कुछ और"),
        ("İstanbul güzel", "istanbul", "başka yer"),
        ("Les chênes âgés", "chênes", "Une voiture rapide"),
    ],
)
def test_words_are_whole_however_their_accents_are_stored(crawl, tmp_path, sentence, word, other):
    forms = [unicodedata.normalize(form, sentence) for form in ("NFC", "NFD", "NFD")]
    good = write_examples(tmp_path / "good", [f"{text} {n}" for n, text in enumerate(forms)])
    bad = write_examples(tmp_path / "bad", [f"{other} {n}" for n in range(3)])

    report = crawl.focus_train(good, bad)

    assert word in report.words_for and report.recall == 1


@pytest.mark.parametrize("by", ["examples", "keywords"])
def test_a_hub_is_crossed_and_a_long_detour_is_not(site, crawl, cli, trained, by):
    if by == "keywords":
        cli("focus", "train", "--keywords", "oak, acorn, forest")
    site.serve("/", page(TREES, 10, "/hub", "/1"))
    site.serve("/hub", page(CARS, 11, "/moved"))
    site.serve("/moved", redirect("/behind"))
    site.serve("/behind", page(TREES, 12))
    site.serve("/1", page(CARS, 1, "/1b"))
    site.serve("/1b", redirect("/2"))
    for number in range(2, 9):
        site.serve(f"/{number}", page(CARS, number, f"/{number + 1}"))

    report = crawl.crawl(site.url, focus=True, depth=10, index=True)

    assert sorted(pages(crawl, site)) == ["/", "/behind"]
    assert (report.index.indexed, report.updatedb.dropped, report.due) == (2, {"off_topic": 1}, 0)
    known = rows(crawl, site)
    assert (known["/4"]["status"], known["/4"]["reason"]) == ("unfetched", "off_topic")
    assert 0 <= known["/hub"]["relevance"] < 0.5 < known["/behind"]["relevance"] <= 1
    assert cli.json("export", "-o", "out.jsonl")["left_out"]["off_topic"] == 4
    cycles = cli.json("focus", "report")["cycles"]
    assert [(row["fetched"], row["relevant"]) for row in cycles] == [(1, 1), (2, 0), (2, 1), (1, 0)]
    assert "50%" in cli("focus", "report", "-o", "harvest.png").stdout
    assert (cli.folder / "harvest.png").read_bytes().startswith(b"\x89PNG")


def test_the_promising_anchor_goes_first(site, open_crawl, trained):
    crawl = open_crawl(focus__exploration=0)  # the noise depends on the site's port
    links = [(f"/{n}", CARS[n]) for n in range(9)]
    site.serve("/", page(CARS, 0, *links, ("/a", "oak forest"), *links, "/beech-canopy"))
    crawl.crawl(site.url, focus=True, max_pages=3)
    assert site.pages_requested == ["/", "/a", "/beech-canopy"]


def serve_misleading_site(site, count):
    """Only experience can tell that `red` leads to the topic, through a page that is off it."""
    colours = random.Random(6).choices(["red", "blue", "grey", "pink"], k=count)
    site.serve("/", page(TREES, 0, *((f"/{n}", colour) for n, colour in enumerate(colours))))
    for number, colour in enumerate(colours):
        behind = [(f"/{number + count}", "oak bark")] if colour == "red" else []
        site.serve(f"/{number}", page(CARS, number, *behind))
        site.serve(f"/{number + count}", page(TREES, number))


def test_learning_credits_the_links_that_led_to_the_topic(site, open_crawl, trained, tmp_path):
    serve_misleading_site(site, 300)
    found = {}
    for learn in (False, True):
        shutil.copytree(tmp_path / "focus", tmp_path / str(learn) / "focus")
        crawl = open_crawl(str(learn), focus__learn=learn)
        crawl.crawl(site.url, focus=True, max_pages=140, depth=14)
        found[learn] = len(pages(crawl))
    assert found[True] > 1.3 * found[False]


def test_kills_and_workers_change_nothing(site, open_crawl, cli, trained, tmp_path):
    serve_misleading_site(site, 1500)
    arguments = ["crawl", site.url, "--focus", "--depth", 3, "--top-n", 550, "-Dfetch.delay=0"]
    for name in ("calm", "killed"):
        shutil.copytree(tmp_path / "focus", tmp_path / name / "focus")
    cli(*arguments, "--dir", "calm", "-Drun.workers=1")

    for requests in (300, 400):
        goal = len(site.log) + requests
        running = cli.start(*arguments, "--dir", "killed", "-Drun.workers=3")
        wait_until(lambda goal=goal: len(site.log) >= goal)
        running.kill()
        running.communicate()
    cli(*arguments, "--dir", "killed", "-Drun.workers=3")

    assert outcome(open_crawl("killed")) == outcome(open_crawl("calm"))
    assert any(column(open_crawl("calm"), "priority").values())


def test_without_focus_nothing_is_judged(site, crawl, trained):
    site.fallback = reply(html(text=prose(CARS, 1)))
    crawl.crawl(site.url)
    assert (list(pages(crawl, site)), column(crawl, "relevance", site)) == (["/"], {"/": None})
