"""permbench time"""

from pathlib import Path
from typing import Annotated

import typer

from permbench.cli import options
from permbench.errors import PermbenchError
from permbench.text import say


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    published: Annotated[
        bool, typer.Option("--published", help="Time the published methods on its tasks too.")
    ] = False,
    task: options.OnlyTasks = None,
    method: options.OnlyMethods = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also those that were timed on this hardware before.")
    ] = False,
) -> None:
    """Take a run's times anew on this machine, which should be idle, so that they compare."""
    from permbench.board import load_board
    from permbench.board.loading import run_folders
    from permbench.upkeep.timing import time_rows

    run, *others = run_folders(folder)
    if others:
        raise PermbenchError(f"{folder} holds several runs. Give one, such as {run}.")
    board = load_board([run], published=published, tasks=task or (), methods=method or ())
    say(board.problems)
    if time_rows(board.rows, run, force=force):
        raise typer.Exit(1)
