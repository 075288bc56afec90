"""`permbench board` on a toy board, with real jobs."""

import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from permbench.board import load_board
from permbench.board.published import published_root
from permbench.plugins import tuned
from permbench.records import to_json
from permbench.records.store import read_folder
from permbench.upkeep import filling, timing
from permbench.upkeep.packs import read_whole, replace_records

SERIAL = ("--executor", "serial")
CARRY = (
    '[[cells]]\nprofile = "smoke"\ntasks = ["ants:p_obs=0.05:reliability=1"]\nmethods = ["carry"]\n'
)


@pytest.fixture
def declare(workdir):
    (workdir / "results").mkdir()
    shutil.copy(published_root() / "claims.toml", workdir / "results")
    return (workdir / "results/board.toml").write_text


def rows(folder="results"):
    return [(row.method, len(row.records)) for row in load_board([Path(folder)]).rows]


def with_method(record, **change):
    return replace(record, job=replace(record.job, method=replace(record.job.method, **change)))


def files():
    return {path: path.stat().st_mtime_ns for path in Path("results").rglob("*") if path.is_file()}


def test_it_runs_what_is_lacking_packs_it_and_then_has_nothing_to_do(cli, declare):
    declare(CARRY + "seeds = 2")
    before = files()
    status, out, _ = cli("board", "--dry-run")
    assert status == 0 and "tracking: 1 cell not run (carry; on ants" in out and "About" in out
    assert files() == before and not Path("runs").exists()

    assert cli("board", *SERIAL)[0] == 0
    assert [path.name for path in Path("results/smoke/records").iterdir()] == [
        "ants_carry.jsonl.xz"
    ]
    assert rows() == [("carry", 2)] and "carry" in Path("results/smoke/tables.md").read_text()
    shutil.rmtree("runs")
    before = files()
    assert cli("board", *SERIAL)[:2] == (0, "The board lacks nothing.\n")
    assert files() == before and not Path("runs").exists()


def test_the_timing_pass_comes_last_and_forgets_retired_cells(cli, declare):
    declare(CARRY.replace('"carry"', '"carry", "belief-matrix"'))
    cli("board", "--method", "carry", *SERIAL)
    assert "The timing pass: 1 cell." in Path("results/lacking.md").read_text()
    cli("board", *SERIAL)
    assert all(row.timing for row in load_board([Path("results")]).rows)
    assert Path("results/lacking.md").read_text().endswith("Nothing.\n")
    declare(CARRY)
    cli("board", "--no-run")
    assert "belief-matrix" not in Path("results/smoke/timings.json").read_text()


def test_what_is_left_out_by_narrowing_is_listed_in_the_findings(cli, declare):
    declare(CARRY.replace('"carry"', '"carry", "belief-matrix"'))
    assert cli("board", "--suite", "sorting", *SERIAL)[0] == 0 and not Path("runs").exists()
    assert cli("board", "--method", "carry", *SERIAL)[0] == 0
    assert rows() == [("carry", 1)]
    assert "1 cell not run (belief-matrix;" in Path("results/findings.md").read_text()


@pytest.mark.parametrize(
    ("change", "adopted"),
    [
        ({"fingerprint": "edited"}, True),
        ({"version": "0"}, False),
        ({"params": {"particles": 7}}, False),
    ],
)
def test_records_are_adopted_by_version_and_not_by_fingerprint(cli, declare, change, adopted):
    declare(CARRY.replace("carry", "particle"))
    run = "run --profile smoke --task ants:p_obs=0.05:reliability=1 --method particle --out mine"
    cli(*run.split(), *SERIAL)
    ((path, one),) = read_folder(Path("mine")).records.items()
    path.write_bytes(to_json(with_method(one, **change)))
    assert cli("board", "--adopt", "mine", "--no-run")[0] == 0
    assert Path("results/smoke/records").exists() == adopted
    assert ("not run" in Path("results/lacking.md").read_text()) != adopted


@pytest.mark.parametrize(("edited", "running"), [(False, "1 job"), (True, "3 jobs")])
def test_more_seeds_keep_those_that_the_same_code_made(cli, declare, edited, running):
    declare(CARRY + "seeds = 2")
    cli("board", "--no-time", *SERIAL)
    shutil.rmtree("runs")
    if edited:
        stored = read_whole(Path("results/smoke"))
        older = {one.job.key: with_method(one, fingerprint="older") for one in stored.values()}
        replace_records(Path("results/smoke"), stored, older, Path("retired"))
    declare(CARRY + "seeds = 3")
    assert f"Running {running}" in cli("board", "--no-time", *SERIAL)[2]
    assert rows() == [("carry", 3)]


