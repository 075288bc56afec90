"""Where a plugin's code lies: how to load it in another process, and whether it has changed."""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from permbench.errors import PermbenchError
from permbench.plugins.imports import closure, elsewhere, import_root, packages
from permbench.records import digest

# Modules imported from beside users' files, by name, for the folder that was loaded last.
_local_modules: dict[str, ModuleType] = {}
_loaded: dict[tuple[Path, str], ModuleType] = {}
# The folders of the last two files, newest first: a job's task and method may lie apart.
_roots: list[Path] = []
_KEPT = ("permbench", "__main__")


@dataclass(frozen=True)
class Source:
    """Locates a plugin class. Copy `files` under another `root`, and it loads from there."""

    #: The installed module, or None for a user's file, which is then `files[0]`.
    module: str | None
    attribute: str
    root: Path
    #: The plugin's file, the local files that it imports and its data files, relative to `root`.
    files: tuple[str, ...]
    fingerprint: str
    #: A hash of the user's code that it imports from other folders, which does not travel with it.
    outside: str | None = None

    @property
    def revision(self) -> str:
        """Changes when any of the plugin's code does."""
        return digest([self.fingerprint, self.outside]) if self.outside else self.fingerprint

    @property
    def built_in(self) -> bool:
        return (self.module or "").partition(".")[0] in {"permbench_tasks", "permbench_methods"}

    def load(self) -> Any:
        """The plugin class. Refuses code that differs from what the fingerprint describes."""
        if self.module is not None:
            module = importlib.import_module(self.module)
            self._require_unchanged(import_root(module))
        else:
            self._require_unchanged(self.root)
            key = (self.root, self.revision)
            if key not in _loaded or _roots[:1] != [self.root]:
                _loaded[key] = import_file(self.root / self.files[0])
            module = _loaded[key]
        return getattr(module, self.attribute)

    def _require_unchanged(self, root: Path) -> None:
        if fingerprint(root, self.files) != self.fingerprint:
            raise PermbenchError(
                f"{self.files[0]} or a file that it imports differs from when the run was planned. "
                "Run again; on a cluster, install the same version on every node."
            )


def fingerprint(root: Path, files: Iterable[str]) -> str:
    total = hashlib.sha256()
    for name in files:
        content = (root / name).read_bytes()
        if name.endswith(".py"):
            content = content.replace(b"\r\n", b"\n")  # git's line endings change no result
        total.update(hashlib.sha256(content).digest())
    return total.hexdigest()[:16]


def locate(plugin: Any, module: ModuleType, attribute: str, *, installed: bool) -> Source:
    """The source of `plugin`, which is `attribute` of the already imported `module`."""
    path = Path(module.__file__ or "").resolve()
    root = import_root(module) if installed else path.parent
    # An installed module's neighbours are other projects: follow only its own package.
    inside = root / module.__name__.partition(".")[0] if installed else root
    starts = [path]
    if not installed:  # these include imports that no statement shows, through importlib
        starts += [Path(local.__file__) for local in _local_modules.values() if local.__file__]
    code = closure((start for start in starts if start.is_relative_to(root)), root, inside) - {path}
    listed = [plugin.files] if isinstance(plugin.files, str) else plugin.files
    data = {path.parent / name for name in listed}
    for file in data:
        if not file.is_file() or ".." in file.parts or not file.is_relative_to(root):
            raise PermbenchError(
                f"{plugin.name} lists {file} in `files`, but that is no file in or below "
                f"{path.parent}. Put it there, or correct the name."
            )
    files = tuple(file.relative_to(root).as_posix() for file in [path, *sorted(code | data)])
    if installed:
        return Source(module.__name__, attribute, root, files, fingerprint(root, files))
    others = sorted(map(str, elsewhere(code | {path})))
    outside = fingerprint(root, others) if others else None
    return Source(None, attribute, root, files, fingerprint(root, files), outside)


class _UncachedLoader(importlib.machinery.SourceFileLoader):
    """Bytecode caches miss an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


class _LocalFinder(importlib.machinery.FileFinder):
    """Finds the modules beside a user's file, and notes which were imported."""

    def __init__(self, folder: str) -> None:
        extensions = importlib.machinery.EXTENSION_SUFFIXES
        super().__init__(
            folder,
            (importlib.machinery.ExtensionFileLoader, extensions),
            (_UncachedLoader, [".py"]),
        )

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> Any:
        spec = super().find_spec(fullname, target)
        for folder in (spec and spec.submodule_search_locations) or ():
            sys.path_importer_cache[folder] = _LocalFinder(folder)
        return spec


def import_file(path: Path) -> ModuleType:
    """Run a user's file afresh, with its folder importable as it would be for a script."""
    path = path.resolve()
    root = path.parent
    # Two users' files may each import their own `model`, and either may have been edited.
    _note_local_modules()
    code = closure([path], root, root)
    neighbours = {str(file) for file in code | elsewhere(code)}
    for name, module in list(sys.modules.items()):
        imported_by_caller = getattr(module, "__dict__", {}).get("__file__") in neighbours
        if name in _local_modules or (imported_by_caller and not name.startswith(_KEPT)):
            del sys.modules[name]
    _local_modules.clear()
    sys.path[:] = path_without_plugins()
    _roots[:] = list(dict.fromkeys([root, *_roots]))[:2]
    # Last, so that a user's `random.py` or `diffsort.py` cannot break a library.
    sys.path += map(str, _roots)
    sys.path_importer_cache[str(root)] = _LocalFinder(str(root))

    name = f"permbench_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    loader = _UncachedLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with _fixed_randomness(with_torch="torch" in packages(code)):
            loader.exec_module(module)
    finally:
        _note_local_modules()
    return module


def path_without_plugins() -> list[str]:
    """`sys.path`, less the folders that `import_file` appended."""
    backwards = sys.path[::-1]
    for folder in map(str, _roots):
        if folder in backwards:
            backwards.remove(folder)
    return backwards[::-1]


def _note_local_modules() -> None:
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if isinstance(getattr(spec, "loader", None), _UncachedLoader) and not name.startswith(
            "permbench"
        ):
            _local_modules[name] = module


@contextmanager
def _fixed_randomness(*, with_torch: bool) -> Iterator[None]:
    """Data that a file draws as it is imported must be the same in every worker."""
    import numpy as np

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(0)
        np.random.seed(0)
        if with_torch:
            import torch

            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(0)
        yield
