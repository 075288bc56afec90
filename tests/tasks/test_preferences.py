import math
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch

import permbench
from permbench import PermbenchError
from permbench.data.votes import POLLS
from permbench.distributions import PlackettLuce
from permbench.families import Context
from permbench.ordering.held_out import held_out
from permbench.ordering.training import checkpoints
from permbench.profiles import load_profile
from permbench.running.plan import plan_jobs
from permbench_tasks.preferences import voters

NAMES = ("tuna", "eel", "=roe", "egg")
HEADER = "".join(f"# ALTERNATIVE NAME {k}: {name}\n" for k, name in enumerate(NAMES, 1))
ELECTION = "500: 2,1,3,4\n300: 2,3\n150: 1\n50: 4,3,1\n"
RACES = "20: 2,1,3\n10: 1,4\n10: 2,3,4\n5: 3,1\n"


@pytest.fixture
def file(workdir):
    def write(text=ELECTION, options="unranked=last", name="votes.toi"):
        (workdir / name).write_text(HEADER + text)
        return f"preferences:{options}:file={name}"

    return write


def jobs(tasks, methods=(), profile="smoke", **options):
    return plan_jobs(tasks, methods, load_profile(profile), **options).jobs


def task_of(spec, fold=0):
    return jobs([spec], ["uniform"], seeds=5)[fold].build_task()


def outcome_of(spec, method, **settings):
    job = jobs([spec], [method])[0]
    task, (plugin, params, _) = job.build_task(), job.load_method()
    task.settings = replace(task.settings, **settings)
    return plugin.family.runner.run(task, plugin, params, Context(0, "test", {"lr": 0.01}))


def cast(task, split):
    """Each ballot as its items' numbers from 1, up to the last real choice, and its voters."""
    found = Counter()
    for batch in held_out(task, split):
        orders = batch.items.argmax(2).gather(1, batch.ranks.argsort()) + 1
        tops = batch.groups.amax(1).tolist()
        found.update(tuple(o[:top]) for o, top in zip(orders.tolist(), tops, strict=True))
    return found


def test_the_folds_test_every_voter_once(file):
    everyone = Counter({(2, 1, 3): 500, (2, 3): 300, (1,): 150, (4, 3, 1): 50})
    tasks = [task_of(file(), fold) for fold in range(5)]
    assert sum((cast(task, "test") for task in tasks), Counter()) == everyone
    parts = [cast(tasks[2], split) for split in ("train", "validation", "test")]
    assert sum(parts, Counter()) == everyone and [part.total() for part in parts] == [720, 80, 200]


def test_a_voter_is_in_one_fold_whichever_ballots_count(file):
    every, complete, trimmed = (
        cast(task_of(file(options=f"unranked=last:ballots={kind}"), 3), "test")
        for kind in ("all", "complete", "all-but-last")
    )
    assert complete == {ballot: count for ballot, count in every.items() if len(ballot) == 3}
    assert trimmed == {(2, 1, 3): every[2, 1, 3], (2,): every[2, 3], (4, 3): every[4, 3, 1]}


def test_many_voters_with_few_ballots_are_scaled_down_in_proportion(file):
    task = task_of(file("600000000: 1,2,3,4\n299000000: 2\n1000000: 3,1\n"))
    assert task.counts("train") == {4: 100_000} and "scaled down" in task.describe()
    shares = {ballot: count / 20_000 for ballot, count in cast(task, "test").items()}
    assert shares == pytest.approx({(1, 2, 3): 6 / 9, (2,): 2.99 / 9, (3, 1): 1 / 900}, abs=1e-4)


def test_the_floor_and_chance_count_only_the_places_that_are_known(file):
    outcome = outcome_of(file(), "uniform")
    expected = 0.55 * math.log(24) + 0.3 * math.log(12) + 0.15 * math.log(4)
    assert [outcome.metrics["nll"], outcome.chance["nll"]] == pytest.approx([expected] * 2)
    places = outcome.details["places"]
    assert places["items"] == list(NAMES)
    assert np.sum(places["data"], 0) == pytest.approx([1, 0.85, 0.55, 0.55])
    assert np.sum(places["model"], 0) == pytest.approx([1, 0.85, 0.55, 0.55])
    assert places["data"][1][0] == pytest.approx(0.8, abs=0.03)


def test_plackett_luce_picks_from_the_top_and_reaches_its_likeliest_fit(file):
    outcome = outcome_of(file(), "plackett-luce", steps=100, batch=128, pool=128)
    task = task_of(file())
    seen, tested = (
        task.take(split, 4, torch.arange(task.counts(split)[4])) for split in ("train", "test")
    )
    best = PlackettLuce.fit(seen.ranks, seen.groups.amax(1))
    expected = -best.log_prob(tested.ranks, tested.groups.amax(1)).mean()
    assert outcome.metrics["nll"] == pytest.approx(expected.item(), abs=0.03)


