"""Whether a node has the same software as the driver."""

import importlib.util
import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from permbench.execution.provenance import code_version
from permbench.plugins.sources import Source, fingerprint


def versions_here(installed: Sequence[Source]) -> dict[str, str]:
    """Imports none of the `installed` plugins, as that would bring in torch."""
    versions = {
        "Python": platform.python_version(),
        "Ray": metadata.version("ray"),
        "permbench": code_version(),
    }
    return versions | {f"the plugin {source.module}": _code_of(source) for source in installed}


def mismatch(node: str, theirs: dict[str, str], ours: dict[str, str]) -> str | None:
    differences = [
        f"{name} is {theirs[name]} there and {ours[name]} here"
        for name in ours
        if theirs.get(name, ours[name]) != ours[name]
    ]
    if not differences:
        return None
    return (
        f"Version mismatch on {node}: {'; '.join(differences[:3])}. "
        "Install the same versions on every node."
    )


def _code_of(source: Source) -> str:
    spec = importlib.util.find_spec((source.module or "").partition(".")[0])
    if spec is None:
        return "not installed"
    for place in spec.submodule_search_locations or [spec.origin or ""]:
        try:
            return f"code {fingerprint(Path(place).parent, source.files)[:8]}"
        except OSError:
            continue
    return "another version"
