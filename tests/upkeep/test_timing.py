"""`permbench time`, under a clock that only the method moves."""

import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from permbench.board import load_board
from permbench.records import to_json
from permbench.records.store import read_folder
from permbench.records.timings import read_timings

SERIAL = ("--executor", "serial")
TICKING = """
import time
import torch
from permbench.ordering import OrderingMethod, ranks_of

class Ticking(OrderingMethod):
    name = "ticking"

    def __init__(self, n, width, *, params):
        super().__init__(n, width, params=params)
        self.head = torch.nn.Linear(width, 1)

    def loss(self, features, ranks):
        time.ticks[0] += 1 + 2 * self.progress
        return self.head(features).square().mean() * 0 + 1

    def predict(self, features):
        time.ticks[0] += 0.25 * len(features)
        return ranks_of(self.head(features)[..., 0])
"""


@pytest.fixture
def ran(cli, workdir, ticks):
    """Runs a task with a method whose steps take 1 to 3 s, and whose answers take 0.25 s."""
    Path("ticking.py").write_text(TICKING)
    Path("toy.toml").write_text('extends = "smoke"\n[ordering]\nsteps = 120\ntest_size = 700\n')

    def run(task="multi-mnist:n=3", *more):
        arguments = "--profile", "toy.toml", "--task", task, "--method", "ticking.py", *more
        assert cli("run", *arguments, "--out", "out", *SERIAL)[0] == 0
        return rows()

    return run


def rows(**options):
    return load_board([Path("out")], **options).rows


def as_if_from_a_gpu():
    for path, one in read_folder(Path("out")).records.items():
        timings = dict.fromkeys(one.timings, 0.5)
        path.write_bytes(to_json(replace(one, timings=timings, provenance={"device": "H100"})))


@pytest.mark.parametrize("task", ["multi-mnist:n=3", "lists:file=table.csv"])
def test_it_scales_to_the_whole_job_even_one_that_stops_early(cli, ran, task):
    lines = (f"{at // 3},{at % 3 + 1},{at * 7 % 11}\n" for at in range(300))
    Path("table.csv").write_text("list,rank,size\n" + "".join(lines))
    (whole,) = ran(task)
    assert (whole.scores["train_s"][0] < 100) == ("lists" in task)
    as_if_from_a_gpu()
    assert cli("time", "out")[0] == 0
    (timed,) = rows()
    for key in ("runtime_s", "train_s", "inference_s"):
        assert timed.scores[key][0] == pytest.approx(whole.scores[key][0], rel=0.02)
    assert timed.hardware == whole.hardware and "job_s" not in timed.scores
    assert timed.scores["kendall"] == whole.scores["kendall"]
    assert "scaled from a sample" in cli("report", "out", "--format", "markdown")[1]


@pytest.mark.parametrize(("runtime_s", "seeds"), [(0.2, 2), (60.0, 1)])
def test_a_short_job_that_is_slow_to_load_gets_two_seeds(cli, ran, monkeypatch, runtime_s, seeds):
    def slowly(job, record):
        time.sleep(0.6)
        return {"runtime_s": runtime_s}

    ran("multi-mnist:n=3", "--seeds", "3")
    monkeypatch.setattr("permbench.upkeep.timing._ENOUGH_S", 0.5)
    monkeypatch.setattr("permbench.upkeep.timing._seconds", slowly)
    assert cli("time", "out")[0] == 0
    (timing,) = read_timings(Path("out")).values()
    assert len(timing.seconds) == seeds


def test_a_row_that_was_tested_on_another_task_is_timed_on_that(cli, ran):
    Path("ticking.py").write_text(
        TICKING.replace("    name =", "    any_length = True\n    name =")
    )
    whole = ran("multi-mnist:n=3", "--test-on", "multi-mnist:n=4")
    assert cli("time", "out")[0] == 0 and len(whole) == 2
    for before, after in zip(whole, rows(), strict=True):
        assert after.scores["runtime_s"] == pytest.approx(before.scores["runtime_s"], rel=0.02)
        assert after.timing


def test_it_resumes_but_takes_the_times_of_other_hardware_again(cli, ran):
    ran()
    assert "Timing 1 row" in cli("time", "out")[2]
    assert "Timing 0 rows" in cli("time", "out")[2]
    assert "Timing 1 row" in cli("time", "out", "--force")[2]
    content = json.loads(Path("out/timings.json").read_text())
    next(iter(content["cells"].values()))["machine"]["cpu"] = "another"
    Path("out/timings.json").write_text(json.dumps(content))
    assert rows()[0].hardware.startswith("another")
    assert "Timing 1 row" in cli("time", "out")[2]


def test_edited_code_is_not_timed_and_its_new_records_do_not_get_the_old_times(cli, ran):
    ran()
    cli("time", "out")
    Path("ticking.py").write_text(TICKING.replace("0.25", "0.5"))
    status, _, said = cli("time", "out", "--force")
    assert status == 1 and "have changed. Run it again first" in said
    assert ran()[0].timing is None


def test_a_damaged_file_names_its_cure(cli, ran):
    ran()
    Path("out/timings.json").write_text('{"format": 1, "cells": {"a": {}}}')
    status, _, said = cli("report", "out")
    assert status == 2 and "Delete it, and run `permbench time` again" in said


def test_published_rivals_are_timed_into_the_users_folder(cli, workdir, monkeypatch):
    monkeypatch.setattr("permbench.board.loading.published_root", lambda: Path("shipped"))
    run = "run", "--profile", "smoke", "--task", "ants:p_obs=0.05:reliability=1", *SERIAL
    cli(*run, "--method", "belief-matrix", "--out", "shipped/smoke")
    cli(*run, "--method", "carry", "--out", "out")
    assert cli("time", "out", "--published")[0] == 0
    assert {row.source for row in rows(published=True) if row.timing} == {"local", "published"}
    assert not Path("shipped/smoke/timings.json").exists()
