"""What a profile fixes. `docs/profiles.md` explains each setting."""

from dataclasses import dataclass
from typing import Any, Literal

MAX_SEEDS = 10_000


def _require(settings: Any, name: str, low: float, high: float) -> None:
    value = getattr(settings, name)
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}, not {value}")


@dataclass(frozen=True)
class OrderingSettings:
    data: Literal["offline", "full"]
    encoder: Literal["compact", "paper"]
    steps: int
    #: Sequences in each step.
    batch: int
    #: About how many items are encoded in each step and shared by its sequences; 0 shares none.
    pool: int
    lr: float
    schedule: Literal["one-cycle", "constant"]
    test_size: int
    #: Steps between validations, after which the best weights are tested; 0 tests the last.
    select_every: int
    normalise: Literal["dataset", "image", "none"]
    fit: Literal["crop", "pad"]
    loss: Literal["cross-entropy", "bce"]
    precision: Literal["float32", "bfloat16"]

    def __post_init__(self) -> None:
        _require(self, "steps", 1, 100_000_000)
        _require(self, "batch", 1, 16_384)
        _require(self, "pool", 0, 16_384)
        _require(self, "lr", 1e-9, 10)
        _require(self, "test_size", 1, 1_000_000)
        _require(self, "select_every", 0, 100_000_000)


@dataclass(frozen=True)
class TrackingSettings:
    data: Literal["offline", "full"]
    #: The most frames that are replayed; 0 replays a whole recording.
    frames: int

    def __post_init__(self) -> None:
        _require(self, "frames", 0, 10_000_000)


@dataclass(frozen=True)
class Profile:
    name: str
    seeds: int
    #: Whether methods run with the settings that `permbench tune` chose.
    tuned: bool
    ordering: OrderingSettings
    tracking: TrackingSettings
    #: What to give `--profile` to get this profile again.
    argument: str
    #: Whose tuned settings apply, best first: its own, then those it extends with the same encoder.
    lineage: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require(self, "seeds", 1, MAX_SEEDS)

    def settings(self, family: str) -> Any:
        return getattr(self, family)
