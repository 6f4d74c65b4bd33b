"""The `nutchpy` command, put together."""

import io
import re
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nutchpy.cli import demo, diagnostics, focus, indexing, maintenance, nutch, pipeline, reading
from nutchpy.cli.command import add_commands
from nutchpy.cli.terminal import printable
from nutchpy.errors import FAILED, NutchpyError, UsageError, without_login
from nutchpy.version import VERSION

SECTIONS = {
    "The six stages": "inject generate fetch parse updatedb invertlinks",
    "Crawl": "crawl demo sitemap freegen focus login",
    "Use the pages": "export index search linkrank changes",
    "Look and ask": "status serve why check audit sql readdb readlinkdb readseg readhostdb path",
    "Edit and tidy": "retry accept forget dedup prune mergesegs verify",
    "From Apache Nutch": "nutch import-nutch",
}


_OPTION_NAMES = {"directory": "dir"}


class _Sections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            rows = [
                (f"{name:<12}", self.commands[name].get_short_help_str(80))
                for name in names.split()
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_Sections,
    add_completion=False,
    rich_markup_mode=None,  # rich would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True, no_args_is_help=True)
def nutchpy(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A fast, polite batch web crawler that keeps everything in Parquet.

    \b
    Examples:
      nutchpy demo
      nutchpy crawl https://example.com/ --depth 3
      nutchpy export > pages.jsonl
    """
    if version:
        print(f"nutchpy {VERSION}")
        raise typer.Exit


for module in (pipeline, reading, diagnostics, indexing, maintenance):
    add_commands(app, module.COMMANDS)
add_commands(app, [demo.demo, nutch.import_nutch])
add_commands(app, [pipeline.updatedb], alias="update")
app.command(context_settings=nutch.NUTCH_CONTEXT)(nutch.nutch)
app.add_typer(focus.app, name="focus")


def _in_command_words(message: str) -> str:
    """Errors name arguments as Python does, so `max_pages=5` becomes --max-pages 5 here."""

    def as_option(match: re.Match[str]) -> str:
        name = _OPTION_NAMES.get(match[1], match[1]).replace("_", "-")
        value = "" if match[2] == "True" else match[2].strip("'")
        return f"--{name} {value}".rstrip()

    return re.sub(r"`([a-z_]+)=([^`]*)`", as_option, message)


def run(arguments: list[str]) -> int:
    """The exit status. Typer's own main loop would give 1 to a closed pipe or an end of input."""
    command = typer.main.get_command(app)
    try:
        if arguments and arguments[0].startswith(("--dir", "-D", "--json", "--quiet")):
            raise UsageError("options go after the command, as in: nutchpy readdb --dir my-crawl")
        with command.make_context("nutchpy", arguments) as context:
            command.invoke(context)
    except typer.Exit as request:
        return request.exit_code
    except typer.TyperException as error:
        error.show(usage := io.StringIO())  # type: ignore[attr-defined]
        print(without_login(usage.getvalue()), end="", file=sys.stderr)
        return 2
    except NutchpyError as error:
        print(f"error: {printable(_in_command_words(str(error)))}", file=sys.stderr)
        return error.exit_status
    except typer.Abort:
        return FAILED
    return 0
