import re
from pathlib import Path

import pytest

from nutchpy import Crawl, UsageError
from nutchpy.config.load import setting_types


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_and_overridden(tmp_path, encoding):
    text = '[Fetch]\r\nDelay = 2\r\nper-host = 3\r\n[run]\r\nmemory = "1.5 GB"\r\n'
    (tmp_path / "nutchpy.toml").write_bytes(text.encode(encoding))

    settings = Crawl(
        tmp_path, {"fetch.delay": "250ms", "schedule": {"interval": "2 days"}}
    ).settings

    assert (settings.fetch.delay, settings.fetch.per_host) == (0.25, 3)
    assert (settings.schedule.interval, settings.run.memory) == (172_800, 1536 * 1024**2)


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("fetch.dellay", 1, "'fetch.delay'"),
        ("delay", 1, "'fetch.delay'"),
        ("fetch.delay", -1, ">= 0"),
        ("fetch.delay", "soon", "duration"),
        ("fetch.delay", float("nan"), "fetch.delay"),
        ("fetch.per_host", 0, ">= 1"),
        ("scope.mode", "site", "domain, host, path, web"),
        ("scope.rules", ["private"], "with + (accept)"),
        ("scope.rules", ["-("], "regular expression"),
        ("urls.rewrites", [["a", r"\9"]], "regular expression"),
        ("agent.name", "My Bot/1.0", "agent.contact"),
        ("agent.contact", "me\r\nX-Injected: 1", "one line"),
        ("fetch.proxy", "ftp://me:hunter2@proxy.test", "socks5://"),
    ],
)
def test_bad_settings_are_explained(tmp_path, key, value, advice):
    with pytest.raises(UsageError, match=re.escape(advice)) as error:
        Crawl(tmp_path, {key: value})
    assert "hunter2" not in str(error.value)


def test_only_commands_that_fetch_need_the_secrets(site, open_crawl):
    crawl = open_crawl(fetch__proxy="http://me:${NO_SUCH_SECRET}@proxy.test")
    assert crawl.inject(site.url).added == 1
    with pytest.raises(UsageError, match="NO_SUCH_SECRET"):
        crawl.fetch()


def test_bad_toml_names_its_line(cli, tmp_path):
    (tmp_path / "nutchpy.toml").write_text("[scope]\nmode = domain\n")
    assert "line 2" in cli("readdb", status=2).stderr


def test_repeating_a_list_option_adds_to_it(cli):
    seeds = [f"http://example.test/{name}" for name in "abc"]
    summary = cli.json("inject", *seeds, "-D", "scope.rules=-/a$", "-D", "scope.rules=['-/b$']")
    assert (summary["added"], summary["dropped"]) == (1, {"rule": 2})


def test_the_reference_lists_exactly_the_settings_there_are():
    reference = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+\.\w+)` \|", reference, re.MULTILINE)) == set(setting_types())
