import shutil
from pathlib import Path

import pytest

from permbench.board.grids import grids_of
from permbench.board.loading import load_board
from permbench.errors import PermbenchError
from permbench.report.headline import headline
from permbench.report.regenerate import derived_texts, regenerate
from permbench.report.site.overview import fullest


@pytest.fixture
def root(tmp_path, save, seeds):
    records = [r for m in "ab" for n in (3, 5) for r in seeds(m, [0.5, 0.7], task=f"sort:n={n}")]
    save(tmp_path / "results/standard", records)
    shutil.copy(Path(__file__).parents[2] / "results/claims.toml", tmp_path / "results")
    return tmp_path / "results"


def test_one_command_writes_the_tables_the_findings_the_picture_and_the_headline(root):
    readme = root.parent / "README.md"
    readme.write_text("Before\n<!-- headline -->\nold\n<!-- /headline -->\nAfter\n")
    names = {path.name for path in regenerate(root)}
    assert names >= {"tables.md", "rows.csv", "findings.md", "quality.png", "README.md"}
    assert (root / "quality.png").read_bytes().startswith(b"\x89PNG")
    text = readme.read_text()
    assert text.startswith("Before\n<!-- headline -->\n")
    assert text.endswith("<!-- /headline -->\nAfter\n")
    assert "| sort | mean of 2 | Kendall's tau | – | a: 0.600 ± 1.271 | – | – |" in text
    assert "\nold\n" not in text
    assert all(path.read_text() == text for path, text in derived_texts(root).items())


def test_the_headline_sets_the_best_of_any_division_beside_the_best_cited_figure():
    board = load_board([], published=True, tasks=["multi-mnist"])
    means = [(row.estimates["pc"].mean, row.method) for row in board.rows if row.job.n == 15]
    (line,) = headline(board.rows).splitlines()[2:]
    assert "{1}: {0:.3f} ±".format(*max(means)) in line and "(open division)" in line
    assert line.endswith("| Error-free swaps: 0.825 † |")


def test_the_picture_shows_the_tables_with_the_most_results(tmp_path, save, seeds):
    for task, methods in {"w": "ab", "x": "abc", "y": "ab", "z": "a"}.items():
        for n in (3, 5):
            save(tmp_path, [r for m in methods for r in seeds(m, [0.5], task=f"{task}:n={n}")])
    shown = fullest(grids_of(load_board([tmp_path]).rows))
    assert [grid.title for grid in shown] == ["x", "w", "y"]


def test_a_damaged_record_stops_it(root):
    (root / "standard/records/cut.json").write_text("{")
    with pytest.raises(PermbenchError, match=r"cut\.json"):
        regenerate(root)
