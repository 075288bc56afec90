"""A row: the seeds of one method on one task that may be averaged."""

import json
import math
import re
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from permbench.board.statistics import Estimate, Sample, Spread, mean
from permbench.board.suites import Suite, suite_of
from permbench.records import USUAL_SHARE, USUAL_TRIALS, JobInfo, Record
from permbench.records.job import Division
from permbench.records.measures import Measure, merged
from permbench.records.timings import Timing

RowStatus = Literal["ok", "failed", "skipped", "stale"]
Origin = Literal["local", "published"]
#: With any of these, a difference between two rows is no longer the method alone.
_OPENING_MARKS = {"own encoder", "extra tuning"}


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
    source: Origin = "local"
    reason: str | None = None
    failed_seeds: int = 0
    #: Seeds left out because they come from other code or settings.
    stale_seeds: int = 0
    #: From a timing pass. It takes the place of the records' times.
    timing: Timing | None = None

    @property
    def task(self) -> str:
        return self.job.task.label

    @property
    def method(self) -> str:
        return self.job.method.label

    @property
    def trained_on(self) -> str | None:
        return self.job.trained_on.label if self.job.trained_on else None

    @property
    def division(self) -> Division:
        return "open" if _OPENING_MARKS.intersection(self.marks) else self.job.division

    @cached_property
    def conditions(self) -> dict[str, Any]:
        """All that must be equal for a comparison, flat, so that a difference can be named."""
        flat: dict[str, Any] = {"split": self.job.split}
        for key, value in self.job.conditions.items():
            if key == "trained_on":  # rows differ in it by design, and their names say so
                continue
            if isinstance(value, dict):
                flat |= {f"{key}.{name}": inner for name, inner in value.items()}
            else:
                flat[key] = value
        return flat

    @cached_property
    def footing(self) -> str:
        """Equal for rows that were tested on the same sequences, under the same conditions."""
        return json.dumps([self.task, self.conditions], sort_keys=True)

    @cached_property
    def suite(self) -> Suite:
        return suite_of(self.job.task)

    @property
    def ranking(self) -> Measure | None:
        return next((one for one in self.measures.values() if one.ranks), None)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The measures of `scores`."""
        described = self._described
        plain = (
            Measure(key, key, shown=False, decimals=None) for key in self.scores.keys() - described
        )
        known = (measure for key, measure in described.items() if key in self.scores)
        return merged(known, sorted(plain, key=lambda measure: measure.key))

    @cached_property
    def _described(self) -> dict[str, Measure]:
        found, chosen = merged(*(one.measures for one in self.records[:1])), self.suite.ranked_by
        if chosen not in found:
            return found
        return {key: replace(one, ranks=key == chosen) for key, one in found.items()}

    @cached_property
    def scores(self) -> dict[str, dict[int, float]]:
        """For each measure that every finished seed has, its value by seed."""
        found: dict[str, dict[int, float]] = {}
        wanted = [key for key, measure in self._described.items() if measure.kind == "fact"]
        for record in self.records:
            facts = {key: record.details.get(key) for key in wanted}
            for key, value in (facts | record.timings | record.metrics).items():
                if isinstance(value, (int, float)):
                    found.setdefault(key, {})[record.job.seed] = value
        found = {key: seeds for key, seeds in found.items() if len(seeds) == len(self.records)}
        if self.timing and self.records:
            for key in (key for key in self.records[0].timings if key.endswith("_s")):
                found.pop(key, None)
            for seed, seconds in self.timing.seconds.items():
                for key, value in seconds.items():
                    found.setdefault(key, {})[seed] = value
        return found

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {key: self.sample(key).estimate for key in self.scores}

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        return {}

    def sample(self, key: str) -> Sample:
        if key not in self._samples:
            folds = self.records[0].details.get("folds", 1)
            self._samples[key] = Sample(self.scores[key], self._spreads(key, folds), folds)
        return self._samples[key]

    def _spreads(self, key: str, folds: int) -> list[tuple[float, Spread]]:
        low, high = self.measures[key].limits
        errors = {}
        for record in self.records:
            if (error := _test_error(record, key, low, high)) is None:
                return []
            errors[record.job.seed] = error
        parts = {record.job.seed: record.parts.get(key, ()) for record in self.records}
        sequences = _sequences(self.records[0]) or sys.maxsize
        width = high - low if high - low < math.inf else 0.0
        return [(1, Spread(self.footing, sequences, errors, parts, folds, width))]

    def worse_than_chance(self, key: str) -> bool:
        """By more than noise. With one seed, that is said of the model that it trained."""
        chance, one = self.chance(key), self.measures[key]
        if chance is None or one.sign * (self.sample(key).mean - chance) >= 0:
            return False
        found = self.sample(key).or_of_its_models().estimate
        visible = one.spell(found.mean) != one.spell(chance)
        return visible and found.margin is not None and abs(found.mean - chance) > found.margin

    def chance(self, key: str) -> float | None:
        levels = [record.chance[key] for record in self.records if key in record.chance]
        return mean(levels) if levels else None

    @cached_property
    def hardware(self) -> str:
        """Where its times were taken."""
        if self.timing and self.records:
            return _hardware(self.timing.machine)
        return " and ".join(sorted({_hardware(record.provenance) for record in self.records}))

    @cached_property
    def marks(self) -> list[str]:
        marks = sorted({mark for record in self.records for mark in record.marks})
        budget = self.job.tuning or {"trials": 0, "share": 0}
        if budget["trials"] > USUAL_TRIALS or budget["share"] > USUAL_SHARE:
            marks.append("extra tuning")
        return ["untuned", *marks] if self.job.tuned is False else marks


def _sequences(record: Record) -> int | None:
    """The size of the test set. None where each seed draws its own, as in tracking."""
    count = record.details.get("test_sequences", record.job.conditions.get("test_size"))
    return count if isinstance(count, int) and count > 0 else None


def _test_error(record: Record, key: str, low: float, high: float) -> float | None:
    """The standard error over the test set, or None if nothing is known of it."""
    if key in record.errors or key in record.parts:
        return record.errors.get(key, 0.0)
    value, sequences = record.metrics.get(key), _sequences(record)
    if value is None or sequences is None or high - low == math.inf:
        return None
    # The most that a mean within bounds allows (Bhatia and Davis), which is exact for a share.
    return math.sqrt(max(0, (high - value) * (value - low)) / sequences)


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
