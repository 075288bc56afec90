"""Write everything in results/ that follows from its records.

python -m permbench.report.regenerate [FOLDER]
"""

import re
import sys
from pathlib import Path

from permbench.board.grids import grids_of
from permbench.board.loading import load_board, run_folders
from permbench.board.published import BOARD_PROFILE
from permbench.errors import PermbenchError
from permbench.report import findings
from permbench.report.formats import FILES, render, write_file
from permbench.report.headline import headline

PICTURE = "quality.png"
_HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- /headline -->)", re.DOTALL)


def derived_texts(root: Path) -> dict[Path, str]:
    """What each generated text file should hold, the README beside `root` included."""
    boards = {folder: load_board([folder]) for folder in run_folders(root)}
    if problems := [problem for board in boards.values() for problem in board.problems]:
        raise PermbenchError("\n".join([*problems, "Remove these records, or run them again."]))
    texts = {
        folder / name: render(board, format)
        for folder, board in boards.items()
        for name, format in FILES.items()
    }
    rows = [row for board in boards.values() for row in board.rows]
    texts[root / "findings.md"] = findings.markdown(findings.findings_of(rows, root))
    readme = root.resolve().parent / "README.md"
    if readme.is_file() and (board := boards.get(root / BOARD_PROFILE)):
        text = readme.read_text(encoding="utf-8")
        texts[readme] = _HEADLINE.sub(lambda _: f"\n{headline(board.rows)}\n\n", text)
    return texts


def regenerate(root: Path) -> list[Path]:
    from permbench.report.site.overview import overview_png

    files = {path: text.encode() for path, text in derived_texts(root).items()}
    main = root / BOARD_PROFILE
    if main.is_dir() and (picture := overview_png(grids_of(load_board([main]).rows))):
        files[root / PICTURE] = picture
    for path, content in files.items():
        write_file(path, content)
    return list(files)


if __name__ == "__main__":
    try:
        print(*regenerate(Path(sys.argv[1] if sys.argv[1:] else "results")), sep="\n")
    except PermbenchError as error:
        sys.exit(str(error))
