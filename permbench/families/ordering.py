"""Learning to put items in order. `docs/profiles.md` explains each setting."""

from dataclasses import dataclass
from typing import Literal

from permbench.families.family import Family, LogUniform, require_within
from permbench.records.measures import RUNTIME, Measure, seconds, unranked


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
    schedule: Literal["one-cycle", "warm-up", "constant"]
    test_size: int
    #: Steps between validations, after which the best weights are tested; 0 tests the last.
    select_every: int
    normalise: Literal["dataset", "image", "none"]
    fit: Literal["crop", "pad"]
    loss: Literal["cross-entropy", "bce"]
    precision: Literal["float32", "bfloat16"]
    #: Steps between the points of the validation curves; 0 draws none.
    validate_every: int = 0

    def __post_init__(self) -> None:
        require_within(self, "steps", 1, 100_000_000)
        require_within(self, "batch", 1, 16_384)
        require_within(self, "pool", 0, 16_384)
        require_within(self, "lr", 1e-9, 10)
        require_within(self, "test_size", 1, 1_000_000)
        require_within(self, "select_every", 0, 100_000_000)
        require_within(self, "validate_every", 0, 100_000_000)


ORDERING = Family(
    name="ordering",
    protocol=1,
    settings=OrderingSettings,
    measures=(
        Measure("kendall", "Kendall's tau", "higher", (-1, 1), ranks=True),
        Measure("pc", "PC", "higher", (0, 1)),
        Measure("pac", "PAC", "higher", (0, 1)),
        Measure("kendall_strict", "Strict Kendall's tau", "higher", (-1, 1), shown=False),
        Measure("pc_strict", "Strict PC", "higher", (0, 1), shown=False),
        Measure("pac_strict", "Strict PAC", "higher", (0, 1), shown=False),
        Measure("nll", "NLL", "lower", (0, None)),
        RUNTIME,
        seconds("train_s", "Training"),
        seconds("inference_s", "Inference"),
        seconds("batches_s", "Making batches"),
        unranked("weights", "Weights", decimals=0, kind="fact"),
    ),
    # PC is zero for long sequences, and Kendall hardly sees near misses.
    objective="pac",
    runner_class="permbench.ordering.runner:OrderingRunner",
    trains=True,
    search_space={"lr": LogUniform(5e-4, 3e-2)},
    tuned_for=("encoder",),
    summary="{data} data, {encoder} encoder, {steps:,} steps of {batch}",
)
