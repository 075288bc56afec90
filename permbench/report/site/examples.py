"""Real answers as pictures: for each task, one that its best method solved and one it did not."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from matplotlib.image import imsave

from permbench.errors import PermbenchError
from permbench.report.grids import Grid
from permbench.report.measures import headline


@dataclass(frozen=True)
class Example:
    method: str
    column: str
    solved: bool
    #: Each image's caption and data address.
    images: dict[str, str]
    width: int
    height: int


def examples_of(grid: Grid) -> tuple[list[Example], list[str]]:
    """The examples, and why any could not be drawn."""
    examples, problems = [], []
    key = headline(grid.measures)[0]
    for task in grid.columns if grid.family == "ordering" else ():
        rows = [row for row in grid.scored(task) if key in row.scores and row.records[0].examples]
        if not rows:
            continue
        # It imports torch, so only now that there is something to draw.
        from permbench.ordering.pictures import draw_examples

        best = max(rows, key=lambda row: row.estimates[key].mean)
        try:
            pictures = draw_examples(best.records[0])
        except PermbenchError as error:
            problems.append(f"Examples of {grid.title} could not be drawn. {error}")
            continue
        for solved in (True, False):
            if picture := next((one for one in pictures if one.solved == solved), None):
                images = {"Given": picture.given, "Answer": picture.answer, "Truth": picture.truth}
                height, width = picture.given.shape[:2]
                addresses = {caption: _address(image) for caption, image in images.items()}
                column = grid.heading(task)
                examples.append(Example(best.method, column, solved, addresses, width, height))
    return examples, list(dict.fromkeys(problems))


def _address(image: Any) -> str:
    content = io.BytesIO()
    imsave(content, image, cmap="gray", vmin=0, vmax=255, format="png")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
