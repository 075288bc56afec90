"""The timing pass: each row's job, sampled and scaled, one after another on one CPU core."""

import gc
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

from permbench.board.rows import Row
from permbench.errors import PermbenchError
from permbench.families import Context
from permbench.plugins.user_files import exclusively
from permbench.profiles import load_profile
from permbench.records import Record, now
from permbench.records.timings import Timing, read_timings, write_timings
from permbench.running.execution.isolation import isolated
from permbench.running.execution.options import THREADS
from permbench.running.execution.peak_memory import keep_freed_memory, peak_memory
from permbench.running.execution.progress import counted
from permbench.running.execution.provenance import provenance
from permbench.running.plan import Job, plan_jobs
from permbench.text import printable, say
from permbench.upkeep.declared import stands_for
from permbench.upkeep.steadiness import Steadiness

#: A row's seeds are timed in turn, until there are so many or they have taken so long.
_MOST_SEEDS, _ENOUGH_S = 10, 1.0
_LINE_GAP_S = 30


def time_rows(rows: Sequence[Row], folder: Path, *, force: bool = False) -> int:
    """Saves into `folder` row by row, so that it resumes. Returns how many could not be timed."""
    here = provenance(None, THREADS)
    machine = {key: here[key] for key in ("device", "cpu", "threads")}
    timings, failures, shown = read_timings(folder), 0, time.monotonic()
    done = set() if force else {key for key, one in timings.items() if one.machine == machine}
    wanted = [row for row in rows if row.status == "ok" and row.job.revision not in done]
    say([f"Timing {counted(len(wanted), 'row')} on one core. Keep the machine idle."])
    keep_freed_memory()  # as a worker does
    steadiness = Steadiness()
    for index, row in enumerate(wanted):
        if time.monotonic() - shown > _LINE_GAP_S:
            say([f"{index}/{len(wanted)} rows timed"])
            shown = time.monotonic()
        cell = row.job.title.rpartition(", seed")[0]
        try:
            seconds = _seconds_by_seed(row, folder, steadiness)
        except Exception as error:  # a method may raise anything
            say([printable(f"{cell} is not timed: {error}")])
            failures += 1
        else:
            timings[row.job.revision] = Timing(cell, seconds, machine, now())
            write_timings(folder, timings)
    say([f"Timed {counted(len(wanted) - failures, 'row')}. Reports of {folder} use these times."])
    return failures


def _seconds_by_seed(row: Row, folder: Path, steadiness: Steadiness) -> dict[int, dict[str, float]]:
    jobs, seconds = _jobs_of(row, folder), {}
    started = time.monotonic()
    for record in row.records[:_MOST_SEEDS]:
        job = jobs.get(record.job.key)
        edited = job and row.source == "local" and job.info.inputs != record.job.inputs
        if job is None or edited or not stands_for(record, job):
            raise PermbenchError("its code, settings or data have changed. Run it again first.")
        seconds[record.job.seed] = steadiness.take(partial(_seconds, job, record))
        # A short job gets a second seed, and so an interval, however long it took to load.
        enough = len(seconds) > 1 or seconds[record.job.seed]["runtime_s"] > _ENOUGH_S
        if enough and time.monotonic() - started > _ENOUGH_S:
            break
    return seconds


def _jobs_of(row: Row, folder: Path) -> dict[str, Job]:
    """Those of its own command, by key."""
    words = shlex.split(row.job.command)
    if words[:2] != ["permbench", "run"]:
        raise PermbenchError("its answers were made outside permbench.")
    given = dict(zip(words[2::2], words[3::2], strict=False))
    plan = plan_jobs(
        [given["--task"]],
        [given["--method"]],
        load_profile(given["--profile"]),
        seeds=row.records[:_MOST_SEEDS][-1].job.seed + 1,
        split=row.job.split,
        test_on=[given["--test-on"]] if row.trained_on else [],
        folder=folder if row.source == "local" else None,
    )
    return {job.info.key: job for job in plan.jobs}


def _seconds(job: Job, record: Record) -> dict[str, float]:
    for dataset in job.datasets:
        dataset.fetch()
    with exclusively(), redirect_stdout(sys.stderr):
        method, params, options = job.load_method()
        with (
            isolated(job.info.seed, gpu=False),
            _heap_frozen(),
            peak_memory(gpu=False),  # a job starts without spare memory, which costs it time
            job.data_unchanged(),
        ):
            context = Context(job.info.seed, job.info.split, options, tested=job.build_tested())
            seconds = method.family.runner.time(job.build_task(), method, params, context, record)
    return {key: float(f"{value:.4g}") for key, value in seconds.items()}


@contextmanager
def _heap_frozen() -> Iterator[None]:
    """Searching a whole board's records for garbage takes as long as a sample."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
