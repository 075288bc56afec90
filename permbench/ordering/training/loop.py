"""The one training loop: its clock, curves, model selection and checkpoints."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from permbench import clock
from permbench.atomic import write_atomically
from permbench.errors import InvalidAnswer
from permbench.families import Context
from permbench.ordering.held_out import Split
from permbench.ordering.model import Model, build_model
from permbench.ordering.random_state import (
    get_random_state,
    random_state_kept,
    seed_everything,
    set_random_state,
)
from permbench.ordering.task import OrderingTask, another
from permbench.ordering.training import checkpoints, learnt, pickling, predict_only
from permbench.ordering.training.selection import Validation, has_stalled, selection_steps
from permbench.ordering.training.step import Stepper
from permbench.records import FORMAT
from permbench.records.store import writing_to

_CURVE_POINTS = 20
#: The loop looks at the loss and the clock this often. On a GPU, each look waits for the device.
_LOOK_EVERY = 50
#: The first steps load and compile code, so they are charged at the rate of the others.
_UNTIMED_STEPS = 2


@dataclass
class History:
    step: int = 0
    timed_steps: int = 0
    timed_seconds: float = 0.0
    timed_batches_s: float = 0.0
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    #: Of the weights at `best_step`, on validation data. Less is better.
    best_score: float = math.inf
    best_step: int | None = None
    stopped: bool = False
    cuda_graph: bool = False

    @property
    def seconds(self) -> float:
        return self.timed_seconds * self.step / self.timed_steps

    @property
    def batches_s(self) -> float:
        return self.timed_batches_s * self.step / self.timed_steps


class Training:
    def __init__(self, task: OrderingTask, method: Any, params: Any, context: Context) -> None:
        seed_everything(context.seed)
        self.task, self.context, self._params = task, context, params
        self.model = build_model(
            task, method, predict_only.for_training(method, params), context.seed
        ).to(context.device)
        self.stepper = Stepper(
            task, self.model, context.options["lr"], context.seed, context.device
        )
        self.history = History()
        self._best: Model | None = None
        self._as_built = learnt.outline(self.model) if context.keep_weights else {}
        self.model.train()

    def resume(self, path: Path) -> None:
        """Go on from a checkpoint, or from the kept model of a finished training."""
        stepper = self.stepper
        state = checkpoints.read(path, on_cpu=stepper.device.type == "cpu")
        if (state.get("format"), state.get("device")) != (FORMAT, stepper.device.type):
            raise ValueError("it is from another device or release")
        if "unfinished" in state:
            self.model, self._best, task, stepping = pickling.loads(
                state["unfinished"], type(self.model.method)
            )
            self.task = task or self.task
            for model in filter(None, (self.model, self._best)):
                model.task = self.task
            stepper.take_over(self.task, self.model, stepping)
        else:
            learnt.restore(self.model, state)
        self.history = History(**state["history"])
        set_random_state(state["random"])
        print(f"Resumed from step {self.history.step}.", file=sys.stderr)
        for name, points in self.history.curves.items():
            for step, value in points:
                self._announce(name, int(step), value)

    def advance(self, until: int) -> None:
        history, stepper, steps = self.history, self.stepper, self.task.settings.steps
        first, saved_at = history.step, time.monotonic()
        warm_at = min(first + _UNTIMED_STEPS, steps - 1)
        curve_steps = {math.ceil(steps * (k + 1) / _CURVE_POINTS) for k in range(_CURVE_POINTS)}
        select_every = self.task.settings.select_every
        validate_every = self.task.settings.validate_every
        periods = [period for period in (_LOOK_EVERY, select_every, validate_every) if period]
        unasked = selection_steps(steps) if self.task.finite and not select_every else []

        while history.step < until and not history.stopped:
            if history.step == warm_at and stepper.capturable and warm_at > first:
                stepper.capture()
                history.cuda_graph = True
            stops = [*curve_steps, *unasked, warm_at, until]
            stops += [history.step // period * period + period for period in periods]
            stop = min(step for step in stops if step > history.step)
            self._take_steps(stop, timed=history.step >= warm_at)

            if stop in curve_steps:
                self._note_loss()
            if validate_every and (stop % validate_every == 0 or stop == steps):
                self._note_scores()
            if stop in unasked or (select_every and (stop % select_every == 0 or stop == steps)):
                self._select()
            due = time.monotonic() - saved_at >= self.context.checkpoint_every_s
            if self.context.checkpoint and due and stop < steps:
                self._save(self.context.checkpoint)
                saved_at = time.monotonic()

    def finish(self) -> None:
        """Take the steps that are left, and leave the model as it is to be tested."""
        if self.model.fitted and not self.history.stopped:
            self._fit()
        self.advance(self.task.settings.steps)
        self.model = self._best or self.model
        self.model.zero_grad()
        self.model.eval().method.params = self._params
        if not all(weights.isfinite().all() for weights in self.model.parameters()):
            raise InvalidAnswer(
                "The weights hold NaN or infinity. Lower lr, or check the gradient."
            )

    def finished_state(self) -> dict[str, Any]:
        """From which a job that shares this training goes on, and a model is loaded."""
        return self._progress() | learnt.learnt_by(self.model, self._as_built)

    def _progress(self) -> dict[str, Any]:
        device = self.stepper.device
        return {
            "format": FORMAT,
            "device": device.type,
            "history": asdict(self.history),
            "random": get_random_state(device),
        }

    def _save(self, path: Path) -> None:
        # A finite task has no state, by its contract, and may hold much data.
        without = self.task if self.task.finite else None
        try:
            whole = pickling.dumps(
                (self.model, self._best, self.task, self.stepper.state()), without
            )
        except pickling.Unpicklable as error:
            print(f"There is no checkpoint: {error}.", file=sys.stderr)
            return
        with writing_to(path.parent):
            write_atomically(path, checkpoints.sealed(self._progress() | {"unfinished": whole}))

    def _fit(self) -> None:
        method, seed = self.model.method, self.context.seed
        splits = (
            Split(
                self.task,
                name,
                seed,
                ranked=method.needs_ranks,
                prepare=self.model.standardised,
                from_train=self.context.split == "validation",
            )
            for name in ("train", "validation")
        )
        method.progress, started = 1.0, clock.seconds()
        method.fit(*splits)
        self.history = History(1, 1, clock.seconds() - started, stopped=True)
        self._note_logged()

    def _take_steps(self, stop: int, *, timed: bool) -> None:
        history, stepper = self.history, self.stepper
        started, stepper.batches_s = clock.seconds(), 0.0
        for index in range(history.step, stop):
            stepper.step(index)
        if not math.isfinite(stepper.loss_sum.item()):
            raise InvalidAnswer(
                f"The loss was NaN or infinite by step {stop}. "
                "Lower lr, or look for a log or division by 0."
            )
        if timed:
            history.timed_seconds += clock.seconds() - started
            history.timed_batches_s += stepper.batches_s
            history.timed_steps += stop - history.step
        history.step = stop

    def _note_loss(self) -> None:
        since = self.history.curves.get("loss", [[0]])[-1][0]
        self._note("loss", self.stepper.loss_sum.item() / (self.history.step - since))
        self.stepper.loss_sum.zero_()
        self._note_logged()

    def _note_logged(self) -> None:
        for name, value in self.model.method._logged.items():
            ours = name == "loss" or name.startswith("validation ")
            self._note(f"logged {name}" if ours else name, float(value))

    def _note_scores(self) -> None:
        with self._on_trial() as model:
            for key, value in self._validation.point(model).items() if model else ():
                self._note(f"validation {key}", value)

    def _select(self) -> None:
        history, finite = self.history, self.task.finite
        with self._on_trial() as model:
            if model is None:
                return
            score = (
                self._validation.loss(model) if finite else -self._validation.first_five_pc(model)
            )
        self._note(*(("validation loss", score) if finite else ("validation pc5", -score)))
        if score < history.best_score:
            history.best_score, history.best_step = score, history.step
            self._best = pickling.copied(self.model)
        elif finite and history.best_step:
            history.stopped = has_stalled(history.step, history.best_step, self.task.settings.steps)

    @cached_property
    def _validation(self) -> Validation:
        return Validation(another(self.task, self.context.seed), self.stepper.device)

    @contextmanager
    def _on_trial(self) -> Iterator[Model | None]:
        """A copy of the model, so that validating leaves no trace on the training."""
        model = None
        try:
            model = pickling.copied(self.model).eval()
            model.method.params = predict_only.for_validation(model.method, self._params)
        except pickling.Unpicklable as error:
            print(f"There is no validation: {error}.", file=sys.stderr)
        with random_state_kept(self.stepper.device):
            seed_everything(self.context.seed)
            yield model

    def _note(self, name: str, value: float) -> None:
        if math.isfinite(value):
            step, rounded = self.history.step, float(f"{value:.5g}")
            self.history.curves.setdefault(name, []).append([step, rounded])
            self._announce(name, step, rounded)

    def _announce(self, name: str, step: int, value: float) -> None:
        if self.context.on_point:
            with random_state_kept(self.stepper.device):
                self.context.on_point(name, step, value)


def train(task: OrderingTask, method: Any, params: Any, context: Context) -> Training:
    """A finished training. It starts again rather than give another result than a plain one."""
    training = Training(task, method, params, context)
    if context.checkpoint and context.checkpoint.exists():
        try:
            training.resume(context.checkpoint)
        except Exception as error:  # a pickle of other code can raise anything
            print(f"The checkpoint is of no use ({error}). Starting again.", file=sys.stderr)
            training = Training(another(task, context.seed), method, params, context)
    training.finish()
    return training
