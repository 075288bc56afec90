"""A Ray cluster's nodes: what they have, what is free, and whether their software fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray._private.state import available_resources_per_node
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from permbench.errors import PermbenchError
from permbench.execution.machine import Capacity
from permbench.execution.versions import mismatch, versions_here
from permbench.plugins.sources import Source

_PROBE_PATIENCE_S = 120


@dataclass(frozen=True)
class Node:
    id: str
    #: For messages only. Records never name a host.
    name: str
    total: Capacity

    @property
    def here(self) -> Any:
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def join(address: str) -> None:
    try:
        ray.init(address=address, log_to_driver=False)
    except Exception as error:  # Ray raises many kinds
        cure = (
            "Install the cluster's versions of Ray and Python here."
            if "Version mismatch" in str(error)
            else "Run permbench on one of its nodes, with its token, if any, in RAY_AUTH_TOKEN."
        )
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise PermbenchError(
            f"Cannot join the Ray cluster at {address}: {cause}. {cure}"
        ) from error


def nodes() -> list[Node]:
    """The live nodes that can run a job."""
    return [
        Node(
            node["NodeID"],
            f"node {node['NodeManagerHostname']} ({node['NodeID'][:6]})",
            _capacity(node["Resources"]),
        )
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
    ]


def free_capacity() -> dict[str, Capacity]:
    return {node: _capacity(free) for node, free in available_resources_per_node().items()}


def _capacity(resources: dict[str, float]) -> Capacity:
    return Capacity(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


def require_same_software(members: Sequence[Node], installed: Sequence[Source]) -> None:
    packed = ray.cloudpickle.dumps((versions_here, installed))

    # A closure travels by value, so it runs even on a node that lacks permbench.
    def probe() -> dict[str, str]:
        import pickle
        from importlib.util import find_spec

        try:
            function, sources = pickle.loads(packed)
            return function(sources)
        except Exception as error:
            state = f"unusable ({error})" if find_spec("permbench") else "not installed"
            return {"permbench": state}

    task = ray.remote(probe)
    calls = [task.options(num_cpus=0, scheduling_strategy=node.here).remote() for node in members]
    ours = versions_here(installed)
    ray.wait(calls, num_returns=len(calls), timeout=_PROBE_PATIENCE_S)
    for node, call in zip(members, calls, strict=True):
        try:
            theirs = ray.get(call, timeout=1)
        except ray.exceptions.RayError:
            continue  # it is checked again before it is given a job
        if problem := mismatch(node.name, theirs, ours):
            raise PermbenchError(problem)
