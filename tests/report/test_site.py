import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import permbench
from permbench.board import board_of
from permbench.board.comparison import compare
from permbench.board.grids import grids_of
from permbench.board.published import published_root
from permbench.errors import PermbenchError
from permbench.families.ordering import ORDERING
from permbench.report.plots import plots_of
from permbench.report.site import About, write_site
from permbench.report.site.examples import _marked

ODD = ["1e5", "=1+1", "<b>x", "a, b", "my_method & co", "</script><script>alert(1)</script>"]
RIVALS = ["gumbel", "sinkhorn"]
ABOUT = About("Predicts a code.", "Someone, 2020", ["order matters"], "methods/lehmer.py", True)
REPOSITORY = "https://example.org/permbench"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def board(seeds, record):
    records = [record("broken", status="failed", reason="<i>boom</i>")]
    for index, name in enumerate(["lehmer", *ODD]):
        for n in (3, 5, 15):
            scores = [(index + 1) / 10 + seed / 100 for seed in range(3)]
            records += seeds(
                name,
                scores,
                task=f"multi-mnist:n={n}",
                runtime=10.0 - index,
                errors={"pc": 0.02},
                curves={"loss": [[1, 2.0], [2, 1.0]]},
            )
    records += seeds("vanilla", [0.1, 0.2, 0.15], task="multi-mnist:n=3", tuned=False)
    records += [record("vanilla", task="multi-mnist:n=5", status="skipped", reason="too long")]
    for name in ("sinkhorn", "gumbel"):
        records += seeds(name, [0.01, 0.02, 0.04], task="multi-mnist:n=3")
    for task, ratio in (("p_obs=0.01", 1), ("p_obs=0.05", 5), ("colonies=1", 3), ("colonies=5", 3)):
        cliques = {"cliques": 2.0 * ratio, "clique_size": 10 / ratio}
        details = {"obs_per_mix": ratio}
        records += seeds("f", [0.5, 0.6], task=f"ants:{task}", metrics=cliques, details=details)
    return board_of(records)


