"""sql, why and audit."""

import csv
import io
import json

import pytest

from nutchpy import UsageError
from tests.site import html, redirect, reply
from tests.support import cycle, wait_until


def canonical(url):
    return html(title=f"Copy of {url}", head=f'<link rel=canonical href="{url}">')


@pytest.fixture
def crawled(site, open_crawl):
    answers = {
        "/moved": redirect("/again", 301),
        "/again": redirect("/section"),
        "/section": html("/deep", "/missing", title="Section"),
        "/deep": html(*(f"/shop/list?sort.by={n}" for n in range(25)), title=""),
        "/to-missing": redirect("/missing"),
        "/loop": redirect("/loop"),
        "/error": reply(status=500),
        "/soft": html(title="Oops, page not found"),
        "/twin-1": html(title="<script>alert(1)</script>\x1b[2J"),
        "/twin-2": html(title="<script>alert(1)</script>\x1b[2J", text="other"),
        "/copy": html(title="Section", head="<link rel=canonical href=/section>"),
        "/bad-copy": canonical("/missing"),
        "/hidden": html(head="<meta name=robots content=noindex>"),
        "/orphan": html(title="Orphan"),
    }
    linked = [path for path in answers if path not in ("/again", "/section", "/deep", "/orphan")]
    extras = "<a rel=nofollow href=/ad>ad</a><img src=/picture>"
    site.serve("/", html(*linked, "/private", "/calendar/1", "http://far.test/", text=extras))
    site.serve("/robots.txt", "User-agent: *\n\nDisallow: /priv")
    site.serve("/sitemap.xml", f"{site.url}/orphan")
    for path, answer in answers.items():
        site.serve(path, answer)
    crawl = open_crawl(scope__rules=["-/calendar/"])
    crawl.crawl(site.url, depth=3, sitemaps=True)
    return crawl


def test_why(site, crawled, cli):
    expected = {
        "/section": "Fetched and exported",
        "/moved": f"redirects to {site.url}/again",
        "/missing": "(not_found)",
        "/error": "(server_error)",
        "/copy": f"names {site.url}/section as its canonical",
        "/hidden": "(noindex)",
        "/private": "(robots)",
        "/ad": "(nofollow)",
        "/picture": "(embedded)",
        "/calendar/1": "(rule)",
        "/shop/list?sort.by=1": "not fetched yet",
        "/never": "no crawled page links to it",
    }
    for path, words in expected.items():
        assert words in crawled.why(site.url + path).verdict, path
    assert [crawled.why(url).reason for url in ("far.test:80", "mailto:a@b.c", "")] == [
        "out_of_scope",
        "scheme",
        "invalid_url",
    ]
    assert crawled.why(f"{site.url}/calendar/1").rule == "-/calendar/"
    assert (
        crawled.why(f"{site.url}/private/unseen").robots == "forbidden by line 3: Disallow: /priv"
    )
    assert crawled.why(f"{site.url}/orphan").chain == [
        f"{site.url}/sitemap.xml",
        f"{site.url}/orphan",
    ]

    site.serve("/deep", reply(status=503, Retry_After=0))
    cycle(crawled, add_days=31)
    story = cli.json("why", f"{site.url}/x/../deep?utm_source=a#top")
    assert [url.removeprefix(site.url) for url in story["chain"]] == [
        "/",
        "/moved",
        "/again",
        "/section",
        "/deep",
    ]
    assert [item["http_status"] for item in story["attempts"]] == [200, 503]
    assert (story["exported"], story["due"], story["inlinks"][0]["anchor"]) == (
        True,
        False,
        "to /deep",
    )
    assert "failed 503 unavailable" in cli("why", f"{site.url}/deep").stdout


