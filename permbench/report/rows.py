"""A row: the seeds of one method on one task that may be averaged."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from permbench.records import USUAL_SHARE, USUAL_TRIALS, JobInfo, Record
from permbench.report.measures import MEASURES
from permbench.report.statistics import Estimate, estimate, mean

RowStatus = Literal["ok", "failed", "skipped", "stale"]
Source = Literal["local", "published"]


@dataclass(frozen=True, eq=False)
class Row:
    #: The job of the last seed, whose command runs them all.
    job: JobInfo
    #: "failed" if any seed failed, since the mean of the survivors would flatter the method.
    status: RowStatus
    #: The finished seeds, in order.
    records: tuple[Record, ...]
    #: The profile whose tables hold the row: its own, or the published one that it matches.
    table_profile: str
    source: Source = "local"
    reason: str | None = None
    failed_seeds: int = 0
    #: Seeds left out because they come from other code or settings.
    stale_seeds: int = 0

    @property
    def task(self) -> str:
        return self.job.task.label

    @property
    def method(self) -> str:
        return self.job.method.label

    @cached_property
    def conditions(self) -> dict[str, Any]:
        """All that must be equal for a comparison, flat, so that a difference can be named."""
        flat: dict[str, Any] = {"split": self.job.split}
        for key, value in self.job.conditions.items():
            if isinstance(value, dict):
                flat |= {f"{key}.{name}": inner for name, inner in value.items()}
            else:
                flat[key] = value
        return flat

    @cached_property
    def scores(self) -> dict[str, dict[int, float]]:
        """For each measure that every finished seed has, its value by seed."""
        found: dict[str, dict[int, float]] = {}
        for record in self.records:
            facts = {key: value for key, value in record.details.items() if key in MEASURES}
            for key, value in (facts | record.timings | record.metrics).items():
                if isinstance(value, (int, float)):
                    found.setdefault(key, {})[record.job.seed] = value
        return {key: seeds for key, seeds in found.items() if len(seeds) == len(self.records)}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {key: estimate(seeds.values()) for key, seeds in self.scores.items()}

    def chance(self, key: str) -> float | None:
        levels = [record.chance[key] for record in self.records if key in record.chance]
        return mean(levels) if levels else None

    @cached_property
    def hardware(self) -> str:
        return " and ".join(sorted({_hardware(record.provenance) for record in self.records}))

    @cached_property
    def marks(self) -> list[str]:
        marks = sorted({mark for record in self.records for mark in record.marks})
        budget = self.job.tuning or {"trials": 0, "share": 0}
        if budget["trials"] > USUAL_TRIALS or budget["share"] > USUAL_SHARE:
            marks.append("extra tuning")
        return ["untuned", *marks] if self.job.tuned is False else marks


def natural(text: str) -> list[Any]:
    """A sort key that puts n=9 before n=15, and 0.005 before 0.01."""
    pieces = re.split(r"([0-9]+(?:\.[0-9]+)?)", text)
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _hardware(provenance: dict[str, Any]) -> str:
    device = str(provenance.get("device", "unknown hardware"))
    parts = [str(provenance.get("cpu") or "CPU") if device == "cpu" else device]
    if device == "cpu" and (threads := provenance.get("threads")):
        parts.append(f"{threads} thread{'' if threads == 1 else 's'}")
    if provenance.get("shared"):
        parts.append("shared with other jobs")
    return ", ".join(parts)
