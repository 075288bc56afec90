"""Remembering the plan of a finished run.

Planning imports every plugin, and so torch, which takes longer than all the rest of a run that
has nothing left to do. Only plans of installed plugins on public data are remembered. They are
kept in the user's own cache, never in a results folder, which may come from someone else.
"""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

import permbench
from permbench.atomic import write_atomically
from permbench.plan.jobs import Plan
from permbench.plugins.discovery import registered
from permbench.plugins.sources import Source, fingerprint
from permbench.records import digest
from permbench.tuning.settings import places


def remember(request: Any, plan: Plan) -> None:
    sources = {source for job in plan.jobs for source in (job.task_source, job.method_source)}
    personal = any(job.user_file for job in plan.jobs) or not all(s.module for s in sources)
    if plan.complete and not personal:
        with suppress(OSError):  # the next run is then merely slower
            write_atomically(_path(request), pickle.dumps((sources, _state(sources), plan)))


def recall(request: Any) -> Plan | None:
    """The plan for the same request, if nothing that went into it has changed."""
    try:
        sources, state, plan = pickle.loads(_path(request).read_bytes())
        unchanged = all(fingerprint(s.root, s.files) == s.fingerprint for s in sources)
        return plan if unchanged and state == _state(sources) else None
    except Exception:  # missing, damaged, or from another release: plan afresh
        return None


def _path(request: Any) -> Path:
    installation = [sys.prefix, os.environ.get("PYTHONPATH"), permbench.__file__]
    key = digest([repr(request), str(Path.cwd()), installation])
    return user_cache_path("permbench") / "plans" / key


def _state(sources: set[Source]) -> list[Any]:
    harness = Path(permbench.__file__).parent.rglob("*.py")
    tuned = {path for source in sources for path in places(source) if path.exists()}
    return [
        sorted((str(path), path.stat().st_mtime_ns) for path in harness),
        sorted((str(path), path.read_bytes()) for path in tuned),
        [(name, point.value) for name, point in registered("task").items()],
        [(name, point.value) for name, point in registered("method").items()],
    ]
