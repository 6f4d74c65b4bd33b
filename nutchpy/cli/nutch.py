"""The commands for people who come from Apache Nutch."""

from typing import Annotated

import typer

from nutchpy.cli.command import Call


def nutch(context: typer.Context) -> None:
    """Run a command of Nutch's, with Nutch's own arguments.

    One of inject, generate, fetch, parse, updatedb, invertlinks, dedup, readdb, readseg,
    readlinkdb, index and clean. -D takes Nutch's properties.

    \b
    Examples:
      nutchpy nutch inject crawl/crawldb urls
      nutchpy nutch generate crawl/crawldb crawl/segments -topN 1000
      nutchpy nutch readdb crawl/crawldb -stats
    """
    from nutchpy.cli.nutch_commands import NutchCommands
    from nutchpy.nutch.arguments import read_arguments

    words = [word for word in context.args if word not in ("--json", "--quiet")]
    call = Call(as_json="--json" in context.args, quiet="--quiet" in context.args)
    arguments = read_arguments(words)
    try:
        getattr(NutchCommands(call, arguments), arguments.command)()
    finally:
        call.progress.stop()


# Nutch's flags have one dash, so the parser must not look into them for options of its own.
NUTCH_CONTEXT = {
    "ignore_unknown_options": True,
    "allow_extra_args": True,
    "help_option_names": ["--help"],
}


def import_nutch(
    call: Call,
    conf_dir: Annotated[str, typer.Argument(help="The folder that holds nutch-site.xml.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the nutchpy.toml there.")] = False,
) -> None:
    """Write nutchpy.toml from Nutch's configuration.

    \b
    Example:
      nutchpy import-nutch $NUTCH_HOME/conf --dir crawl
    """
    from nutchpy.nutch.conf import import_nutch as run

    call.show(run(conf_dir, call.directory or ".", call.settings, force))
