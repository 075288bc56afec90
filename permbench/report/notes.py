"""What a reader must know about a grid: why cells are empty, and what the times were taken on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from string import ascii_lowercase

from permbench.board.grids import Grid, League
from permbench.board.rows import Row
from permbench.records import Measure

_LONGEST_REASON = 200


def grid_notes(grid: Grid, shown: Sequence[Measure]) -> list[str]:
    return _notes(grid, grid, shown)


def line_notes(grid: Grid, name: str, shown: Sequence[Measure]) -> list[str]:
    """Those that bear on one method."""
    return _notes(grid, replace(grid, lines={name: grid.lines[name]}), shown)


def league_notes(league: League) -> list[str]:
    return ["Smoothers see the future: they use later observations too."] * (
        league.category == "smoothers"
    )


def _notes(whole: Grid, grid: Grid, shown: Sequence[Measure]) -> list[str]:
    """`grid` has some or all of the lines of `whole`."""
    notes = league_notes(grid.league)
    if grid.variant:
        notes.append(f"Not comparable with the other table of this name. Here {grid.variant}.")
    usual = Counter(len(row.records) for row in whole.rows if row.status == "ok").most_common(1)

    def other_seeds(row: Row) -> str | None:
        count = len(row.records)
        odd = row.status == "ok" and count != usual[0][0]
        return f"{count} seed{'s' if count > 1 else ''}" if odd else None

    line_of = {row: line for line in grid.lines.values() for row in line.values()}

    def unfinished(row: Row) -> str | None:
        """A limit on size gives a slightly different reason in each column. One is enough."""
        line = line_of[row]
        skipped = [line[t] for t in grid.columns if t in line and line[t].status == "skipped"]
        if row in skipped and len({one.reason for one in skipped}) > 1:
            return f"skipped; at {grid.heading(skipped[0].task)}: {_reason(skipped[0])}"
        return _unfinished(row)

    def below_chance(row: Row) -> str | None:
        present = [one for one in shown if row.status == "ok" and one.key in row.scores]
        titles = [one.title for one in present if row.worse_than_chance(one.key)]
        return f"worse than chance in {', '.join(titles)}" if titles else None

    for describe in (below_chance, unfinished, _superseded, other_seeds):
        notes += _grouped(grid, describe)
    if len({_precision(row) for row in whole.rows} - {None}) > 1:
        notes += _grouped(
            grid, lambda row: None if _precision(row) == "float32" else _precision(row)
        )
    return notes + _timing(whole, grid) if any(one.timed for one in shown) else notes


def line_marks(line: dict[str, Row]) -> str:
    return ", ".join(sorted({mark for row in line.values() if row.records for mark in row.marks}))


def hardware_letters(grid: Grid) -> dict[str, str]:
    """A letter for each kind of hardware, if there are several."""
    kinds = _kinds_of_hardware(grid)
    letters = [*ascii_lowercase, *(f"z{index}" for index in range(len(kinds)))]
    return dict(zip(kinds, letters, strict=False)) if len(kinds) > 1 else {}


def _kinds_of_hardware(grid: Grid) -> list[str]:
    counts = Counter(row.hardware for row in grid.rows if row.status == "ok")
    return [kind for kind, _ in counts.most_common()]


def _timing(whole: Grid, grid: Grid) -> list[str]:
    used = _kinds_of_hardware(grid)
    notes = [f"Timed on {kind}." for kind in used]
    if used and (letters := hardware_letters(whole)):
        kinds = "; ".join(f"({letter}) {kind}" for kind, letter in letters.items() if kind in used)
        notes = [
            f"Times come from unlike hardware, and do not compare across letters: {kinds}. "
            "`permbench time` takes them all on one machine."
        ]
    if any(row.timing for row in grid.rows):
        notes.append("Times from `permbench time` are scaled from a sample of steps and tests.")
    if any(record.details.get("cuda_graph") for row in whole.rows for record in row.records):
        notes += _grouped(grid, _without_graph)
    return notes


def _without_graph(row: Row) -> str | None:
    on_gpu = [record for record in row.records if record.provenance.get("device") != "cpu"]
    eager = any(not record.details.get("cuda_graph") for record in on_gpu)
    return "timed without the CUDA graph that others had" if eager and not row.timing else None


def _precision(row: Row) -> str | None:
    found = {str(one.details["precision"]) for one in row.records if "precision" in one.details}
    return " and ".join(sorted(found)) or None


def _unfinished(row: Row) -> str | None:
    if row.status == "ok":
        return None
    seeds = f" on {row.failed_seeds} of {row.failed_seeds + len(row.records)} seeds"
    return f"{row.status}{seeds if row.status == 'failed' and row.records else ''}: {_reason(row)}"


def _reason(row: Row) -> str:
    reason = " ".join((row.reason or "no reason was recorded").split()).rstrip(".")
    return reason if len(reason) <= _LONGEST_REASON else reason[:_LONGEST_REASON] + "…"


def _superseded(row: Row) -> str | None:
    count = row.stale_seeds
    return f"{count} stale seed{'s' if count > 1 else ''} left out" if count else None


def _grouped(grid: Grid, describe: Callable[[Row], str | None]) -> Iterator[str]:
    """One note for all the cells of which the same is to be said."""
    methods = defaultdict(list)
    for name, line in grid.lines.items():
        columns = defaultdict(list)
        for task, value in grid.columns.items():
            if task in line and (text := describe(line[task])):
                columns[text].append(value)
        for text, values in columns.items():
            everywhere = len(values) == len(grid.columns)
            methods["" if everywhere else f" at {grid.axis}={','.join(values)}", text].append(name)
    for (where, text), names in methods.items():
        yield f"{', '.join(names)}{where}: {text}."
