from datetime import UTC, datetime
from types import SimpleNamespace

import pytest


def record(label, finished, **timings):
    job = SimpleNamespace(task=SimpleNamespace(label=label))
    stamp = datetime.fromtimestamp(finished, UTC).isoformat()
    return SimpleNamespace(job=job, finished=stamp, timings=timings)


def test_the_shares_of_a_run_are_those_worked_out_by_hand(load):
    scaling = load("scaling")
    records = [
        record("sort", 1045, job_s=40, train_s=33, runtime_s=35),
        record("track", 1038, job_s=30, runtime_s=28),
    ]
    shares = scaling.shares(scaling.Run(2, 1000, 50, records), scaling.DataCosts(1, {"sort": 3}))
    assert list(shares.values()) == pytest.approx([0.58, 0.03, 0.1, 0.02, 0.07, 0.1, 0.1])
