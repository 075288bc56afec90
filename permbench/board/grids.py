"""A grid: comparable rows, as methods against the values of one task parameter."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from permbench.board.comparability import comparable_sets
from permbench.board.comparison import Referee
from permbench.board.rows import Row, natural
from permbench.board.statistics import leaders, mean
from permbench.records import Record
from permbench.records.measures import Measure, headline, merged
from permbench.records.specs import without
from permbench.records.values import spell


@dataclass(frozen=True, order=True)
class League:
    """Rows are ranked only against those of their own league."""

    #: Whether the models learnt from another task than they were tested on.
    transfer: bool = False
    division: str = "closed"
    category: str = ""

    @property
    def words(self) -> list[str]:
        """What sets it apart from the ordinary one."""
        words = ["transfer"] * self.transfer
        return (
            words
            + ["open division"] * (self.division == "open")
            + [self.category] * bool(self.category)
        )


@dataclass(frozen=True, eq=False)
class Grid:
    profile: str
    split: str
    family: str
    #: The tasks' label, less the parameter that runs across the columns.
    title: str
    axis: str | None
    league: League
    #: The conditions that set it apart from another grid of the same title, if there is one.
    variant: str
    #: Each task's label, and the value of its axis.
    columns: dict[str, str]
    #: For each method's name, its row on each task that it has one for.
    lines: dict[str, dict[str, Row]]
    #: Of all the report's rows, since a suite may span several grids.
    referee: Referee

    @cached_property
    def rows(self) -> list[Row]:
        return [row for line in self.lines.values() for row in line.values()]

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return merged(*(row.measures.values() for row in self.rows))

    @property
    def headline(self) -> list[Measure]:
        """What its table shows unless asked for more. The open division also shows sizes."""
        sizes = [one for one in self.measures.values() if one.kind == "fact" and not one.shown]
        return headline(self.measures) + (sizes if self.league.division == "open" else [])

    def heading(self, task: str) -> str:
        """A name, such as a data set's, speaks for itself."""
        value = self.columns[task]
        named = value[:1].isalpha() and value not in ("none", "true", "false")
        unset = list(self.columns.values()) == ["none"]  # as `dataset` is, with a user's file
        return "result" if unset or not self.axis else value if named else f"{self.axis}={value}"

    def scored(self, task: str) -> list[Row]:
        rows = (line.get(task) for line in self.lines.values())
        return [row for row in rows if row and row.status == "ok"]

    def best(self, task: str, measure: Measure) -> set[Row]:
        """Empty where there is no contest, or where times come from unlike hardware."""
        rows = [row for row in self.scored(task) if measure.key in row.scores]
        unlike = measure.timed and len({row.hardware for row in rows}) > 1
        if not measure.sign or unlike:
            return set()
        samples = {row: row.sample(measure.key) for row in rows}
        return leaders(samples, measure.sign, lambda a, b: self.referee.lead(a, b, measure.key) > 0)

    def chance(self, task: str, key: str) -> float | None:
        """The score of random answers."""
        return self._level(task, lambda record: record.chance.get(key))

    def ceiling(self, task: str, key: str) -> float | None:
        """A perfect solver's score, if that is under 1 and any record gives it."""
        return self._level(task, lambda record: record.ceiling.get(key))

    def _level(self, task: str, of: Callable[[Record], float | None]) -> float | None:
        """The mean over every seed that was run."""
        levels = {
            record.job.seed: level
            for row in self.scored(task)
            for record in row.records
            if (level := of(record)) is not None
        }
        return mean(levels.values()) if levels else None


def grids_of(rows: Sequence[Row]) -> list[Grid]:
    beside_published = any(row.source == "published" for row in rows)
    groups = defaultdict(list)
    for row in rows:
        groups[_place(row)].append(row)
    # A model's score on the task that it learnt from belongs beside those on others.
    tested = {
        (_place(row), row.trained_on, row.method, row.source) for row in rows if row.trained_on
    }
    for row in rows if tested else ():
        place = _place(row, transfer=True)
        if not row.trained_on and (place, row.task, row.method, row.source) in tested:
            groups[place].append(row)

    grids, referee = [], Referee(rows)
    # A task's usual tables come before one that varies another parameter.
    usual = Counter(key[4] for key in groups)
    for key in sorted(groups, key=lambda k: (k[:3], k[5], -usual[k[4]], natural(k[3]), k[4] or "")):
        axis, league = key[4:]
        for variant, members in comparable_sets(groups[key]).items():
            values = {row.task: spell(row.job.task.params.get(axis or "")) for row in members}
            lines: dict[str, dict[str, Row]] = defaultdict(dict)
            for row in sorted(members, key=_line_order):
                name = _name(row, beside_published)
                lines[f"{name}, trained on {_origin(row)}" if league.transfer else name][
                    row.task
                ] = row
            columns = dict(sorted(values.items(), key=lambda item: _ascending(item[1])))
            grids.append(Grid(*key, variant, columns, dict(lines), referee))
    return grids


def _place(row: Row, transfer: bool = False) -> tuple[str, str, str, str, str | None, League]:
    job = row.job
    league = League(transfer or bool(row.trained_on), row.division, job.category or "")
    return row.table_profile, job.split, job.family, without(row.task, job.axis), job.axis, league


def _line_order(row: Row) -> tuple[Any, ...]:
    return natural(row.method), row.source == "local", natural(_origin(row))


def _origin(row: Row) -> str:
    """What a model learnt from, less the task's name if that is the table's."""
    return (row.trained_on or row.task).removeprefix(f"{row.job.task.name}:")


def _name(row: Row, beside_published: bool) -> str:
    if row.job.profile != row.table_profile:
        return f"{row.method} (local, {row.job.profile})"
    return f"{row.method} (local)" if beside_published and row.source == "local" else row.method


def _ascending(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return float("inf"), value
