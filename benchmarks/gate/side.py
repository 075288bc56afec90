"""What runs inside the process of one side. It holds one benchmark at a time."""

import gc
import itertools
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

TIME_LIMIT_S = 240

_current: Any = None


@dataclass(frozen=True)
class Side:
    suite: Path
    site: Path
    #: The top-level packages of either side, which may come from `site` only.
    packages: frozenset[str]


@dataclass(frozen=True)
class Case:
    """A benchmark with one choice of its parameters."""

    name: str
    params: tuple[str, ...]
    unit: str
    kind: str

    @property
    def label(self) -> str:
        values = ",".join(value.strip("'") for value in self.params)
        return f"{self.name}({values})" if values else self.name


@dataclass(frozen=True)
class Failure:
    reason: str
    details: str = ""


class _OwnCodeOnly:
    """An editable install would otherwise supply whatever module this side lacks."""

    def __init__(self, side: Side) -> None:
        self.side = side

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.side.packages:
            return None
        if spec := PathFinder.find_spec(name, path or [str(self.side.site)]):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def enter(side: Side) -> None:
    sys.path.insert(0, str(side.site))
    sys.meta_path.insert(0, _OwnCodeOnly(side))
    os.dup2(2, 1)  # standard output is for the table
    gc.freeze()


def attempt(action: Callable[..., Any], side: Side, *arguments: Any) -> Any:
    signal.alarm(TIME_LIMIT_S)  # ends the process, even inside compiled code
    try:
        return action(side, *arguments)
    except (Exception, SystemExit) as error:
        first_line = str(error).partition("\n")[0]
        return Failure(f"{type(error).__name__}: {first_line}", traceback.format_exc())
    finally:
        signal.alarm(0)


def discover(side: Side) -> list[Case]:
    return [
        Case(benchmark.name, params, benchmark.unit, benchmark.type)
        for benchmark in disc_benchmarks(str(side.suite))
        for params in itertools.product(*benchmark.params)
    ]


def set_up(side: Side, case: Case) -> float | Failure:
    """Prepares and warms up a benchmark. For a timed one, gives the seconds of a call."""
    global _current
    # By value, as a parameter's position may differ between the sides.
    choices = [*itertools.product(*get_benchmark_from_name(str(side.suite), case.name).params)]
    if case.params not in choices:
        return Failure("it lacks this parameter")
    benchmark = get_benchmark_from_name(
        str(side.suite), f"{case.name}-{choices.index(case.params)}"
    )
    benchmark.set_cache(benchmark.do_setup_cache())
    if benchmark.do_setup():
        return Failure("its setup skips it")
    _current = benchmark
    return min(_seconds(1), _seconds(1)) if case.kind == "time" else 0.0


def sample(side: Side, calls: int, core: int | None) -> float:
    """CPU seconds a call, or the value of a benchmark that is not timed."""
    if _current.type != "time":
        return float(_current.do_run())
    if core is None:
        return _seconds(calls)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        return _seconds(calls)
    finally:
        os.sched_setaffinity(0, allowed)


def tear_down(side: Side) -> Failure | None:
    global _current
    if _current is not None:
        benchmark, _current = _current, None
        benchmark.do_teardown()
    for name, module in list(sys.modules.items()):
        file = name.partition(".")[0] in side.packages and getattr(module, "__file__", None)
        if file and not Path(file).is_relative_to(side.site):
            return Failure(f"{name} came from {file}, outside this side's code")
    return None


def _seconds(calls: int) -> float:
    function, arguments = _current.func, _current._build_params()
    gc.disable()
    try:
        started = time.process_time()
        for _ in range(calls):
            function(*arguments)
        return (time.process_time() - started) / calls
    finally:
        gc.enable()
