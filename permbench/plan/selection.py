"""From what a user typed to concrete tasks and methods."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from permbench.datasets.download import file_checksum
from permbench.errors import PermbenchError
from permbench.plugins import discovery, parameters, specs
from permbench.plugins.base import Task
from permbench.plugins.discovery import Found, Role
from permbench.profiles.settings import Profile
from permbench.records import PluginInfo

Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class ChosenTask:
    found: Found
    task: Task
    info: PluginInfo
    #: The parameters that its label shows.
    shown: dict[str, Any]
    file: Path | None
    #: Checksums, by the name of a data set or file.
    data: dict[str, str]

    @property
    def scope(self) -> str:
        """What tuned settings apply to: the task and its data."""
        return "/".join([self.info.name, *sorted(self.data)])


@dataclass(frozen=True)
class ChosenMethod:
    found: Found
    #: The parameters that were typed, or that make this variant.
    given: dict[str, Any]
    named: bool


@dataclass(frozen=True)
class Selection:
    tasks: list[ChosenTask]
    methods: list[ChosenMethod]
    #: For the user: what was left out and why, and what was read.
    notes: list[str]
    #: False if an installed plugin could not be loaded.
    complete: bool


def select(task_specs: Sequence[str], method_specs: Sequence[str], profile: Profile) -> Selection:
    """With no spec of a kind, every installed plugin of the other kind's families is chosen."""
    task_grids, task_problems = _grids("task", task_specs, profile)
    method_grids, method_problems = _grids("method", method_specs, profile)
    task_grids = _matched("task", task_grids, method_grids, named=bool(task_specs))
    method_grids = _matched("method", method_grids, task_grids, named=bool(method_specs))
    parameters.require_few_enough(
        sum(
            math.prod(map(len, [*task_grid.values(), *method_grid.values()]))
            for (task, task_grid), (method, method_grid) in product(task_grids, method_grids)
            if task.plugin.family.name == method.plugin.family.name
        )
    )

    methods = [
        ChosenMethod(found, parameters.converted(found.plugin, profile, given), bool(method_specs))
        for found, grid in method_grids
        for given in (parameters.points(grid) if method_specs else found.plugin.variants)
    ]
    notes = task_problems + method_problems
    tasks: dict[str, ChosenTask] = {}
    for found, grid in task_grids:
        settings = profile.settings(found.plugin.family.name)
        if "file" not in grid and (left_out := found.plugin.left_out(settings)):
            notes.append(f"Left out of {found.name} in {profile.name}: {left_out}.")
        with discovery.explained(f"expand the grid of {found.name}"):
            points = found.plugin.expand(settings, grid)
        for point in points:
            chosen = _task(found, point, profile)
            if tasks.setdefault(chosen.info.label, chosen).data != chosen.data:
                raise PermbenchError(
                    f"Two different files would both show as {chosen.info.label}. Rename one."
                )
    for chosen in tasks.values():
        with discovery.explained(f"describe {chosen.info.label}"):
            notes += filter(None, [chosen.task.describe()])
    complete = not (task_problems or method_problems)
    return Selection(list(tasks.values()), methods, list(dict.fromkeys(notes)), complete)


def _grids(
    role: Role, texts: Sequence[str], profile: Profile
) -> tuple[list[tuple[Found, Grid]], list[str]]:
    if not texts:
        everything, problems = discovery.installed(role)
        return [(found, {}) for found in everything], problems
    grids: list[tuple[Found, Grid]] = []
    for spec in map(specs.parse, texts):
        found = discovery.find(role, spec)
        grids += zip(found, parameters.typed_grids(spec, found, profile), strict=True)
    first: dict[str, Found] = {}
    for item, _ in grids:
        if first.setdefault(item.name, item).source != item.source:
            raise PermbenchError(f"Two {role}s are called {item.name}. Rename one.")
    return grids, []


def _matched(
    role: Role, own: list[tuple[Found, Grid]], others: list[tuple[Found, Grid]], *, named: bool
) -> list[tuple[Found, Grid]]:
    """Those of `own` whose family is among `others`. A named plugin must be."""
    families = {found.plugin.family.name for found, _ in others}
    for found, _ in own:
        if named and (family := found.plugin.family.name) not in families:
            other = "method" if role == "task" else "task"
            raise PermbenchError(
                f"{found.name} is in the {family} family, and no chosen {other} is. "
                f"Add such a {other}; `permbench list` shows the families."
            )
    return [(found, grid) for found, grid in own if found.plugin.family.name in families]


def _task(found: Found, point: Mapping[str, Any], profile: Profile) -> ChosenTask:
    plugin = found.plugin
    usual = parameters.defaults(plugin, profile)
    values = usual | parameters.converted(plugin, profile, point)
    file = None if values.get("file") is None else Path(values["file"]).expanduser().absolute()
    data = {}
    if file is not None:
        try:
            data[file.name] = file_checksum(file)
        except OSError as error:
            raise PermbenchError(
                f"Cannot read {values['file']}: {error.strerror}. "
                "file= takes the rest of the argument, so put it last."
            ) from error
    params = parameters.build(plugin, values | ({"file": str(file)} if file else {}))
    with discovery.explained(f"set up {found.name}"):
        task = plugin(params=params, settings=profile.settings(plugin.family.name))
        size = task.n
        data |= {dataset.name: dataset.checksum for dataset in task.datasets()}
    if not isinstance(size, int) or size < 2:
        raise PermbenchError(f"{found.name} has n = {size!r}. It must be an int of at least 2.")

    if file is not None:
        values["file"] = file.name
    shown = {
        name: value
        for name, value in values.items()
        if (value is not None if name in plugin.grid else value != usual[name])
    }
    label = specs.label(found.name, shown)
    info = PluginInfo(found.name, label, str(plugin.version), values, found.source.revision)
    return ChosenTask(found, task, info, shown, file, data)
