"""Pages as Markdown, and their chunks."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nutchpy import NutchpyError
from nutchpy.export.chunks import split_markdown
from tests.site import html, reply
from tests.support import cycle

GUIDE = """<title>Guide</title><meta charset=utf-8><nav><a href=/>Home</a></nav>
<h1>Guide<a href="#top">¶</a></h1><p>Read <a href="../faq?a=1#b">the <b>FAQ</b></a>, 2 * 3 * 4.
<h2>Install</h2><ul><li>One<ul><li>Two</ul></ul>
<div class="highlight-python"><pre><span># go</span>\nif x:\n    run("```")</pre></div>
<h2>Sizes</h2><table><tr><th>A<th>B<th>C<tr><td>a|b<td><td>3</td>
<tr><td colspan=2 rowspan=2>wide<td>6<tr><td>9</table>
<p><a href="javascript:alert(1)">Run</a> &lt;script&gt;alert(1)&lt;/script&gt;"""


def rendered(markdown):
    from markdown_it import MarkdownIt
    from selectolax.lexbor import LexborHTMLParser

    return LexborHTMLParser(MarkdownIt().enable("table").render(markdown))


def test_markdown_renders_as_the_page_did(site, cli):
    site.serve("/docs/guide", GUIDE)
    cli("crawl", f"{site.url}/docs/guide", "--depth=1")

    assert "markdown" not in cli.lines("export")[0]
    tree = rendered(markdown := cli.lines("export", "--markdown")[0]["markdown"])

    assert [node.text() for node in tree.css("h1, h2")] == ["Guide", "Install", "Sizes"]
    assert [node.attributes["href"] for node in tree.css("a")] == [f"{site.url}/faq?a=1#b"]
    assert tree.css_first("p").text() == "Read the FAQ, 2 * 3 * 4."
    assert tree.css_first("li li").text() == "Two"
    assert tree.css_first("code.language-python").text() == '# go\nif x:\n    run("```")\n'
    assert [[cell.text() for cell in row.css("th, td")] for row in tree.css("tr")] == [
        ["A", "B", "C"],
        ["a|b", "", "3"],
        ["wide", "", "6"],
        ["", "", "9"],
    ]
    assert "<table" not in markdown
    assert tree.css("p")[-1].text() == "Run <script>alert(1)</script>"


def test_a_folder_of_markdown_follows_the_crawl(site, cli, tmp_path):
    site.serve("/", html("/a.html", title='A "title"\n---\nx: y', text="Home"))
    site.serve("/a.html", html(text="Leaving"))
    cli("crawl", site.url, "-Dfetch.delay=0")
    cli("export", "--format", "markdown", "-o", "out")
    (tmp_path / "out/127.0.0.1/mine.md").write_text("Mine")
    assert len(list(tmp_path.glob("out/*/*.md"))) == 3

    cli("forget", f"{site.url}/a.html")
    cli("export", "--format", "markdown", "-o", "out")

    (entry,) = map(json.loads, (tmp_path / "out/files.jsonl").read_text().splitlines())
    assert len(list(tmp_path.glob("out/*/*.md"))) == 2
    _, front, body = (tmp_path / "out" / entry["file"]).read_text().split("---\n")
    assert 'title: "A \\"title\\" --- x: y"' in front and body.startswith("\nHome")


def test_markdown_pages_and_llms_txt_are_followed(site, crawl):
    site.serve("/llms.txt", reply("# Oaks\n\n- [Guide](docs/guide.md)", Content_Type="text/plain"))
    guide = "---\ntitle: The guide\ndate: 2024-03-01\n---\n# Start\n\nSee **[more](../more)**."
    site.serve("/docs/guide.md", reply(guide, Content_Type="text/markdown"))

    crawl.crawl(f"{site.url}/llms.txt")

    assert site.pages_requested == ["/docs/guide.md", "/llms.txt", "/more"]
    found = {page["title"]: page for page in crawl.pages(markdown=True).read_all().to_pylist()}
    assert found["The guide"]["text"] == "Start\nSee more."
    assert found["The guide"]["markdown"] == f"# Start\n\nSee **[more]({site.url}/more)**."


def test_chunks_are_cut_at_headings(site, cli):
    site.serve("/docs/guide", GUIDE)
    cli("crawl", f"{site.url}/docs/guide", "--depth=1")

    chunks = cli.lines("export", "--chunks", 500)

    assert [list(chunk) for chunk in chunks] == [["id", "url", "title", "headings", "text"]] * 3
    assert [chunk["headings"] for chunk in chunks] == [
        ["Guide"],
        ["Guide", "Install"],
        ["Guide", "Sizes"],
    ]
    assert chunks[1]["text"].startswith("## Install\n") and "# go" in chunks[1]["text"]
    assert "at least 50" in cli("export", "--chunks", 3, status=2).stderr
    assert "no rows" in cli("export", "--chunks", 500, "--format", "warc", status=2).stderr


def test_long_code_and_tables_stay_valid_in_each_chunk():
    code = "```py\n" + "".join(f"    line({n})\n" for n in range(40)) + "```"
    table = "| A | B |\n| --- | --- |\n" + "\n".join(f"| {n} | x |" for n in range(40))

    trees = [rendered(text) for _, text in split_markdown(f"# T\n\n{code}\n\n{table}", 120)]

    assert "".join(node.text() for tree in trees for node in tree.css("code")) == code[6:-3]
    assert sum(len(tree.css("tbody tr")) for tree in trees) == 40


@given(
    st.lists(st.sampled_from(["word ", "Ende. ", "樫" * 30, "\n", "\n\n", "\n\n## H\n\n", "- "])),
    st.integers(50, 200),
)
def test_chunks_fit_and_lose_nothing(parts, size):
    markdown = "".join(parts)
    texts = [text for _, text in split_markdown(markdown, size)]
    assert all(0 < len(text) <= size for text in texts)
    assert "".join("".join(texts).split()) == "".join(markdown.split())


def test_the_example_keeps_a_store_fresh(site, crawl, tmp_path, days_pass):
    def sync():
        script = Path(__file__).parents[1] / "examples/sync_chunks.py"
        command = [sys.executable, script, tmp_path, tmp_path / "store.sqlite"]
        said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
            return int(said.split()[0]), {
                text for (text,) in store.execute("SELECT text FROM chunks")
            }

    site.serve("/a", "<h2>A</h2><p>Stays<h2>B</h2><p>Old", "<h2>B</h2><p>New<h2>A</h2><p>Stays")
    site.serve("/b", "<p>Goes", reply(status=404))
    site.serve("/c", "<p>Constant")
    crawl.crawl([f"{site.url}/{name}" for name in "abc"])
    assert sync() == (4, {"## A\n\nStays", "## B\n\nOld", "Goes", "Constant"})
    assert sync()[0] == 0

    days_pass(40)
    cycle(crawl)

    assert sync() == (1, {"## A\n\nStays", "## B\n\nNew", "Constant"})


def test_a_bad_size_is_refused_in_python(crawl, site):
    crawl.inject(site.url)
    with pytest.raises(NutchpyError, match="at least 50"):
        crawl.chunks(size=0).read_all()
