"""Suites: the groups of tasks that share a standing. `results/suites.toml` lists them."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from permbench.errors import unknown
from permbench.records import PluginInfo, specs
from permbench.records.matching import matches, parse_pattern


@dataclass(frozen=True)
class Suite:
    name: str
    #: As `--task` takes them.
    tasks: tuple[str, ...]
    description: str = ""
    #: The simplest method, which any other must beat to be of use. Without one, that is chance.
    floor: str = ""
    #: The measure that ranks, if not the one that its tasks name.
    ranked_by: str = ""
    #: A measure that is the relative excess of another over the optimum, and that other.
    excess: tuple[str, ...] = ()
    #: The methods that are optimal in expectation, and the measure on which they are.
    optimal: tuple[str, ...] = ()
    regret_in: str = ""
    #: The task that, on a user's own data, takes this suite's floor and measure.
    own_data: str = ""
    #: Whether `permbench predict` applies its models to a file.
    predicts: bool = False
    #: The task and measure that stand for it in the README, where papers have figures for them.
    headline: tuple[str, ...] = ()


@cache
def suites() -> dict[str, Suite]:
    text = (files("permbench_results") / "suites.toml").read_text(encoding="utf-8")
    listed = tomllib.loads(text)
    for fields in listed.values():
        fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
    return {name: Suite(name, **fields) for name, fields in listed.items()}


def suite_called(name: str) -> Suite:
    if name not in suites():
        raise unknown("suite", name, suites())
    return suites()[name]


def place(suite: Suite) -> int:
    """For sorting: the board's suites in their order, and then any others."""
    return [*suites().values(), suite].index(suite)


def tasks_of(names: Iterable[str]) -> list[str]:
    return [task for name in names for task in suite_called(name).tasks]


def suite_of(task: PluginInfo) -> Suite:
    """The suite whose matching pattern sets most parameters.

    A user's own task is a suite by itself. So is a task on their own data, which keeps the floor.
    """
    closeness = {
        suite: len(parse_pattern(pattern)[1])
        for suite in suites().values()
        for pattern in suite.tasks
        if matches(task, pattern)
    }
    suite = max(closeness, key=closeness.__getitem__, default=Suite(task.name, (task.name,)))
    if parameter := specs.path_parameter(task.params):
        suite = next((one for one in suites().values() if one.own_data == task.name), suite)
        name = specs.label(task.name, {parameter: task.params[parameter]})
        return replace(suite, name=name, tasks=(name,), description="")
    return suite
