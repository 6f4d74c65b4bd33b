import csv
import io
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
import typer

from benchmarks.nginx import free_port
from nutchpy.cli.app import app
from tests.site import html, reply
from tests.support import COMMAND, wait_until

FAST = "-Dfetch.delay=0"


def on_a_terminal(folder, *arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = subprocess.Popen(
        [*COMMAND, *arguments], cwd=folder, stdout=theirs, stderr=theirs, env=environment
    )
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 65536):
            shown += chunk
    except OSError:  # how Linux reports the end
        pass
    assert process.wait() == 0
    return shown.decode()


def all_commands():
    top = typer.main.get_command(app).commands
    inner = {f"focus {name}": command for name, command in top["focus"].commands.items()}
    return {
        name: item for name, item in (top | inner).items() if name != "focus" and not item.hidden
    }


def test_help_lists_every_command_with_the_stages_first(cli):
    listing = cli("--help").stdout.split("The six stages:\n")[1]
    listed = re.findall(r"^  ([a-z-]+)  ", listing, re.MULTILINE)
    assert listed[:6] == ["inject", "generate", "fetch", "parse", "updatedb", "invertlinks"]
    assert sorted(listed) == sorted({name.split()[0] for name in all_commands()})
    for name in all_commands().keys() - {"nutch"}:
        text = cli(*name.split(), "--help").stdout
        assert all(word in text for word in ("Example", "--dir", "-D", "--json", "--quiet")), name


def test_the_reference_lists_exactly_the_commands_and_options_there_are():
    reference = (Path(__file__).parents[1] / "docs/commands.md").read_text()
    usages = re.findall(r"^\| `nutchpy ((?:focus )?[a-z-]+)(.*?)` \|", reference, re.MULTILINE)
    shared = {"--dir", "-D", "--json", "--quiet", "--verbose", "--log-format"}
    assert {name: set(re.findall(r"--[a-z-]+|(?<=\[)-o", rest)) for name, rest in usages} == {
        name: {
            "-o" if "-o" in item.opts else item.opts[0]
            for item in command.params
            if item.opts[0][0] == "-"
        }
        - shared
        for name, command in all_commands().items()
    }


def test_stage_order_and_exit_statuses(site, cli):
    site.serve("/", html())
    assert "nutchpy inject" in cli("generate", status=2).stderr
    cli("inject", site.url)
    segment = cli("generate").stdout.removesuffix("\n")
    assert os.path.isdir(segment)
    assert "nutchpy fetch" in cli("parse", segment, status=2).stderr
    assert cli("generate").stdout.strip() == segment  # nothing else is due, and it is unfinished
    cli("fetch", FAST)
    assert "nutchpy parse" in cli("update", segment, status=2).stderr
    assert "nutchpy parse" in cli("invertlinks", segment, status=2).stderr
    for stage in ("fetch", "parse", "parse", "updatedb", "updatedb", "invertlinks", "invertlinks"):
        cli(stage, f"{segment}/")
    assert site.requested == ["/robots.txt", "/"]
    assert cli("generate", status=1).stdout == ""
    assert cli.json("generate", status=1)["segment"] is None
    assert "not a segment" in cli("fetch", "", status=2).stderr
    cli("generate", "--top-n", 0, status=2)
    cli("genrate", status=2)
    cli(status=2)


def test_a_crawl_with_no_answer_fails(cli):
    dead = f"http://127.0.0.1:{free_port()}/"
    assert "refused" in cli("crawl", dead, "-Dfetch.attempts=1", status=3).stderr


