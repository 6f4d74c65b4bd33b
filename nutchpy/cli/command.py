"""What all commands share: a few options, and the `Call` that they become."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from nutchpy.cli.terminal import StderrProgress, log_to_stderr, printable
from nutchpy.errors import NEEDS_ATTENTION, NutchpyError, SettingsError

if TYPE_CHECKING:
    from nutchpy.crawl import Crawl
    from nutchpy.reports import Report


@dataclass
class Call:
    directory: Annotated[
        str | None,
        typer.Option(
            "--dir", envvar="NUTCHPY_DIR", metavar="PATH", help="The crawl; by default here."
        ),
    ] = None
    overrides: Annotated[
        list[str] | None,
        typer.Option("-D", metavar="KEY=VALUE", help="Override a setting. May be repeated."),
    ] = None
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="No progress or summary.")] = False

    verbose: Annotated[
        int,
        typer.Option(
            "--verbose",
            "-v",
            count=True,
            show_default=False,
            help="Log stages; twice, each request.",
        ),
    ] = 0
    log_format: Annotated[Literal["text", "json"], typer.Option(help="How log lines look.")] = (
        "text"
    )

    def __post_init__(self) -> None:
        log_to_stderr(self.verbose, as_json=self.log_format == "json")
        self.progress = StderrProgress(self.quiet)

    @property
    def settings(self) -> dict[str, object]:
        from nutchpy.config.load import read_overrides

        return read_overrides(self.overrides or [])

    def open(self, defaults: dict[str, object] | None = None) -> Crawl:
        from nutchpy.crawl import Crawl

        settings = (defaults or {}) | self.settings
        return Crawl(self.directory or ".", settings, progress=self.progress)

    def show(self, report: Report, *, beside_data: bool = False, is_answer: bool = False) -> None:
        """A summary goes to standard output, unless that carries the command's data."""
        from nutchpy.cli.summary import as_brief, as_json, as_lines, notes_of
        from nutchpy.reports import CrawlReport

        self.progress.stop()
        out = sys.stderr if beside_data else sys.stdout
        if self.as_json:
            print(as_json(report), file=out)
        elif is_answer or not self.quiet:
            is_brief = isinstance(report, CrawlReport)
            parts = [as_brief(report)] if isinstance(report, CrawlReport) else []
            parts += [as_lines(report)] if self.verbose or not is_brief else []
            print(self.advise("\n\n".join(parts)), file=out, flush=True)
        for note in notes_of(report):
            self.progress.note(self.advise(note))

    def advise(self, message: str) -> str:
        from nutchpy.cli.advice import with_context

        return with_context(message, self.directory, self.overrides or [])

    def raise_alarm(self, messages: list[str]) -> None:
        """End with status 4 if something needs a person. Even --quiet does not hide that."""
        for message in messages:
            print(f"attention: {printable(self.advise(message))}", file=sys.stderr)
        if messages:
            raise typer.Exit(NEEDS_ATTENTION)


class _AnyWords(TyperCommand):
    """Takes `ls -l`, `->>` and `-queue` for words, though the last begins like the option -q."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_option = re.compile(
            r"--[a-z][-a-z]*(=.*)?|--|-[qvh]+|-D([^=]+=.*)?", re.DOTALL
        ).fullmatch
        ctx.ignore_unknown_options = True
        # Behind a space, the parser leaves it alone.
        words = [f" {arg}" if arg[:1] == "-" and not is_option(arg) else arg for arg in args]
        return super().parse_args(ctx, words)


def add_commands(
    app: typer.Typer, functions: Iterable[Callable[..., None]], alias: str | None = None
) -> None:
    """Each function takes a `Call`, then its own options."""
    for function in functions:
        app.command(
            alias or function.__name__.replace("_", "-"),
            hidden=bool(alias),
            cls=_AnyWords if function.__name__ == "search" else None,
        )(_with_shared_options(function))


def _with_shared_options(function: Callable[..., None]) -> Callable[..., None]:
    own = list(inspect.signature(function).parameters.values())[1:]
    shared = list(inspect.signature(Call).parameters.values())

    def command(**arguments: Any) -> None:
        call = Call(**{option.name: arguments.pop(option.name) for option in shared})
        try:
            function(call, **arguments)
        except NutchpyError as error:
            if not isinstance(error, SettingsError):
                error.args = (call.advise(str(error)),)
            raise
        finally:
            call.progress.stop()

    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    command.__annotations__ = {option.name: option.annotation for option in own + shared}
    return command
