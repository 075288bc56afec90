"""From measurements to verdicts, and their table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from statistics import median

from tabulate import tabulate

from benchmarks.gate.measuring import Measurement, Samples
from benchmarks.gate.side import Case, Failure

#: A ratio above this fails. On a log scale it lies about midway between 1 and 1.5.
SLOWER = 1.2
#: A ratio above this is measured again, in fresh processes.
SUSPECT = 1.1
FAILING = ("SLOWER", "BROKEN")


@dataclass(frozen=True)
class Result:
    case: Case
    rounds: Sequence[Measurement]
    accepted: bool = False

    @property
    def failure(self) -> Failure | None:
        for measurement in self.rounds:
            if isinstance(measurement.head, Failure):
                return measurement.head
            if not all(map(math.isfinite, measurement.head)):
                return Failure("its value is not a finite number")
        return None

    @property
    def ratio(self) -> float | None:
        ratios = [each.ratio for each in self.rounds if each.ratio is not None]
        return median(ratios) if ratios and not self.failure else None

    @property
    def suspect(self) -> bool:
        if self.ratio is None:
            return False
        # A gain is confirmed too, or the table would show noise as one.
        return self.ratio < 1 / SLOWER or (self.ratio > SUSPECT and not self.accepted)

    @property
    def verdict(self) -> str:
        if self.failure:
            return "BROKEN"
        if self.ratio is None:
            return "new"
        if self.ratio > SLOWER:
            return "accepted" if self.accepted else "SLOWER"
        return "faster" if self.ratio < 1 / SLOWER else "same"


def matches(case: Case, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns for name in (case.label, case.name))


def table(results: Sequence[Result]) -> str:
    rows = [
        [
            result.case.label,
            _typical([each.base for each in result.rounds], result.case.unit),
            _typical([each.head for each in result.rounds], result.case.unit),
            "" if result.ratio is None else f"{result.ratio:.2f}",
            len(result.rounds),
            result.verdict,
        ]
        for result in results
    ]
    headers = ["benchmark", "base", "head", "ratio", "rounds", "verdict"]
    align = ["left", *["right"] * 4, "left"]
    return tabulate(rows, headers, "github", disable_numparse=True, colalign=align)


def _typical(rounds: Sequence[Samples], unit: str) -> str:
    values = [value for samples in rounds if isinstance(samples, list) for value in samples]
    if not values:
        return ""
    factor, unit = {"seconds": (1e3, "ms"), "bytes": (2**-20, "MB")}.get(unit, (1, unit))
    return f"{median(values) * factor:,.2f} {unit}"
