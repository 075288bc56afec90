"""A folder's `timings.json`: times that were taken apart from its jobs, on one idle machine."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from permbench.atomic import write_atomically
from permbench.errors import PermbenchError
from permbench.records.store import writing_to

FILE_NAME = "timings.json"
_FORMAT = 1


@dataclass(frozen=True)
class Timing:
    #: For people: the method and the task.
    cell: str
    #: By seed, as a record's `timings`.
    seconds: dict[int, dict[str, float]]
    #: The hardware, as in a record's `provenance`.
    machine: dict[str, Any]
    finished: str


def read_timings(folder: Path) -> dict[str, Timing]:
    """By the `revision` of the jobs that each one stands for."""
    path = folder / FILE_NAME
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > _FORMAT:
            raise PermbenchError(f"{path} has a newer format. Upgrade permbench.")
        return {revision: _timing(**fields) for revision, fields in content["cells"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise PermbenchError(
            f"{path} is damaged ({error}). Delete it, and run `permbench time` again."
        ) from error


def write_timings(folder: Path, timings: Mapping[str, Timing]) -> None:
    by_cell = sorted(timings.items(), key=lambda item: (item[1].cell, item[0]))
    lines = ",\n".join(f'"{revision}": {json.dumps(asdict(one))}' for revision, one in by_cell)
    with writing_to(folder):
        write_atomically(
            folder / FILE_NAME, f'{{"format": {_FORMAT}, "cells": {{\n{lines}\n}}}}\n'.encode()
        )


def _timing(cell: str, seconds: Any, machine: Any, finished: str) -> Timing:
    by_seed = {int(seed): {k: float(v) for k, v in one.items()} for seed, one in seconds.items()}
    return Timing(cell, by_seed, dict(machine), finished)
