import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from permbench.board import load_board
from permbench.board.validation import validate
from permbench.metric_bounds import impossibilities
from permbench.metrics import score
from permbench.report import render

SCORES = [0.5, 0.51, 0.52]


@pytest.fixture(autouse=True)
def board(publish, seeds):
    publish(seeds("old", SCORES) + seeds("old", SCORES, task="multi-mnist:n=9"))


def test_a_sound_submission_passes_and_is_told_what_it_has_not_run(tmp_path, save, seeds):
    verdict = validate(save(tmp_path / "run", seeds("mine", SCORES)))
    assert verdict.faults == []
    assert "no result on 1 of the 2 tasks of sorting" in verdict.remarks[0]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"conditions": {"steps": 9000}}, "steps: 9000 here, 3000 published"),
        ({"profile": "lab"}, "Run it with --profile standard"),
        ({"profile": "quick", "task": "multi-mnist:n=4"}, "Run it with --profile standard"),
        ({"metrics": {"kendall": 1.5}}, "kendall is 1.5, outside -1 to 1"),
        ({"metrics": {"pc": 0.6}}, "PC 0.600 is above PAC"),
        ({"metrics": {"pac": 0.95}}, "allows a PAC of at most"),
        ({"metrics": {"pac_strict": 0.6}}, "pac_strict is above pac"),
        ({"details": {"cache": "kept in /home/ada/cache"}}, "private path /home/ada/cache"),
        ({"details": {"cache": r"C:\Users\ada"}}, "private path C:"),
        ({"provenance": {}}, "does not give its device"),
        ({"timings": {}}, "has no runtime_s"),
        ({"status": "failed", "reason": "boom"}, "is failed (boom)"),
        ({"status": "skipped"}, "is skipped without a reason"),
    ],
)
def test_each_kind_of_fault_is_named(tmp_path, save, seeds, change, fault):
    faults = validate(save(tmp_path / "run", seeds("mine", SCORES, **change))).faults
    assert any(fault in found for found in faults), faults


def test_a_gap_in_the_paper_board_may_be_filled(tmp_path, save, seeds):
    mine = seeds("mine", SCORES, profile="paper", conditions={"steps": 10_000})
    assert validate(save(tmp_path / "run", mine)).faults == []


def test_relative_paths_and_addresses_are_not_private(tmp_path, save, seeds):
    details = {"notes": ["./methods/mine.py", "https://example.org/a/b", "1/n or n/2", "a / b"]}
    assert validate(save(tmp_path / "run", seeds("mine", SCORES, details=details))).faults == []


@pytest.mark.parametrize(
    ("kept", "fault"), [([0, 1], "lacks seed 2"), ([0, 1, 2, 7], "lacks seed 3")]
)
def test_seeds_must_be_complete_and_without_gaps(tmp_path, save, record, kept, fault):
    (found,) = validate(save(tmp_path / "run", [record("mine", seed=k) for k in kept])).faults
    assert fault in found
    assert found.endswith(f"--profile standard --seeds {max(3, len(kept))}")


def test_renamed_and_truncated_files_are_faults(tmp_path, save, seeds):
    folder = save(tmp_path / "run", seeds("mine", SCORES))
    next(folder.glob("records/*")).rename(folder / "records/renamed.json")
    (folder / "records/cut.json").write_text("{")
    cut, renamed = validate(folder).faults
    assert "cut.json is damaged" in cut
    assert "renamed.json: was renamed" in renamed


def test_metrics_are_scored_again_from_predictions(tmp_path, save, seeds):
    true = np.tile(np.arange(5), (2, 1))
    predicted = np.array([[0, 1, 2, 3, 4], [1, 0, 2, 3, 4]])
    right = {"kendall": 0.9, "pc": 0.5, "pac": 0.8}
    right |= {f"{key}_strict": value for key, value in right.items()}
    records = [replace(one, metrics=right) for one in seeds("mine", SCORES)]
    records[1] = replace(records[1], metrics=right | {"kendall": 0.85, "kendall_strict": 0.85})
    folder = save(tmp_path / "run", records)
    (folder / "predictions").mkdir()
    paths = [folder / "predictions" / f"{one.job.key}.npz" for one in records]
    for path in paths:
        np.savez(path, predicted=predicted, true=true, groups=true)
    paths[2].write_bytes(paths[2].read_bytes()[:100])
    wrong, _, damaged = validate(folder).faults
    assert "kendall is 0.850000, but its predictions score 0.900000" in wrong
    assert "are damaged" in damaged


