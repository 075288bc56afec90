"""How an ordering task meets an ordering method."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from permbench.errors import InvalidAnswer
from permbench.families import Check, Context, Outcome, Picture, Runner
from permbench.families.ordering import OrderingSettings
from permbench.metric_bounds import impossibilities
from permbench.ordering.checks import methods as method_checks
from permbench.ordering.checks import on_task
from permbench.ordering.checks import tasks as task_checks
from permbench.ordering.checks import untrained as untrained_checks
from permbench.ordering.held_out import held_out
from permbench.ordering.method import overrides
from permbench.ordering.model import Model
from permbench.ordering.saved.model import kept_model
from permbench.ordering.saved.pictures import draw_examples
from permbench.ordering.scoring.answers import Answers
from permbench.ordering.scoring.evaluation import evaluate
from permbench.ordering.task import OrderingTask, another, defines, lengths_of
from permbench.ordering.timing import time_inference, time_training
from permbench.ordering.training.loop import train
from permbench.ordering.training.step import has_own_optimizer
from permbench.ordering.untrained import UntrainedMethod
from permbench.plugins.base import Task
from permbench.records import Record

#: First guesses for a forecast, which a folder's records then correct.
_FIT_SECONDS, _FINITE_ITEMS = 10, 100_000


class OrderingRunner(Runner):
    def options(self, settings: OrderingSettings) -> dict[str, float]:
        return {"lr": settings.lr}

    def conditions(self, task: OrderingTask) -> dict[str, Any]:
        selection = {"selection": "validation loss"} if task.finite else {}
        return {name: getattr(task.settings, name) for name in task.reads} | selection

    def obstacle(
        self, task: OrderingTask, method: Any, tested: OrderingTask | None, params: Any = None
    ) -> str | None:
        shape = None if task.item_shape is None else tuple(task.item_shape)
        if reason := method.cannot_read(shape) or task.cannot_take(method):
            return str(reason)
        if method.needs_ranks and not task.has_ranks:
            return "it learns from true ranks, and this task has none (see needs_ranks)"
        costed = [task] * method.needs_cost
        costed += [tested or task] * (method.needs_cost or getattr(params, "by_cost", False))
        if not all(defines(one, "cost") for one in costed):
            return "it needs a cost, and this task has none"
        if (tested or task).ranked_by == "nll" and not overrides(method, "log_prob"):
            return "it has no likelihood, by which this task is ranked"
        trained = lengths_of(task)
        if len(trained) > 1 and not method.any_length:
            return f"it is built for one length, and these sequences have {_span(trained)} items"
        if tested is None:
            return None
        shapes = [tuple(one.item_shape) for one in (task, tested) if one.item_shape is not None]
        if len(set(shapes)) > 1:
            return f"it learns from items of shape {shapes[0]}, and these have {shapes[1]}"
        names = [list(one.feature_names) for one in (task, tested)]
        if all(names) and names[0] != names[1]:
            return "it learns from other features than these, or from the same in another order"
        if (wanted := lengths_of(tested)) != trained and not method.any_length:
            return f"it is built for {task.n} items, and these sequences have {_span(wanted)}"
        return None

    def trial_settings(self, settings: OrderingSettings, share: float) -> OrderingSettings:
        return replace(settings, steps=max(1, round(settings.steps * share)), validate_every=0)

    def estimate_seconds(self, task: OrderingTask, method: Any, params: Any, *, gpu: bool) -> float:
        settings, n = task.settings, task.n
        # Counts may need a download, and a finite test set is seldom larger than this.
        tested = min(settings.test_size, _FINITE_ITEMS // n) if task.finite else settings.test_size
        testing = tested * n * 4e-5
        if overrides(method, "fit"):
            return testing + (0 if issubclass(method, UntrainedMethod) else _FIT_SECONDS)
        encoded = settings.pool or settings.batch * n
        per_item = task.paper_item_seconds if settings.encoder == "paper" else 1e-4
        step = 2e-3 + encoded * per_item + settings.batch * n * 6e-6
        return settings.steps * (5e-4 + step / 400 if gpu else step) + testing

    def run(self, task: OrderingTask, method: Any, params: Any, context: Context) -> Outcome:
        if not method.uses_gpu():
            context = replace(context, device="cpu")
        graphed = task.capturable and method.capturable
        with _without_denormals(), _repeatable(context.device, graphed=graphed):
            training = train(task, method, params, context)
            model, history = training.model, training.history
            weights = kept_model(training) if context.keep_weights else None
            outcome = evaluate(model, _ready(model, task, context), context.split, context.device)

        timings = {
            "runtime_s": history.seconds + outcome.timings["inference_s"],
            "train_s": history.seconds,
            "inference_s": outcome.timings["inference_s"],
        }
        if context.device == "cpu":
            timings["batches_s"] = history.batches_s
        details: dict[str, Any] = {
            "weights": sum(part.numel() for part in model.parameters()),
            "precision": task.settings.precision,
            "cuda_graph": history.cuda_graph,
        }
        if model.fitted and not (details["weights"] or issubclass(method, UntrainedMethod)):
            del details["weights"]  # its size is in trees or tables, which are not counted
        if history.best_step is not None:
            details["tested_step"] = history.best_step
        return replace(
            outcome,
            timings=timings,
            details=details | outcome.details,
            marks=["own encoder"] * model.own_encoder
            + ["own optimiser"] * has_own_optimizer(model)
            + ["uses the cost"] * model.predicts_by_cost,
            curves=history.curves,
            weights=weights,
        )

    def time(
        self, task: OrderingTask, method: Any, params: Any, context: Context, record: Record
    ) -> dict[str, float]:
        with _without_denormals():
            model, seconds = time_training(task, method, params, context, record)
            testing = time_inference(model, _ready(model, task, context), context.split)
        return {"runtime_s": seconds["train_s"] + testing, "inference_s": testing} | seconds

    def checks(self, plugin: Any) -> Sequence[Check]:
        if issubclass(plugin, Task):
            return task_checks.CHECKS
        if issubclass(plugin, UntrainedMethod):
            return untrained_checks.CHECKS
        if overrides(plugin, "fit") or plugin.needs_cost:
            return on_task.checks(plugin, on_task.rows)
        return method_checks.CHECKS

    def checks_on(self, method: type, task: Callable[[], Any]) -> Sequence[Check]:
        return on_task.checks(method, task)

    def faults(self, record: Record) -> Iterator[str]:
        scores, n = record.metrics, record.job.n
        keys = ("kendall", "pc", "pac")
        if not any(key.removesuffix("_strict") in keys for key in scores):
            return  # a task without true ranks
        yield from (
            f"has no {k}" for key in keys for k in (key, f"{key}_strict") if k not in scores
        )
        strict = {key: scores[f"{key}_strict"] for key in keys if f"{key}_strict" in scores}
        yield from impossibilities(scores, n)
        yield from (f"strict {fault}" for fault in impossibilities(strict, n))
        for key, value in strict.items():
            if value > scores.get(key, value) + 1e-6:
                yield f"{key}_strict is above {key}, which allows for ties"

    def rescore(self, record: Record, predictions: Mapping[str, np.ndarray]) -> dict[str, float]:
        answers, job = Answers.from_arrays(predictions), record.job
        finite = record.details.get("test_sequences")
        wanted = finite or job.conditions.get("test_size")
        for _, n in (block.predicted.shape for block in answers.blocks):
            if n > job.n or (n < job.n and not finite):
                raise InvalidAnswer(f"have {n} items in a sequence, not {job.n}")
        if wanted not in (None, len(answers)):
            raise InvalidAnswer(f"have {len(answers):,} sequences, not {wanted:,}")
        return answers.metrics()

    def pictures(self, record: Record) -> list[Picture]:
        return draw_examples(record)


def _ready(model: Model, task: OrderingTask, context: Context) -> OrderingTask:
    """The task to test on. A first prediction keeps first-use costs out of the time for it."""
    fresh = another(task, context.seed)  # training may have moved a cursor in the task
    first = next(held_out(fresh, "validation"))[: 1 if model.fitted else None]
    model.ranks(first.to(context.device))
    return context.tested.tester_of(task) if context.tested else fresh


def _span(lengths: list[int]) -> str:
    return f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 1 else str(lengths[0])


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Sharp softmaxes give numbers under 1e-38, on which a CPU is many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _repeatable(device: str, *, graphed: bool) -> Iterator[None]:
    """Some deterministic kernels wait for the GPU, which a CUDA graph must not do."""
    if device != "cpu":
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
    needed = device != "cpu" and not graphed and not torch.are_deterministic_algorithms_enabled()
    if needed:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if needed:
            torch.use_deterministic_algorithms(False)
