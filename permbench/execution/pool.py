"""The worker processes of one node.

They are plain child processes of a Ray actor, not Ray's own workers, because only a parent learns
how a process ended. That tells a method's own crash, which is final, from a kill, which is retried.
"""

import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path

import psutil

from permbench.execution.child import Child
from permbench.execution.messages import Assignment, Finished, failure, timed_out
from permbench.execution.options import THREADS
from permbench.execution.placement import worker_kind

#: Imports do not count against a job's timeout unless they take longer than this.
_IMPORT_ALLOWANCE_S = 120
_STACK_DUMP_S = 0.2
#: At 95%, Ray would kill the actor, and with it every job on the node.
_MEMORY_FULL = 0.92
#: A job with less of the node's memory than this is not what filled it.
_MEMORY_HOG = 0.1
_OUT_OF_MEMORY = "Out of memory. Use fewer --workers, a smaller batch or a larger machine."
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
_THREAD_LIMITS = {
    f"{library}_NUM_THREADS": str(THREADS) for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": str(THREADS)}

#: The plugins that a worker may run, and the GPU that it sees.
_Kind = tuple[tuple[str, ...], str | None]


@dataclass
class _Busy:
    worker: Child
    kind: _Kind
    assignment: Assignment
    deadline: float
    oom_kills_before: int


class Pool:
    def __init__(self, size: int, folder: Path, memory_in_use: Callable[[], tuple[int, int]]):
        """Jobs work in `folder`. `memory_in_use` gives the node's used and total bytes."""
        self._size = size
        self._folder = folder
        self._memory_in_use = memory_in_use
        self._busy: dict[str, _Busy] = {}
        self._idle: list[tuple[_Kind, Child]] = []

    def start(self, assignment: Assignment, gpu: str | None) -> None:
        kind = worker_kind(assignment.job), gpu
        worker = self._take_idle(kind) or Child(
            "permbench.execution.worker",
            environment=_THREAD_LIMITS | {"CUDA_VISIBLE_DEVICES": gpu or ""},
            folder=self._folder,
            log=assignment.log,
        )
        deadline = _deadline(assignment) + _IMPORT_ALLOWANCE_S
        self._busy[assignment.key] = _Busy(worker, kind, assignment, deadline, _oom_kills())
        with suppress(OSError):  # it has just died, which `collect` will find
            worker.connection.send((assignment, gpu is not None))

    def collect(self, seconds: float) -> list[Finished]:
        """The jobs that have ended. Waits up to `seconds` for one."""
        until = time.monotonic() + seconds
        while True:
            left = max(until - time.monotonic(), 0)
            wait([busy.worker.connection for busy in self._busy.values()], left)
            ended = [end for busy in list(self._busy.values()) if (end := self._check(busy))]
            if ended:
                return ended
            if time.monotonic() >= until:
                return self._relieve_memory()

    def close(self) -> None:
        for worker in [busy.worker for busy in self._busy.values()] + [w for _, w in self._idle]:
            worker.kill()
        self._busy.clear()
        self._idle.clear()

    def _take_idle(self, kind: _Kind) -> Child | None:
        for entry in list(self._idle):
            if entry[1].process.poll() is not None:
                self._idle.remove(entry)
                entry[1].kill()
            elif entry[0] == kind:
                self._idle.remove(entry)
                return entry[1]
        # One spare saves a restart when two plugins alternate. Each holds memory, so no more.
        while self._idle and len(self._idle) + len(self._busy) > self._size:
            self._idle.pop(0)[1].kill()
        return None

    def _check(self, busy: _Busy) -> Finished | None:
        worker, assignment = busy.worker, busy.assignment
        dead = worker.process.poll() is not None
        try:
            while worker.connection.poll():
                message = worker.connection.recv()
                if isinstance(message, Finished):
                    return self._finish(busy, message)
                busy.deadline = _deadline(assignment)
        except (EOFError, OSError):
            dead = True
        if dead:
            return self._abort(busy, *_cause_of_death(worker.exit_status(), busy.oom_kills_before))
        if assignment.timeout and time.monotonic() > busy.deadline:
            worker.process.send_signal(signal.SIGUSR1)
            time.sleep(_STACK_DUMP_S)
            return self._abort(busy, timed_out(assignment.timeout))
        return None

    def _finish(self, busy: _Busy, finished: Finished) -> Finished:
        del self._busy[finished.key]
        if finished.record.status == "failed" and busy.kind[1] is not None:
            busy.worker.kill()  # after a CUDA error, every later call in the process fails
        else:
            self._idle.append((busy.kind, busy.worker))
        return finished

    def _abort(self, busy: _Busy, reason: str, lost: bool = False) -> Finished:
        del self._busy[busy.assignment.key]
        busy.worker.kill()
        with suppress(OSError), busy.assignment.log.open("a") as log:
            print(reason, file=log)
        return failure(busy.assignment, reason, lost=lost)

    def _relieve_memory(self) -> list[Finished]:
        used, total = self._memory_in_use()
        if used < _MEMORY_FULL * total or not self._busy:
            return []
        if self._idle:
            while self._idle:
                self._idle.pop()[1].kill()
            return []
        largest = max(self._busy.values(), key=_resident_bytes)
        if _resident_bytes(largest) < _MEMORY_HOG * total:
            return []
        return [self._abort(largest, _OUT_OF_MEMORY)]


def _deadline(assignment: Assignment) -> float:
    return time.monotonic() + (assignment.timeout or float("inf"))


def _cause_of_death(status: int | None, oom_kills_before: int) -> tuple[str, bool]:
    """A reason, and whether the job is blameless."""
    if status is None:
        return "The job closed its process's connection to permbench.", False
    if status >= 0:
        return f"The job ended its process with exit status {status}.", False
    if -status == signal.SIGKILL and _oom_kills() > oom_kills_before:
        return _OUT_OF_MEMORY, False
    name = {number.value: number.name for number in signal.Signals}.get(-status, -status)
    if -status in _FROM_OUTSIDE:
        return f"The job's process was killed by {name}.", True
    return f"The job's process crashed with signal {name}.", False


def _oom_kills() -> int:
    """How many processes Linux has killed for memory, on the machine or in any container."""
    with suppress(OSError):
        if count := re.search(rb"oom_kill (\d+)", Path("/proc/vmstat").read_bytes()):
            return int(count[1])
    return 0


def _resident_bytes(busy: _Busy) -> int:
    try:
        process = psutil.Process(busy.worker.process.pid)
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0