def test_audit(site, crawled, cli, tmp_path):
    findings = json.loads(cli("audit", "--json", "-o", "report.html").stdout.replace(site.url, ""))[
        "findings"
    ]

    def cases(name, *columns):
        return [tuple(row[column] for column in columns) for row in findings[name]["rows"]]

    assert cases("broken_links", "url", "linked_from") == [
        ("/missing", ["/", "/section"]),
        ("/error", ["/"]),
    ]
    assert cases("redirect_chains", "url", "through") == [("/moved", ["/again", "/section"])]
    assert cases("redirect_loops", "url") == [("/loop",)]
    assert cases("missing_titles", "url") == [("/deep",)]
    assert cases("repeated_titles", "urls") == [(["/twin-1", "/twin-2"],)]
    assert cases("soft_404s", "url") == [("/soft",)]
    assert cases("canonical_problems", "url", "problem") == [("/bad-copy", "gone")]
    assert cases("orphans", "url") == [("/orphan",)]
    assert cases("failures") == cases("queue_parameters") == []
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "<svg" in page
    assert "\x1b" not in cli("audit").stdout


def test_sql(site, crawled, cli):
    join = """SELECT p.title, count(*) AS n, sum(f.attempts) AS n
        FROM pages p JOIN fetches f USING (url) JOIN linkdb l USING (url), hostdb
        WHERE p.url LIKE '%/twin-1' AND text = '' GROUP BY 1"""
    title = "<script>alert(1)</script>\x1b[2J"
    assert cli.json("sql", join) == {"rows": [{"title": title, "n": 1, "n_1": 1}]}
    assert (
        json.loads(cli("sql", "-", "--format", "json", stdin="FROM crawldb WHERE false").stdout)
        == []
    )
    formula = cli("sql", "SELECT '=1+1' AS a, -2.5 AS b, DATE '2027-01-02' AS c", "--format", "csv")
    assert list(csv.reader(io.StringIO(formula.stdout)))[1] == ["'=1+1", "-2.5", "2027-01-02"]
    assert "redir_perm" in cli("sql", "PIVOT (SELECT status FROM crawldb) ON status").stdout
    exported = crawled.sql("SELECT url FROM pages").read_all()["url"].to_pylist()
    assert sorted(exported) == sorted(crawled.pages().read_all()["url"].to_pylist())
    odd = "SELECT INTERVAL 30 DAY AS a, 'nan'::DOUBLE AS b FROM crawldb ORDER BY url DESC LIMIT 1"
    assert cli("sql", odd).stdout.split() == ["a", "b", "30", "days", "nan"]
    assert "Cast it" in cli("sql", "SELECT 'infinity'::TIMESTAMP", status=2).stderr
    assert "csv" in cli("sql", "SELECT 1", "-o", "one.xlsx", status=2).stderr
    assert "next_fetch" in cli("sql", "DESCRIBE crawldb").stdout
    assert cli("sql", "EXPLAIN FROM crawldb").stdout and cli("sql", "SHOW TABLES").stdout
    assert "statsu" in cli("sql", "SELECT statsu FROM crawldb", status=2).stderr


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM crawldb",
        "COPY crawldb TO 'out.csv'",
        "EXPLAIN ANALYZE COPY crawldb TO 'out.csv'",
        "COPY crawldb TO 'out.csv'; SELECT 1",
        "ATTACH 'out.db'",
        "",
    ],
)
def test_sql_only_reads(site, crawl, query, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    crawl.inject(site.url)
    with pytest.raises(UsageError, match="only reads"):
        crawl.sql(query)
    assert not list(tmp_path.glob("out*"))


def test_questions_are_answered_while_a_crawl_runs(site, crawl, cli):
    site.serve("/", reply(html(), wait=60))
    running = cli.start("crawl", site.url, "-Dfetch.delay=0")
    wait_until(lambda: "/" in site.requested)

    assert crawl.sql("SELECT count(*) FROM crawldb, pages, fetches").read_all()[0].to_pylist() == [
        0
    ]
    assert (crawl.why(site.url).status, crawl.audit().urls, crawl.is_running) == (
        "unfetched",
        1,
        True,
    )
    running.kill()
    running.communicate()


def test_columns_of_one_name_all_stay(crawl):
    crawl.inject("http://a.test/")
    rows = crawl.sql("SELECT 1 a, 2 a, 3 a_1").read_all().to_pylist()
    assert rows == [{"a": 1, "a_2": 2, "a_1": 3}]
