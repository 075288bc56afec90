"""Means, 95% intervals and the test of a difference, over seeds and test sequences.

`docs/reports.md` gives the formulas and their reasons.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TypeVar

#: How often two equal methods may be told apart, and an interval may miss.
LEVEL = 0.05
#: Scores that differ by less are the same score, added up in another order.
ROUNDING = 1e-12

Key = TypeVar("Key")


@dataclass(frozen=True)
class Estimate:
    mean: float
    #: Half the width of the 95% interval. One seed has none, nor has one test sequence.
    margin: float | None


@dataclass(frozen=True)
class Spread:
    """How one method's scores vary within a finite test set, which its seeds share."""

    #: Equal for those that were tested on the same sequences.
    test_set: Hashable
    #: The test sequences of one seed.
    sequences: int
    #: By seed, the standard error of the mean.
    errors: Mapping[int, float]
    #: By seed, the means over the test set's parts. Without them nothing can be paired.
    parts: Mapping[int, Sequence[float]] = field(default_factory=dict)
    folds: int = 1
    #: From the least score that a sequence can have to the most, or 0 if that is not known.
    width: float = 0.0


Weighted = Sequence[tuple[float, Spread]]


@dataclass(frozen=True)
class Sample:
    """One measure of one method on one task, or a weighted sum of such."""

    by_seed: Mapping[int, float]
    spreads: Weighted = ()
    #: Under cross-validation, a seed tests the fold of its number modulo this.
    folds: int = 1
    #: Whether it speaks of the models that were trained, rather than of their methods.
    models_fixed: bool = False

    @cached_property
    def mean(self) -> float:
        return mean(self.by_seed.values())

    @cached_property
    def estimate(self) -> Estimate:
        if not self._testable:
            return Estimate(self.mean, None)
        return Estimate(self.mean, self._margin(LEVEL, self._over_sequences[0]))

    @cached_property
    def p_value(self) -> float | None:
        """Of a true mean of zero, two-sided, and rounded up to three figures."""
        if not self._testable:
            return None
        size, (error, pieces) = abs(self.mean), self._over_sequences
        if size <= ROUNDING:
            return 1.0
        if not self.spreads and self._over_seeds[0] <= ROUNDING:
            return 0.5 ** self._over_seeds[1]  # no spread, so no t: every seed fell on one side
        # Spread is taken about zero, or a few sequences that agree by luck would seem to have none.
        error = math.hypot(error, size / math.sqrt(pieces)) if self.spreads else 0.0
        levels = _levels()
        return levels[bisect_left(levels, True, key=lambda p: size > self._margin(p, error))]

    def less(self, other: "Sample") -> "Sample":
        return contrast([(1, self), (-1, other)])

    def or_of_its_models(self) -> "Sample":
        """One seed says nothing of a method, but its test set does of the model that it trained."""
        return self if self._over_seeds[1] else replace(self, models_fixed=True)

    @property
    def _testable(self) -> bool:
        varied = bool(self.spreads) if self.models_fixed else self._over_seeds[1] > 0
        return varied and not (self.spreads and self._over_sequences[1] < 2)

    def _margin(self, level: float, test_error: float) -> float:
        """Each source of error has its own critical value (Banerjee, 1961), so few seeds cover."""
        seed_error, freedom = self._over_seeds
        of_seeds = seed_error and critical_t(freedom, level) * seed_error
        of_sequences = test_error and critical_t(self._over_sequences[1] - 1, level) * test_error
        # The spread between folds holds their test error already, unless it is small by luck.
        return (max if self._folded else math.hypot)(of_seeds, of_sequences)

    @cached_property
    def _folded(self) -> bool:
        return all(spread.folds > 1 for _, spread in self.spreads)

    @cached_property
    def _over_seeds(self) -> tuple[float, int]:
        """The standard error, and its degrees of freedom."""
        values, overlap = list(self.by_seed.values()), 0.0
        if self.folds > 1:
            folds = by_fold(self.by_seed, self.folds)
            values = [mean([self.by_seed[seed] for seed in seeds]) for seeds in folds]
            # Folds share most of their training data (Nadeau and Bengio, 2003).
            overlap = 1 / (self.folds - 1)
        if len(values) < 2:
            return 0.0, 0
        return math.sqrt(_variance(values) * (1 / len(values) + overlap)), len(values) - 1

    @cached_property
    def _over_sequences(self) -> tuple[float, int]:
        """The standard error, and the number of values from which it is estimated."""
        by_test_set = defaultdict(list)
        for weight, spread in self.spreads:
            by_test_set[spread.test_set].append((weight, spread))
        found = [_test_error(terms, self.by_seed) for terms in by_test_set.values()]
        errors = [error for error, _ in found]
        # Tasks may draw on the same data, so their errors need not cancel. Folds would show that.
        total = math.hypot(*errors) if self._folded else sum(errors)
        return total, min((count for _, count in found), default=0)