def test_published_seeds_stay_while_more_are_lacking_and_are_not_forecast(
    cli, declare, monkeypatch
):
    monkeypatch.setattr(filling, "duration", "{:.3g} s".format)
    declare(CARRY + "seeds = 2")
    two_seeds = cli("board", "--dry-run")[1].splitlines()[0]
    cli("board", "--no-time", *SERIAL)
    declare(CARRY + "seeds = 4")
    assert cli("board", "--dry-run")[1].splitlines()[0] == two_seeds
    cli("board", "--no-run")
    assert rows() == [("carry", 2)] and not Path("runs/board/retired").exists()
    assert "1 cell not run" in Path("results/lacking.md").read_text()


def test_what_another_command_publishes_meanwhile_stays(cli, declare, monkeypatch):
    declare(CARRY.replace("p_obs=0.05", "p_obs=0.03,0.05"))
    execute = filling.execute

    def beside_another(*arguments):
        monkeypatch.setattr(filling, "execute", execute)
        other = filling.Upkeep(Path("results"), Path("elsewhere"))
        other.fill(lambda one: "0.03" in one.cell.info.task.label, arguments[-1], tune=False)
        execute(*arguments)

    monkeypatch.setattr(filling, "execute", beside_another)
    cli("board", "--task", "ants:p_obs=0.05", "--no-time", *SERIAL)
    assert rows() == [("carry", 1), ("carry", 1)]


def test_a_terminated_timing_pass_publishes_what_it_has_timed(cli, declare, monkeypatch):
    declare(CARRY.replace('"carry"', '"carry", "belief-matrix"'))
    write_timings = timing.write_timings

    def then_terminated(*arguments):
        write_timings(*arguments)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(timing, "write_timings", then_terminated)
    assert cli("board", *SERIAL)[0] != 0
    assert "The timing pass: 1 cell." in Path("results/lacking.md").read_text()


def test_undeclared_records_are_retired_and_not_lost(cli, declare):
    declare(CARRY + "seeds = 2")
    cli("board", *SERIAL)
    declare(CARRY + "seeds = 1")
    assert "1 invalid or undeclared" in cli("board", "--dry-run")[1]
    cli("board", "--no-run")
    assert rows() == rows("runs/board/retired") == [("carry", 1)]


def test_whole_cells_are_published_when_it_is_stopped_and_it_goes_on(cli, declare, monkeypatch):
    declare(CARRY.replace('"carry"', '"carry", "belief-matrix"') + "seeds = 2")
    execute = filling.execute

    def stopped(jobs, *arguments):
        execute(jobs[:3], *arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(filling, "execute", stopped)
        assert cli("board", *SERIAL)[0] != 0
    assert rows() == [("carry", 2)]
    assert "Running 1 job" in cli("board", *SERIAL)[2]
    assert rows() == [("belief-matrix", 2), ("carry", 2)]


def test_rows_that_share_a_training_are_tuned_once(cli, declare, monkeypatch):
    monkeypatch.setattr(tuned, "places", lambda source: [])
    searched = []
    monkeypatch.setattr(filling, "_ship", lambda search, _: searched.append(search))
    monkeypatch.setattr(filling, "execute", lambda *_: None)
    declare('[[cells]]\nprofile = "quick"\ntasks = ["tsp"]\nmethods = ["pointer:beam=1,2"]')
    cli("board", *SERIAL)
    assert len(searched) == 1


@pytest.mark.slow
def test_an_untuned_method_is_tuned_and_its_settings_are_shipped(cli, declare, monkeypatch):
    shipped = Path("shipped.json")
    monkeypatch.setattr(tuned, "places", lambda source: [Path(tuned.FILE_NAME), shipped])
    Path("toy.toml").write_text('extends = "smoke"\ntuned = true\n[ordering]\nsteps = 4\n')
    declare('[[cells]]\nprofile = "toy.toml"\ntasks = ["multi-mnist:n=3"]\nmethods = ["pairwise"]')
    assert cli("board", "--no-tune", *SERIAL)[0] == 0
    assert "1 cell untuned" in Path("results/lacking.md").read_text()
    assert cli("board", *SERIAL)[:2] == (0, "The board lacks nothing.\n")
    (entry,) = json.loads(shipped.read_text())["settings"]
    (row,) = load_board([Path("results")]).rows
    assert row.marks == [] and row.job.method.params["lr"] == entry["chosen"]["lr"]
    assert not Path(tuned.FILE_NAME).exists()


def test_a_wrong_declaration_is_refused_before_anything_changes(cli, declare):
    declare('[[cells]]\ntask = ["ants"]')
    status, _, said = cli("board")
    assert status == 2 and "Each [[cells]] has tasks" in said
