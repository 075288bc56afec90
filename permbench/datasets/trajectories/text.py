"""The text formats: MOT, a long table, and DeepLabCut's CSV."""

import re
import unicodedata
from pathlib import Path

import numpy as np

from permbench.datasets.trajectories.content import Columns, Trajectories
from permbench.datasets.trajectories.deeplabcut import header_rows, read_deeplabcut
from permbench.datasets.trajectories.frame_numbers import frame_places, require_no_conflict
from permbench.datasets.trajectories.layout import Layout, find_layout
from permbench.datasets.trajectories.limits import MAX_ANIMALS, MAX_POSITIONS
from permbench.datasets.trajectories.table import MISSING, Block, Table
from permbench.errors import PermbenchError

_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}([.,]0*)?|\d([.,]\d{1,18})?e\+?0?\d", re.ASCII)


def read_text(path: Path, columns: Columns) -> Trajectories:
    table = Table(path)
    if not (headers := header_rows(table)):
        return _read_long(table, find_layout(table, columns))
    if columns != Columns():
        raise PermbenchError(f"{path.name} is DeepLabCut's. Leave the column names out.")
    return read_deeplabcut(table, headers)


def _read_long(table: Table, layout: Layout) -> Trajectories:
    numbering: dict[str, int] = {}
    parts = []
    count = 0
    headers = [layout.header] if layout.header else []
    for block in table.blocks(layout.first_line, len(layout.names), headers):
        frames = table.frames(block, layout.frame, layout.names[layout.frame])
        animals = _animals(table, layout, block, numbering)
        parts.append((block.lines, frames, animals, *_points(table, layout, block)))
        if (count := count + len(frames)) > MAX_POSITIONS:
            message = f"the limit is {MAX_POSITIONS:,} positions. Use a part of the file."
            raise table.error(block.lines[-1], message)
    lines, frames, animals, points, lengths = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()

    # In order of id, with 2 before 10, so that the order of the rows does not matter.
    ordered = sorted(numbering, key=lambda name: (len(name), name))
    animals = np.argsort([numbering[name] for name in ordered])[animals]
    places = frame_places(table, frames, lines, len(ordered))
    require_no_conflict(table, places * len(ordered) + animals, points, lines, "frame and id")
    positions = np.full((places.max() + 1, len(ordered), 2), np.nan)
    positions[places, animals] = points
    length = float(np.median(lengths)) if len(lengths) else None
    return Trajectories(table.name, layout.format, positions, length)


def _points(table: Table, layout: Layout, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position, and the longer side of those boxes that have a size."""

    def pair(columns: tuple[int, int]) -> np.ndarray:
        return np.column_stack([table.numbers(block, at, layout.names[at]) for at in columns])

    points = pair(layout.xy)
    if layout.sizes is None:
        return points, np.empty(0)
    sizes = pair(layout.sizes)
    boxed = (sizes > 0).all(axis=1)  # MOT text writes a point as a box of size −1
    if layout.is_corner:
        points[boxed] += sizes[boxed] / 2
        points[np.isnan(sizes).any(axis=1)] = np.nan
    return points, sizes[boxed].max(axis=1)


def _animals(table: Table, layout: Layout, block: Block, numbering: dict[str, int]) -> np.ndarray:
    """Each row's animal. `numbering` gains the ids that are new."""
    cells = block.columns[layout.id]
    numbers = {}
    for cell in dict.fromkeys(cells):
        name = _identity(cell)
        numbers[cell] = numbering.setdefault(name, len(numbering))
        if name in MISSING or name == "-1":
            message = f"{cell!r} is no identity. Give tracked animals, not bare detections."
        elif len(numbering) > MAX_ANIMALS:
            message = f"more ids than the limit of {MAX_ANIMALS:,} animals. Use a part of the file."
        else:
            continue
        raise table.error(block.lines[cells.index(cell)], message, layout.names[layout.id])
    return np.array([numbers[cell] for cell in cells], np.int16)


def _identity(cell: str) -> str:
    """The same for 7, 07 and 7.0, and whatever the letter case or the encoding of accents."""
    name = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")
    if _WHOLE_NUMBER.fullmatch(name):
        value = float(name.replace(",", ".")) if "e" in name else int(re.split("[.,]", name)[0])
        if value == int(value):
            return str(int(value))
    return name
