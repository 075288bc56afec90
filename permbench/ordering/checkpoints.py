"""Saving a job's whole state, so that it resumes to the same result.

A checkpoint holds only tensors and plain data, so loading one never runs code.
"""

import io
import pickle
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from permbench.atomic import write_atomically
from permbench.ordering.step import Stepper

_MODULE_OWN = {*vars(nn.Module()), "params"}


def save(path: Path, stepper: Stepper, history: dict[str, Any]) -> None:
    try:
        attributes = plain_attributes(stepper.model.method, strict=True)
    except TypeError as error:
        print(f"No checkpoint: {error}", file=sys.stderr)
        return
    name, keys, *rest = np.random.get_state(legacy=True)
    state = {
        "history": history,
        "model": stepper.model.state_dict(),
        "attributes": attributes,
        "optimizer": stepper.optimizer.state_dict(),
        "loss_sum": stepper.loss_sum,
        "device": stepper.device.type,
        "data": stepper.generator.get_state(),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if stepper.device.type == "cuda" else None,
        "numpy": (name, np.asarray(keys).tolist(), *rest),
        "python": random.getstate(),
    }
    write_atomically(path, to_bytes(state))


def resume(path: Path | None, stepper: Stepper) -> dict[str, Any]:
    """Restore what `save` wrote, and return its history; or nothing, to start afresh."""
    if path is None or not path.exists():
        return {}
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
        print("The checkpoint is damaged, so training starts again.", file=sys.stderr)
        return {}
    if state["device"] != stepper.device.type:
        print("The checkpoint is from another device, so training starts again.", file=sys.stderr)
        return {}
    stepper.model.load_state_dict(state["model"])
    restore_attributes(stepper.model.method, state["attributes"], stepper.device)
    stepper.optimizer.load_state_dict(state["optimizer"])
    stepper.loss_sum.copy_(state["loss_sum"])
    stepper.generator.set_state(state["data"])
    torch.set_rng_state(state["torch"])
    if state["cuda"] is not None:
        torch.cuda.set_rng_state(state["cuda"])
    np.random.set_state(state["numpy"])
    random.setstate(state["python"])
    print(f"Resumed from step {state['history']['step']}.", file=sys.stderr)
    return dict(state["history"])


def to_bytes(state: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def snapshot(state: dict[str, Any]) -> dict[str, Any]:
    """A deep copy on the CPU, which unlike `copy.deepcopy` takes tensors that have a gradient."""
    return dict(torch.load(io.BytesIO(to_bytes(state)), "cpu", weights_only=True))


def plain_attributes(method: nn.Module, *, strict: bool) -> dict[str, Any]:
    """The state that `state_dict` misses, such as a counter or a list of averaged weights.

    With `strict`, an attribute that might hold state but cannot be saved raises TypeError.
    """
    saved = {}
    for name, value in vars(method).items():
        if name in _MODULE_OWN:
            continue
        leaves = _leaves(value)
        if all(_is_plain(leaf) for leaf in leaves):
            saved[name] = value
        elif strict and not all(map(_is_rebuilt, leaves)):
            raise TypeError(f"self.{name} is neither tensors nor plain data.")
    return saved


def restore_attributes(method: nn.Module, saved: dict[str, Any], device: torch.device) -> None:
    def moved(value: Any) -> Any:
        if type(value) is dict:
            return {key: moved(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(moved, value))
        return value.to(device) if isinstance(value, Tensor) else value

    vars(method).update(moved(saved))


def _leaves(value: Any) -> list[Any]:
    if type(value) is dict:
        value = [*value, *value.values()]
    if type(value) in (list, tuple):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value]


def _is_plain(leaf: Any) -> bool:
    return type(leaf) in (Tensor, int, float, bool, str, type(None))


def _is_rebuilt(leaf: Any) -> bool:
    """References to things that a resumed job makes again, and whose state is saved elsewhere."""
    stateless = callable(leaf) and not isinstance(leaf, nn.Module)
    return stateless or isinstance(leaf, nn.Parameter | torch.optim.Optimizer)
