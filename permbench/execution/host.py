"""The Ray actor that holds some of a node's CPUs and GPUs, and runs jobs on them."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ray
from ray._common.utils import get_system_memory
from ray._private.utils import get_used_memory

from permbench.execution.child import Guard
from permbench.execution.messages import Assignment, Finished
from permbench.execution.pool import Pool
from permbench.execution.shipping import Cargo, Depot, Returned
from permbench.execution.versions import versions_here
from permbench.plugins.sources import Source

_STEP_S = 0.2


@dataclass(frozen=True)
class Order:
    assignment: Assignment
    #: An index among the host's GPUs.
    gpu: int | None
    #: What to resume from, for a node that cannot see the driver's disk.
    checkpoint: bytes | None = None


class Host:
    def __init__(self, cpus: int, driver_folder: Path | None) -> None:
        """`driver_folder` is the driver's working folder, or None on a user's cluster."""
        self._gpus = [str(gpu) for gpu in ray.get_gpu_ids()]
        self._depot: Depot | None = None
        self._folder = driver_folder or Path(tempfile.mkdtemp(prefix="permbench-"))
        if driver_folder is None:
            self._guard = Guard(folder=self._folder)
            self._depot = Depot(self._folder)
        # Ray's own measures, since they see a container's limit and are what Ray kills by.
        self._pool = Pool(cpus, self._folder, lambda: (get_used_memory(), get_system_memory()))

    def introduce(self, installed: Sequence[Source]) -> tuple[list[str], dict[str, str]]:
        """The host's GPUs, and on a user's cluster its software."""
        return self._gpus, versions_here(installed) if self._depot else {}

    def lacks(self, cargo: Cargo) -> bool:
        assert self._depot
        return self._depot.lacks(cargo)

    def receive(self, cargo: Cargo, chunk: bytes) -> None:
        assert self._depot
        self._depot.receive(cargo, chunk)

    def step(self, orders: list[Order]) -> tuple[list[Returned], list[Finished]]:
        """Start `orders`, and report as soon as a job ends, or else after a moment."""
        for order in orders:
            assignment = order.assignment
            if self._depot:
                assignment = self._depot.unpack(assignment, order.checkpoint)
            self._pool.start(assignment, None if order.gpu is None else self._gpus[order.gpu])
        ended = self._pool.collect(_STEP_S)
        succeeded = {item.key: item.record.status == "ok" for item in ended}
        return list(self._depot.returns(succeeded)) if self._depot else [], ended

    def close(self) -> None:
        self._pool.close()
        if self._depot:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._guard.dismiss()
