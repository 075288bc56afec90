"""Reading results folders into a board."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from permbench.board.aggregation import aggregate, order
from permbench.board.board import Board
from permbench.board.published import BOARD_PROFILE, among_published, published_root
from permbench.board.rows import Origin, Row
from permbench.board.selection import select
from permbench.errors import PermbenchError
from permbench.records.store import Store, read_folder
from permbench.records.timings import read_timings


def load_board(
    folders: Sequence[Path],
    *,
    published: bool = False,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
) -> Board:
    """The board of `folders`. With none, that of `runs/`, or the published one if asked for."""
    if published and not folders:
        rows, problems = read_published(BOARD_PROFILE)
    else:
        found = [run for folder in folders or [Path("runs")] for run in run_folders(Path(folder))]
        runs = {run.resolve(): run for run in found}
        rows, problems = read_rows(list(runs.values()), "local" if published else source_of(found))
    # Before the comparison, so that --task can leave out what is not comparable.
    rows = select(rows, "task", tasks)
    if published and folders:
        others, unread = read_published()
        rows, unmatched = among_published(rows, _with_timings(others, found))
        problems += unread + unmatched
    return Board(tuple(sorted(select(rows, "method", methods), key=order)), tuple(problems))


def source_of(runs: Sequence[Path]) -> Origin:
    """The board's own folders are published, even when they are named by their paths."""
    parents = {run.resolve().parent for run in runs}
    return "published" if parents == {published_root().resolve()} else "local"


def is_whole_board(board: Board) -> bool:
    """Whether it holds every published row, so that what it lacks has not been run."""
    count = sum(row.source == "published" for row in board.rows)
    return count > 0 and count == len(read_published()[0])


def read_published(profile: str = "*") -> tuple[list[Row], list[str]]:
    folders = sorted(path.parent for path in published_root().glob(f"{profile}/records"))
    if not folders:
        raise PermbenchError(f"{published_root()} has no published results. Reinstall permbench.")
    return read_rows(folders, "published")


def run_folders(folder: Path) -> list[Path]:
    """`folder` if a run wrote into it, or else those folders directly inside it that one did."""
    if (folder / "records").is_dir():
        return [folder]
    if folder.is_file():
        raise PermbenchError(f"{folder} is a file. Give the folder that a run wrote into.")
    if folder.is_dir() and folder.resolve().name == "records":
        return [folder.resolve().parent]
    if inside := sorted(path.parent for path in folder.glob("*/records") if path.is_dir()):
        return inside
    cause = "holds no results" if folder.is_dir() else "does not exist"
    raise PermbenchError(
        f"{folder} {cause}. Give the folder that `permbench run` wrote into, or see the "
        "published board with `permbench report --published`."
    )


def read_rows(folders: Sequence[Path], source: Origin = "local") -> tuple[list[Row], list[str]]:
    with collector_paused():
        contents = [read_folder(folder) for folder in folders]
        named = ({str(path): record for path, record in one.records.items()} for one in contents)
        asked_for = {code for folder in folders for code in Store(folder).current().values()}
        rows, unused = aggregate(named, source, asked_for)
    problems = [problem for one in contents for problem in one.problems] + unused
    if not rows:
        where = ", ".join(map(str, folders))
        message = f"There is no readable record in {where}. `permbench run` writes them."
        raise PermbenchError("\n".join([*problems[:5], message]))
    return _with_timings(rows, folders), problems


def _with_timings(rows: Sequence[Row], folders: Sequence[Path]) -> list[Row]:
    timings = [item for folder in folders for item in read_timings(folder).items()]
    newest = dict(sorted(timings, key=lambda item: item[1].finished))
    return [
        replace(row, timing=timing) if newest and (timing := newest.get(row.job.revision)) else row
        for row in rows
    ]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records hold no cycles, and searching them for some costs a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