@pytest.fixture(scope="module")
def site(board, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert write_site(board, folder, about={"lehmer": ABOUT}, repository=REPOSITORY) == []
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        started = driver.chromium.launch(executable_path=program, args=FLAGS)
        yield started
        started.close()


@pytest.fixture
def page(browser, site):
    """The sorting page. Any error, alert or request beyond the site's files fails the test."""
    opened, troubles = browser.new_page(), []
    opened.on("pageerror", troubles.append)
    opened.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    opened.on("console", lambda one: one.type == "error" and troubles.append(one.text))
    opened.on("requestfailed", troubles.append)
    opened.on(
        "request",
        lambda one: one.url.startswith(("file:", "data:", "blob:")) or troubles.append(one),
    )
    opened.goto((site / "sorting-standard.html").as_uri())
    yield opened
    opened.close()
    assert troubles == []


def choose(page, *names):
    for name in names:
        page.get_by_role("checkbox", name=name, exact=True).check()


def measure(page, key):
    with page.expect_navigation():
        page.locator("#measure").select_option(key)


def opened_cell(page):
    page.locator("dialog[open]").wait_for()
    return page.locator("dialog").inner_text()


def taken(page, format, name="multi-mnist-profile-standard"):
    with page.expect_download() as download:
        page.get_by_role("button", name=format).first.click()
    assert download.value.suggested_filename.startswith(name)
    return download.value.path().read_text()


def methods(page):
    return page.locator(".task tbody th:visible").all_inner_texts()


@pytest.mark.slow
def test_odd_names_are_shown_as_text(page):
    assert set(methods(page)) == {"lehmer", "broken", "vanilla untuned", *RIVALS, *ODD}
    assert "<i>boom</i>" in page.locator(".task .notes").inner_text()


@pytest.mark.slow
def test_a_column_sorts_both_ways_with_empty_cells_last(page):
    heading = page.get_by_role("button", name="n=5")
    heading.click()
    assert methods(page)[:7] == [*ODD[::-1], "lehmer"]
    heading.click()
    assert methods(page)[:7] == ["lehmer", *ODD]


@pytest.mark.slow
def test_methods_can_be_filtered_in_tables_and_plots(page):
    choose(page, "a, b", "lehmer")
    assert methods(page) == ["a, b", "lehmer"]
    shown = "all => all.map(g => getComputedStyle(g).display == 'none' ? '' : g.dataset.series)"
    assert len(set(page.locator("[data-series]").evaluate_all(shown)) - {""}) == 2


@pytest.mark.slow
def test_the_measure_and_the_task_can_be_chosen(page, site):
    page.goto((site / "tracking-standard.html").as_uri())
    assert page.locator("section.task:visible").count() == 2
    page.locator("#task").select_option(index=1)
    measure(page, "brier")
    assert page.locator("caption:visible").all_inner_texts() == ["Brier score, lower is better"]


@pytest.mark.slow
def test_a_cell_shows_its_seeds_its_hardware_and_its_command(page):
    page.locator("tr[data-method=lehmer]:visible td button").nth(1).click()
    text = opened_cell(page)
    assert "permbench run --task multi-mnist:n=5 --method lehmer" in text
    assert all(fact in text for fact in ("0.100", "0.110", "0.120", "Test CPU", "steps=3000"))
    page.keyboard.press("Escape")
    assert page.locator("dialog").is_hidden()


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_no_page_is_wider_than_the_screen_and_every_link_leads_to_a_file(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    pages = sorted(path for path in site.glob("*.html") if "." not in path.stem)
    assert len(pages) == 5 + len({"lehmer", "broken", "f", "vanilla", *RIVALS, *ODD})
    for path in pages:
        page.goto(path.as_uri())
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path.name
        links = page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
        assert all(
            (site / (link.partition("#")[0] or path.name)).is_file()
            for link in links
            if not link.startswith(REPOSITORY)
        )


@pytest.mark.slow
def test_the_address_keeps_the_view(page):
    choose(page, "1e5", "lehmer", "a, b")
    measure(page, "runtime_s")
    page.get_by_role("button", name="n=5").click()
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    assert methods(page) == ["a, b", "1e5", "lehmer"]
    assert page.locator(".task caption:visible").inner_text().startswith("Runtime")


@pytest.mark.slow
def test_two_methods_are_set_against_each_other_as_compare_does_it(page, board):
    def column(number):
        return page.locator(f"#duel td:nth-child({number})").all_inner_texts()

    verdicts = set()
    for name in ("1e5", "=1+1", ODD[-1]):
        choose(page, "lehmer", name)
        contests = compare(board, name, "lehmer").contests
        assert column(4) == [f"{one.gap.mean:.3f} ± {one.gap.margin:.3f}" for one in contests]
        assert column(5) == [f"{one.p_value:.2g}" for one in contests]
        assert column(6) == [one.verdict for one in contests]
        verdicts |= set(column(6))
        page.get_by_role("button", name="Clear").click()
        assert page.locator("#duel").is_hidden() and len(methods(page)) > 2
    assert verdicts == {"win", "tie"}


@pytest.mark.slow
def test_a_head_to_head_has_every_task_a_tally_and_the_notes(page):
    choose(page, "lehmer", "vanilla")
    assert page.locator("#duel td:nth-child(3)").all_inner_texts() == [
        "0.075",
        "skipped",
        "not run",
    ]
    assert (
        page.locator("#tally").inner_text() == "lehmer: wins 0, ties 1, losses 0, not compared 2."
    )
    notes = page.locator("#duel .notes").inner_text()
    assert "vanilla: untuned." in notes and "too long" in notes


@pytest.mark.slow
def test_on_a_phone_names_stay_in_view_as_a_table_scrolls(page, site):
    page.set_viewport_size({"width": 320, "height": 640})
    for name in ("index.html", "findings.html"):
        page.goto((site / name).as_uri())
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        scroll = page.locator(".scroll").first
        assert scroll.evaluate("one => (one.scrollLeft = 999, one.scrollLeft)") > 0
        assert scroll.locator("tbody tr > :first-child").first.bounding_box()["x"] >= 0


@pytest.mark.slow
def test_the_keyboard_skips_to_the_results_and_moves_within_a_table_by_arrows(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.innerText")

    assert press("Tab") == "Skip to the content"
    page.get_by_role("link", name="Skip to the results").press("Enter")
    assert press("Tab") == "Method"
    assert press("ArrowDown") == "1e5"
    assert press("ArrowRight").startswith("0.105")
    press("Enter")
    assert "1e5 on multi-mnist:n=3" in opened_cell(page)
    assert press("Escape", "Tab") == "CSV"


@pytest.mark.slow
def test_numbers_on_other_pages_lead_to_their_seeds_and_a_claim_has_an_address(page, site):
    claim = "lehmer-codes-sort-more-sequences-wholly-right-than-the-baselines"
    page.goto(f"{(site / 'findings.html').as_uri()}#{claim}")
    page.locator(f"#{claim} td a").first.click()
    assert "lehmer on multi-mnist:n=3" in opened_cell(page) and "Strict PC" in page.title()
    page.goto((site / "method-vanilla.html").as_uri())
    assert "untuned" in page.locator("h2").inner_text() and "too long" in page.inner_text("main")
    page.locator("td a").first.click()
    assert "vanilla on multi-mnist:n=3" in opened_cell(page)
    page.goto((site / "index.html").as_uri())
    page.locator("tr[data-method=lehmer] td a").first.click()
    page.locator("#clear").wait_for()
    assert methods(page) == ["lehmer"]


@pytest.mark.slow
def test_plots_and_the_dialog_follow_the_measure(page):
    measure(page, "pc_strict")
    titles = page.locator(".plots figcaption:visible").all_inner_texts()
    assert len(titles) == 2 and all(title.startswith("Strict PC") for title in titles)
    page.locator("tr[data-method=lehmer]:visible td button").first.press("Enter")
    opened_cell(page)
    assert page.locator("#cell-seeds th").all_inner_texts()[:2] == ["Seed", "Strict PC"]
    ids = page.locator("[id]").evaluate_all("all => all.map(one => one.id)")
    assert len(ids) == len(set(ids))


@pytest.mark.slow
def test_the_table_in_view_can_be_taken_away(page, tmp_path):
    choose(page, "=1+1", "a, b", "my_method & co")
    rows = list(csv.reader(taken(page, "CSV").splitlines()))
    assert [row[0] for row in rows] == ["method", "'=1+1", "a, b", "my_method & co", "chance"]
    assert dict(zip(*rows[:2], strict=True))["n=5"] == "0.155"
    assert "profile standard" in rows[1][-1]
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    head = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text("\n".join([head, taken(page, "LaTeX"), r"\end{document}"]))
    subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_first_page_leads_to_each_suites_leader_and_a_method_describes_itself(page, site):
    page.goto((site / "index.html").as_uri())
    card = page.locator("article").first.inner_text()
    assert f"git clone {REPOSITORY}" in page.inner_text(
        "main"
    ) and "version = {" in page.inner_text("main")
    assert "handwritten" in card and f"In the lead: {ODD[-1]}" in card
    page.get_by_role("link", name="lehmer").click()
    text = page.locator("main").inner_text()
    assert all(
        part in text
        for part in (ABOUT.summary, ABOUT.source, ABOUT.paper, *ABOUT.priors, "Training loss")
    )


@pytest.mark.slow
def test_part_of_the_board_does_not_call_the_rest_missing_and_its_commands_run(
    cli, workdir, full_data
):
    task = "ants:recording=ferda-6:p_obs=0.05:reliability=1"
    assert cli("publish", "--published", "--task", task, "--to", "site")[0] == 0
    findings = (workdir / "site/findings.html").read_text()
    assert not re.search(r"\d not run|What is missing", findings)
    assert "not tested" in findings.partition("keep their order")[2][:300]
    text = (workdir / "site/tracking-standard.cells.js").read_text()
    rows = json.loads(text.removeprefix("receiveCells(").removesuffix(");\n"))
    cell = next(row for row in rows if row["title"].startswith("carry"))
    assert cli(*shlex.split(cell["command"])[1:], "--executor", "serial")[0] == 0
    rerun = permbench.load_results("runs/standard", per_seed=True)
    assert [f"{value:.3f}" for value in rerun["pac"]] == cell["scores"]["pac"][1:]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_whole_published_site_is_light_fits_a_phone_and_exports_tables_that_fit(
    cli, workdir, page
):
    assert cli("publish", published_root(), "--no-pictures", "--to", "site")[0] == 0
    assert {row["source"] for row in json.loads(Path("site/rows.json").read_text())} == {
        "published"
    }
    whole = (published_root() / "lacking.md").read_text().endswith("Nothing.\n")
    assert ("What is missing" in Path("site/findings.html").read_text()) != whole
    assert Path("site/index.html").read_text().count('class="sketch"') >= 1
    assert "neighbours" in Path("site/method-pointer.html").read_text()
    assert max(path.stat().st_size for path in Path("site").glob("*.html")) < 1e6

    stops = "all => all.filter(one => one.tabIndex >= 0 && one.offsetParent).length"
    page.set_viewport_size({"width": 360, "height": 800})
    exported = []
    for path in sorted((workdir / "site").glob("*.html")):
        if "." not in path.stem and not path.name.startswith("method-"):
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path.name
            if page.locator(".sheet").count():
                assert page.locator("a, button, input").evaluate_all(stops) < 100, path.name
                exported.append(taken(page, "LaTeX", ""))
    if shutil.which("pdflatex"):
        head = (
            r"\documentclass{article}\usepackage{booktabs}\textwidth=469pt\sloppy\begin{document}"
        )
        Path("t.tex").write_text("\n\\clearpage\n".join([head, *exported, r"\end{document}"]))
        done = subprocess.run(["pdflatex", "-halt-on-error", "t"], capture_output=True, text=True)
        assert done.returncode == 0 and "Overfull \\hbox" not in done.stdout, done.stdout


def test_the_downloads_hold_the_board(site, board):
    assert json.loads((site / "rows.json").read_text()) == board.as_dicts()


def test_the_plots_include_the_tracking_papers_four(board):
    grids = grids_of(board.rows)
    plots = {p.title: p for grid in grids for key in grid.measures for p in plots_of(grid, key)}
    ratio = "against observations per mixing event"
    assert {f"PAC {ratio}", f"Runtime (s) {ratio}", "Kendall's tau against number of items"} < set(
        plots
    )
    number, size = plots[f"Cliques {ratio}"].series
    assert [(p.x, p.y) for p in number.points + size.points] == [(1, 2), (5, 10), (1, 10), (5, 2)]
    assert [p.x for p in plots["Runtime (s) against number of items"].series[0].points] == [20, 100]


def test_each_kind_of_hardware_has_a_plot_that_names_the_best_for_its_time(record):
    records = [record("a"), record("b"), record("c", provenance={"device": "Test GPU"})]
    records += [record("quick", 0.1, runtime=1), record("wasteful", 0.4, runtime=9)]
    cpu, gpu = plots_of(grids_of(board_of(records).rows)[0], "kendall")
    assert [series.name for series in gpu.series] == ["c"] and "Test GPU" in gpu.note
    assert (len(cpu.series), cpu.named) == (4, ["quick", "a"])


def test_examples_are_drawn_or_the_site_says_why_not(tmp_path, record, monkeypatch):
    def draw_examples(one):
        if one.job.task.name == "jigsaw":
            raise PermbenchError("Its data is absent.")
        image = np.zeros((4, 4), np.uint8)
        return [
            SimpleNamespace(solved=s, given=image, answer=image, truth=image) for s in (1, 1, 0)
        ]

    monkeypatch.setattr(ORDERING.runner, "pictures", draw_examples)
    records = [record(task=task, examples=[{}]) for task in ("jigsaw:size=2", "multi-mnist:n=5")]
    (problem,) = write_site(board_of(records), tmp_path)
    text = (tmp_path / "jigsaws-standard.html").read_text()
    assert "Its data is absent." in problem
    assert "built without the task" in text and "Its data is absent." not in text
    assert (tmp_path / "sorting-standard.html").read_text().count("<img") == 6
    assert (tmp_path / "method-a.html").read_text().count("<img") == 6


def test_publishing_again_replaces_only_the_sites_own_files(tmp_path, record):
    (tmp_path / "mine.html").write_text("mine")
    write_site(board_of([record(profile="quick")]), tmp_path)
    write_site(board_of([record(profile="smoke")]), tmp_path)
    assert {p.name for p in tmp_path.glob("*.html") if "." not in p.stem} == {
        "mine.html",
        "index.html",
        "sorting-smoke.html",
        "methods.html",
        "method-a.html",
    }
    assert not list(tmp_path.glob("*quick*"))


def test_someone_elses_index_page_is_not_overwritten(tmp_path, record):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(PermbenchError, match="not part of a permbench site"):
        write_site(board_of([record()]), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_models_places_are_pictured_beside_the_datas(tmp_path, record):
    places = {
        "items": ["<i>", "b"],
        "model": [[0.6, 0.4], [0.4, 0.6]],
        "data": [[0.8, 0.2], [0.2, 0.8]],
    }
    write_site(
        board_of([record(task="preferences:dataset=apa", details={"places": places})]), tmp_path
    )
    for name in ("preferences-standard.html", "method-a.html"):
        text = (tmp_path / name).read_text()
        shades = [float(found) for found in re.findall(r'%" style="opacity:([\d.]+)', text)]
        assert shades == [0.75, 0.5, 0.5, 0.75, 1, 0.25, 0.25, 1] and "&lt;i&gt;" in text


def test_a_failed_answer_is_tinted_where_it_differs_from_the_truth():
    truth = np.array([[0, 100], [200, 50]], np.uint8)
    marked = _marked(np.array([[100, 0], [200, 50]], np.uint8), truth)
    assert (marked[..., 0] > marked[..., 2]).tolist() == [[True, True], [False, False]]