def test_methods_that_cannot_score_the_ballots_are_skipped(file):
    def skipped(spec):
        named = ["lehmer", "fourier", "mallows", "mixture", "plackett-luce", "sinkhorn"]
        planned = jobs([spec], [*named, "plackett-luce:picks=last"], seeds=1)
        return {job.info.method.label for job in planned if job.skip}

    always = {"sinkhorn", "plackett-luce:picks=last"}
    assert skipped(file()) == always | {"lehmer", "fourier"}
    assert skipped(file(options="unranked=last:ballots=complete")) == always
    assert skipped(file("20: 1,2,3\n9: 4,2,1\n", "unranked=drop")) == always | {
        *("lehmer", "fourier", "mallows")
    }


def test_the_suite_is_planned_before_any_download():
    planned = jobs(["preferences"], profile="standard")
    assert len({job.info.task.label for job in planned}) == 9
    assert {job.info.seed for job in planned} == set(range(5))
    offline = jobs(["preferences"], profile="quick")
    assert {(job.info.task.label, job.datasets) for job in offline} == {
        ("preferences:dataset=cycles", ())
    }


def test_cycles_are_all_cycles_and_a_nth_of_other_rankings_are():
    task = task_of("preferences:dataset=cycles:n=5")
    batch = task.sample("train", 120, torch.Generator().manual_seed(0))
    assert task.measure_samples(batch, batch.ranks) == {"cycles": 1}
    every = torch.tensor(list(permutations(range(5)))).gather(1, batch.items.argmax(2))
    assert task.measure_samples(batch, every) == {"cycles": pytest.approx(1 / 5)}
    assert len(voters.cycles(5, 1000).counts) == math.factorial(4)


def test_another_file_is_tested_whole_but_the_same_one_only_by_fold(file):
    trained = task_of(file())
    same = task_of(file(options="unranked=last:ballots=complete", name="copy.toi"))
    assert same.tester_of(trained).counts("test") == {4: 110}
    assert task_of(file("30: 1,2\n", name="b.toi")).tester_of(trained).counts("test") == {4: 30}


def test_what_is_left_out_of_a_file_is_told(file):
    told = task_of(file(ELECTION + "7: {1,2},3\n4: 3,{1,2}\n")).describe()
    assert "1,004 voters rank 4 items" in told and "7 more are left out" in told
    assert "11 ballots count only up to their first tie" in told
    with pytest.raises(PermbenchError, match="too few voters"):
        task_of(file("4: 1,2\n"))


def loaded(spec, method, workdir):
    permbench.run(
        tasks=[spec],
        methods=[method],
        profile="smoke",
        seeds=1,
        out="out",
        executor="serial",
        keep_weights=True,
    )
    (workdir / "votes.toi").unlink()
    (weights,) = (workdir / "out" / "weights").iterdir()
    assert "pickled" not in checkpoints.read(weights)
    return permbench.load_model("out")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["riffled", "ballot-network:steps=200:hidden=16"])
def test_a_loaded_model_answers_in_names_without_its_file(file, workdir, method):
    model = loaded(file(), method, workdir)
    assert model.consensus(2000) == ["eel", "tuna", "=roe", "egg"]
    assert model.probability(["eel"]) == pytest.approx(0.8, abs=0.05)
    assert sum(map(model.probability, permutations(NAMES))) == pytest.approx(1, abs=1e-5)
    firsts = [model.probability([name]) for name in NAMES]
    assert model.places(10_000)[1].tolist() == pytest.approx(firsts, abs=0.015)
    drawn = model.ballots(5)
    assert drawn == model.ballots(5) and all(sorted(one) == sorted(NAMES) for one in drawn)
    for ballot, cure in (["eal"], "Did you mean eel"), (["egg"] * 2, "twice"), ("eel", "a list"):
        with pytest.raises(PermbenchError, match=cure):
            model.probability(ballot)


@pytest.mark.slow
def test_a_model_of_races_orders_any_of_the_runners(file, workdir):
    model = loaded(file(RACES, "unranked=drop"), "mixture:blocs=1", workdir)
    assert model(["egg", "eel"]) == ["eel", "egg"]
    ahead, behind = model.probability(["eel", "egg"]), model.probability(["egg", "eel"])
    assert ahead > 0.9 and ahead + behind == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "kind", "published"),
    [
        ("sushi", "all", 14.24),
        ("dublin-west", "all-but-last", 6.36),
        ("dublin-north", "all-but-last", 8.36),
    ],
)
def test_plackett_luce_has_the_published_likelihood(real_data, name, kind, published):
    """Seshadri, Ragain and Ugander, 2020. With so few parameters, holding out changes little."""
    real_data("preferences")
    ballots = voters.chosen(POLLS[name].load(), kind)
    ranks, top, counts = map(torch.tensor, (ballots.places, ballots.top, ballots.counts))
    log_p = PlackettLuce.fit(ranks, top, counts).log_prob(ranks, top)
    assert -np.average(log_p, weights=counts) == pytest.approx(published, abs=0.02)


def test_the_table_of_a_users_file_names_no_data_set(cli, file):
    run = "run", "--profile", "smoke", "--task", file(), "--method", "uniform"
    status, table, _ = cli(*run, "--executor", "serial")
    assert status == 0 and "result" in table.split() and "dataset" not in table
