"""One side's packages and entry points, in a folder laid out like site-packages."""

import hashlib
import shutil
import tomllib
from pathlib import Path
from typing import Any

Files = dict[str, bytes]


def packages(pyproject: bytes) -> dict[str, str]:
    """The folder of each top-level package."""
    return _parsed(pyproject).get("tool", {}).get("setuptools", {}).get("package-dir", {})


def working_files(root: Path) -> Files:
    files = {"pyproject.toml": (root / "pyproject.toml").read_bytes()}
    for folder in packages(files["pyproject.toml"]).values():
        for path in (root / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                files[path.relative_to(root).as_posix()] = path.read_bytes()
    return files


def install(files: Files, site: Path) -> None:
    """Leaves an identical earlier copy in place, with the kernels that Numba compiled for it.

    Any change starts afresh, since Numba misses edits to a function called from another file.
    """
    wanted = _laid_out(files)
    digest = hashlib.sha256()
    for name, content in sorted(wanted.items()):
        digest.update(name.encode() + hashlib.sha256(content).digest())
    stamp = site / f"{digest.hexdigest()}.stamp"
    if stamp.exists():
        return
    if site.exists():
        shutil.rmtree(site)
    site.mkdir(parents=True)
    for name, content in wanted.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)
    stamp.touch()


def _laid_out(files: Files) -> Files:
    pyproject = files.get("pyproject.toml", b"")
    laid_out = {
        package + name.removeprefix(folder): content
        for package, folder in packages(pyproject).items()
        for name, content in files.items()
        if name.startswith(f"{folder}/")
    }
    if project := _parsed(pyproject).get("project"):
        # Of two distributions with one name, only the first on the path gives entry points.
        folder = f"{project['name']}-0.dist-info"
        laid_out[f"{folder}/METADATA"] = f"Name: {project['name']}\nVersion: 0\n".encode()
        laid_out[f"{folder}/entry_points.txt"] = "".join(
            f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
            for group, points in project.get("entry-points", {}).items()
        ).encode()
    return laid_out


def _parsed(pyproject: bytes) -> dict[str, Any]:
    return tomllib.loads(pyproject.decode())
