"""permbench report"""

import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DIR]...", help="Results folders. By default, those in runs/."),
    ] = None,
    format: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help="table, markdown, csv, latex or json.")
    ] = "table",
    published: Annotated[
        bool,
        typer.Option(
            "--published", help="Set your results among the published ones, or show those alone."
        ),
    ] = False,
    task: Annotated[
        list[str] | None,
        typer.Option("--task", metavar="T", help="Only this task, such as multi-mnist:n=5,9."),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option("--method", metavar="M", help="Only this method.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option("--metric", metavar="K", help="Show this, such as pc_strict or train_s."),
    ] = None,
) -> None:
    """Print the tables of finished runs."""
    from permbench.report import load_board, render

    board = load_board(folders or [], published=published, tasks=task or (), methods=method or ())
    sys.stdout.write(render(board, format, metric or ()))
    sys.stdout.flush()
    for problem in board.problems:
        print(problem, file=sys.stderr)
