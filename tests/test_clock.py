"""Under a clock that only the tests move."""

import builtins
import sys
import threading
from pathlib import Path

import numba
import pytest
from numba.extending import overload

from permbench import clock
from permbench.board import load_board

LAZY = """
import time
from permbench.ordering import OrderingMethod, ranks_of

class Lazy(OrderingMethod):
    name = "lazy"

    def fit(self, train, validation):
        import slow_library
        time.ticks[0] += 2

    def predict(self, features):
        return ranks_of(features[..., 0])
"""


@pytest.fixture
def slow_library(monkeypatch, tmp_path_factory):
    """Importing `slow_library` takes 100 s."""
    folder = tmp_path_factory.mktemp("installed")
    (folder / "slow_library.py").write_text("import time\ntime.ticks[0] += 100\n")
    monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("slow_library", None)


def test_the_first_seed_is_not_charged_for_a_late_import(cli, workdir, ticks, slow_library):
    Path("lazy.py").write_text(LAZY)
    lines = (f"{at // 3},{at % 3 + 1},{at * 7 % 11}\n" for at in range(300))
    Path("table.csv").write_text("list,rank,size\n" + "".join(lines))
    chosen = "--task", "lists:file=table.csv", "--method", "lazy.py", "--seeds", "2"
    assert cli("run", *chosen, "--out", "out", "--executor", "serial")[0] == 0
    (row,) = load_board([Path("out")]).rows
    assert ticks[0] >= 104
    assert row.scores["runtime_s"] == pytest.approx({0: 2, 1: 2})


def test_it_stands_still_while_numba_compiles(ticks):
    def stub():
        pass

    @overload(stub)
    def slow_to_compile():
        ticks[0] += 100
        return lambda: 7

    with clock.sparing_loads():
        started = clock.seconds()
        assert numba.njit(lambda: stub())() == 7
        ticks[0] += 2
        assert ticks[0] > 100 and clock.seconds() - started == pytest.approx(2)


def test_it_runs_on_after_a_failed_import_and_during_another_threads(ticks, slow_library):
    usual = builtins.__import__
    with clock.sparing_loads():
        started = clock.seconds()
        with pytest.raises(ImportError):
            import no_such_library  # noqa: F401
        thread = threading.Thread(target=builtins.__import__, args=["slow_library"])
        thread.start()
        thread.join()
        assert clock.seconds() - started == pytest.approx(100)
    assert builtins.__import__ is usual
