"""DeepLabCut's CSV for several animals: a row for each frame, under four header rows."""

from collections.abc import Iterator

import numpy as np

from permbench.datasets.trajectories.content import Trajectories
from permbench.datasets.trajectories.frame_numbers import frame_places, require_no_conflict
from permbench.datasets.trajectories.limits import MAX_PARTS, require_within_limits
from permbench.datasets.trajectories.poses import centres
from permbench.datasets.trajectories.table import Row, Table, filled

_LEVELS = ("scorer", "individuals", "bodyparts", "coords")
# DeepLabCut files landmarks that belong to no animal under this name.
_LANDMARKS = "single"


def header_rows(table: Table) -> dict[str, Row]:
    """The header rows by their level; empty unless this is a DeepLabCut file."""
    headers: dict[str, Row] = {}
    for line, cells in table.head:
        if (column := _level_column(cells)) is not None:
            headers.setdefault(cells[column].strip().lower(), (line, cells))
    return headers if len(headers) >= 2 else {}


def read_deeplabcut(table: Table, headers: dict[str, Row]) -> Trajectories:
    width = max(filled(cells) for _, cells in headers.values())
    animals = _columns(table, headers, width)
    most = max(map(len, animals), default=1)
    first_line = max(line for line, _ in headers.values()) + 1
    if most > MAX_PARTS:
        raise table.error(first_line - 2, f"{most:,} body parts; the limit is {MAX_PARTS:,}.")
    index = _level_column(headers["coords"][1]) or 0
    frames: list[np.ndarray] = []
    lines: list[np.ndarray] = []

    def poses() -> Iterator[np.ndarray]:
        for block in table.blocks(first_line, width, list(headers.values())):
            frames.append(table.frames(block, index, f"{index + 1}"))
            lines.append(block.lines)
            require_within_limits(table.name, len(frames[0]) * (len(frames) - 1), len(animals))
            points = np.full((len(block.lines), len(animals), most, 2), np.nan)
            for animal, parts in enumerate(animals):
                for part, columns in enumerate(parts):
                    for axis, column in enumerate(columns):
                        points[:, animal, part, axis] = table.numbers(
                            block, column, f"{column + 1}"
                        )
            points[(points == 0).all(axis=3)] = np.nan  # how a part that was not found is written
            yield points

    rows, length = centres(poses())
    places = frame_places(table, np.concatenate(frames), np.concatenate(lines), len(animals))
    require_no_conflict(table, places, rows, np.concatenate(lines), "frame")
    positions = np.full((places.max() + 1, len(animals), 2), np.nan)
    positions[places] = rows
    return Trajectories(table.name, "DeepLabCut CSV", positions, length)


def _level_column(cells: list[str]) -> int | None:
    """Where a header row says its level: in the column of frame numbers, normally the first."""
    return next((at for at, cell in enumerate(cells) if cell.strip().lower() in _LEVELS), None)


def _columns(table: Table, headers: dict[str, Row], width: int) -> list[list[tuple[int, int]]]:
    """For each animal and each of its parts, the columns of x and y."""
    levels = []
    for level in _LEVELS[1:]:
        if level not in headers:
            raise table.error(
                min(line for line, _ in headers.values()),
                f"this DeepLabCut header has no row of {level}. "
                "Give the CSV of a multi-animal project, with its four header rows.",
            )
        cells = headers[level][1]
        levels.append([cell.strip() for cell in cells[:width]] + [""] * (width - len(cells)))

    line = headers["coords"][0]
    found: dict[str, dict[str, dict[str, int]]] = {}
    for column, (animal, part, coordinate) in enumerate(zip(*levels, strict=True)):
        if coordinate.lower() in ("x", "y") and animal.lower() != _LANDMARKS:
            if not (animal and part):
                message = "no individual or no body part is named above it. Fill in the header."
                raise table.error(line, message, str(column + 1))
            coordinates = found.setdefault(animal, {}).setdefault(part, {})
            if coordinates.setdefault(coordinate.lower(), column) != column:
                message = f"{part!r} of {animal!r} has a second {coordinate!r}. Delete one."
                raise table.error(line, message, str(column + 1))
    for animal, parts in found.items():
        for part, coordinates in parts.items():
            if not {"x", "y"} <= coordinates.keys():
                message = f"{part!r} of {animal!r} needs both an x and a y. Correct the header."
                raise table.error(line, message, str(min(coordinates.values()) + 1))
    return [[(part["x"], part["y"]) for part in found[animal].values()] for animal in sorted(found)]
