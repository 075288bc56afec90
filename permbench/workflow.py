"""A run from request to saved tables, shared by the command line and the Python interface."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from permbench.execution import ExecutionOptions, Summary, execute
from permbench.plan import Plan, memory, plan_jobs
from permbench.profiles.settings import Profile
from permbench.report import Board, load_board, write_tables
from permbench.store import Store, writing_to


@dataclass(frozen=True)
class Request:
    tasks: Sequence[str]
    methods: Sequence[str]
    profile: Profile
    seeds: int | None
    split: str

    def folder(self, out: str | Path | None) -> Path:
        return Path("runs", self.profile.name) if out is None else Path(out).expanduser()


def plan_request(request: Request, folder: Path) -> Plan:
    plan = memory.recall(request)
    if plan is None or not all(job.skip or Store(folder).fresh(job.info) for job in plan.jobs):
        plan = plan_jobs(
            request.tasks,
            request.methods,
            request.profile,
            seeds=request.seeds,
            split=request.split,
        )
        memory.remember(request, plan)
    say(plan.notes)
    return plan


def run_request(request: Request, folder: Path, options: ExecutionOptions) -> tuple[Summary, Board]:
    """The request's own records, and the board of the whole folder."""
    summary = execute(plan_request(request, folder).jobs, folder, options)
    board = load_board([folder])
    with writing_to(folder):
        write_tables(board, folder)
    say(board.problems)
    return summary, board


def say(messages: Iterable[str]) -> None:
    for message in messages:
        print(message, file=sys.stderr)
