"""The one replay loop: tell a tracker the events, time it, and take down its answers."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from permbench import clock
from permbench.errors import InvalidAnswer
from permbench.families import Context
from permbench.tracking.events import Events, generator, likelihood
from permbench.tracking.method import revises
from permbench.tracking.scoring import best_labels, checked_marginals, squared_errors

_REHEARSED_TRACKS = 8


@dataclass
class Replay:
    """A tracker, and the answers that it has given."""

    method: Any
    ties: np.random.Generator
    #: (frame, track): the best assignment.
    labels: np.ndarray
    #: For each frame, the squared error summed over the tracks that are present.
    squared_error: np.ndarray
    #: For each frame; 0 where the method has none.
    cliques: np.ndarray
    largest_clique: int = 0
    runtime_s: float = 0.0
    marginals_s: float = 0.0


def build_method(method_class: Any, n: int, params: Any, seed: int, split: str) -> Any:
    """A tracker, ready for its first event, whose random numbers follow from the seed alone."""
    state = int(generator(seed, split, "method").integers(2**32))
    random.seed(state)
    np.random.seed(state)
    method = method_class(n, params=params)
    if not hasattr(method, "_logged"):
        raise InvalidAnswer("__init__ must begin with `super().__init__(n, params=params)`.")
    # Whether warm_up draws random numbers may depend on what an earlier job left in a cache.
    before = random.getstate(), np.random.get_state()
    method.warm_up()
    random.setstate(before[0])
    np.random.set_state(before[1])
    return method


def advance(method: Any, frame: int, frames: int) -> None:
    """Tell a tracker that the events of `frame` follow."""
    method.progress = frame / max(frames - 1, 1)
    method.frame = frame


def revised(method: Any, frames: Sequence[int]) -> Iterator[np.ndarray]:
    """A smoother's checked answer for each frame."""
    wanted = "revise() must yield one array for each frame that it is given"
    answers = method.revise(list(frames))
    if not isinstance(answers, Iterable):
        raise InvalidAnswer(f"{wanted}, not return {type(answers).__name__}.")
    answers = iter(answers)
    for frame in frames:
        if (answer := next(answers, None)) is None:
            raise InvalidAnswer(f"{wanted}, but it stops before frame {frame}.")
        yield checked_marginals(answer, method.n, f"revise(), for frame {frame},")
    if next(answers, None) is not None:
        raise InvalidAnswer(f"{wanted}, but it yields more.")


def replay(method_class: Any, params: Any, events: Events, context: Context) -> Replay:
    frames, n = events.truth.shape
    _rehearse(build_method(method_class, n, params, context.seed, context.split), events)
    state = Replay(
        build_method(method_class, n, params, context.seed, context.split),
        generator(context.seed, context.split, "ties"),
        np.zeros_like(events.truth),
        np.zeros(frames),
        np.zeros(frames, events.truth.dtype),
    )

    # Between two frames with events, neither the truth nor a tracker's answer changes.
    eventful = np.unique(np.concatenate([[0], events.mixes[:, 0], events.observations[:, 0]]))
    bounds = np.append(eventful, frames)
    mixes = np.searchsorted(events.mixes[:, 0], bounds)
    observations = np.searchsorted(events.observations[:, 0], bounds)
    for step in range(len(bounds) - 1):
        start, stop = int(bounds[step]), int(bounds[step + 1])
        advance(state.method, start, frames)
        state.runtime_s += _tell(
            state.method,
            events,
            events.mixes[mixes[step] : mixes[step + 1]],
            events.observations[observations[step] : observations[step + 1]],
        )
        try:
            _ask(state, events, start, stop)
        except InvalidAnswer as error:
            raise InvalidAnswer(f"At frame {start}: {error}") from None
    if revises(method_class):
        _revise(state, events, eventful.tolist())
    return state


def _tell(method: Any, events: Events, mixes: np.ndarray, observations: np.ndarray) -> float:
    """Give one frame's events to the tracker, and return the seconds that it took."""
    n = events.truth.shape[1]
    pairs = mixes.tolist()
    seen = [
        (track, likelihood(n, shown, events.reliability, events.groups))
        for _, track, shown in observations.tolist()
    ]
    began = clock.seconds()
    for _, a, b in pairs:
        method.mix(a, b, events.p_swap)
    for track, values in seen:
        method.observe(track, values)
    return clock.seconds() - began


def _ask(state: Replay, events: Events, start: int, stop: int) -> None:
    n = events.truth.shape[1]
    if not revises(type(state.method)):
        began = clock.seconds()
        answer = state.method.marginals()
        state.marginals_s += clock.seconds() - began
        _score(state, events, checked_marginals(answer, n), start, stop)
    sizes = state.method.clique_sizes()
    if len(sizes):
        if sum(sizes) != n or min(sizes) < 1:
            raise InvalidAnswer(f"clique_sizes() must give positive sizes that add up to {n}.")
        state.cliques[start:stop] = len(sizes)
        state.largest_clique = max(state.largest_clique, int(max(sizes)))


def _revise(state: Replay, events: Events, starts: list[int]) -> None:
    stops = [*starts[1:], len(events.truth)]
    began = clock.seconds()
    for step, marginals in enumerate(revised(state.method, starts)):
        state.runtime_s += clock.seconds() - began
        _score(state, events, marginals, starts[step], stops[step])
        began = clock.seconds()


def _score(state: Replay, events: Events, marginals: np.ndarray, start: int, stop: int) -> None:
    state.labels[start:stop] = best_labels(marginals, state.ties)
    errors = squared_errors(marginals, events.truth[start])
    state.squared_error[start:stop] = np.einsum("ft,t->f", events.present[start:stop], errors)


def _rehearse(method: Any, events: Events) -> None:
    """Make every kind of call on a throw-away tracker, so that compilation is never timed.

    The events are made up, so that nothing of the real ones can be remembered.
    """
    n = events.truth.shape[1]
    tracks = min(n, _REHEARSED_TRACKS)
    truth = list(range(tracks))
    for a in range(tracks - 1):
        method.mix(a, a + 1, events.p_swap)
        if events.p_swap >= 0.5:
            truth[a], truth[a + 1] = truth[a + 1], truth[a]
    for track, identity in enumerate(truth):
        shown = (identity + (events.reliability == 0)) % (events.groups or n)
        method.observe(track, likelihood(n, shown, events.reliability, events.groups))
        if not revises(type(method)):
            checked_marginals(method.marginals(), n)
    if revises(type(method)):
        list(revised(method, [0]))