def test_a_closed_pipe_is_not_nothing_due(cli, tmp_path):
    cli("inject", "-", stdin="\n".join(f"http://example.test/{n}" for n in range(5000)))
    process = subprocess.Popen(
        [*COMMAND, "readdb", "--dump"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, b"")


def test_the_directory_comes_from_the_option_or_the_environment(cli, tmp_path):
    odd = "a [b] *c='d'"
    assert cli("inject", "http://example.test/", "--dir", odd, "--quiet").stdout == ""
    assert cli.json("readdb", env={"NUTCHPY_DIR": odd})["statuses"] == {"unfetched": 1}
    assert [path.name for path in tmp_path.iterdir()] == [odd]


def test_a_second_writer_is_told_and_readers_go_on(site, cli):
    site.serve("/", reply(html(), wait=30))
    first = cli.start("crawl", site.url, FAST)
    wait_until(lambda: "/" in site.requested)
    try:
        assert "another nutchpy command" in cli("inject", site.url, status=3).stderr
        assert cli.json("readdb")["urls"] == 1
    finally:
        first.kill()
        first.wait()
    cli("inject", site.url)


def test_reading_commands(site, cli):
    site.serve("/", html("/a", "/gone", title="Home", text="Welcome"))
    site.serve("/a", html("/"))
    cli("crawl", site.url, FAST)

    assert cli.json("readdb")["statuses"] == {"fetched": 2, "gone": 1}
    assert cli.json("readdb", "--url", f"{site.url}/a#x")["depth"] == 1
    assert "not_found" in cli("readdb", "--url", f"{site.url}/gone").stdout
    assert "not in the CrawlDB" in cli("readdb", "--url", f"{site.url}/b", status=2).stderr
    assert [row["url"] for row in cli.lines("readdb", "--status", "gone")] == [f"{site.url}/gone"]
    assert len(cli.lines("readdb", "--regex", "/a$")) == 1
    assert len(cli("readdb", "--dump", "--format", "table").stdout.splitlines()) == 4
    assert cli.json("readlinkdb")["links"] == 3
    (link,) = cli.json("readlinkdb", "--url", f"{site.url}/a")["inlinks"]
    assert (link["source"], link["anchor"]) == (f"{site.url}/", "to /a")
    first, second = cli.json("readseg")["segments"]
    assert (first["urls"], second["urls"], second["waits_for"]) == (1, 2, None)
    page = cli.json("readseg", "--url", site.url)
    assert (page["title"], page["http_status"], len(page["outlinks"])) == ("Home", 200, 2)
    assert cli.json("readseg", "--url", f"{site.url}/gone")["http_status"] == 404
    (text,) = cli.lines("readseg", first["segment"], "--part", "parse_text")
    assert text["text"] == "Welcome\nto /a to /gone"


def test_crawled_text_stays_text(site, cli, tmp_path):
    site.serve("/", html(title="=1+1", text="\x1b]0;owned\x07 \u009b2J"))
    cli("crawl", site.url, FAST)

    (row,) = csv.DictReader(io.StringIO(cli("export", "--format", "csv").stdout))
    assert row["title"] == "'=1+1"
    for command in (["export"], ["export", "--format", "csv"], ["readseg", "--url", site.url]):
        shown = on_a_terminal(tmp_path, *command)
        assert "owned" in shown and not set(shown) & set("\x1b\x07\u009b")


def test_progress_appears_only_on_a_terminal(site, cli, tmp_path):
    site.serve("/", html(*(f"/{n}" for n in range(10))))
    shown = on_a_terminal(tmp_path, "crawl", site.url, "-Dfetch.delay=0.1")
    assert all(word in shown for word in ("pages/s", "queued", "errors", "left"))
    assert cli("crawl", site.url, FAST, "--dir", "piped").stderr == ""


def test_demo(cli):
    advice = cli("demo").stderr
    assert "export --dir nutchpy-demo" in advice
    assert len(cli.lines("export", "--dir", "nutchpy-demo")) == 6
    assert "nutchpy-demo-2" in cli("demo").stderr


@pytest.mark.parametrize("target", ["missing/pages.jsonl", "."])
def test_an_output_that_cannot_be_written_is_explained(cli, target):
    cli("inject", "http://example.test/")
    assert "cannot write" in cli("export", "-o", target, status=2).stderr
