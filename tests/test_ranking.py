"""Which pages a query finds, in what order, and what their snippets show."""

import pytest

from nutchpy import Crawl
from tests.site import Site
from tests.support import Cli

FILLER = "Nothing of note stands in this sentence, which only makes the page long. " * 30
SHELF = {
    "/both": ("en", "Notes", f"{FILLER} A wombat once met a quokka. {FILLER}"),
    "/wombat": ("en", "Wombat", "The wombat digs. Every wombat sleeps."),
    "/near": ("en", "One", "Copper kettle, and then many other things for a kitchen shelf."),
    "/far": ("en", "Two", "Copper, and then many other things for a kitchen shelf kettle."),
    "/sorting": ("en", "Three", "Sorting dictionaries is easy, says the man."),
    "/sorted": ("en", "Four", "Sorted dictionary is easy, says the child."),
    "/rat": ("en", "Five", "A rat in blue."),
    "/rate": ("fr", "Six", "Il a raté son train, et les tâches planifiées de l'école."),
    "/de": ("de", "Sieben", "Die Verschlüsselung der Häuser kann man lernen."),
    "/de-ue": ("de", "Acht", "Eine Pruefung ohne Umlaute."),
    "/pt": ("pt", "Nove", "As configurações do sistema."),
    "/ar": ("ar", "دليل", "هذه صفحة عن الإِدَارَة والشبكات."),
    "/init": (
        "en",
        "Classes",
        "Define __init__ in the class, or write it in C++ with os.path.join.",
    ),
    "/privs": ("en", "init", "The init of pg_init_privs, in C. Join the os path."),
    "/json": ("en", "Operators", "Use data-&gt;&gt;'key' for text."),
    "/arrow": ("en", "Pointers", "Use data-&gt;key for a member."),
    "/old": ("en", "Harvest", "An old harvest.", "2019-12-31"),
    "/new": ("en", "Harvest", "A new harvest.", "2020-01-01"),
    "/undated": ("en", "Harvest", "Some harvest."),
}


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    site, crawl = (
        Site("127.0.0.1", None),
        Crawl(tmp_path_factory.mktemp("shelf"), {"fetch.delay": 0}),
    )
    for path, (language, title, text, *dates) in SHELF.items():
        meta = "".join(f"<meta property=article:published_time content={day}>" for day in dates)
        head = f"<html lang={language}><meta charset=utf-8>{meta}<title>{title}</title>"
        site.serve(path, f"{head}<p>{text}")
    crawl.crawl([site.url + path for path in SHELF], index=True)
    site.close()
    return crawl


def found(shelf, query, **options):
    return ["/" + hit.url.rpartition("/")[2] for hit in shelf.search(query, **options).hits]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


@pytest.mark.parametrize(
    ("query", "paths"),
    {
        "where did the wombat meet a quokka?": ["/both", "/wombat"],
        "copper kettle": ["/near", "/far"],
        "sorting dictionaries": ["/sorting", "/sorted"],
        "sorted dictionary": ["/sorted", "/sorting"],
        '"sorted dictionaries"': [],
        '"quokka" wombat unicorn': ["/both"],
        "wombat -quokkas": ["/wombat"],
        'wombat -"wombat digs"': ["/both"],
        "-wombat": [],
        "__ـ": [],
        "rats": ["/rat", "/rate"],
        "rater": ["/rate"],
        "planifier une tâche": ["/rate"],
        "l'ecole": ["/rate"],
        "configuração": ["/pt"],
        "Haus": ["/de"],
        "Verschluesselung": ["/de"],
        "Prüfung": ["/de-ue"],
        "man easy": ["/sorting", "/sorted", "/de"],
        "ادارة": ["/ar"],
        "للإداره": ["/ar"],
        "شبكة": ["/ar"],
        "__init__": ["/init"],
        "c++": ["/init"],
        "os.path.join": ["/init"],
        "->>": ["/json"],
        "->": ["/arrow"],
        "harvest after:2020": ["/new"],
        "harvest before:2020-01-01": ["/old"],
        "after:2019-12 before:2020/1": ["/old"],
        "harvest after:2020-13": [],
        "rats -lang:fr": ["/rat"],
    }.items(),
)
def test_what_is_found(shelf, query, paths):
    assert found(shelf, query) == paths


def test_pages_with_all_words_come_first_across_pages_of_hits(shelf):
    report = shelf.search("wombat quokka")
    assert (report.total, report.complete, report.notes) == (2, 1, [])
    assert [hit.is_partial for hit in report.hits] == [False, True]
    pages = [found(shelf, "wombat quokka", limit=1, page=number) for number in (1, 2, 3)]
    assert pages == [["/both"], ["/wombat"], []]

    report = shelf.search("wombat kettle")
    assert (report.total, report.complete) == (4, 0)
    assert "No page has all" in report.notes[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    {
        "wmobat": "wombat",
        "ombat quoka lang:en": "wombat quokka lang:en",
        "dictionnarries": "dictionaries",
        "Verschlüselung": "Verschlüsselung",
    }.items(),
)
def test_a_slip_gets_the_hits_of_what_was_meant(shelf, typed, meant):
    assert shelf.search(typed).did_you_mean == meant
    assert found(shelf, typed) == found(shelf, meant) != []


def test_what_is_right_or_quoted_is_not_corrected(shelf):
    for query in ("wombats", '"wmobat"', "wombat -quoka", "xylophone"):
        assert shelf.search(query).did_you_mean is None


def test_snippets(shelf):
    hit = shelf.search("a wombat and a quokka").hits[0]
    assert hit.snippet.startswith("…A wombat once met a quokka.") and hit.snippet.endswith("…")
    assert marked(hit) == ["wombat", "quokka"] and len(hit.snippet) < 210
    assert shelf.search("digging").hits[0].snippet == SHELF["/wombat"][2]
    for query, words in {
        "ادارة": ["الإِدَارَة"],
        "C++ __init__": ["__init__", "C++"],
        "os.path.join": ["os.path.join"],
        "->>": ["->>"],
    }.items():
        assert marked(shelf.search(query).hits[0]) == words


def test_the_command_takes_any_words(shelf, tmp_path):
    def search(*words):
        return Cli(tmp_path)("search", *words, "--dir", shelf.directory)

    assert "/both" not in search("wombat", "-quokka", "-very", "-Debian", "-have").stdout
    assert "/json" in search("->>").stdout
    assert "only some of the words" in search("wombat", "quokka").stdout
    assert "\u2068دليل\u2069" in search("ادارة").stdout
    assert "2025-06-30" in search("harvest", "after:yesterday").stderr
