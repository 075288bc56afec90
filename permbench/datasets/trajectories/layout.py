"""Which column is which, in a table with a row for each animal in each frame."""

import re
from dataclasses import asdict, dataclass

from permbench.datasets.trajectories.content import Columns
from permbench.datasets.trajectories.table import Row, Table, filled, is_number
from permbench.errors import PermbenchError

_NUMBERED = "(id|idx|index|number|num|no|nr|name)?"
_CENTRE = "(pos|position|coord|coordinate|cent(re|er|roid)|c|px|pixels?|mm|cm)?"
_BOX = "(bb|bbox|box)?"
# Patterns for names in lower case, without units or punctuation. A second one is the second choice.
_USUAL = {
    "frame": (f"(frames?|fr){_NUMBERED}", "t|time|timestep|step|slice"),
    "id": (f"id|identity|(track(let)?|individual|animal|ant|object|particle|fish)s?{_NUMBERED}",),
    "x": (f"{_CENTRE}x{_CENTRE}", f"{_BOX}(left|xmin)"),
    "y": (f"{_CENTRE}y{_CENTRE}", f"{_BOX}(top|ymin)"),
}
_SIZES = (f"{_BOX}(width|w)", f"{_BOX}(height|h)")
_MOT_NAMES = ("frame", "id", "left", "top", "width", "height")


@dataclass(frozen=True)
class Layout:
    format: str
    first_line: int
    header: Row | None
    #: For each column, what a message calls it.
    names: list[str]
    frame: int
    id: int
    xy: tuple[int, int]
    #: The columns of a box's width and height.
    sizes: tuple[int, int] | None
    #: Whether `xy` is the box's corner.
    is_corner: bool


def find_layout(table: Table, columns: Columns) -> Layout:
    """Rows above the header, or above the first row of MOT text, are titles."""
    if not table.head:
        raise PermbenchError(f"{table.name} is empty. Export the trajectories again.")
    given = asdict(columns)
    above: list[Row] = []
    start = None
    for line, cells in table.head:
        if cells[0] == "#":  # as numpy.savetxt writes a header
            cells = cells[1:]
        if all(_matches(cells, role, given[role]) for role in _USUAL):
            return _named(table, (line, cells), given)
        if start is None and _is_data(cells):
            start = (line, cells)
        elif start is None:
            above.append((line, cells))

    def roles_found(row: Row) -> int:
        return sum(bool(_matches(row[1], role, given[role])) for role in _USUAL)

    nearest = max(above, key=roles_found, default=None)
    if nearest and (roles_found(nearest) >= 2 or start is None):
        return _named(table, nearest, given)
    assert start is not None
    line, cells = start
    if above and sum(bool(cell.strip()) for cell in above[-1][1]) in (len(cells), filled(cells)):
        return _named(table, above[-1], given)
    if columns != Columns() or filled(cells) < len(_MOT_NAMES):
        raise table.error(
            line,
            "without a header, a row must be MOT text: frame, id, left, top, width, height. "
            "Correct it, or put a line such as frame,id,x,y above it.",
        )
    names = [f"{place + 1} ({name})" for place, name in enumerate(_MOT_NAMES)]
    names += [""] * (filled(cells) - len(names))
    return Layout("MOT text", line, None, names, 0, 1, (2, 3), (4, 5), is_corner=True)


def _named(table: Table, header: Row, given: dict[str, str | None]) -> Layout:
    line, cells = header
    names = [repr(cell.strip()[:40]) for cell in cells[: filled(cells)]]
    places: list[int] = []
    for role in _USUAL:
        matches = _matches(cells, role, given[role])
        if len(matches) != 1:
            if matches:
                problem = f"{' and '.join(names[place] for place in matches)} could each be {role}"
            else:
                wanted = f"called {given[role]!r}" if given[role] else f"for {role}"
                problem = f"no column {wanted} among {', '.join(names[:20])}"
            raise table.error(line, f"{problem}. Name it with {role}_column=NAME, before file=.")
        if matches[0] in places:
            raise table.error(line, f"it cannot also be {role}. Name another.", names[matches[0]])
        places += matches
    frame, animal, x, y = places
    widths, heights = (_like(cells, pattern) for pattern in _SIZES)
    return Layout(
        f"a table of {', '.join(names[place] for place in places)}",
        line + 1,
        header,
        names,
        frame,
        animal,
        (x, y),
        (widths[0], heights[0]) if len(widths) == len(heights) == 1 else None,
        is_corner=x in _like(cells, _USUAL["x"][1]) and y in _like(cells, _USUAL["y"][1]),
    )


def _matches(cells: list[str], role: str, given: str | None) -> list[int]:
    if given is None:
        return next(filter(None, (_like(cells, pattern) for pattern in _USUAL[role])), [])
    exact = [place for place, cell in enumerate(cells) if cell.strip() == given.strip()]
    return exact or (_like(cells, re.escape(_plain(given))) if _plain(given) else [])


def _like(cells: list[str], pattern: str) -> list[int]:
    return [place for place, cell in enumerate(cells) if re.fullmatch(pattern, _plain(cell))]


def _plain(name: str) -> str:
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())


def _is_data(cells: list[str]) -> bool:
    numbers = sum(map(is_number, cells))
    return numbers >= 2 and 2 * numbers >= filled(cells)
