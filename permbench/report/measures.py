"""How each number in a record is named, written and ranked."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    #: 1 where higher is better, -1 where lower is, 0 where neither is.
    sign: int = 0
    #: None writes three significant figures.
    decimals: int | None = None
    #: Whether it depends on the machine.
    timed: bool = False
    limits: tuple[float, float] = (float("-inf"), float("inf"))

    @property
    def heading(self) -> str:
        return self.title + {1: ", higher is better", -1: ", lower is better", 0: ""}[self.sign]

    def spell(self, value: float, like: float | None = None) -> str:
        """`value`, with as many decimals as `like` would get."""
        size = abs(value if like is None else like)
        decimals = self.decimals
        if decimals is None:
            decimals = sum(size < bound for bound in (99.95, 9.995, 0.9995, 0.009995))
        return f"{value:z.{decimals}f}"


_POSITIVE = (0, float("inf"))
_KNOWN = (
    Measure("kendall", "Kendall's tau", 1, 3, limits=(-1, 1)),
    Measure("pc", "PC", 1, 3, limits=(0, 1)),
    Measure("pac", "PAC", 1, 3, limits=(0, 1)),
    Measure("brier", "Brier score", -1, 3, limits=_POSITIVE),
    Measure("kendall_strict", "Strict Kendall's tau", 1, 3, limits=(-1, 1)),
    Measure("pc_strict", "Strict PC", 1, 3, limits=(0, 1)),
    Measure("pac_strict", "Strict PAC", 1, 3, limits=(0, 1)),
    Measure("cliques", "Cliques", limits=_POSITIVE),
    Measure("clique_size", "Mean clique size", limits=_POSITIVE),
    Measure("largest_clique", "Largest clique", limits=_POSITIVE),
    Measure("runtime_s", "Runtime (s)", -1, timed=True, limits=_POSITIVE),
    Measure("train_s", "Training (s)", -1, timed=True, limits=_POSITIVE),
    Measure("inference_s", "Inference (s)", -1, timed=True, limits=_POSITIVE),
    Measure("marginals_s", "Reading marginals (s)", -1, timed=True, limits=_POSITIVE),
    Measure("job_s", "Whole job (s)", -1, timed=True, limits=_POSITIVE),
    Measure("peak_memory_mb", "Peak memory (MB)", 0, 0, timed=True, limits=_POSITIVE),
    Measure("weights", "Weights", 0, 0),
    Measure("obs_per_mix", "Observations per mixing event"),
)
MEASURES = {known.key: known for known in _KNOWN}


def measure(key: str) -> Measure:
    return MEASURES.get(key) or Measure(key, key)


def in_order(keys: Collection[str]) -> list[str]:
    return [key for key in MEASURES if key in keys] + sorted(set(keys) - set(MEASURES))


def headline(keys: Collection[str]) -> list[str]:
    """What a table shows unless asked for more, most telling first."""
    scores = ["pac", "brier"] if "brier" in keys else ["kendall", "pc", "pac"]
    return [*scores, "runtime_s"]
