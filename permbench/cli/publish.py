"""permbench publish and permbench board"""

import inspect
import re
from dataclasses import is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from permbench.cli import options
from permbench.text import say

if TYPE_CHECKING:
    from permbench.plugins.discovery import Found
    from permbench.report.site import About

#: A parameter, under the comment that explains it.
_COMMENTED = re.compile(r"((?: +#:.*\n)+) +(\w+):")


def command(
    to: Annotated[Path, typer.Option("--to", metavar="SITE", help="The folder to write into.")],
    folders: options.Folders = None,
    published: options.Published = False,
    task: options.OnlyTasks = None,
    method: options.OnlyMethods = None,
    pictures: Annotated[
        bool, typer.Option(help="Draw example answers, where the tasks' data is at hand.")
    ] = True,
    repository: Annotated[
        str,
        typer.Option(metavar="URL", help="Where visitors get the code and submit their results."),
    ] = "",
) -> None:
    """Write results as a web site that needs no server and no network."""
    from permbench.board import load_board
    from permbench.plugins.discovery import installed
    from permbench.report.site import write_site

    board = load_board(folders or [], published=published, tasks=task or (), methods=method or ())
    about = {found.name: _about(found) for found in installed("method")[0]}
    undrawn = write_site(board, to, pictures=pictures, about=about, repository=repository)
    say([*board.problems, *undrawn])
    print(to / "index.html")


def board(
    suites: options.Suites = None,
    task: options.OnlyTasks = None,
    method: options.OnlyMethods = None,
    profile: Annotated[
        str | None, typer.Option(metavar="P", help="Only the cells of this profile.")
    ] = None,
    adopt: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Take valid records from this run. Repeatable."),
    ] = None,
    run: Annotated[bool, typer.Option(help="Run what is lacking; or only rebuild.")] = True,
    tune: Annotated[
        bool, typer.Option(help="Tune first; or only run cells without records, untuned.")
    ] = True,
    time: Annotated[
        bool | None,
        typer.Option(
            "--time/--no-time",
            help="End with the timing pass. By default, once all cells are whole.",
        ),
    ] = None,
    dry_run: options.DryRun = False,
    executor: options.Executor = "ray",
    address: options.Address = None,
    workers: options.Workers = None,
    gpus_per_job: options.GpusPerJob = None,
    timeout: options.Timeout = None,
) -> None:
    """Tune, run and time what results/board.toml declares and lacks, and rebuild the tables."""
    from permbench.board.suites import suite_called
    from permbench.records.matching import matches
    from permbench.running.execution import ExecutionOptions
    from permbench.upkeep.declared import Want
    from permbench.upkeep.filling import Filled, Upkeep

    names = [suite_called(name).name for name in suites or ()]
    how = ExecutionOptions(
        executor=executor,
        address=address,
        workers=workers,
        gpus_per_job=gpus_per_job,
        timeout=timeout,
    )

    def chosen(one: Filled) -> bool:
        job = one.cell.info
        return (
            run
            and (tune or one.want is Want.RECORDS)
            and profile in (None, job.profile)
            and (not names or one.cell.suite in names)
            and (not task or any(matches(job.task, pattern) for pattern in task))
            and (not method or any(matches(job.method, pattern) for pattern in method))
        )

    upkeep = Upkeep(Path("results"), Path("runs/board"), adopt or ())
    if dry_run:
        print(
            *upkeep.forecast(chosen, tune=tune) or ["Nothing to run."], upkeep.changes(), sep="\n"
        )
        return
    upkeep.fill(chosen, how, tune=tune)
    if upkeep.untimed and (run and not upkeep.lacking if time is None else time):
        upkeep.time()
    count = len(upkeep.lacking) or upkeep.untimed
    print(
        f"Cells that still lack something: {count}; see results/lacking.md."
        if count
        else "The board lacks nothing."
    )
    raise typer.Exit(1 if any(map(chosen, upkeep.lacking)) else 0)


def _about(found: "Found") -> "About":
    from permbench.report.site import About

    plugin: Any = found.plugin
    module, built_in = plugin.__module__, found.source.built_in
    declared: list[Any] = [one for one in plugin.Params.__mro__ if built_in and is_dataclass(one)]
    comments = _COMMENTED.findall("".join(map(inspect.getsource, declared)))
    return About(
        (plugin.__doc__ or "").strip().partition("\n")[0],
        str(plugin.paper),
        list(plugin.priors),
        f"methods/{module.replace('.', '/')}.py" if built_in else module,
        built_in,
        {name: " ".join(text.replace("#:", "").split()) for text, name in reversed(comments)},
    )
