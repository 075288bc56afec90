"""The process-wide state that one job could otherwise pass on to the next."""

import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from permbench.clock import sparing_loads
from permbench.running.execution.options import THREADS

#: Reads a setting, writes it, and gives the value that each job starts with.
_Setting = tuple[Callable[[], Any], Callable[[Any], Any], Any]


@contextmanager
def preserved() -> Iterator[None]:
    """Undoes changes to the working folder and the environment."""
    folder, environment = Path.cwd(), dict(os.environ)
    try:
        yield
    finally:
        os.chdir(folder)
        if dict(os.environ) != environment:
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)


def make_cublas_repeatable() -> None:
    """cuBLAS reads this once, when a process first uses it."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


@contextmanager
def isolated(seed: int, *, gpu: bool) -> Iterator[None]:
    """Gives the libraries that are loaded a standard, seeded state, and restores theirs after."""
    seed %= 2**32
    with ExitStack() as stack:
        stack.enter_context(preserved())
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(np.errstate(all="warn", under="ignore"))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        settings: list[_Setting] = []
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.inference_mode(False))
            devices = [torch.cuda.current_device()] if gpu else []
            stack.enter_context(torch.random.fork_rng(devices, device_type="cuda"))
            torch.default_generator.manual_seed(seed)
            if gpu:
                torch.cuda.manual_seed(seed)
            stack.callback(torch.set_flush_denormal, False)  # torch has no way to read it
            settings += _torch_settings(torch)
        if numba := sys.modules.get("numba"):
            # Compiled code draws from generators of its own.
            native = numba._helperlib
            for generator in (native.rnd_get_np_state_ptr(), native.rnd_get_py_state_ptr()):
                stack.callback(native.rnd_set_state, generator, native.rnd_get_state(generator))
                native.rnd_seed(generator, seed)
            if numba.config.NUMBA_NUM_THREADS > THREADS:
                settings.append((numba.get_num_threads, numba.set_num_threads, THREADS))
        for read, write, standard in settings:
            stack.callback(_ensure, read, write, read())
            _ensure(read, write, standard)
        stack.enter_context(_thread_pools(len(sys.modules)).limit(limits=THREADS))
        stack.enter_context(sparing_loads())
        yield


def _ensure(read: Callable[[], Any], write: Callable[[Any], Any], value: Any) -> None:
    # Some writers are slow: torch's switch for determinism imports its compiler.
    if read() != value:
        write(value)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the native libraries is slow, and only an import brings new ones."""
    return ThreadpoolController()


def _torch_settings(torch: Any) -> list[_Setting]:
    def attribute(owner: Any, name: str, standard: Any) -> _Setting:
        return partial(getattr, owner, name), partial(setattr, owner, name), standard

    def set_device(device: Any) -> None:
        # Naming even the CPU as the default would slow every later call.
        torch.set_default_device(None if device.type == "cpu" else device)

    def autocast(device: str) -> _Setting:
        read, write = torch.is_autocast_enabled, torch.set_autocast_enabled
        return partial(read, device), partial(write, device), False

    backends = torch.backends
    return [
        (torch.get_num_threads, torch.set_num_threads, THREADS),
        (torch.get_default_dtype, torch.set_default_dtype, torch.float32),
        (torch.get_default_device, set_device, torch.device("cpu")),
        (torch.is_grad_enabled, torch.set_grad_enabled, True),
        (torch.is_anomaly_enabled, torch.set_anomaly_enabled, False),
        (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode, 0),
        (partial(_matmul_precision, torch), torch.set_float32_matmul_precision, "highest"),
        autocast("cpu"),
        autocast("cuda"),
        attribute(backends, "fp32_precision", "none"),
        attribute(backends.cudnn, "enabled", True),
        attribute(backends.cudnn, "benchmark", False),
        attribute(backends.cudnn, "deterministic", False),
        (partial(_cudnn_tf32, torch), partial(setattr, backends.cudnn, "allow_tf32"), True),
        attribute(backends.mkldnn, "enabled", True),
    ]


# torch has two ways to set each of these, and its readers raise once both have been used.
def _matmul_precision(torch: Any) -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:
        return "high"


def _cudnn_tf32(torch: Any) -> bool:
    try:
        return torch.backends.cudnn.allow_tf32
    except RuntimeError:
        return False
