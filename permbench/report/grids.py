"""A grid: comparable rows, as methods against the values of one task parameter."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from permbench.plugins.values import spell
from permbench.report.comparability import comparable_sets
from permbench.report.measures import Measure, in_order
from permbench.report.rows import Row, natural
from permbench.report.selection import without
from permbench.report.statistics import leaders, mean


@dataclass(frozen=True, eq=False)
class Grid:
    profile: str
    split: str
    family: str
    #: The tasks' label, less the parameter that runs across the columns.
    title: str
    axis: str | None
    #: The conditions that set it apart from another grid of the same title, if there is one.
    variant: str
    #: Each task's label, and the value of its axis.
    columns: dict[str, str]
    #: For each method's name, its row on each task that it has one for.
    lines: dict[str, dict[str, Row]]

    @cached_property
    def rows(self) -> list[Row]:
        return [row for line in self.lines.values() for row in line.values()]

    @cached_property
    def measures(self) -> list[str]:
        return in_order({key for row in self.rows for key in row.scores})

    def heading(self, task: str) -> str:
        return f"{self.axis}={self.columns[task]}" if self.axis else "result"

    def scored(self, task: str) -> list[Row]:
        rows = (line.get(task) for line in self.lines.values())
        return [row for row in rows if row and row.status == "ok"]

    def best(self, task: str, measure: Measure) -> set[Row]:
        """Empty where there is no contest, or where times come from unlike hardware."""
        rows = [row for row in self.scored(task) if measure.key in row.scores]
        unlike = measure.timed and len({row.hardware for row in rows}) > 1
        if not measure.sign or unlike or len(rows) < 2:
            return set()
        scores = dict(enumerate(row.scores[measure.key] for row in rows))
        return {rows[index] for index in leaders(scores, measure.sign)}

    def chance(self, task: str, key: str) -> float | None:
        """The score of random answers, over every seed that was run."""
        levels = {
            record.job.seed: record.chance[key]
            for row in self.scored(task)
            for record in row.records
            if key in record.chance
        }
        return mean(levels.values()) if levels else None


def grids_of(rows: Sequence[Row]) -> list[Grid]:
    beside_published = any(row.source == "published" for row in rows)
    groups = defaultdict(list)
    for row in rows:
        job = row.job
        title = without(row.task, job.axis)
        groups[row.table_profile, job.split, job.family, title, job.axis].append(row)

    grids = []
    # A task's usual tables come before one that varies another parameter.
    usual = Counter(key[4] for key in groups)
    for key in sorted(groups, key=lambda k: (k[:3], -usual[k[4]], natural(k[3]), k[4] or "")):
        axis = key[4]
        for variant, members in comparable_sets(groups[key]).items():
            values = {row.task: spell(row.job.task.params.get(axis or "")) for row in members}
            lines: dict[str, dict[str, Row]] = defaultdict(dict)
            for row in sorted(
                members, key=lambda row: (natural(row.method), row.source == "local")
            ):
                lines[_name(row, beside_published)][row.task] = row
            columns = dict(sorted(values.items(), key=lambda item: _ascending(item[1])))
            grids.append(Grid(*key, variant, columns, dict(lines)))
    return grids


def _name(row: Row, beside_published: bool) -> str:
    if row.job.profile != row.table_profile:
        return f"{row.method} (local, {row.job.profile})"
    return f"{row.method} (local)" if beside_published and row.source == "local" else row.method


def _ascending(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return float("inf"), value
