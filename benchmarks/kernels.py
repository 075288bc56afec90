"""Sinkhorn against POT, a million permutations, and memory against steps.

python -m benchmarks.kernels [sinkhorn] [permutations] [memory]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks import contenders
from permbench.metrics import score
from permbench.permutations import lehmer_decode, lehmer_encode

ITERATIONS = 10


def least_seconds(functions: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The least CPU time of each function, called in turn."""
    least = [float("inf")] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            started = time.process_time()
            function()
            least[index] = min(least[index], time.process_time() - started)
    return least


def sinkhorn() -> str:
    import torch
    from ot.batch import bregman_log_projection_batch

    from permbench.ordering import log_sinkhorn

    def pot(logits: torch.Tensor) -> torch.Tensor:
        # The core of `ot.solve_batch`. It starts with rows, where permbench starts with columns.
        ones = torch.ones(logits.shape[:2])
        return bregman_log_projection_batch(
            logits.mT, ones, ones, max_iter=ITERATIONS, tol=0, grad="autodiff"
        )["log_T"].mT

    def with_gradient(solve: Any, logits: torch.Tensor, weights: torch.Tensor) -> Any:
        log_p = solve(logits)
        return log_p, *torch.autograd.grad(log_p, logits, weights)

    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = []
    for batch, n in [(32, 5), (128, 5), (128, 9), (128, 15), (128, 25), (128, 64)]:
        logits, weights = torch.randn(batch, n, n, requires_grad=True), torch.randn(batch, n, n)
        solvers = [partial(log_sinkhorn, iterations=ITERATIONS), pot]
        calls: Any = [partial(with_gradient, solve, logits, weights) for solve in solvers]
        torch.testing.assert_close(calls[0](), calls[1](), atol=1e-3, rtol=1e-3)
        ours, theirs = least_seconds(calls, rounds=10)
        rows.append([batch, n, 1e3 * ours, 1e3 * theirs, theirs / ours])
    title = f"{ITERATIONS} Sinkhorn iterations with their gradient. Both give the same numbers."
    return _table(title, ["batch", "n", "permbench, ms", "POT, ms", "× POT's speed"], rows)


def permutations() -> str:
    rng, ordered = np.random.default_rng(0), np.tile(np.arange(15), (1_000_000, 1))
    predicted, true = (rng.permuted(ordered, axis=1) for _ in range(2))
    calls: dict[str, Any] = {
        "Lehmer encoding": partial(lehmer_encode, true),
        "Lehmer decoding": partial(lehmer_decode, lehmer_encode(true)),
        "Kendall, PC and PAC": partial(score, predicted, true),
        "the same, with ties": partial(score, predicted, true, true // 2),
    }
    rows = zip(calls, least_seconds(list(calls.values()), rounds=3), strict=True)
    return _table("A million permutations of 15.", ["", "seconds"], rows)


def memory() -> str:
    run = partial(contenders.run_ours, "cpu", "quick", method="sinkhorn", test_size=16)
    with contenders.process() as worker:
        worker.submit(run, steps=3).result()  # a first job also pages in code and data
        peaks = {
            steps: worker.submit(run, steps=steps).result().timings["peak_memory_mb"]
            for steps in (20, 200, 2000)
        }
    rows = [[steps, peak, peak / peaks[20]] for steps, peak in peaks.items()]
    title = "A job's peak memory: sinkhorn on multi-mnist:n=5, under the quick profile."
    return _table(title, ["steps", "MB", "× the first"], rows)


def _table(title: str, headers: list[str], rows: Any) -> str:
    return f"{title}\n\n{tabulate(rows, headers, tablefmt='github', floatfmt='.2f')}\n"


def main() -> None:
    parts = {part.__name__: part for part in (sinkhorn, permutations, memory)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - parts.keys():
        parser.error(f"there is no part called {unknown.pop()}; choose from {', '.join(parts)}")
    for name in chosen:
        print(parts[name](), flush=True)


if __name__ == "__main__":
    main()
