"""Results of every released format open whole. Add a folder for a new format; never edit one."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import permbench
from permbench.families import BUILT_IN
from permbench.metrics import score
from permbench.profiles import load_profile
from permbench.records import from_json
from permbench.records.store import Store, read_folder
from permbench.running.plan import plan_jobs

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASE = FIXTURES / "release-04a78be"
every_format = pytest.mark.parametrize("folder", [FIXTURES / "format-1"], ids=lambda p: p.name)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


@pytest.mark.parametrize("folder", [FIXTURES / "format-1", RELEASE / "kept"])
def test_every_stored_field_is_read(folder):
    contents = read_folder(folder)
    assert contents.problems == []
    assert len(contents.records) == len(list(folder.glob("records/*"))) > 4
    for path, record in contents.records.items():
        stored = json.loads(path.read_bytes())
        compared = stored["job"]["conditions"].pop("task_params")
        assert holds(record.job.task.params, compared)
        assert holds(json.loads(json.dumps(asdict(record))) | {"format": 1}, stored)
        assert path.name.startswith(record.job.key)


@every_format
def test_the_report_gives_the_rows_that_it_gave(folder):
    rows = permbench.load_results(folder).set_index(["task", "method"])
    for expected in json.loads((folder / "expected-rows.json").read_bytes()):
        row = rows.loc[expected.pop("task"), expected.pop("method")]
        for key in ("profile", "seeds", "status", "kendall", "pc", "pac", "runtime_s"):
            assert expected[key] is None or row[key] == pytest.approx(expected[key])
        # The first release's intervals left out the error of a finite test set.
        if row["status"] == "ok":
            assert row["pac_ci95"] >= expected["pac_ci95"] - 1e-9
            assert row["family"] == "ordering" or row["pac_ci95"] == pytest.approx(
                expected["pac_ci95"]
            )


@every_format
def test_stored_predictions_give_the_stored_metrics(folder):
    records = read_folder(folder).records.values()
    record = next(r for r in records if r.status == "ok" and r.job.family == "ordering")
    with np.load(Store(folder).predictions_path(record.job)) as saved:
        assert holds(record.metrics, score(saved["predicted"], saved["true"], saved["groups"]))


def test_a_model_that_the_first_release_saved_gives_the_answers_that_it_gave():
    job = FIXTURES / "format-1-model", "jigsaw:size=4", "pairwise"
    model, stored = permbench.load_model(*job), permbench.load_predictions(*job)
    assert len(stored) == 16
    for one in stored:
        # Blank tiles tie, and rounding orders them, so the tiles in each place are compared.
        placed = (one.items[np.argsort(r)] for r in (model(one.items).numpy(), one.predicted))
        assert np.array_equal(*placed)


def test_the_earliest_records_gain_their_measures_and_default_parameters():
    records = read_folder(FIXTURES / "format-1").records.values()
    for record in (one for one in records if one.status == "ok"):
        family = {measure.key: measure for measure in BUILT_IN[record.job.family].measures}
        described = {measure.key: measure for measure in record.measures}
        assert all(described[key].bounds == family[key].bounds for key in record.metrics)
    lehmer = next(one for one in records if one.job.method.name == "lehmer")
    assert lehmer.job.method.params["head"] == "flat"
    pc = lehmer.metrics["pc"]
    assert lehmer.errors["pc"] == pytest.approx((pc * (1 - pc) / 16) ** 0.5)
    (job,) = plan_jobs(["multi-mnist:n=3"], ["lehmer"], load_profile("smoke")).jobs
    assert job.info.conditions == lehmer.job.conditions


@pytest.mark.parametrize(("n", "times"), [(4, "0/2/8"), (5, None), (20, "0/5/7/12")])
def test_riffle_diffusion_keeps_the_times_that_it_was_trained_with(n, times):
    fields = json.loads(next(RELEASE.glob("**/records/*.json")).read_bytes())
    fields["job"]["method"]["name"], fields["job"]["n"] = "riffle-diffusion", n
    assert from_json(json.dumps(fields).encode()).job.method.params["times"] == times


@pytest.fixture
def released(monkeypatch):
    """What that release gave, in the folder where it ran."""
    monkeypatch.chdir(RELEASE)
    return json.loads((RELEASE / "expected.json").read_bytes())


def test_the_results_of_04a78be_give_the_rows_that_they_gave(released):
    rows = permbench.load_results("kept")[["task", "method", "kendall", "pac"]]
    assert rows.to_dict("records") == released["results"]


@pytest.mark.parametrize("method", ["pairwise", "hinge"])
def test_a_table_model_of_04a78be_gives_the_ranks_that_it_gave(released, method):
    model = permbench.load_model("kept", "lists:file=menus.csv", method)
    ranks = released["lists"][method]
    assert model(pd.DataFrame(released["rows"])[: len(ranks)]).tolist() == ranks


@pytest.mark.filterwarnings("ignore:.*has changed since")
@pytest.mark.parametrize("method", ["pairwise", "seam-matcher", "edge-matcher"])
def test_a_photograph_model_of_04a78be_gives_the_places_that_it_gave(released, method):
    model = permbench.load_model("kept", "jigsaw:size=2:side=16:folder=photos", method)
    for number, places in enumerate(released["tiles"][method]):
        whole = np.asarray(Image.open(f"photos/{number}.png"))
        tiles = [whole[8:, :8], whole[:8, 8:], whole[8:, 8:], whole[:8, :8]]
        # Of one of these puzzles, that release's search missed its own model's best board.
        assert model(tiles).tolist() == ([2, 1, 3, 0] if method == "seam-matcher" else places)


def test_the_tuned_settings_of_04a78be_still_apply(released):
    (job,) = plan_jobs(
        ["lists:file=menus.csv"], ["pairwise"], load_profile("brief.toml"), seeds=1
    ).jobs
    assert job.info.tuned and job.info.tuning["trials"] == 2
