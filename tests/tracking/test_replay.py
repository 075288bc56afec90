import json
import subprocess
import sys
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest

from permbench.errors import InvalidAnswer
from permbench.families.tracking import TrackingSettings
from permbench.tracking import replay
from permbench.tracking.events import draw_events, likelihood
from permbench.tracking.scene import build_scene
from permbench.tracking.scoring import score_labels
from permbench_methods.tracking.carry import Carry
from permbench_methods.tracking.exact import Exact
from permbench_tasks.ant_colonies import walk


def test_brier_equals_asking_the_tracker_in_every_frame(make_task, run):
    positions = walk(5, 500, "test", 0)
    positions[np.random.default_rng(0).random((500, 5)) < 0.3] = np.nan
    task = make_task(positions, reliability=0.8)
    events = draw_events(build_scene(task, "test"), task.params, 0, 0, "test")
    method, errors = Exact(5, params=None), []
    for frame in range(500):
        for _, a, b in events.mixes[events.mixes[:, 0] == frame]:
            method.mix(a, b, 0.5)
        for _, track, shown in events.observations[events.observations[:, 0] == frame]:
            method.observe(track, likelihood(5, shown, 0.8))
        for row, identity in zip(method.marginals(), events.truth[frame], strict=True):
            if not np.isnan(positions[frame, identity, 0]):
                errors.append(np.sum((row - np.eye(5)[identity]) ** 2))
    assert run(task, Exact).metrics["brier"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("params", [{"p_swap": 0}, {"p_swap": 1, "p_obs": 0}, {"p_obs": 1}])
def test_a_tracker_is_perfect_when_nothing_is_hidden(make_task, run, params):
    perfect = {"pac": 1, "pc": 1, "kendall": 1, "brier": 0, "idf1": 1, "switches": 0}
    assert run(make_task(**params), Carry).metrics == perfect


def test_the_predictions_give_the_metrics_again(make_task, run):
    outcome = run(make_task(), Exact)
    labels, truth, present, squared_error = outcome.predictions.values()
    brier = squared_error.sum() / present.sum()
    assert score_labels(labels, truth, present) | {"brier": brier} == outcome.metrics
    assert labels.dtype == np.uint8


def test_the_record_of_200_animals_is_small_json(make_task, run):
    fields = asdict(run(make_task(walk(200, 100, "test", 0)), Carry))
    del fields["predictions"]
    assert len(json.dumps(fields, allow_nan=False)) < 2500


def test_one_frame_without_events_is_scored(make_task, run):
    outcome = run(make_task([[[0, 0], [9, 9]]], p_obs=0), Carry)
    assert (outcome.metrics["pac"], outcome.details["obs_per_mix"]) == (1, None)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.full((6, 6), np.nan), "NaN"),
        (np.full((6, 6), -np.inf), "infinity"),
        (np.full((6, 6), 1e200), "overflow"),
        (np.ones((6, 6, 1)), r"shape \(6, 6\), not \(6, 6, 1\)"),
        (np.eye(6, dtype=complex), "complex"),
        ([[1], [1, 2]], "cannot read"),
        (None, "NoneType"),
    ],
)
def test_an_invalid_answer_fails_the_job_and_names_the_frame(make_task, run, answer, message):
    class Broken(Carry):
        def marginals(self):
            return answer if self.progress > 0.5 else super().marginals()

    with pytest.raises(InvalidAnswer, match=rf"At frame 3\d\d: .*{message}"):
        run(make_task(), Broken)


def test_a_tracker_that_overwrites_its_likelihood_changes_nothing(make_task, run):
    class Overwriting(Carry):
        def observe(self, track, likelihood):
            super().observe(track, likelihood)
            likelihood[:] = 7

    assert run(make_task(), Overwriting).metrics == run(make_task(), Carry).metrics


def test_runtime_is_mix_and_observe_without_first_use(make_task, run, monkeypatch):
    clock = SimpleNamespace(now=0, used=set())
    monkeypatch.setattr(replay, "clock", SimpleNamespace(seconds=lambda: clock.now))

    def spend(call, seconds):
        clock.now += seconds if call in clock.used else 10**9
        clock.used.add(call)

    class Slow(Carry):
        def warm_up(self):
            spend("warm_up", 10**9)

        def mix(self, a, b, p_swap):
            spend("mix", 1000)

        def observe(self, track, likelihood):
            spend("observe", 1)

        def marginals(self):
            spend("marginals", 0.5)
            return np.eye(self.n)

    outcome = run(make_task(), Slow)
    mixes, observations = outcome.details["encounters"], outcome.details["observations"]
    assert outcome.timings["runtime_s"] == 1000 * mixes + observations
    assert 0 < outcome.timings["marginals_s"] <= 0.5 * (mixes + observations + 1)


def test_cliques_are_averaged_over_frames_and_logs_become_curves(make_task, run):
    class Grouped(Carry):
        def clique_sizes(self):
            return [4, 2] if self.progress < 0.5 else [2, 2, 1, 1]

        def observe(self, track, likelihood):
            self.log("late", self.progress >= 0.5)
            self.log("pac", 7)
            self.log("broken", np.nan)

    outcome = run(make_task(p_obs=1), Grouped)
    metrics = [outcome.metrics[key] for key in ("cliques", "clique_size", "largest_clique")]
    assert metrics == [3, 2.25, 4]
    assert outcome.curves["late"] == [[30 * point, point > 10] for point in range(1, 21)]
    assert outcome.curves.keys() == {"pac", "brier", "late", "own pac"}


def test_the_seed_alone_decides_a_trackers_random_numbers(make_task, run):
    class Guessing(Carry):
        def marginals(self):
            return self.rng.random((6, 6)) + np.random.random((6, 6))

    first, again, other = (run(make_task(p_swap=0), Guessing, seed=s).metrics for s in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(("frames", "quarter"), [(1500, 375), (0, 1125), (1, 1)])
def test_a_tuning_trial_replays_its_share_of_the_frames(frames, quarter):
    assert (
        Carry.family.runner.trial_settings(TrackingSettings("full", frames), 0.25).frames == quarter
    )


def test_importing_the_family_and_its_plugins_loads_no_heavy_library():
    code = (
        "import sys, permbench_tasks.ants\n"
        "from permbench_methods.tracking import belief_matrix, carry, exact, particle\n"
        "print({'torch', 'numba', 'scipy', 'pandas', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
