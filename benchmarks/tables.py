"""How good and how costly the methods for tables are.

python -m benchmarks.tables rivals FOLDER   beside LightGBM and ridge regression as people use them
python -m benchmarks.tables labels          the nine usual label-ranking sets, over ten folds
python -m benchmarks.tables scaling         100,000 and a million rows, with a large category

FOLDER holds f1.csv, and rank.train and rank.test with their .query files, which
results/measurements.md describes.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import kendalltau, sem
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score
from tabulate import tabulate

import permbench

OURS = ("best-column", "linear", "forest", "lambdamart", "blend")
ROLES = ["split", "list", "rank"]
MEMORY_GB = 4
#: How much more than ten times the cost ten times the rows may take.
SLACK = 1.5


def formula_one(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "f1.csv", dtype={"driver": "category", "team": "category"})
    return table.sort_values("list", kind="stable", ignore_index=True)


def web_search(folder: Path) -> pd.DataFrame:
    parts = []
    for split in ("train", "test"):
        x, grades = load_svmlight_file(str(folder / f"rank.{split}"), n_features=300)
        lengths = np.loadtxt(folder / f"rank.{split}.query", int)
        lists = np.repeat(np.arange(len(lengths)), lengths)
        splits = np.where((lists % 5 == 0) & (split == "train"), "validation", split)
        roles = pd.DataFrame({"split": splits, "list": lists + 1000 * len(parts), "rank": grades})
        parts.append(roles.join(pd.DataFrame(x.toarray()).add_prefix("f")))
    return pd.concat(parts, ignore_index=True)


def measured(table: pd.DataFrame, scores: np.ndarray, graded: bool) -> np.ndarray:
    """Each list's NDCG@10 or tau-b, by scikit-learn and SciPy. Ties are broken at random."""
    scores = np.lexsort((np.random.default_rng(0).random(len(scores)), scores)).argsort()
    lists = [one for _, one in table.assign(s=scores).groupby("list") if one["rank"].nunique() > 1]
    if graded:
        return np.array([ndcg_score([2 ** one["rank"] - 1], [one.s], k=10) for one in lists])
    return np.array([kendalltau(-one["rank"], one.s).statistic for one in lists])


def rivals(table: pd.DataFrame, graded: bool, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each is tuned on the validation lists, and then fitted to those too."""
    train, validation, test = (table.split == name for name in ("train", "validation", "test"))
    grades = table["rank"] if graded else table["rank"].max() - table["rank"]
    x = table.drop(columns=ROLES)
    one_hot = pd.get_dummies(x, dtype=float)

    def ridge(rows: pd.Series, wanted: pd.Series, penalty: float) -> np.ndarray:
        return Ridge(penalty).fit(one_hot[rows], grades[rows]).predict(one_hot[wanted])

    def ranker(rows: pd.Series, leaves: int) -> lightgbm.LGBMRanker:
        gains = {} if graded else {"label_gain": list(range(grades.max() + 1))}
        model = lightgbm.LGBMRanker(
            num_leaves=leaves, n_estimators=200, learning_rate=0.05, subsample=0.8, **gains
        ).set_params(subsample_freq=1, random_state=seed, n_jobs=1, verbosity=-1)
        return model.fit(x[rows], grades[rows], group=table[rows].groupby("list").size())

    def quality(scores: np.ndarray) -> float:
        return float(measured(table[validation], scores, graded).mean())

    penalty = max(10 ** np.arange(-1, 4.5, 0.5), key=lambda p: quality(ridge(train, validation, p)))
    yield "scikit-learn's ridge", ridge(~test, test, penalty)
    models = {leaves: ranker(train, leaves) for leaves in (7, 31)}
    leaves, rounds = max(
        product(models, (25, 50, 100, 200)),
        key=lambda one: quality(models[one[0]].predict(x[validation], num_iteration=one[1])),
    )
    yield "LightGBM", ranker(~test, leaves).predict(x[test], num_iteration=rounds)


def compare(folder: Path, seeds: int) -> bool:
    good = True
    for name, table, graded in (
        ("f1.csv, tau-b", formula_one(folder), False),
        ("rank.test, NDCG@10", web_search(folder), True),
    ):
        test, found = table[table.split == "test"].sample(frac=1, random_state=0), {}
        table.to_parquet(file := f"{name[:2]}.parquet")
        task = f"lists:higher_first={str(graded).lower()}:file={file}"
        permbench.run(task, OURS, seeds=seeds, keep_weights=True, executor="serial")
        for seed in range(seeds):
            for method, scores in rivals(table, graded, seed):
                found.setdefault(method, []).append(measured(test.sort_index(), scores, graded))
            for method in OURS:
                places = permbench.load_model("runs/quick", task, method, seed=seed)(test).numpy()
                found.setdefault(method, []).append(measured(test, -places, graded))
        lists = {method: np.mean(values, axis=0) for method, values in found.items()}
        leads = {method: lists["blend"] - values for method, values in lists.items()}
        rows = [(m, lists[m].mean(), lead.mean(), 2 * sem(lead)) for m, lead in leads.items()]
        print(tabulate(rows, [name, "mean", "blend's lead", "± 2 s.e."], floatfmt=".3f"), "\n")
        good &= all(lead >= -noise for method, _, lead, noise in rows if method not in OURS)
    return good


def labels(methods: list[str]) -> bool:
    rows = permbench.run("label-ranking", methods, profile="standard", seeds=10, executor="serial")
    taus = rows.pivot(index="method", columns="task", values="kendall")
    taus = taus.rename(columns=lambda task: task.rpartition("=")[2]).assign(mean=taus.mean(axis=1))
    print(tabulate(taus, "keys", floatfmt=".3f"))
    return bool(taus["mean"].max() >= 0.49)


def scaling(methods: list[str]) -> bool:
    """Each figure is that of a whole `permbench run`, in a process of its own."""
    random, costs = np.random.default_rng(0), {}
    effects = random.normal(size=10_000)
    for rows in (100_000, 1_000_000):
        x, shop = random.normal(size=(rows, 8)).round(4), random.integers(0, len(effects), rows)
        merit = x[:, 0] + x[:, 1] * x[:, 2] + effects[shop] + random.normal(size=rows)
        table = pd.DataFrame(x).add_prefix("x").assign(shop=np.char.add("shop", shop.astype(str)))
        table.assign(list=np.arange(rows) // 10, rank=merit.round(3)).to_csv("t.csv", index=False)
        for method in methods:
            command = (
                f"-m permbench run --task lists:file=t.csv --method {method} --executor serial"
            )
            process = subprocess.Popen([sys.executable, *command.split()], stdout=sys.stderr)
            _, status, used = os.wait4(process.pid, 0)
            if status:
                return False
            gigabytes = used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
            costs.setdefault(method, []).extend([used.ru_utime + used.ru_stime, gigabytes])
    titles = ["", "100,000 rows: CPU-s", "GB", "1,000,000 rows: CPU-s", "GB"]
    print(tabulate([[method, *own] for method, own in costs.items()], titles, floatfmt=".1f"))
    return all(big <= 10 * SLACK * small and gb < MEMORY_GB for small, _, big, gb in costs.values())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("rivals", "labels", "scaling"))
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", action="append")
    given = parser.parse_args()
    folder = given.folder.absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if given.part == "rivals":
            return compare(folder, given.seeds)
        if given.part == "labels":
            return labels(given.method or ["consensus", "linear", "forest"])
        return scaling(given.method or ["linear", "blend"])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
