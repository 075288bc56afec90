"""Which source files a plugin imports, as its import statements show."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType


def import_root(module: ModuleType) -> Path:
    """The folder from which a module's top-level package is imported."""
    depth = module.__name__.count(".") + hasattr(module, "__path__")
    return Path(module.__file__ or "").resolve().parents[depth]


def closure(starts: Iterable[Path], root: Path, inside: Path) -> set[Path]:
    """`starts`, the files under `inside` that they import, even within functions, and so on."""
    found: set[Path] = set()
    waiting = list(starts)
    while waiting:
        file = waiting.pop()
        if file in found:
            continue
        found.add(file)
        for level, name in _statements(file):
            step = file.parents[level - 1] if level else root
            for part in name.split("."):
                step /= part
                candidates = (step.with_name(f"{part}.py"), step / "__init__.py")
                waiting += [c for c in candidates if c.is_relative_to(inside) and c.is_file()]
    return found


def elsewhere(files: set[Path]) -> set[Path]:
    """The user's other code that `files` have imported, by `sys.path` or an editable install."""
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    found: set[Path] = set()
    for name in {name for file in files for level, name in _statements(file) if not level}:
        for module in map(sys.modules.get, (name, name.rpartition(".")[0])):
            path = Path(vars(module).get("__file__") or "").resolve() if module else Path()
            if module is None or path.suffix != ".py" or path in files:
                continue
            if not any(path.is_relative_to(Path(folder).resolve()) for folder in libraries):
                found |= closure([path], import_root(module), import_root(module))
    return found - files


def packages(files: Iterable[Path]) -> set[str]:
    """The top-level names that `files` import."""
    return {name.partition(".")[0] for f in files for level, name in _statements(f) if not level}


def _statements(file: Path) -> Iterator[tuple[int, str]]:
    """Each imported name, with the number of dots before it."""
    for node in ast.walk(ast.parse(file.read_bytes(), str(file))):
        if isinstance(node, ast.Import):
            level, names = 0, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            level = node.level
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
        else:
            continue
        # The harness has its own protocol number.
        yield from ((level, n) for n in names if level or n.partition(".")[0] != "permbench")
