"""Running jobs and saving their records. `docs/running.md` describes the behaviour."""

from permbench.execution.driver import execute
from permbench.execution.options import ExecutionOptions
from permbench.execution.preview import dry_run
from permbench.execution.summary import Summary

__all__ = ["ExecutionOptions", "Summary", "dry_run", "execute"]
