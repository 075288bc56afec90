"""The check that submitted records must pass. It finds mistakes; only a rerun finds invention."""

import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from permbench.board.aggregation import aggregate
from permbench.board.loading import read_published, run_folders, source_of
from permbench.board.published import BOARD_PROFILE, matching_profile
from permbench.board.rows import Row
from permbench.errors import InvalidAnswer, PermbenchError
from permbench.families import BUILT_IN as FAMILIES
from permbench.profiles import BUILT_IN, load_profile
from permbench.records import Record, digest
from permbench.records.measures import RUNTIME
from permbench.records.store import file_name, read_folder

_TOLERANCE = 1e-6
#: A mean of ratios is not quite the ratio of the means, and less so the larger they are.
_EXCESS_SLACK = 0.02
_ABSOLUTE_PATH = re.compile(
    r"""(?:^|(?<=[\s='"(:,]))(?:~/|/[^\s/'"]+/|[A-Za-z]:[\\/](?!/)|\\\\\w|file://)[^\s'"]*"""
)


@dataclass(frozen=True)
class Review:
    #: What must be put right.
    faults: list[str]
    #: What a reviewer should know.
    remarks: list[str]
    summary: str


def validate(folder: Path) -> Review:
    runs = run_folders(folder)
    origin, (published, _) = source_of(runs), read_published()
    by_task = defaultdict(list)
    for row in published:
        by_task[row.task].append(row)

    contents = {run: read_folder(run) for run in runs}
    faults = [problem for one in contents.values() for problem in one.problems]
    folders = [{str(path): one for path, one in c.records.items()} for c in contents.values()]
    rows, unused = aggregate(folders, origin)
    recomputed = 0
    for run, content in contents.items():
        for path, record in content.records.items():
            found = list(record_faults(record, path.name))
            predictions = run / "predictions" / f"{record.job.key}.npz"
            if record.status == "ok" and predictions.exists() and record.job.family in FAMILIES:
                beside = [*by_task.get(record.job.task.label, ()), *rows]
                found += _prediction_faults(record, predictions, _known_truths(record, beside))
                recomputed += 1
            faults += [f"{path}: {fault}" for fault in found]
    faults += unused
    if not any(row.records for row in rows):
        faults.append(f"{folder} holds no finished job. `permbench run` writes them.")
    for row in rows:
        beside = by_task.get(row.task, [])
        faults += [*_row_faults(row, beside), *_copied_seeds(row), *_excess_faults(row, beside)]

    count = sum(map(len, folders))
    outcome = f"{len(faults)} fault{'s' if len(faults) > 1 else ''}" if faults else "No fault"
    summary = f"{outcome} in {count} records. {recomputed} were scored again from predictions."
    return Review(faults, list(_remarks(rows, published)), summary)


def record_faults(record: Record, name: str) -> Iterator[str]:
    """What is wrong with one record, taken alone."""
    job = record.job
    if name != file_name(record):
        yield f"was renamed or edited; this job's file is {file_name(record)}"
    try:
        datetime.fromisoformat(record.finished)
    except ValueError:
        yield f"its finishing time, {record.finished!r}, is not in ISO 8601"
    for path in {
        found for text in _texts(asdict(record)) for found in _ABSOLUTE_PATH.findall(text)
    }:
        yield f"holds the private path {path}; use a relative one and run it again"
    if record.status != "ok":
        if not record.reason:
            yield f"is {record.status} without a reason"
        return

    numbers = record.metrics | record.timings
    faults = list(FAMILIES[job.family].runner.faults(record)) if job.family in FAMILIES else []
    promised = (one.key for one in (*record.measures, RUNTIME) if one.kind != "fact")
    yield from dict.fromkeys(
        [*(f"has no {key}" for key in promised if key not in numbers), *faults]
    )
    for key in ("packages", "device"):
        if not record.provenance.get(key):
            yield f"does not give its {key}"
    for measure in record.measures:
        low, high = measure.limits
        for value in (
            each[measure.key] for each in (numbers, record.chance) if measure.key in each
        ):
            if not low - _TOLERANCE <= value <= high + _TOLERANCE:
                yield f"{measure.key} is {value}, outside {low:g} to {high:g}"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def _known_truths(record: Record, rows: list[Row]) -> set[tuple[int, tuple[int, ...]]]:
    """The true ranks, with their sequences' numbers, that any record of this test set quotes."""
    job, folds = record.job, record.details.get("folds", 1)
    return {
        (example["index"], tuple(example["true"]))
        for row in rows
        if (row.task, row.job.conditions) == (job.task.label, job.conditions)
        for other in row.records
        if other.job.seed % folds == job.seed % folds
        for example in other.examples
        if isinstance(example, dict) and {"index", "true"} <= example.keys()
    }


