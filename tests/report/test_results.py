"""The committed results/ folder against its records, and against today's code."""

from pathlib import Path

import pytest

from permbench.board import board_of, load_board
from permbench.board.comparison import compare
from permbench.board.grids import grids_of
from permbench.board.literature.claims import read_literature
from permbench.board.literature.rules import RULES
from permbench.board.suites import suites
from permbench.board.validation import record_faults, validate
from permbench.profiles import load_profile
from permbench.records.matching import matches
from permbench.records.specs import without
from permbench.records.store import read_folder
from permbench.report.regenerate import derived_texts
from permbench.report.tables import tables_of
from permbench.running.plan import plan_jobs
from permbench.upkeep.declared import read_entries
from permbench.upkeep.filling import Upkeep

RESULTS = Path(__file__).parents[2] / "results"
PROFILES = sorted({"standard", *(path.parent.name for path in RESULTS.glob("*/records"))})
RUN_AGAIN = "Run: permbench board, or permbench board --no-run"


@pytest.fixture(scope="module", params=PROFILES)
def board(request):
    """A profile's published records by file."""
    return read_folder(RESULTS / request.param).records


def folder_of(path):
    return RESULTS / path.relative_to(RESULTS).parts[0]


def test_committed_tables_and_findings_are_what_the_records_give():
    differing = [
        path.name
        for path, text in derived_texts(RESULTS).items()
        if not path.is_file() or path.read_text(encoding="utf-8") != text
    ]
    assert differing == [], "Run: python -m permbench.report.regenerate"


@pytest.mark.slow
def test_the_records_are_those_declared_and_valid_today_and_what_is_lacking_is_listed(workdir):
    """Otherwise a user's run would be refused beside them, or would not reproduce them."""
    upkeep = Upkeep(RESULTS, workdir)
    assert upkeep.changes().startswith("0 records to add or replace; 0 "), RUN_AGAIN
    assert upkeep.lacking_text() == (RESULTS / "lacking.md").read_text("utf-8"), RUN_AGAIN


@pytest.mark.slow
def test_each_suites_floor_is_declared_on_the_board():
    declared = {
        (c.suite, c.info.method.label) for one in read_entries(RESULTS) for c in one.cells()
    }
    floors = {(name, suites()[name].floor) for name, _ in declared if suites()[name].floor}
    assert floors <= declared


def test_every_cell_of_simulated_swaps_has_30_seeds():
    rows = load_board([RESULTS / "standard"], tasks=["ants"]).rows
    simulated = [row for row in rows if row.suite.name == "tracking" and row.status != "skipped"]
    assert {len(row.records) for row in simulated} == {30}


@pytest.mark.slow
def test_no_published_cell_is_hidden_as_stale(board):
    rows = load_board([folder_of(next(iter(board)))]).rows
    assert [row.job.command for row in rows if row.status == "stale" or row.stale_seeds] == []


@pytest.mark.slow
def test_the_board_passes_the_check_that_submissions_must():
    assert validate(RESULTS / "standard").faults == []


@pytest.mark.slow
def test_no_marked_cell_is_worse_than_an_unmarked_one(board):
    for table in tables_of(board_of(board.values())):
        for panel in table.panels:
            ranked = (line.cells for line in panel.lines if not line.reference)
            for lower, column in zip(panel.ascending, zip(*ranked, strict=True), strict=True):
                scored = [cell for cell in column if cell.margin]
                marks = [c.best for c in sorted(scored, key=lambda c: c.value, reverse=not lower)]
                assert marks == sorted(marks, reverse=True), (table.title, panel.title)


def test_published_records_are_sound_and_lie_in_their_profiles_folder(board):
    records = board
    faults = [(p.name, fault) for p, one in records.items() for fault in record_faults(one, p.name)]
    assert faults == []
    assert all(one.job.profile == folder_of(path).name for path, one in records.items())


@pytest.mark.slow
def test_each_claim_names_methods_and_tasks_of_the_standard_board():
    standard = load_profile("standard")
    entries = (one for one in read_entries(RESULTS) if one.profile.name == "standard")
    jobs = [cell.info for entry in entries for cell in entry.cells()]
    cited = read_literature(RESULTS)
    for claim in (claim for claim in cited.claims if claim.method):
        methods = [claim.method, *claim.rivals]
        methods += [f"{method}:{variant}" for method in methods for variant in claim.variants]
        named = plan_jobs(claim.tasks[:1], methods, standard, seeds=1).jobs
        assert {job.info.method.label for job in named} == set(methods), claim.text
        tasks = {job.task.label for job in jobs if claim.covers(job)}
        if claim.rule in ("rises", "falls", "outlasts"):
            tasks = {without(task, claim.axis) for task in tasks}
        assert len(tasks) == claim.task_count, claim.text
    for table in cited.tables.values():
        for method, task, n, _ in table.cells():
            found = [
                job.n for job in jobs if job.method.label == method and matches(job.task, task)
            ]
            assert found == [n], (method, task)


@pytest.mark.slow
def test_each_case_between_two_methods_is_decided_as_compare_decides_it():
    board, cited = load_board([RESULTS / "standard"]), read_literature(RESULTS)
    grids = [grid for grid in grids_of(board.rows) if not grid.league.words]
    verdicts = {"for": "win", "against": "loss", "undecided": "tie"}
    ours, theirs = [], []
    for claim in (claim for claim in cited.claims if claim.rule in ("beats", "ordered")):
        for case in (case for grid in grids for case in RULES[claim.rule](claim, grid, cited)):
            first, second = case.rows
            contests = compare(board, first.method, second.method, [claim.measure]).contests
            ours.append(verdicts[case.outcome])
            theirs += [one.verdict for one in contests if one.first is first]
    assert ours == theirs and set(ours) == set(verdicts.values())


def test_the_published_files_stay_under_15_mb():
    files = [*RESULTS.glob("*/records/*"), *RESULTS.glob("*/*.*"), *RESULTS.glob("*.*")]
    assert sum(path.stat().st_size for path in files) < 15e6
