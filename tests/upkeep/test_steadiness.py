"""On a made-up machine, where work takes a third longer during given spells."""

import pytest

from permbench.upkeep import steadiness


class Machine:
    def __init__(self, *spells):
        self.now, self.spells, self.takes = 0.0, spells, 0

    def monotonic(self):
        return self.now

    def work(self, seconds):
        began = self.now
        for _ in range(100):
            slowed = any(start <= self.now < end for start, end in self.spells)
            self.now += seconds / 100 * (4 / 3 if slowed else 1)
        return self.now - began

    def job(self, seconds):
        self.takes += 1
        return {"runtime_s": self.work(seconds)}


@pytest.mark.parametrize(
    ("spells", "job_s", "measured_s", "takes"),
    [
        ([], 1, 1, 1),
        ([(0.5, 2.5)], 1, 1, 1),  # it waits for the end
        ([(1.2, 2.5)], 1, 1, 2),  # it is caught out, and tries again
        ([(0.5, 1e9)], 1, 4 / 3, 3),  # it does not wait for ever
        ([(1.02, 1e9)], 30, 40, 1),  # a long job is not run again
    ],
)
def test_a_spell_does_not_reach_a_short_measurement(monkeypatch, spells, job_s, measured_s, takes):
    machine = Machine(*spells)
    monkeypatch.setattr(steadiness, "time", machine)
    monkeypatch.setattr(steadiness, "_probe", lambda: machine.work(0.005))
    steady = steadiness.Steadiness()
    machine.now = 1.0
    timings = steady.take(lambda: machine.job(job_s))
    assert timings["runtime_s"] == pytest.approx(measured_s, rel=0.01)
    assert machine.takes == takes
