"""The README's table: for each suite, its floor, its best entry and the best published figure."""

from collections.abc import Sequence

from permbench.board import suites
from permbench.board.grids import grids_of
from permbench.board.literature.cited import cited_figures
from permbench.board.rows import Row
from permbench.board.standing import Place, standings_of
from permbench.board.statistics import mean
from permbench.records import Measure
from permbench.records.measures import RUNTIME
from permbench.report.tables import DASH
from permbench.report.text_tables import escape_markdown, pipe_table

_HEADINGS = ["Suite", "On", "Measure", "Floor", "Best entry", "Its runtime (s)", "Best published"]


def headline(rows: Sequence[Row]) -> str:
    found = sorted(dict.fromkeys(row.suite for row in rows), key=suites.place)
    lines = (_line(suite, [row for row in rows if row.suite == suite]) for suite in found)
    return pipe_table(_HEADINGS, [list(map(escape_markdown, line)) for line in lines if line])


def _line(suite: suites.Suite, rows: list[Row]) -> list[str]:
    """Of the suite's `headline` task and measure if it was run, or else of its whole standing."""
    task, key = suite.headline or ("", "")
    chosen = [row for row in rows if row.task == task]
    standings = standings_of(grids := grids_of(chosen or rows), least=1)
    if not standings:
        return []
    tasks = max(one.tasks for one in standings)
    measure = grids[0].measures[key] if chosen else standings[0].ranking
    placed = [
        (place, one.league.words)
        for one in standings
        for place in one.places
        if one.tasks == tasks and measure.key in place.samples
    ]
    if not placed:
        return []
    best, league = max(placed, key=lambda pair: measure.sign * pair[0].samples[measure.key].mean)
    floors = [_spelt(place, measure) for place, _ in placed if place.name == suite.floor]
    chance = grids[0].chance(task, key) if chosen else None
    floors += [] if chance is None else [f"chance: {measure.spell(chance)}"]
    own = [row for row in chosen or rows if row.method == best.name]
    timed = all(row.timing for row in own)
    return [
        suite.name,
        task.partition(":")[2] if chosen else f"mean of {tasks}",
        measure.title + " ↓" * (measure.sign < 0),
        next(iter(floors), DASH),
        " ".join([_spelt(best, measure), *(f"({words})" for words in league)]),
        RUNTIME.spell(mean([row.sample(RUNTIME.key).mean for row in own])) if timed else DASH,
        _published(task, measure) if chosen else DASH,
    ]


def _spelt(place: Place, measure: Measure) -> str:
    found = place.samples[measure.key].estimate
    margin = "" if found.margin is None else f" ± {measure.spell(found.margin, found.mean)}"
    return f"{place.name}: {measure.spell(found.mean)}{margin}"


def _published(task: str, measure: Measure) -> str:
    figures = [
        (value, one)
        for one in cited_figures()
        if (value := one.figures.get(task, {}).get(measure.key)) is not None
    ]
    if not figures:
        return DASH
    value, one = max(figures, key=lambda pair: measure.sign * pair[0])
    return f"{one.name}: {value:g}{'' if one.confirmed else ' †'}"
