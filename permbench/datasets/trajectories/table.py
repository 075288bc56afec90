"""Delimited text as rows and numbers, with errors that name the line and the column."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from permbench.errors import PermbenchError

#: A line's number, and its cells.
Row = tuple[int, list[str]]

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "<na>"}
_HEAD_LINES = 200
# Few enough that rows die young, which spares Python's garbage collector.
_BLOCK_ROWS = 500
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d\.?(e[-+]?\d+)?", re.IGNORECASE)
# Where a point or a comma can only be a decimal mark: anywhere but before a group of thousands.
_DECIMAL = r"[-+−]?(?![1-9]\d{{0,2}}{0}\d{{3}}$)[\d{1}]*{0}\d+([eE][-+]?\d+)?"
_DECIMAL_POINT = re.compile(_DECIMAL.format(r"\.", ","))
_DECIMAL_COMMA = re.compile(_DECIMAL.format(",", "."))
_GROUPED = r"[-+]?[1-9]\d{{0,2}}([{} '’\u00a0\u202f]\d{{3}})+({}\d*)?"
_GROUPED_BY_MARK = {
    ".": re.compile(_GROUPED.format(",", r"\.")),
    ",": re.compile(_GROUPED.format(".", ",")),
    None: re.compile(_GROUPED.format("", r"\.")),
}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def filled(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


@dataclass(frozen=True)
class Block:
    lines: np.ndarray
    #: The cells of each column.
    columns: list[tuple[str, ...]]


class Table:
    """A text file whose separator and decimal mark are found from its first lines."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._path = path
        head = list(islice(self._lines(), _HEAD_LINES))
        if any("\0" in line for line in head):
            raise PermbenchError(f"{self.name} is not UTF-8 text. Save it as CSV in UTF-8.")
        self._separator = _find_separator(head)
        #: The first rows that are not empty.
        self.head = list(islice(self._rows(), _HEAD_LINES))
        self._decimal = _find_decimal_mark(self.head, self._separator)

    def error(self, line: int, message: str, column: str | None = None) -> PermbenchError:
        where = f"line {line}" if column is None else f"line {line}, column {column}"
        return PermbenchError(f"{self.name}, {where}: {message}")

    def blocks(self, first_line: int, width: int, headers: Sequence[Row] = ()) -> Iterator[Block]:
        """The rows from `first_line` on, less comments and repeats of the headers."""
        repeats = [cells for _, cells in headers]
        rows = (
            (line, cells if len(cells) == width else self._fitted(line, cells, width))
            for line, cells in self._rows()
            if line >= first_line and cells not in repeats and not _is_comment(cells)
        )
        empty = True
        while block := list(islice(rows, _BLOCK_ROWS)):
            lines, cells = zip(*block, strict=True)
            yield Block(np.array(lines), list(zip(*cells, strict=True)))
            empty = False
        if empty:
            raise self.error(first_line, "no rows follow the header. Export the file again.")

    def numbers(self, block: Block, column: int, name: str) -> np.ndarray:
        """A column as finite numbers, with NaN where a cell is empty or marked as missing."""
        cells = block.columns[column]
        if self._decimal != "," and "_" not in "".join(cells):
            try:
                values = np.array([cell or "nan" for cell in cells], float)
                if not np.isinf(values).any():
                    return values
            except ValueError:
                pass  # cell by cell, to read other spellings or to find the line
        return np.array(
            [self._number(cell, line, name) for cell, line in zip(cells, block.lines, strict=True)]
        )

    def frames(self, block: Block, column: int, name: str) -> np.ndarray:
        values = self.numbers(block, column, name)
        if len(wrong := np.flatnonzero((values != np.round(values)) | (np.abs(values) > 2**53))):
            cell = block.columns[column][wrong[0]]
            message = f"{cell[:40]!r} is not a frame number. Give every row a whole number."
            raise self.error(block.lines[wrong[0]], message, name)
        return values.astype(np.int64)

    def _number(self, cell: str, line: int, column: str) -> float:
        text = cell.strip().replace("−", "-")
        if text.lower() in MISSING:
            return math.nan
        if _GROUPED_BY_MARK[self._decimal].fullmatch(text):
            text = re.sub(rf"[^-+\d{self._decimal or '.'}]", "", text)
        if self._decimal == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        if "," in text and is_number(text):
            message = f"{cell[:40]!r} is ambiguous here. Write all numbers like 1234.5."
            raise self.error(line, message, column)
        try:
            if "_" not in text and not math.isinf(value := float(text)):
                return value
        except ValueError:
            pass
        message = f"{cell[:40]!r} is not a finite number. Correct it, or leave it empty."
        raise self.error(line, message, column)

    def _fitted(self, line: int, cells: list[str], width: int) -> list[str]:
        if len(cells) < width or filled(cells) > width:
            message = f"expected {width} values but found {len(cells)}. Correct or delete the line."
            raise self.error(line, message)
        return cells[:width]

    def _lines(self) -> Iterator[str]:
        # Only numbers and equality of names matter, so other bytes may stay undecoded.
        with self._path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from file

    def _rows(self) -> Iterator[Row]:
        reader = _split(self._lines(), self._separator)
        line = 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, "a quotation mark is out of place. Correct the line.") from error


def _split(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and sum(map(is_number, cells)) < 2


def _find_separator(head: list[str]) -> str:
    """The one that gives the most numbers; spaces if none gives a frame, an x and a y."""

    def numbers(separator: str) -> int:
        rows = (line.replace('"', "").split(separator) for line in head)
        return sum(count for row in rows if (count := sum(map(is_number, row))) >= 3)

    best = max("\t;|,", key=numbers)
    if numbers(best):
        return best
    return max("\t;|, ", key=lambda separator: sum(line.count(separator) >= 2 for line in head))


def _find_decimal_mark(head: list[Row], separator: str) -> str | None:
    """None if no number shows it, in which case only a point is accepted."""
    cells = [cell.strip() for _, row in head if sum(map(is_number, row)) >= 3 for cell in row]
    points = sum(_DECIMAL_POINT.fullmatch(cell) is not None for cell in cells)
    commas = sum(_DECIMAL_COMMA.fullmatch(cell) is not None for cell in cells)
    if points or commas:
        return "." if points >= commas else ","
    marks = {mark for cell in cells if is_number(cell) for mark in ".," if mark in cell}
    return "," if separator == ";" and marks == {","} else None
