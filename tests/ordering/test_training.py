import io
import random

import numpy as np
import pytest
import torch
from torch import nn

from permbench.errors import InvalidAnswer
from permbench.families import Context
from permbench.ordering import OrderingMethod, encoders, ranks_of
from permbench.ordering.training.loop import Training
from permbench.profiles import load_profile
from permbench.running.plan import plan_jobs

TASK = "multi-mnist:n=4"


class Plain(OrderingMethod):
    name = "plain"

    def __init__(self, n, width, *, params):
        super().__init__(n, width, params=params)
        self.head = nn.Linear(width, 1)

    def loss(self, features, ranks):
        return (self.head(features).squeeze(-1) - ranks).square().mean()

    def predict(self, features):
        return ranks_of(self.head(features).squeeze(-1))


class Hooked(Plain):
    """Anneals, samples, averages its weights, and brings an encoder and an optimiser."""

    stochastic = True
    die_at = None

    def make_encoder(self, item_shape):
        return nn.Sequential(nn.Flatten(), nn.Linear(np.prod(item_shape), 7), nn.Dropout(0.1))

    def make_optimizer(self, parameters, lr):
        self.updates, self.average = 0, torch.zeros_like(self.head.weight)
        self.optimizer = torch.optim.SGD(parameters, lr / 100, momentum=0.9)
        return self.optimizer

    def loss(self, features, ranks):
        temperature = 1 - self.progress
        self.log("temperature", temperature)
        self.log("lr", self.optimizer.param_groups[0]["lr"])
        noise = torch.randn_like(features) * (random.random() + np.random.rand())
        return super().loss(features + temperature * noise, ranks)

    def after_step(self):
        self.updates += 1
        self.average = self.average + (self.head.weight - self.average) / self.updates
        self.log("updates", self.updates)
        if self.updates == self.die_at:
            raise KeyboardInterrupt

    def predict(self, features):
        return ranks_of(features @ self.average[0] + 0.01 * torch.randn(features.shape[:2]))


def same(one, other):
    predictions = (one.predictions["predicted"] == other.predictions["predicted"]).all()
    return predictions and one.curves == other.curves


def test_every_hook_works_and_is_marked(train):
    outcome = train(TASK, Hooked, steps=21, schedule="constant")
    assert outcome.marks == ["own encoder", "own optimiser"]
    assert outcome.details["weights"] == (28 * 112 + 1) * 7 + 8
    assert outcome.curves["temperature"][0] == [2, 0.95]
    assert outcome.curves["temperature"][-1] == [21, 0]
    assert outcome.curves["updates"][-1] == [21, 21]
    assert outcome.curves["lr"][-1] == [21, 1e-4]
    assert train(TASK, Plain).marks == []


def test_a_warm_up_rises_and_then_stays(train):
    rates = dict(train(TASK, Hooked, steps=20, schedule="warm-up").curves["lr"])
    expected = [1 / 6, 3 / 6, 5 / 6] + [1] * 17
    assert [rates[step + 1] / 1e-4 for step in range(20)] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("change", "survives"), [("", True), ('schedule = "constant"', False)])
def test_the_paper_profile_keeps_its_encoder_alive(tmp_path, change, survives):
    path = tmp_path / "mine.toml"
    path.write_text(f'extends = "paper"\n[ordering]\ndata = "offline"\nbatch = 8\n{change}')
    (job,) = plan_jobs(["multi-mnist:n=5"], ["lehmer"], load_profile(str(path)), seeds=1).jobs
    job.datasets[0].fetch()
    task, (method, params, options) = job.build_task(), job.load_method()
    training = Training(task, method, params, Context(0, "validation", options))
    for step in range(10):
        training.stepper.step(step)
    numbers = task.sample("validation", 8, torch.Generator().manual_seed(0)).items.flatten(0, 1)
    alive = (training.model.encoder(numbers) > 0).any(dim=0).sum()
    assert (alive > 45) == survives


def test_a_seed_decides_the_result_but_not_the_test_set(train):
    first, again, other = (train(TASK, Hooked, seed=seed) for seed in (0, 0, 1))
    assert same(first, again) and not same(first, other)
    assert (first.predictions["true"] == other.predictions["true"]).all()
    assert (
        train(TASK, Hooked, split="test").predictions["true"] != first.predictions["true"]
    ).any()


def test_a_seed_gives_every_method_the_same_encoder_and_data(train):
    seen = []

    class Watcher(Plain):
        def loss(self, features, ranks):
            seen.append((features.detach(), ranks))
            return super().loss(features, ranks)

    class Greedy(Watcher):
        def __init__(self, n, width, *, params):
            super().__init__(n, width, params=params)
            self.more = nn.Linear(100, 100)

        def loss(self, features, ranks):
            return super().loss(features, ranks) + torch.rand(())

    train(TASK, Watcher, steps=2)
    train(TASK, Greedy, steps=2)
    assert seen[0][0].equal(seen[2][0]) and seen[1][1].equal(seen[3][1])


