"""Short runs against stored values, so that no change alters results unnoticed.

A value is stored under the versions that gave it. If a change is meant, raise the plugin's
`version` or the family's `protocol`, and run these tests with PERMBENCH_NEW_GOLDEN=1. That adds
values for new versions, and never replaces one.
"""

import json
import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import torch

from permbench.families import ORDERING, TRACKING, Context
from permbench.plugins.discovery import installed
from permbench.profiles import load_profile
from permbench.records.specs import label
from permbench.running.execution.isolation import isolated
from permbench.running.plan import plan_jobs

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("fixtures") / "golden.json"
SORTING, JIGSAW = "multi-mnist:n=4", "jigsaw:size=2:noise=0.1"
ANTS = "ants:n=5:p_obs=0.05:reliability=0.9"
#: After the usual ten rounds, one more changes nothing that so short a run could see.
UNCONVERGED = "gumbel:iterations=1"
#: Other methods that are made for one task are held to their results in that task's tests.
OWN_TASKS = {
    "seam-matcher": JIGSAW,
    "edge-matcher": JIGSAW,
    "padding-only": "jigsaw:size=3:fit=pad",
    "nearest-neighbour": "tsp:n=6",
    "two-opt": "tsp:n=6",
}
#: Processors round otherwise, which moves a loss a little and may turn a close pair of scores.
CLOSE, MOVED_ITEMS = 2e-3, 0.1


def cells():
    for found in installed("method")[0]:
        elsewhere = found.plugin.made_for and found.name not in OWN_TASKS
        if found.source.built_in and not elsewhere:
            ordering = OWN_TASKS.get(found.name, SORTING)
            task = ANTS if found.plugin.family is TRACKING else ordering
            yield from ((task, label(found.name, given)) for given in found.plugin.variants)
    for task in ("jigsaw:size=3", "jigsaw:size=3:fit=pad", "multi-mnist:n=3:noise=0.1", "tsp:n=6"):
        yield task, "sinkhorn"
    yield from ((SORTING, f"lehmer:head={head}") for head in ("item", "attention"))
    yield from ((SORTING, method) for method in (UNCONVERGED, "sinkhorn:iterations=1"))
    yield SORTING, "riffle-diffusion:times=0/2/8"
    yield f"{ANTS}:tags=2", "belief-matrix"


@pytest.fixture(autouse=True)
def steady_adam(monkeypatch):
    """Adam takes a whole step along a gradient that is only rounding, which varies by CPU."""
    add = torch.optim.Adam.add_param_group

    def with_larger_epsilon(optimizer, group):
        add(optimizer, group)
        group["eps"] *= 1e5

    monkeypatch.setattr(torch.optim.Adam, "add_param_group", with_larger_epsilon)


def run(task, method):
    smoke = load_profile("smoke")
    profile = replace(smoke, tuned=False)
    profile = profile.with_settings(ORDERING, replace(smoke.settings(ORDERING), steps=6))
    profile = profile.with_settings(TRACKING, replace(smoke.settings(TRACKING), frames=600))
    (job,) = plan_jobs([task], [method], profile).jobs
    for dataset in job.datasets:
        dataset.fetch()
    plugin, params, options = job.load_method()
    with isolated(0, gpu=False):
        context = Context(0, "validation", options and {"lr": 0.005})  # more magnifies rounding
        outcome = plugin.family.runner.run(job.build_task(), plugin, params, context)
    versions = job.info.method.version, job.info.task.version, plugin.family.protocol
    key = "{} (version {}) on {} (version {}), protocol {}".format(
        method, versions[0], task, *versions[1:]
    )
    if plugin.family is TRACKING:
        values = [value for _, value in outcome.curves["brier"]]
        answers = outcome.predictions["truth"][::100]
    else:
        values = [value for _, value in outcome.curves.get("loss", ())]
        values += [round(outcome.metrics[k], 5) for k in ("nll",) if k in outcome.metrics]
        answers = outcome.predictions["predicted"]
    return key, {"values": values, "answers": "".join(map(str, answers.ravel()))}


def agree(found, stored):
    moved = np.mean([a != b for a, b in zip(found["answers"], stored["answers"], strict=True)])
    close = np.allclose(found["values"], stored["values"], rtol=CLOSE, atol=CLOSE / 100)
    return close and moved <= MOVED_ITEMS


@pytest.mark.parametrize(("task", "method"), list(cells()))
def test_a_short_run_gives_the_values_stored_for_its_versions(task, method):
    key, found = run(task, method)
    stored = json.loads(STORED.read_bytes())
    if key not in stored and os.environ.get("PERMBENCH_NEW_GOLDEN"):
        stored[key] = found
        lines = (f"{json.dumps(name)}: {json.dumps(stored[name])}" for name in sorted(stored))
        STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert key in stored, "Run these tests once with PERMBENCH_NEW_GOLDEN=1."
    assert agree(found, stored[key]), "Results have changed. Raise a version or the protocol."


@pytest.mark.parametrize(
    ("task", "method", "target", "change"),
    [
        (
            SORTING,
            "vanilla",
            "permbench_methods.ordering.matrices.vanilla.matrix_loss",
            lambda f, *a: 1.01 * f(*a),
        ),
        (
            SORTING,
            "lehmer",
            "permbench.ordering.training.step.lr_factor",
            lambda f, *a: 0.9 * f(*a),
        ),
        (
            SORTING,
            "sinkhorn",
            "permbench_methods.ordering.matrices.sinkhorn.log_sinkhorn",
            lambda f, x, k: f(x / 2, k),
        ),
        (
            SORTING,
            UNCONVERGED,
            "permbench_methods.ordering.matrices.gumbel.log_sinkhorn",
            lambda f, x, k: f(x, k + 1),
        ),
        (SORTING, "pairwise", "permbench_methods.shared.heads.ranks_of", lambda f, x: f(-x)),
        (
            ANTS,
            "fourier-nonadaptive",
            "permbench.symmetric.Clique.mix",
            lambda f, clique, a, b, p_swap: f(clique, a, b, 0.95 * p_swap),
        ),
    ],
    ids=["loss", "schedule", "sinkhorn", "rounds", "decoding", "fourier"],
)
def test_a_small_change_is_caught(monkeypatch, task, method, target, change):
    original = resolve_name(target)
    monkeypatch.setattr(target, lambda *arguments: change(original, *arguments))
    key, found = run(task, method)
    assert not agree(found, json.loads(STORED.read_bytes())[key])