def _test_error(terms: Weighted, seeds: Iterable[int]) -> tuple[float, int]:
    """Of a sum on one test set: paired part by part, or else as if its terms were independent."""
    folds = by_fold(seeds, terms[0][1].folds)
    variance, pieces = 0.0, 0
    for fold in folds:
        sums = _summed_parts(terms, fold)
        if len(sums) > 1:
            variance += _variance(sums) / len(sums)
            pieces += len(sums)
        else:
            squares = [(w * one.errors[seed]) ** 2 for w, one in terms for seed in fold]
            variance += math.fsum(squares) / len(fold)
            pieces += terms[0][1].sequences
    if math.sqrt(variance) <= ROUNDING:
        # All sequences scored alike, but the next one might not: allow for what one can do.
        variance = math.fsum([(w * one.width / one.sequences) ** 2 for w, one in terms])
    return math.sqrt(variance) / len(folds), pieces


def _summed_parts(terms: Weighted, seeds: list[int]) -> list[float]:
    """Nothing for one term alone, whose own errors are more exact."""
    weighted = [(w / len(seeds), one.parts.get(seed, ())) for w, one in terms for seed in seeds]
    if len(terms) < 2 or len({len(parts) for _, parts in weighted}) > 1:
        return []
    scaled = ([weight * part for part in parts] for weight, parts in weighted)
    return list(map(sum, zip(*scaled, strict=True)))


def by_fold(seeds: Iterable[int], folds: int) -> list[list[int]]:
    """The seeds, in groups that were tested on the same sequences."""
    groups = defaultdict(list)
    for seed in seeds:
        groups[seed % folds].append(seed)
    return list(groups.values())


def mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def _variance(values: Collection[float]) -> float:
    centre = mean(values)
    return math.fsum([(value - centre) * (value - centre) for value in values]) / (len(values) - 1)


def estimate(values: Iterable[float]) -> Estimate:
    """Of independent values."""
    return Sample(dict(enumerate(values))).estimate


def contrast(terms: Sequence[tuple[float, Sample]], offset: float = 0.0) -> Sample:
    """A weighted sum, seed by seed, on the seeds that all have."""
    seeds = sorted(set.intersection(*(set(sample.by_seed) for _, sample in terms)))
    return Sample(
        {seed: offset + math.fsum([w * one.by_seed[seed] for w, one in terms]) for seed in seeds},
        [(w * inner, spread) for w, one in terms for inner, spread in one.spreads],
        min((one.folds for _, one in terms if one.folds > 1), default=1),
    )


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted so that any false finding among them is as rare as one alone (Holm, 1979)."""
    ascending = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted, floor = list(p_values), 0.0
    for rank, (p, index) in enumerate(ascending):
        adjusted[index] = floor = max(floor, min(1.0, (len(ascending) - rank) * p))
    return adjusted


def direction(gap: Sample, p_value: float | None) -> int:
    """The sign of a difference if its `p_value`, once corrected, shows it; and otherwise 0."""
    if p_value is None or p_value > LEVEL:
        return 0
    return 1 if gap.mean > 0 else -1


def leaders(
    samples: Mapping[Key, Sample], sign: int, beats: Callable[[Key, Key], bool]
) -> set[Key]:
    """The best mean and those that follow it, down to the first that it `beats`.

    `sign` is 1 where higher is better and -1 where lower is. What cannot be tested is never
    among them, and if it has the best mean then nothing is.
    """
    means = {k: sign * one.mean for k, one in samples.items() if one.estimate.margin is not None}
    if len(means) < 2 or max(means.values()) < max(sign * one.mean for one in samples.values()):
        return set()
    best, *others = sorted(means, key=lambda key: -means[key])
    behind = (key for key in others if means[key] < means[best] and beats(best, key))
    bar = next((means[key] for key in behind), -math.inf)
    return {key for key, value in means.items() if value > bar}


@cache
def critical_t(freedom: int, level: float = LEVEL) -> float:
    """The t with P(|T| > t) = `level`."""
    from scipy.special import stdtrit  # late, as one seed needs no interval

    # Rounded, so that tables do not depend on the last digit of a platform's functions.
    return float(f"{-stdtrit(freedom, level / 2):.10g}")


@cache
def _levels() -> list[float]:
    """Every p-value of three figures. A search among them reuses their critical values."""
    return [digits / 10**power for power in range(14, 2, -1) for digits in range(100, 1000)] + [1.0]
