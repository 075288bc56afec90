"""The seam between the harness, which knows no family's details, and each family."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import numpy as np

    from permbench.plugins.base import LogUniform


@dataclass(frozen=True)
class Context:
    """What one job is told about where and how it runs."""

    seed: int
    split: str
    #: Method parameters that the harness acts on, such as the learning rate.
    options: Mapping[str, Any] = field(default_factory=dict)
    device: str = "cpu"
    #: Saved to every `checkpoint_every_s`, and resumed from if it exists. The executor deletes it.
    checkpoint: Path | None = None
    checkpoint_every_s: float = 120.0
    keep_weights: bool = False


@dataclass(frozen=True)
class Outcome:
    """What a family measured in one job. Fields are as in `permbench.records.Record`."""

    metrics: dict[str, float]
    chance: dict[str, float]
    timings: dict[str, float]
    predictions: dict[str, np.ndarray]
    details: dict[str, Any] = field(default_factory=dict)
    marks: list[str] = field(default_factory=list)
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    examples: list[dict[str, Any]] = field(default_factory=list)
    weights: bytes | None = None


class CheckFailed(AssertionError):
    """A plugin does not conform. The message says what is wrong and how to fix it."""


#: Takes a plugin class and its parameters, and raises CheckFailed. Its name is shown to users.
Check = Callable[[Any, Any], None]


class Family(ABC):
    """A kind of problem: how its tasks meet its methods."""

    #: Also the name of this family's table in a profile.
    name: ClassVar[str]
    #: Rises when a change to the loop alters results.
    protocol: ClassVar[int]
    uses_gpu: ClassVar[bool]
    #: The validation metric that tuning maximises, after multiplying by the sign.
    objective: ClassVar[tuple[str, int]]
    #: What tuning searches among `options`, for every method.
    search_space: ClassVar[Mapping[str, Sequence[Any] | LogUniform]] = {}

    def options(self, settings: Any) -> dict[str, float]:
        """Positive numbers that every method accepts as parameters, with their defaults."""
        return {}

    @abstractmethod
    def conditions(self, task: Any) -> dict[str, Any]:
        """The settings that must match for two results on `task` to be comparable, as flat JSON."""

    @abstractmethod
    def trial_settings(self, settings: Any, share: float) -> Any:
        """`settings` with `share` of their budget, for a tuning trial."""

    @abstractmethod
    def estimate_seconds(self, task: Any, method: Any, params: Any, *, gpu: bool) -> float:
        """A rough duration, to start long jobs first and to show the time left."""

    @abstractmethod
    def run(self, task: Any, method: Any, params: Any, context: Context) -> Outcome:
        """Build the class `method` with `params`, run it on `task`, and score it."""

    @abstractmethod
    def checks(self, plugin: type) -> Sequence[Check]:
        """The conformance checks for a task or method class of this family."""