def test_predictions_of_too_few_sequences_are_named(tmp_path, save, seeds):
    folder = save(tmp_path / "run", mine := seeds("mine", SCORES, conditions={"test_size": 3}))
    true = np.tile(np.arange(5), (2, 1))
    (folder / "predictions").mkdir()
    np.savez(folder / f"predictions/{mine[0].job.key}.npz", predicted=true, true=true, groups=true)
    assert any("have 2 sequences, not 3" in fault for fault in validate(folder).faults)


@pytest.mark.parametrize(
    ("task", "edit", "fault"),
    [
        ("multi-mnist:n=5", lambda one: one["metrics"].pop("pc_strict"), "has no pc_strict"),
        ("ants:p_obs=0.01", lambda one: one["metrics"].pop("brier"), "has no brier"),
        ("ants:p_obs=0.01", lambda one: one["metrics"].update(brier=1646), "1646, outside 0 to 2"),
        ("multi-mnist:n=5", lambda one: one["job"].update(tuning={"trials": 8}), "tuning entry"),
    ],
)
def test_an_edited_record_is_named_and_breaks_no_report(tmp_path, save, seeds, task, edit, fault):
    folder = save(tmp_path / "run", seeds("mine", SCORES, task=task))
    path = max(folder.glob("records/*"))
    edit(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    assert any(path.name in found and fault in found for found in validate(folder).faults)
    assert "mine" in render(load_board([folder]))


@given(st.integers(2, 5), st.randoms(use_true_random=False))
def test_real_answers_never_break_a_bound(n, generator):
    orders = list(permutations(range(n)))
    predicted = [generator.choice(orders[: generator.choice([1, 2, 120])]) for _ in range(4)]
    groups = [[generator.randrange(2 * n) for _ in range(n)] for _ in range(4)]
    for ties in (None, groups):
        assert impossibilities(score(predicted, [orders[0]] * 4, ties), n, 1e-9) == []


@pytest.mark.parametrize(
    ("scores", "weights", "enough"),
    [([0.5, 0.5], 0, True), ([0.5], 0, False), ([0.5, 0.51], 0, False), ([0.5, 0.5], 9, False)],
)
def test_two_seeds_do_for_an_untrained_method_if_they_agree(
    tmp_path, save, seeds, scores, weights, enough
):
    mine = seeds("mine", scores, details={"weights": weights})
    faults = validate(save(tmp_path / "run", mine)).faults
    assert any("lacks seed" in fault for fault in faults) != enough


def test_a_tracker_needs_as_many_seeds_as_the_board_has(tmp_path, save, seeds, publish):
    task = "ants:p_obs=0.01"
    publish(seeds("old", np.linspace(0.4, 0.6, 30).tolist(), task=task))
    (fault,) = validate(save(tmp_path / "run", seeds("mine", SCORES, task=task))).faults
    assert "lacks seed 3, 4, 5 and 24 more" in fault and fault.endswith("--seeds 30")


def test_one_record_copied_to_three_seeds_is_named(tmp_path, save, record):
    one = record("mine")
    copies = [replace(one, job=replace(one.job, seed=seed)) for seed in range(3)]
    (fault,) = validate(save(tmp_path / "run", copies)).faults
    assert "seeds 0, 1, 2 have the same metrics and times" in fault


def test_predictions_with_an_invented_truth_are_named(tmp_path, save, seeds, publish):
    publish(seeds("old", SCORES, examples=[{"index": 1, "true": [4, 2, 0, 1, 3]}]))
    perfect = {key + end: 1.0 for key in ("kendall", "pc", "pac") for end in ("", "_strict")}
    folder = save(tmp_path / "run", mine := seeds("mine", SCORES, metrics=perfect))
    (folder / "predictions").mkdir()
    for one, second in zip(mine, ([4, 2, 0, 1, 3], [0, 1, 2, 3, 4]), strict=False):
        true = np.array([[1, 0, 2, 3, 4], second])
        np.savez(folder / f"predictions/{one.job.key}.npz", predicted=true, true=true, groups=true)
    (fault,) = validate(folder).faults
    assert "seed1" in fault and "`true` is not the test set's: sequence 1" in fault


def test_a_gap_that_the_length_does_not_allow_is_named(tmp_path, save, seeds, publish):
    def tours(method, gap, length):
        return seeds(method, SCORES, task="tsp:n=20", metrics={"gap": gap, "length": length})

    publish(tours("old", 0.0145, 3.8886))
    assert validate(save(tmp_path / "sound", tours("mine", 0.176, 4.508))).faults == []
    fault = validate(save(tmp_path / "run", tours("mine", 0.0, 3.8886))).faults[0]
    assert "gap is 0.0000, but its length of 3.8886 is 0.0145 above the optimum" in fault
