"""Testing a trained model on a held-out set."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from permbench import clock
from permbench.errors import InvalidAnswer
from permbench.families import Outcome
from permbench.ordering.batches import Batch, joined, shuffles
from permbench.ordering.held_out import held_out
from permbench.ordering.method import overrides
from permbench.ordering.model import Model
from permbench.ordering.random_state import random_state_kept
from permbench.ordering.scoring.scores import score_batches, with_spread
from permbench.ordering.task import OrderingTask, defines, lengths_of


def evaluate(model: Model, task: OrderingTask, split: str, device: str) -> Outcome:
    """Its one timing is `inference_s`, which leaves out the likelihood and the samples."""
    model.eval().task = task
    seconds, uniform, surprises = 0.0, 0.0, list[float]()
    likely = overrides(type(model.method), "log_prob")

    def answered() -> Iterator[tuple[Batch, Tensor]]:
        nonlocal seconds, uniform, likely
        for batch in held_out(task, split):
            moved = batch.to(device)
            started = clock.seconds()
            features = model.features(moved.items)
            ranks = model.ranks(moved, features).cpu()
            seconds += clock.seconds() - started
            if likely and batch.ranks is not None:
                more = _surprises(model, moved, features)
                surprises.extend(more)
                uniform += task.uniform_nll(batch) * len(batch)
                likely = bool(more)
            yield batch, ranks

    outcome = replace(score_batches(task, split, answered()), timings={"inference_s": seconds})
    if likely and surprises:
        outcome.metrics["nll"] = max(0.0, math.fsum(surprises) / len(surprises))
        outcome.chance["nll"] = uniform / len(surprises)
        outcome = with_spread(outcome, {"nll": surprises})
    if defines(task, "measure_samples") and overrides(type(model.method), "sample"):
        _add_samples(outcome, model, task, split, device)
    return outcome


def _surprises(model: Model, batch: Batch, features: Tensor) -> list[float]:
    with random_state_kept(features.device):
        values = model.log_prob(batch, features)
    if values is not None and not (values.isfinite().all() and values.max() < 1e-3):
        raise InvalidAnswer("log_prob must be finite and at most 0. Normalise it in log space.")
    return [] if values is None else (-values).tolist()


def _add_samples(
    outcome: Outcome, model: Model, task: OrderingTask, split: str, device: str
) -> None:
    if len(lengths_of(task)) > 1:
        if not task.own_measures():
            return  # it wanted only the picture
        raise InvalidAnswer("A task with measure_samples must have sequences of one length.")
    batches, draws = list(held_out(task, split)), []
    for batch in batches:
        if (drawn := model.sample(batch.to(device))) is None:
            return
        draws.append(drawn.cpu())
    whole, samples = joined(batches), torch.cat(draws)
    uniform = shuffles(len(whole), task.n, torch.Generator().manual_seed(0))
    declared = {measure.key for measure in task.own_measures()}
    for numbers, ranks in ((outcome.metrics, samples), (outcome.chance, uniform)):
        for key, value in task.measure_samples(whole, ranks).items():
            if key not in declared or np.asarray(value).size != 1 or not math.isfinite(value):
                raise InvalidAnswer(f"The task's {key} must be in `measures`, and one number.")
            numbers[key] = float(value)
    if (places := task.summary_picture(whole, samples)) is not None:
        shares = np.asarray(places, float).round(3).tolist()
        names = list(getattr(task, "item_names", ()))
        outcome.details["places"] = {"items": names, "model": shares[0], "data": shares[1]}
