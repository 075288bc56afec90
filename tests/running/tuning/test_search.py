import json
from collections import Counter
from importlib.resources import files

import pytest

import permbench
from permbench.ordering import LogUniform
from permbench.plugins import tuned
from permbench.profiles import load_profile
from permbench.records.store import read_folder
from permbench.running.plan import plan_jobs
from permbench.running.tuning.choice import finalists, winner
from permbench.running.tuning.space import trial_points

FICKLE = """
from dataclasses import dataclass
from permbench.ordering import Batch, OrderingMethod, OrderingTask, ranks_of
import torch

class Numbers(OrderingTask):
    name, n = "numbers", 4
    def sample(self, split, count, generator):
        assert split != "test"
        values = torch.rand(count, 4, generator=generator)
        return Batch.sorted_by(values, values[..., None])
    def make_encoder(self, item_shape):
        return torch.nn.BatchNorm1d(1)

class Fickle(OrderingMethod):
    name = "fickle"
    search_space = {"sign": (-1, 0, 1)}
    @dataclass(frozen=True)
    class Params:
        sign: int = -1
        other: int = 0
    def loss(self, features, ranks):
        return 0 * features.sum() / self.params.sign
    def predict(self, features):
        return ranks_of(self.params.sign * features[..., 0])
"""
SIZES = """name, grid, tune_at = "numbers", {"n": (4, 5, 6)}, ({"n": 4},)
    @dataclass(frozen=True)
    class Params:
        n: int = 4
    n = property(lambda self: self.params.n)"""
TUNE = (
    "tune",
    "--task",
    "fickle.py",
    "--method",
    "fickle.py",
    "--profile",
    "smoke",
    "--executor",
    "serial",
)


def planned(method, profile="smoke"):
    (job,) = plan_jobs(["fickle.py"], [method], load_profile(profile), seeds=1).jobs
    return job.info.method.label, job.info.method.params["sign"], job.info.tuned


@pytest.fixture(autouse=True)
def fickle(workdir):
    (workdir / "fickle.py").write_text(FICKLE)


@pytest.mark.slow
def test_tuning_finds_the_best_on_validation_data_and_run_uses_it(cli, workdir):
    assert planned("fickle.py") == ("fickle", -1, False)
    assert cli(*TUNE)[0] == 0
    trials = read_folder(workdir / "runs/tuning/smoke").records.values()
    assert {record.status for record in trials} == {"ok", "failed"}
    budgets = Counter((r.job.split, r.job.conditions["steps"], r.job.seed) for r in trials)
    assert budgets == {("validation", 1, 0): 8, ("validation", 4, 1): 3}

    assert planned("fickle.py") == ("fickle", 1, True)
    assert planned("fickle.py:sign=-1") == ("fickle:sign=-1", -1, False)
    assert planned("fickle.py:other=2") == ("fickle:other=2", 1, False)
    assert planned("fickle.py", "paper") == ("fickle", -1, None)

    before = (workdir / "permbench-tuned.json").read_text()
    again = cli(*TUNE)[2]
    assert f"reused {sum(record.status == 'ok' for record in trials) - 3}" in again
    assert "reused 3" in again
    assert (workdir / "permbench-tuned.json").read_text() == before


@pytest.mark.parametrize(("spoilt_at", "sign"), [("n == 6", -1), ("long", -1), ("n == 5", 1)])
def test_a_setting_that_wins_only_short_or_small_trials_is_dropped(workdir, spoilt_at, sign):
    source = FICKLE.replace('name, n = "numbers", 4', SIZES).replace("count, 4,", "count, self.n,")
    source = source.replace(
        "        return 0 * features.sum() / self.params.sign",
        "        self.steps = getattr(self, 'steps', 0) + 1\n        return 0 * features.sum()",
    ).replace(
        "        return ranks_of(self",
        "        n, long = self.n, getattr(self, 'steps', 0) > 1\n"
        f"        features = -features if {spoilt_at} else features\n"
        "        return ranks_of(self",
    )
    (workdir / "fickle.py").write_text(source)
    (row,) = permbench.tune("fickle.py", "fickle.py", profile="smoke", executor="serial").iloc
    assert row["chosen"]["sign"] == sign and row["confirmed"] == 1
    assert (row["confirmed_untuned"] == 1) == (sign == -1)


