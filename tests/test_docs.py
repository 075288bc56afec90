"""The manual's code runs, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def guide(workdir):
    for block in python_blocks("plugins.md"):
        (workdir / block.splitlines()[0].removeprefix("# ")).write_text(block)


@pytest.mark.slow
def test_the_guides_method_learns_the_guides_task(guide, cli, train):
    assert cli("check", "waves.py")[0] == 0
    assert train("waves.py", "hinge.py", steps=60, batch=32).metrics["kendall"] > 0.7


def test_the_guides_finite_task_has_folds_lengths_and_its_own_measure(guide, cli, train):
    assert cli("check", "races.py")[0] == 0
    outcome = train("races.py", "pairwise", steps=60, batch=32)
    assert outcome.details["test_sequences"] == 200
    assert outcome.metrics["winner"] > 0.9
    assert outcome.chance["winner"] == pytest.approx((1 / 3 + 1 / 5) / 2, abs=0.03)


@pytest.mark.slow
def test_the_guides_checks_pass_under_pytest(guide):
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "12 passed" in done.stdout


@pytest.mark.slow
def test_the_python_example_runs(workdir):
    (block,) = python_blocks("usage.md")
    done = subprocess.run([sys.executable, "-c", block], capture_output=True, text=True, check=True)
    assert re.search(r"lehmer .*\npairwise ", done.stdout)


@pytest.mark.parametrize(
    "page",
    [*MANUAL, ROOT / "results/README.md", ROOT / "results/measurements.md"],
    ids=lambda p: p.name,
)
def test_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], file