def test_an_interrupted_job_resumes_to_the_same_result(train, tmp_path, monkeypatch, capsys):
    settings = {"steps": 60, "select_every": 20, "checkpoint_every_s": 0}
    undisturbed = train(TASK, Hooked, **settings)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Hooked, "die_at", 32)
        train(TASK, Hooked, checkpoint=tmp_path / "state", **settings)
    assert same(train(TASK, Hooked, checkpoint=tmp_path / "state", **settings), undisturbed)
    assert "Resumed from step 30" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named_and_training_starts_again(train, tmp_path, capsys):
    (tmp_path / "state").write_bytes(b"PK\x03\x04 cut short")
    assert same(train(TASK, Plain, checkpoint=tmp_path / "state"), train(TASK, Plain))
    assert "of no use" in capsys.readouterr().err


def test_state_that_cannot_be_read_gives_no_checkpoint(train, tmp_path, capsys):
    class Private(Plain):
        def after_step(self):
            self.counter = (k for k in range(3))

    train(TASK, Private, checkpoint=tmp_path / "state", checkpoint_every_s=0)
    assert not (tmp_path / "state").exists()
    assert "no checkpoint: cannot pickle 'generator'" in capsys.readouterr().err


def test_the_best_validated_weights_are_tested(train):
    class Forgetful(Plain):
        def after_step(self):
            if self.progress == 1:
                self.head.weight.neg_()

    outcome = train(
        "multi-mnist:n=2", Forgetful, steps=60, select_every=20, batch=64, test_size=200
    )
    step, best = max(outcome.curves["validation pc5"], key=lambda point: point[1])
    assert outcome.details["tested_step"] == step < 60
    assert outcome.metrics["pc_strict"] == best > 0.6


@pytest.mark.parametrize(
    ("hook", "answer", "message"),
    [
        ("predict", lambda f: ranks_of(f[..., 0])[..., None], r"shape \(batch, n\)"),
        ("predict", lambda f: f[..., 0] * torch.nan, "NaN"),
        ("predict", lambda f: f[..., 0], "integer ranks"),
        ("predict", lambda f: torch.zeros(f.shape[:2], dtype=int), "no permutation"),
        ("predict", lambda f: None, "not NoneType"),
        ("loss", lambda f: f.sum() * torch.inf, "loss was NaN or infinite"),
        ("loss", lambda f: f.sum(-1), "scalar"),
    ],
)
def test_a_bad_answer_fails_the_job_and_says_why(train, hook, answer, message):
    broken = type("Broken", (Plain,), {hook: lambda self, features, *_: answer(features)})
    with pytest.raises(InvalidAnswer, match=message):
        train(TASK, broken)


@pytest.mark.parametrize("task", [TASK, "jigsaw:size=2", "jigsaw:size=4"])
def test_a_method_that_ignores_its_input_scores_at_chance(train, task):
    class Blind(OrderingMethod):
        def loss(self, features, ranks):
            return torch.zeros(())

        def predict(self, features):
            return torch.arange(self.n).expand(len(features), -1)

    outcome = train(task, Blind, test_size=2000)
    assert outcome.metrics == pytest.approx(outcome.chance, abs=0.035)
    assert outcome.chance["pac_strict"] == pytest.approx(
        1 / outcome.predictions["true"].shape[1], abs=0.01
    )


def test_bfloat16_is_recorded_and_leaves_features_in_float32(train):
    class Strict(Plain):
        def loss(self, features, ranks):
            assert features.dtype == torch.float32
            return super().loss(features, ranks)

    outcome = train(TASK, Strict, precision="bfloat16")
    assert outcome.details["precision"] == "bfloat16"
    assert outcome.curves != train(TASK, Strict).curves


def test_the_papers_encoder_computes_what_its_stock_form_does():
    ours = encoders.paper((1, 28, 112), (32, 64))
    first, second, linear = (m for m in ours if isinstance(m, nn.Conv2d | nn.Linear))
    images = maps = torch.randn(3, 1, 28, 112)
    for convolution in (first, second):
        maps = nn.functional.max_pool2d(nn.Conv2d.forward(convolution, maps).relu(), 2)
    assert maps.shape[1:] == (64, 7, 28)
    torch.testing.assert_close(ours(images), linear(maps.permute(0, 2, 3, 1).flatten(1)).relu())


def test_a_solver_without_weights_runs_on_raw_pixels(train):
    class ByInk(OrderingMethod):
        def make_encoder(self, item_shape):
            return nn.Flatten()

        def loss(self, features, ranks):
            return torch.zeros(())

        def predict(self, features):
            assert self.width == features.shape[2] == 28 * 112
            return ranks_of(features.sum(-1))

    assert train(TASK, ByInk).details["weights"] == 0


def test_selection_also_restores_what_a_method_keeps_in_attributes(train):
    outcome = train("multi-mnist:n=2", Hooked, steps=3, select_every=1, keep_weights=True, lr=1e-9)
    kept = torch.load(io.BytesIO(outcome.weights))
    assert kept["plain"]["method.updates"] == outcome.details["tested_step"] < 3
