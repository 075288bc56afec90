"""Papers' own figures, which stand beside the open division and never enter a ranking."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from permbench.board.grids import Grid
from permbench.board.published import published_root


@dataclass(frozen=True)
class Cited:
    name: str
    source: str
    compute: str
    #: Whether the figures were read in the paper's own tables.
    confirmed: bool
    #: By a task's label, then by measure.
    figures: dict[str, dict[str, float]]
    #: The data sets that they are for, where a small profile's tasks have the same labels.
    data: Sequence[str] = ()

    @property
    def label(self) -> str:
        return f"{self.name} (cited{'' if self.confirmed else ', unconfirmed'})"

    @property
    def note(self) -> str:
        origin = "" if self.confirmed else " We have its figures only from secondary sources."
        return (
            f"{self.name}: {self.source}; {self.compute}. It has its own encoder and test set, "
            f"and may count ties otherwise.{origin}"
        )


def cited_beside(grid: Grid) -> list[Cited]:
    if grid.league.division != "open" or grid.split != "test":
        return []
    data = {name for row in grid.rows for name in row.job.conditions.get("data", ())}
    return [
        one
        for one in cited_figures()
        if (not one.data or data.intersection(one.data))
        and one.figures.keys() & grid.columns.keys()
    ]


def cited_figures() -> list[Cited]:
    return _read(published_root() / "cited.toml")


@cache
def _read(path: Path) -> list[Cited]:
    return [Cited(**fields) for fields in tomllib.loads(path.read_text(encoding="utf-8"))["cited"]]
