"""What git knows: the base commit, its files, and the slowdowns accepted since."""

import io
import re
import subprocess
import tarfile
from pathlib import Path

from benchmarks.gate import GateError

_ACCEPTED = re.compile(r"^Accept-slowdown:[ \t]*(\S+)", re.IGNORECASE | re.MULTILINE)


def find_base(root: Path, wanted: str | None) -> str | None:
    """A commit's hash, or None if there is no earlier commit."""
    # GitHub gives nothing, or all zeros, as the commit before a new branch.
    if wanted and wanted.strip("0"):
        if base := _commit(root, wanted):
            return base
        raise GateError(f"There is no commit {wanted}. Fetch it, or give another --base.")
    fork = _ask(root, "merge-base", "HEAD", "origin/main")
    return fork if fork and fork != _commit(root, "HEAD") else _commit(root, "HEAD~1")


def files_at(root: Path, commit: str) -> dict[str, bytes]:
    archive = subprocess.run(["git", "archive", commit], cwd=root, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        return {
            member.name: content.read()
            for member in tar
            if member.isfile() and (content := tar.extractfile(member))
        }


def accepted_since(root: Path, base: str) -> list[str]:
    return _ACCEPTED.findall(_ask(root, "log", "--format=%B", f"{base}..HEAD") or "")


def describe(root: Path, commit: str) -> str:
    return _ask(root, "log", "-1", "--format=%h (%s)", commit) or commit


def _commit(root: Path, name: str) -> str | None:
    return _ask(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")


def _ask(root: Path, *arguments: str) -> str | None:
    done = subprocess.run(
        ["git", *arguments], cwd=root, capture_output=True, encoding="utf-8", errors="replace"
    )
    return None if done.returncode else done.stdout.strip()
