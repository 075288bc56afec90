"""`name:key=value,value:key=value`: what users type to choose plugins, and labels in tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from permbench.errors import PermbenchError
from permbench.plugins.values import spell


@dataclass(frozen=True)
class Spec:
    #: A plugin's name, or the path of a Python file.
    target: str
    #: Each parameter's values, still as text.
    values: dict[str, tuple[str, ...]]

    @property
    def is_file(self) -> bool:
        return self.target.lower().endswith(".py")


def parse(text: str) -> Spec:
    head, has_file, file = text.partition(":file=")
    # A path may hold colons of its own.
    path = re.match(r"(.*?\.py)(?::|$)(.*)", head, re.IGNORECASE | re.DOTALL)
    target, rest = path.groups() if path else head.partition(":")[::2]
    values: dict[str, tuple[str, ...]] = {}
    for setting in filter(None, rest.split(":")):
        key, _, listed = (part.strip() for part in setting.partition("="))
        items = tuple(item.strip() for item in listed.split(","))
        if not key or not all(items):
            raise PermbenchError(
                f"Cannot read {setting!r} in {text!r}. Write name:key=value, or key=1,2 for a grid."
            )
        if key in values:
            raise PermbenchError(f"{text!r} gives {key} twice. For a grid, write {key}=1,2.")
        values[key] = items
    if has_file:
        values["file"] = (file,)
    return Spec(target.strip(), values)


def label(name: str, params: Mapping[str, Any]) -> str:
    """The text that `parse` reads as `name` with `params`."""
    keys = sorted(params, key=lambda key: key == "file")
    return ":".join([name, *(f"{key}={spell(params[key])}" for key in keys)])
