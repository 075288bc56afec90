"""permbench new"""

import shlex
from enum import StrEnum
from typing import Annotated

import typer


class Role(StrEnum):
    method = "method"
    task = "task"


class FamilyName(StrEnum):
    ordering = "ordering"
    tracking = "tracking"


def command(
    role: Annotated[Role, typer.Argument(metavar="method|task")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="As tables will show it.")],
    family: Annotated[
        FamilyName, typer.Option("--family", help="The kind of problem.")
    ] = FamilyName.ordering,
) -> None:
    """Write a small working plugin to start from."""
    from permbench.plugins.scaffold import write_plugin

    file = shlex.quote(str(write_plugin(role.value, name, family.value)))
    print(
        f"Wrote {file}. Edit it, then:\n  permbench check {file}\n  permbench run --{role} {file}"
    )
