"""Taking samples from both sides in turn, so that both meet the same noise."""

import math
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import Any

from benchmarks import SLOW_IMPORTS
from benchmarks.gate import GateError, side
from benchmarks.gate.side import Case, Failure, Side

_SAMPLE_S = 0.003
_SECONDS_A_SIDE = 0.06
_LEAST_PAIRS, _MOST_PAIRS = 5, 25
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")

Samples = list[float] | Failure


@dataclass(frozen=True)
class Measurement:
    head: Samples
    base: Samples

    @property
    def ratio(self) -> float | None:
        """The median over pairs. A busy neighbour slows both samples of a pair alike."""
        if isinstance(self.head, Failure) or isinstance(self.base, Failure):
            return None
        return median(
            head / base if base else math.inf if head else 1.0
            for head, base in zip(self.head, self.base, strict=True)
        )


class _Process:
    """A side's process, which is replaced if it dies."""

    def __init__(self, where: Side) -> None:
        self.side = where
        self.pool = self._fresh()

    def _fresh(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("forkserver")
        return ProcessPoolExecutor(1, context, side.enter, (self.side,))

    def begin(self, action: Callable[..., Any], *arguments: Any) -> Future:
        return self.pool.submit(side.attempt, action, self.side, *arguments)

    def finish(self, future: Future) -> Any:
        try:
            return future.result()
        except BrokenProcessPool:
            self.pool = self._fresh()
            return Failure(f"its process crashed, or took over {side.TIME_LIMIT_S} s")

    def call(self, action: Callable[..., Any], *arguments: Any) -> Any:
        return self.finish(self.begin(action, *arguments))

    def close(self) -> None:
        self.pool.shutdown()


def prepare() -> None:
    """To be called before the first process starts."""
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in _THREAD_VARIABLES})
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ.pop("NUMBA_CACHE_DIR", None)  # each cache then lies beside its side's code
    # Each process imports the main module anew, so what that needs is loaded here too.
    multiprocessing.set_forkserver_preload([*SLOW_IMPORTS, "benchmarks.gate.verdicts", "filelock"])


def discover(head: Side) -> list[Case]:
    with closing(_Process(head)) as process:
        cases = process.call(side.discover)
    if isinstance(cases, Failure):
        raise GateError(f"{cases.details}The suite does not load: {cases.reason}")
    return cases


def measure(
    cases: Sequence[Case], head: Side, base: Side | None, effort: int
) -> Iterator[tuple[Case, Measurement]]:
    """Each module gets a fresh pair of processes, as does each high-water mark of memory."""

    def group(case: Case) -> Any:
        return case if case.kind == "peakmemory" else case.name.partition(".")[0]

    for _, members in groupby(cases, group):
        with ExitStack() as stack:
            processes = [stack.enter_context(closing(_Process(s))) for s in (head, base) if s]
            for case in members:
                samples = [*_samples(case, processes, effort), Failure("there is no base")]
                yield case, Measurement(*samples[:2])


def _samples(case: Case, processes: list[_Process], effort: int) -> list[Samples]:
    setting_up = [process.begin(side.set_up, case) for process in processes]
    warm = [process.finish(future) for process, future in zip(processes, setting_up, strict=True)]
    samples: list[Samples] = [call if isinstance(call, Failure) else [] for call in warm]
    calls, pairs = 1, 1
    if case.kind == "time" and [type(each) for each in samples] == [list, list]:
        calls = math.ceil(_SAMPLE_S / max(*warm, 1e-6))
        affordable = round(_SECONDS_A_SIDE / (calls * max(*warm, 1e-6)))
        pairs = effort * min(max(affordable, _LEAST_PAIRS), _MOST_PAIRS)
    core = max(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None

    order = list(enumerate(processes))
    for _ in range(pairs):
        for index, process in order:
            if isinstance(taken := samples[index], list):
                value = process.call(side.sample, calls, core)
                samples[index] = value if isinstance(value, Failure) else [*taken, value]
        order.reverse()
    for index, process in order:
        if (failure := process.call(side.tear_down)) and isinstance(samples[index], list):
            samples[index] = failure
    return samples
