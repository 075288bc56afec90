"""One training step: draw a batch, and update the weights."""

import math
from typing import Any

import torch

from permbench import clock
from permbench.ordering.batches import Pool, mapped, unshared
from permbench.ordering.method import overrides
from permbench.ordering.model import Model
from permbench.ordering.task import OrderingTask, finite_counts

_WARM_UP_SHARE = 0.15


def lr_factor(schedule: str, step: int, steps: int) -> float:
    """Warm-up rises linearly to 1. One-cycle does too, and then falls along a cosine to 0."""
    if schedule == "constant":
        return 1.0
    position = (step + 0.5) / steps
    if position < _WARM_UP_SHARE:
        return position / _WARM_UP_SHARE
    if schedule == "warm-up":
        return 1.0
    return (1 + math.cos(math.pi * (position - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2


def has_own_optimizer(model: Model) -> bool:
    return overrides(type(model.method), "make_optimizer") or overrides(
        type(model.method), "after_step"
    )


def draw_pool(task: OrderingTask, generator: torch.Generator, *, ranked: bool = True) -> Pool:
    settings = task.settings
    if not ranked:
        batch = task.sample_unranked(
            min(settings.pool or settings.batch, settings.batch), generator
        )
        return Pool.reshuffling(batch, settings.batch, generator)
    if settings.pool:
        return task.sample_pool(settings.pool, settings.batch, generator)
    return unshared(task.sample("train", settings.batch, generator))


class Stepper:
    """Takes steps without waiting for a GPU: losses add up in `loss_sum`, on the device."""

    def __init__(self, task: OrderingTask, model: Model, lr: float, seed: int, device: str) -> None:
        self.task, self.model, self.device = task, model, torch.device(device)
        on_gpu = self.device.type != "cpu"
        on_device = task.capturable and finite_counts(task, "train") is None
        self.generator = torch.Generator(device if on_device else "cpu").manual_seed(seed)
        # Optimisers refuse an empty list, and a hand-written solver has no weights.
        weights = list(model.parameters()) or [torch.nn.Parameter(torch.zeros(1, device=device))]
        self.optimizer = model.method.make_optimizer(weights, lr)
        self.loss_sum = torch.zeros((), device=device)
        #: How long the task has taken to make batches, if they are made on the CPU.
        self.batches_s = 0.0
        self.capturable = (
            on_gpu and on_device and model.method.capturable and not has_own_optimizer(model)
        )
        self._peaks = [float(group["lr"]) for group in self.optimizer.param_groups]
        # A graph reads the rate from the device.
        usual = on_gpu and not overrides(type(model.method), "make_optimizer")
        self._rate = torch.zeros((), device=device) if usual else None
        self._graph: torch.cuda.CUDAGraph | None = None

    def step(self, index: int) -> None:
        settings = self.task.settings
        factor = lr_factor(settings.schedule, index, settings.steps)
        for group, peak in zip(self.optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * factor if self._rate is None else self._rate.fill_(peak * factor)
        self.model.method.progress = index / max(1, settings.steps - 1)
        if self._graph is None:
            self._update()
        else:
            self._graph.replay()

    def state(self) -> tuple[Any, ...]:
        """To be pickled together with the model, whose weights the optimiser refers to."""
        gradients = [weights.grad for weights in self.model.parameters()]
        return self.optimizer, gradients, self.loss_sum, self.generator.get_state()

    def take_over(self, task: OrderingTask, model: Model, state: tuple[Any, ...]) -> None:
        self.task, self.model = task, model
        self.optimizer, gradients, self.loss_sum, drawn = state
        for weights, gradient in zip(model.parameters(), gradients, strict=True):
            weights.grad = gradient
        self.generator.set_state(drawn)

    def capture(self) -> None:
        """Record a step as a CUDA graph, which is then replayed with one launch."""
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # from then on it is deprecated, as graphs see to it
            graph.register_generator_state(self.generator)
        self.optimizer.zero_grad()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self._update()
        self._graph = graph

    def _update(self) -> None:
        started = clock.seconds()
        pool = draw_pool(self.task, self.generator, ranked=self.model.method.needs_ranks)
        self.batches_s += clock.seconds() - started
        if self.generator.device.type != self.device.type:
            pool = mapped(pool, lambda part: part.to(self.device, non_blocking=True))
        loss = self.model.loss(pool)
        self.optimizer.zero_grad()
        if loss.requires_grad:  # a baseline may have nothing to learn
            loss.backward()
            self.optimizer.step()
        with torch.no_grad():
            self.loss_sum += loss
            self.model.method.after_step()
