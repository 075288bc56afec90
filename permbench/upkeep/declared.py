"""The cells that a board should hold, and how far some records are from filling them."""

import tomllib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from permbench.board.suites import suite_of
from permbench.errors import PermbenchError
from permbench.families import BUILT_IN
from permbench.profiles import Profile, load_profile
from permbench.records import JobInfo, Record
from permbench.running.plan import Job, plan_jobs

FILE_NAME = "board.toml"


class Want(IntEnum):
    """What a cell lacks, from least to most."""

    NOTHING = 0
    MEASURES = 1
    TUNING = 2
    RECORDS = 3


@dataclass(frozen=True)
class Cell:
    """One method on one task."""

    jobs: list[Job]

    @property
    def info(self) -> JobInfo:
        return self.jobs[0].info

    @property
    def suite(self) -> str:
        return suite_of(self.info.task).name

    def filled_from(self, records: Mapping[str, Record]) -> list[Record]:
        """Its valid ones among `records`, by key; or none, if more than one code made them."""
        found = [(job, records.get(job.info.key)) for job in self.jobs]
        valid = [_described(one, job.info) for job, one in found if one and stands_for(one, job)]
        return valid if all(one.job.inputs == valid[0].job.inputs for one in valid) else []

    def want(self, records: Sequence[Record], elsewhere: Collection[str]) -> Want:
        """`elsewhere` are the measures that its method is known to give."""
        if len(records) < len(self.jobs):
            return Want.RECORDS
        if records[0].status == "skipped":
            return Want.NOTHING
        if self.info.tuned is False:
            return Want.TUNING
        partial = _lacks_measures(records[0], self.jobs[0], elsewhere)
        return Want.MEASURES if partial else Want.NOTHING


@dataclass(frozen=True)
class Entry:
    """Every method on every task, as `permbench run` takes them."""

    profile: Profile
    tasks: Sequence[str]
    methods: Sequence[str] = ()
    seeds: int | None = None

    def cells(self) -> list[Cell]:
        grouped = defaultdict(list)
        for job in plan_jobs(self.tasks, self.methods, self.profile, seeds=self.seeds).jobs:
            grouped[job.info.task.label, job.info.method.label].append(job)
        return list(map(Cell, grouped.values()))


def read_entries(root: Path) -> list[Entry]:
    path = root / FILE_NAME
    try:
        listed = tomllib.loads(path.read_text(encoding="utf-8"))["cells"]
        return [
            Entry(load_profile(fields.pop("profile", "standard")), **fields) for fields in listed
        ]
    except OSError as error:
        raise PermbenchError(
            f"Cannot read {path}: {error.strerror}. Run this in the repository's root."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PermbenchError(
            f"{path} is wrong ({error}). Each [[cells]] has tasks, and may have methods, seeds "
            "and a profile."
        ) from error


def stands_for(record: Record, job: Job) -> bool:
    """By versions, not fingerprints: golden runs hold a plugin's results to its version."""
    stored, wanted = record.job, job.info
    return (
        (record.status == "ok" or (record.status == "skipped" and job.skip is not None))
        and (stored.task.version, stored.method.version)
        == (wanted.task.version, wanted.method.version)
        and stored.conditions == wanted.conditions
        # A parameter that a record lacks has its default.
        and all(stored.method.params.get(k, v) == v for k, v in wanted.method.params.items())
    )


def _described(record: Record, job: JobInfo) -> Record:
    """Tuning may have chosen the very settings that it ran with."""
    if record.job.tuned == job.tuned:
        return record
    return replace(record, job=replace(record.job, tuned=job.tuned, tuning=job.tuning))


def _lacks_measures(record: Record, job: Job, elsewhere: Collection[str]) -> bool:
    """Of those that tables show. A record with parts is recent, and has all that it can have."""
    optional = {one.key for one in BUILT_IN[job.info.family].measures} - set(elsewhere)
    shown = {one.key for one in job.measures if one.shown and one.kind == "score"}
    return not record.parts and bool(shown - optional - record.metrics.keys())
