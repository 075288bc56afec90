"""Tasks × methods × seeds, as jobs with every parameter resolved."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from permbench.errors import PermbenchError, unknown
from permbench.job import Job
from permbench.plan.selection import ChosenMethod, ChosenTask, select
from permbench.plugins import discovery, parameters, specs
from permbench.profiles.settings import MAX_SEEDS, Profile
from permbench.records import JobInfo, PluginInfo
from permbench.tuning import settings as tuned_settings
from permbench.tuning.settings import Tuned

SPLITS = ("test", "validation")


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    #: For the user: what was left out and why, and what was read.
    notes: list[str]
    #: False if an installed plugin could not be loaded.
    complete: bool = True


def plan_jobs(
    tasks: Sequence[str],
    methods: Sequence[str],
    profile: Profile,
    *,
    seeds: int | None = None,
    split: str = "test",
) -> Plan:
    seeds = profile.seeds if seeds is None else seeds
    if not 1 <= seeds <= MAX_SEEDS:
        raise PermbenchError(f"The number of seeds must be from 1 to {MAX_SEEDS:,}, not {seeds}.")
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    selection = select(tasks, methods, profile)
    pairs = [
        (task, method)
        for task in selection.tasks
        for method in selection.methods
        if task.found.plugin.family.name == method.found.plugin.family.name
    ]
    parameters.require_few_enough(len(pairs) * seeds)

    sources = {method.found.source for method in selection.methods}
    entries = {
        source: [
            entry for path in tuned_settings.places(source) for entry in tuned_settings.read(path)
        ]
        for source in sources
    }
    cells = {}
    for task, method in pairs:
        job = make_job(task, method, profile, split, entries[method.found.source])
        cells[job.info.key] = job
    jobs = [_seeded(job, seed, seeds) for seed in range(seeds) for job in cells.values()]
    return Plan(jobs, selection.notes, selection.complete)


def make_job(
    task: ChosenTask, method: ChosenMethod, profile: Profile, split: str, entries: Sequence[Tuned]
) -> Job:
    """The job for seed 0. Typed parameters beat tuned ones, which beat defaults."""
    plugin, family = method.found.plugin, method.found.plugin.family
    usual = parameters.defaults(plugin, profile)
    entry = None
    if profile.tuned:
        entry = tuned_settings.best_match(
            entries, plugin, task.scope, usual | method.given, profile.lineage
        )
    if entry is not None:
        try:
            usual |= parameters.converted(plugin, profile, entry.chosen)
        except PermbenchError as error:
            raise PermbenchError(
                f"{tuned_settings.FILE_NAME} no longer fits {plugin.name}: {error} "
                "Run `permbench tune` again, or delete that entry."
            ) from error
    values = usual | method.given
    params = parameters.build(plugin, values)
    shown = {name: value for name, value in values.items() if value != usual[name]}
    tunable = profile.tuned and bool(plugin.search_space or family.search_space)

    conditions = {
        "protocol": family.protocol,
        "split": split,
        "task_version": task.info.version,
        "task_params": task.info.params,
        "data": task.data,
        **family.conditions(task.task),
    }
    if task.found.source.module is None:  # nobody raises the version at each edit of a file
        conditions["task_source"] = task.info.fingerprint
    command = [
        *("permbench", "run", "--profile", profile.argument),
        *("--task", specs.label(task.found.argument, task.shown)),
        *("--method", specs.label(method.found.argument, shown)),
        *(() if split == "test" else ("--split", split)),
    ]
    info = JobInfo(
        profile=profile.name,
        split=split,
        seed=0,
        family=family.name,
        task=task.info,
        method=PluginInfo(
            name=plugin.name,
            label=specs.label(plugin.name, shown),
            version=str(plugin.version),
            params=values,
            fingerprint=method.found.source.revision,
        ),
        n=task.task.n,
        axis=task.task.axis(),
        conditions=conditions,
        tuned=(entry is not None and shown == entry.fixed) if tunable else None,
        command=shlex.join(command),
        tuning=entry.budget if entry else None,
    )
    with discovery.explained(f"ask the class {plugin.name} whether it can run"):
        skip = plugin.cannot_run(info.n, params)
        if not (skip or method.named):
            skip = plugin.too_slow(info.n, params)
    cpu_seconds, gpu_seconds = (
        0.0 if skip else family.estimate_seconds(task.task, plugin, params, gpu=gpu)
        for gpu in (False, True)
    )
    return Job(
        info=info,
        settings=profile.settings(family.name),
        task_source=task.found.source,
        method_source=method.found.source,
        datasets=tuple(task.task.datasets()),
        user_file=task.file,
        uses_gpu=family.uses_gpu,
        cpu_seconds=cpu_seconds,
        gpu_seconds=gpu_seconds,
        skip=str(skip) if skip else None,
    )


def _seeded(job: Job, seed: int, seeds: int) -> Job:
    command = f"{job.info.command} --seeds {seeds}"
    return replace(job, info=replace(job.info, seed=seed, command=command))
