"""What a job would take, from a few of its steps and test sequences."""

from typing import Any

import numpy as np

from permbench import clock
from permbench.families import Context
from permbench.ordering.held_out import held_out, held_out_counts
from permbench.ordering.model import Model
from permbench.ordering.task import OrderingTask
from permbench.ordering.training.loop import Training
from permbench.records import Record

_WARM_STEPS, _TIMED_STEPS = 4, 32
#: Test batches are timed for about so long, and so many of each length at least.
_TEST_SECONDS, _FEWEST_BATCHES = 0.2, 2


def time_training(
    task: OrderingTask, method: Any, params: Any, context: Context, record: Record
) -> tuple[Model, dict[str, float]]:
    """A model to time tests with. Only one that has `fit` has learnt all that it would."""
    training = Training(task, method, params, context)
    if training.model.fitted:
        training.finish()
        return training.model, {"train_s": training.history.seconds}
    stepper, steps = training.stepper, task.settings.steps
    # On finite data a job stops early, at its last look at the validation loss.
    taken = int(record.curves.get("validation loss", [[steps]])[-1][0])
    for _ in range(_WARM_STEPS):
        stepper.step(0)
    started, stepper.batches_s = clock.seconds(), 0.0
    for index in np.linspace(0, taken - 1, _TIMED_STEPS):  # a method may change as it goes on
        stepper.step(int(index))
    seconds = {"train_s": clock.seconds() - started, "batches_s": stepper.batches_s}
    training.model.eval().method.params = params
    return training.model, {key: one * taken / _TIMED_STEPS for key, one in seconds.items()}


def time_inference(model: Model, task: OrderingTask, split: str) -> float:
    model.eval().task = task
    counts = held_out_counts(task, split)
    seconds, timed = dict.fromkeys(counts, 0.0), {n: list[int]() for n in counts}

    def enough(n: int) -> bool:
        return len(timed[n]) >= _FEWEST_BATCHES and seconds[n] >= _TEST_SECONDS / len(counts)

    for batch in held_out(task, split):
        if not enough(n := batch.items.shape[1]):
            started = clock.seconds()
            model.ranks(batch)
            seconds[n] += clock.seconds() - started
            timed[n].append(len(batch))
        elif all(map(enough, counts)):
            break
    return sum(seconds[n] * count / sum(timed[n]) for n, count in counts.items() if count)
