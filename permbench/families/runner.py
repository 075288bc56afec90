"""The seam between the harness, which knows no family's details, and each family's code."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from permbench.records import Record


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
    #: For a kept model: the files of a user's task and method, by role and name.
    code: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    #: The task to test on, if not the one that is learnt from.
    tested: Any = None
    #: Told the name, step and value of each point of a curve, as it is measured.
    on_point: Callable[[str, int, float], None] | None = None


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
    errors: dict[str, float] = field(default_factory=dict)
    parts: dict[str, list[float]] = field(default_factory=dict)
    ceiling: dict[str, float] = field(default_factory=dict)
    #: With `keep_weights`: the trained model. It is also a checkpoint with no training left, from
    #: which any job of the same training goes on to the result that it would have had alone.
    weights: bytes | None = None


@dataclass(frozen=True)
class Picture:
    """One of a record's examples, as uint8 images."""

    solved: bool
    given: np.ndarray
    answer: np.ndarray
    truth: np.ndarray


class CheckFailed(AssertionError):
    """A plugin does not conform. The message says what is wrong and how to fix it."""


#: Takes a plugin class and its parameters, and raises CheckFailed. Its name is shown to users.
Check = Callable[[Any, Any], None]


class Runner(ABC):
    """How a family's tasks meet its methods."""

    @abstractmethod
    def run(self, task: Any, method: Any, params: Any, context: Context) -> Outcome:
        """Build the class `method` with `params`, run it on `task`, and score it."""

    def time(
        self, task: Any, method: Any, params: Any, context: Context, record: Record
    ) -> dict[str, float]:
        """The timings that the job of `record` would have here. A long job may be sampled."""
        return self.run(task, method, params, context).timings

    @abstractmethod
    def conditions(self, task: Any) -> dict[str, Any]:
        """The settings that must match for two results on `task` to be comparable, as flat JSON."""

    def options(self, settings: Any) -> dict[str, float]:
        """Positive numbers that every method accepts as parameters, with their defaults."""
        return {}

    def obstacle(self, task: Any, method: Any, tested: Any, params: Any = None) -> str | None:
        """Why the class `method` cannot learn from `task`, or be tested on `tested` (or None)."""
        return None

    def trial_settings(self, settings: Any, share: float) -> Any:
        """`settings` with `share` of their budget, for a tuning trial."""
        return settings

    def estimate_seconds(self, task: Any, method: Any, params: Any, *, gpu: bool) -> float:
        """A rough duration, to start long jobs first and to show the time left."""
        return 1.0

    def checks(self, plugin: type) -> Sequence[Check]:
        """The conformance checks for a task or method class of this family."""
        return ()

    def checks_on(self, method: type, task: Callable[[], Any]) -> Sequence[Check]:
        """Those for a method on the task that `task` makes, anew at each call."""
        return self.checks(method)

    def faults(self, record: Record) -> Iterable[str]:
        """What no good record of this family would say."""
        return ()

    def rescore(self, record: Record, predictions: Mapping[str, np.ndarray]) -> dict[str, float]:
        """The metrics that follow from stored predictions. Raises InvalidAnswer if they misfit."""
        return {}

    def pictures(self, record: Record) -> list[Picture]:
        """A record's examples, drawn without a download. May raise PermbenchError."""
        return []