@pytest.mark.parametrize(
    ("scores", "sign", "expected"),
    [
        ([0.5, 0.6, 0.4, 0.8, 0.7], 1, [0, 3, 4]),
        ([0.5, 0.6, 0.4, 0.8, 0.7], -1, [0, 2]),
        ([0.5, 0.5, None, 0.4], 1, []),
        ([None, 0.1, None], 1, [0, 1]),
        ([None, None], 1, []),
    ],
)
def test_only_the_two_best_that_beat_the_defaults_are_confirmed(scores, sign, expected):
    assert finalists(scores, sign) == expected


@pytest.mark.parametrize(
    ("scores", "confirmed", "expected"),
    [
        ([0.5, 0.7, 0.6], {0: 0.8, 1: 0.2, 2: 0.9}, 2),
        ([0.5, 0.7, 0.6], {0: 0.8, 1: 0.8, 2: None}, 0),
        ([0.5, 0.7], {0: None, 1: 0.1}, 1),
        ([0.5, 0.7], {0: None, 1: None}, 0),
        ([None, 0.6, 0.7], {0: None, 2: None, 1: None}, 2),
        ([0.5, 0.4], {}, 0),
        ([None, None], {}, None),
    ],
)
def test_the_defaults_stay_unless_they_are_beaten_at_full_length(scores, confirmed, expected):
    assert winner(scores, confirmed, 1) == expected


def test_a_typed_parameter_is_held_fixed(workdir):
    frame = permbench.tune("fickle.py:sign=1", "fickle.py", profile="smoke", executor="serial")
    assert frame["method"].tolist() == ["fickle:sign=1"] and list(frame["chosen"][0]) == ["lr"]
    assert planned("fickle.py:sign=1")[2] and not planned("fickle.py")[2]


def test_a_damaged_settings_file_is_named_and_kept(cli, workdir):
    (workdir / "permbench-tuned.json").write_text(json.dumps({"format": 1}))
    status, _, err = cli(*TUNE)
    assert status == 2 and "permbench-tuned.json is damaged" in err


def test_every_method_tries_the_same_learning_rates_across_the_range():
    alone = trial_points({"lr": LogUniform(1e-7, 1)}, {"lr": 0.5}, 8)
    mixed = trial_points({"lr": LogUniform(1e-7, 1), "k": (1, 2)}, {"lr": 0.5, "k": 1}, 8)
    assert [point["lr"] for point in alone] == [point["lr"] for point in mixed]
    assert sorted(point["lr"] for point in alone[1:]) == pytest.approx(
        [3.2 * 10.0**k for k in range(-7, 0)]
    )


@pytest.mark.parametrize("profile", ["quick", "standard"])
def test_every_built_in_method_ships_tuned(profile):
    jobs = plan_jobs(["multi-mnist", "jigsaw", "ants"], [], load_profile(profile), seeds=1).jobs
    built_in = (job for job in jobs if job.method_source.built_in and not job.skip)
    assert {job.info.method.label for job in built_in if job.info.tuned is False} == set()


def test_shipped_settings_are_the_defaults_or_beat_them_in_both_rounds():
    entries = tuned.read(files("permbench_methods") / tuned.FILE_NAME)
    changed = [one for one in entries if one.chosen != one.search["trials"][0]["params"]]
    assert changed
    for entry in changed:
        sign = {"pac": 1, "kendall": 1, "brier": -1, "nll": -1, "gap": -1}[entry.search["metric"]]
        for trials in (entry.search["trials"], entry.search["confirmation"]["trials"]):
            chosen = next(one for one in trials if one["params"] == entry.chosen)
            assert sign * chosen["score"] > sign * trials[0]["score"], entry.key


def test_settings_reach_only_profiles_that_extend_theirs_with_the_same_encoder(cli, workdir):
    cli(*TUNE)
    (workdir / "longer.toml").write_text('extends = "smoke"\n[ordering]\nsteps = 8')
    (workdir / "larger.toml").write_text('extends = "smoke"\n[ordering]\nencoder = "paper"')
    signs = [planned("fickle.py", name)[1] for name in ("longer.toml", "larger.toml", "quick")]
    assert signs == [1, -1, -1]


@pytest.mark.slow
def test_a_larger_tuning_budget_is_marked(cli, workdir):
    (workdir / "fickle.py").write_text(FICKLE.replace('split != "test"', "split"))
    for budget, marked in (("8", False), ("12", True)):
        cli(*TUNE, "--trials", budget)
        assert ("extra tuning" in cli("run", *TUNE[1:])[1]) == marked