def _true_ranks(arrays: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
    if "lengths" in arrays:
        return np.split(arrays["true"], np.cumsum(arrays["lengths"])[:-1])
    return list(arrays["true"])


def _prediction_faults(
    record: Record, path: Path, truths: set[tuple[int, tuple[int, ...]]]
) -> Iterator[str]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            scores = FAMILIES[record.job.family].runner.rescore(record, arrays)
            stored = _true_ranks(arrays) if truths else []
            wrong = [index for index, true in truths if tuple(stored[index]) != true]
    except InvalidAnswer as error:
        yield f"its predictions {error}"
        return
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile, zlib.error):
        yield f"its predictions, {path.name}, are damaged; run the job again with --force"
        return
    if wrong:
        yield (
            f"its predictions' `true` is not the test set's: sequence {min(wrong)} has other true "
            "ranks in the records of this task; run the job again with --force"
        )
    for key, value in scores.items():
        if abs(record.metrics.get(key, value) - value) > _TOLERANCE:
            yield f"{key} is {record.metrics[key]:.6f}, but its predictions score {value:.6f}"


def _row_faults(row: Row, published: list[Row]) -> Iterator[str]:
    job, cell = row.job, f"{row.method} on {row.task}"
    if job.profile == "paper":  # its board has gaps, which a submission may fill
        published = [other for other in published if other.job.profile == "paper"]
    try:
        profile = matching_profile(row, published) if published else BOARD_PROFILE
    except PermbenchError as error:
        yield " ".join(line.strip() for line in str(error).splitlines())
        return
    if job.profile != profile and (published or job.profile != "paper"):
        yield f"{cell} has the profile {job.profile}. Run it with --profile {profile}."
    elif job.split != "test":
        yield f"{cell} is on the {job.split} split. Run it with --split test."
    elif row.status in ("failed", "stale"):
        yield f"{cell} is {row.status} ({row.reason}). Run: {job.command}"
    elif row.stale_seeds:
        yield f"{cell} has seeds from older code. Run them again: {job.command}"
    elif row.status == "ok" and job.profile in BUILT_IN:
        # No gaps, so that unlucky seeds cannot be left out.
        seeds = [record.job.seed for record in row.records]
        others = published if row.source == "local" else []
        counts = Counter(len(one.records) for one in others if one.job.profile == job.profile)
        usual = [count for count, _ in counts.most_common() if count][:1]
        least = [] if _draws_nothing(row) else [load_profile(job.profile).seeds, *usual]
        wanted = range(max([len(seeds), *least]))
        if absent := sorted(set(wanted) - set(seeds)):
            command = re.sub(r" --seeds \d+$", "", job.command) + f" --seeds {len(wanted)}"
            named = ", ".join(map(str, absent[:3])) + f" and {len(absent) - 3} more" * (
                len(absent) > 3
            )
            yield f"{cell} lacks seed {named}. Run: {command}"


def _draws_nothing(row: Row) -> bool:
    """An untrained method whose seeds agree exactly. More of them would only repeat it."""
    first, *others = row.records
    alike = bool(others) and all(one.metrics == first.metrics for one in others)
    return alike and first.details.get("weights") == 0


def _copied_seeds(row: Row) -> Iterator[str]:
    """A method may give the same scores twice, but no clock gives the same times as well."""
    alike = defaultdict(list)
    for record in row.records:
        alike[digest([record.metrics, record.timings])].append(str(record.job.seed))
    for seeds in (seeds for seeds in alike.values() if len(seeds) > 1):
        yield (
            f"{row.method} on {row.task}: seeds {', '.join(seeds)} have the same metrics and "
            f"times, so they are copies of one record. Run: {row.job.command} --force"
        )


def _excess_faults(row: Row, published: list[Row]) -> Iterator[str]:
    """A tour's length and its gap imply the optimum, which is the same for every method."""
    if not row.suite.excess or not row.scores.keys() >= set(row.suite.excess):
        return
    gap, total = row.suite.excess
    known = [
        one.metrics for other in published if other.footing == row.footing for one in other.records
    ]
    known = [one for one in (*known, row.records[0].chance) if gap in one and total in one]
    if not known:
        return
    nearest = min(known, key=lambda one: one[gap])
    optimum = nearest[total] / (1 + nearest[gap])
    for record in row.records:
        given, implied = record.metrics[gap], record.metrics[total] / optimum - 1
        if abs(given - implied) > _EXCESS_SLACK * (0.1 + abs(given) + abs(nearest[gap])):
            yield (
                f"{record.job.title}: {gap} is {given:.4f}, but its {total} of "
                f"{record.metrics[total]:.4f} is {implied:.4f} above the optimum, {optimum:.4f}"
            )


def _remarks(rows: list[Row], published: list[Row]) -> Iterator[str]:
    board = defaultdict(set)
    for row in published:
        if row.division == "closed":
            board[row.job.profile, row.suite.name].add(row.task)
    ran: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for row in rows:
        if row.status == "ok" and not row.trained_on:
            ran[row.job.profile, row.suite.name, row.method].add(row.task)
    for (profile, suite, method), tasks in ran.items():
        wanted = board[profile, suite]
        if absent := wanted - tasks:
            yield (
                f"{method} has no result on {len(absent)} of the {len(wanted)} tasks of {suite} "
                f"in {profile}, so it gets no standing there."
            )
        if new := tasks - wanted:
            yield f"{method} ran on tasks that are new to the board: {', '.join(sorted(new))}."
