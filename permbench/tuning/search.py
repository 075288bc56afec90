"""`permbench tune`: the same short trials for every method, scored on validation data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from permbench.errors import PermbenchError
from permbench.execution import ExecutionOptions, execute
from permbench.job import Job
from permbench.plan.jobs import make_job
from permbench.plan.selection import ChosenMethod, ChosenTask, select
from permbench.plugins import parameters, specs
from permbench.plugins.base import LogUniform
from permbench.profiles.settings import Profile
from permbench.records import Record
from permbench.store import writing_to
from permbench.tuning import settings
from permbench.tuning.settings import Tuned
from permbench.tuning.space import Space, trial_points
from permbench.workflow import say

MAX_TRIALS = 1_000


@dataclass(frozen=True)
class Study:
    """One method on one task and data set."""

    method: ChosenMethod
    fixed: dict[str, Any]
    tasks: list[ChosenTask]
    #: Each trial's parameters, and its job for each of `tasks`.
    trials: list[tuple[dict[str, Any], list[Job]]]


@dataclass(frozen=True)
class Result:
    entries: list[Tuned]
    #: False if every trial of some study failed.
    complete: bool

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "method": specs.label(entry.method, entry.fixed),
                "data": entry.scope,
                "chosen": entry.chosen,
                "metric": entry.search["metric"],
                "best": entry.search["best"],
                "untuned": entry.search["trials"][0]["score"],
            }
            for entry in self.entries
        ]


def search(
    tasks: Sequence[str],
    methods: Sequence[str],
    profile: Profile,
    trials: int,
    share: float,
    out: str | Path | None,
    options: ExecutionOptions,
) -> Result:
    if not 2 <= trials <= MAX_TRIALS:
        raise PermbenchError(f"trials must be from 2 to {MAX_TRIALS:,}, not {trials}.")
    if not 0 < share <= 1:
        raise PermbenchError(f"share must be above 0 and at most 1, not {share}.")
    if not profile.tuned:
        raise PermbenchError(
            f"The profile {profile.name} fixes its settings. Tune under standard, or under a "
            "profile file that extends this one with tuned = true."
        )
    file = Path(settings.FILE_NAME)
    settings.read(file)  # a damaged file should stop us before the trials, not after
    studies = _studies(tasks, methods, profile, trials, share)
    jobs = {job.info.key: job for study in studies for _, jobs in study.trials for job in jobs}
    folder = Path("runs", "tuning", profile.name) if out is None else Path(out).expanduser()
    summary = execute(list(jobs.values()), folder, options)
    records = dict(zip(jobs, summary.records, strict=True))
    entries = [entry for study in studies if (entry := _choose(study, records, profile, share))]
    if entries:
        with writing_to(Path.cwd()):
            settings.update(file, entries)
    return Result(entries, complete=len(entries) == len(studies))


def _studies(
    tasks: Sequence[str], methods: Sequence[str], profile: Profile, trials: int, share: float
) -> list[Study]:
    families = {task.found.plugin.family for task in select(tasks, methods, profile).tasks}
    shortened = {f.name: f.trial_settings(profile.settings(f.name), share) for f in families}
    profile = replace(profile, name=f"{profile.name}-trial", tuned=False, **shortened)
    selection = select(tasks, methods, profile)
    parameters.require_few_enough(len(selection.methods) * trials)
    scopes = defaultdict(list)
    for task in selection.tasks:
        scopes[task.scope].append(task)

    studies = []
    for method in selection.methods:
        plugin = method.found.plugin
        defaults = parameters.defaults(plugin, profile)
        space = {
            name: values
            for name, values in _space(plugin, profile).items()
            if name not in method.given
        }
        if not space:
            say([f"{plugin.name} has nothing to tune: it has no search_space."] * method.named)
            continue
        for name in method.given.keys() & _space(plugin, profile).keys():
            if method.given[name] == defaults[name]:
                raise PermbenchError(
                    f"{name} is at its default, so these settings would pass for those of plain "
                    f"{plugin.name}. Leave {name} out, or take it out of the search_space."
                )
        fixed = {name: value for name, value in method.given.items() if value != defaults[name]}
        points = [
            parameters.converted(plugin, profile, p) for p in trial_points(space, defaults, trials)
        ]
        for cells in scopes.values():
            if cells[0].found.plugin.family.name != plugin.family.name:
                continue
            cells = [
                cell
                for cell in _representatives(cells)
                if not make_job(cell, method, profile, "validation", ()).skip
            ]
            tried = [
                (
                    point,
                    [
                        make_job(
                            cell,
                            replace(method, given=method.given | point),
                            profile,
                            "validation",
                            (),
                        )
                        for cell in cells
                    ],
                )
                for point in points
            ]
            studies += [Study(method, fixed, cells, tried)] if cells else []
    if not studies:
        raise PermbenchError("There is nothing to tune. Give the method a search_space.")
    return studies


def _space(plugin: Any, profile: Profile) -> Space:
    for name, values in plugin.search_space.items():
        is_range = isinstance(values, LogUniform)
        if not is_range and not (isinstance(values, tuple | list | range) and values):
            raise PermbenchError(
                f"In the search_space of {plugin.name}, "
                f"{name} must be a tuple of choices or a LogUniform."
            )
        parameters.converted(plugin, profile, {name: 1 if is_range else values[0]})
    return {**plugin.family.search_space, **plugin.search_space}


def _representatives(cells: list[ChosenTask]) -> list[ChosenTask]:
    """The cells that the task names for tuning, or else the middle one."""
    wanted = cells[0].found.plugin.tune_at
    named = [
        cell
        for cell in cells
        if any(point and point.items() <= cell.info.params.items() for point in wanted)
    ]
    return named or [cells[len(cells) // 2]]


def _choose(
    study: Study, records: dict[str, Record], profile: Profile, share: float
) -> Tuned | None:
    plugin = study.method.found.plugin
    metric, sign = plugin.family.objective
    trials: list[dict[str, Any]] = []
    for point, jobs in study.trials:
        results = [records[job.info.key] for job in jobs]
        finished = all(record.status == "ok" for record in results)
        score = round(fmean(record.metrics[metric] for record in results), 5) if finished else None
        trials.append({"params": point, "score": score})
    scored = [trial for trial in trials if trial["score"] is not None]
    if not scored:
        say(
            [f"Every trial of {plugin.name} on {study.tasks[0].scope} failed, so it stays untuned."]
        )
        return None
    best = max(scored, key=lambda trial: sign * trial["score"])
    how = {
        "profile": profile.name,
        "tasks": [task.info.label for task in study.tasks],
        "share": share,
        "metric": metric,
        "best": best["score"],
        "trials": trials,
    }
    return Tuned(
        plugin.name, str(plugin.version), study.fixed, study.tasks[0].scope, best["params"], how
    )
