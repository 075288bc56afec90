"""The software and hardware behind a record."""

import json
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from permbench.version import __version__

_PACKAGES = ("numpy", "scipy", "torch", "torchvision", "numba")
_ROOT = Path(__file__).resolve().parents[2]


def provenance(gpu_name: str | None, threads: int) -> dict[str, Any]:
    return {
        "packages": _packages(),
        "commit": _commit(),
        "device": gpu_name or "cpu",
        "cpu": _cpu_model(),
        "shared": False,
        "threads": threads,
    }


@cache
def _packages() -> dict[str, str]:
    versions = {"python": platform.python_version(), "permbench": __version__}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def _commit() -> str | None:
    # Only permbench's own checkout counts, not a user's repository around a virtual environment.
    if (_ROOT.parent / ".git").exists():
        return _output("git", "-C", str(_ROOT), "rev-parse", "HEAD")
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("permbench").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    return None


@cache
def _cpu_model() -> str:
    if sys.platform == "darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError):
        facts = dict(re.findall(r"(.+?)\s*: (.+)", Path("/proc/cpuinfo").read_text()))
        if name := facts.get("model name", "").strip():
            # A virtual machine may give only a brand, which spans chips that differ twofold.
            vague = "cpu family" in facts and not re.search("[0-9]", name)
            return f"{name} (family {facts['cpu family']})" if vague else name
    return platform.processor() or platform.machine()


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
