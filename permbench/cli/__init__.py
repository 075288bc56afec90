"""The command line. Each command imports what it needs when it runs, to keep `--help` instant."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from permbench.cli import (
    check,
    data,
    listing,
    new,
    outside,
    paper,
    predict,
    publish,
    relabel,
    report,
    run,
    timing,
    tune,
    validate,
)
from permbench.errors import PermbenchError
from permbench.text import say
from permbench.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(listing.command)
app.command("run")(run.command)
app.command("report")(report.command)
app.command("compare")(paper.compare)
app.command("time")(timing.command)
app.command("plot")(paper.plot)
app.command("new")(new.command)
app.command("check")(check.command)
app.command("tune")(tune.command)
app.command("predict")(predict.command)
app.command("export")(outside.export)
app.command("score")(outside.score)
app.command("publish")(publish.command)
app.command("board")(publish.board)
app.command("validate")(validate.command)
app.command("relabel")(relabel.command)
app.add_typer(data.app, name="data")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"permbench {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Benchmarks for learning and inference over permutations. Start with: permbench run --all"""


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 if all was done, 1 if a job or check failed, and 2 for wrong usage or input."""
    try:
        app(arguments, prog_name="permbench")
    except PermbenchError as error:
        say([f"Error: {error}"])
        sys.exit(2)
