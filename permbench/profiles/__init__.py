"""Profiles: the built-in TOML files, and users' files that extend one."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

from permbench.errors import PermbenchError, unknown
from permbench.plugins.values import convert
from permbench.profiles.settings import OrderingSettings, Profile, TrackingSettings

BUILT_IN = ("smoke", "quick", "standard", "paper", "diffsort")
_LINEAGE = "(lineage)"
_TABLES = {"ordering": OrderingSettings, "tracking": TrackingSettings}


def load_profile(name_or_file: str | Path) -> Profile:
    path = Path(name_or_file)
    is_file = path.suffix.lower() == ".toml"
    if is_file and path.stem in BUILT_IN:
        raise PermbenchError(f"{path} has the name of a built-in profile. Rename the file.")
    values = _read(path) if is_file else _read(_built_in(str(name_or_file)))
    encoder = values["ordering"]["encoder"]
    lineage = tuple(name for name, its_encoder in values.pop(_LINEAGE) if its_encoder == encoder)
    try:
        for table, settings in _TABLES.items():
            values[table] = settings(**_checked(values[table], settings, f"[{table}] setting"))
        return Profile(
            name=path.stem,
            argument=path.name,
            lineage=lineage,
            **_checked(values, Profile, "setting", without=("name", "argument", "lineage")),
        )
    except (ValueError, PermbenchError) as error:
        raise PermbenchError(f"Profile {name_or_file}: {error}") from error


def _built_in(name: str) -> Path:
    if name not in BUILT_IN:
        raise PermbenchError(f"{unknown('profile', name, BUILT_IN)} A file must end in .toml.")
    return Path(__file__).with_name(f"{name}.toml")


def _read(path: Path) -> dict[str, Any]:
    try:
        own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise PermbenchError(f"Cannot read the profile {path}: {error.strerror}.") from error
    except ValueError as error:
        raise PermbenchError(f"{path} is not TOML in UTF-8: {error}. Correct it.") from error
    if path == _built_in("standard"):
        return own | {_LINEAGE: [(path.stem, own["ordering"]["encoder"])]}
    if "extends" not in own:
        raise PermbenchError(
            f'{path} must name the profile that it changes. Make extends = "quick" its first line.'
        )
    if (extends := str(own.pop("extends"))) not in BUILT_IN:
        raise PermbenchError(
            f"{path} must extend a built-in profile. {unknown('profile', extends, BUILT_IN)}"
        )
    base = _read(_built_in(extends))
    for table in _TABLES:
        if not isinstance(own.setdefault(table, {}), dict):
            raise PermbenchError(f"In {path}, {table} must be a table: write [{table}].")
        own[table] = base[table] | own[table]
    return base | own | {_LINEAGE: [(path.stem, own["ordering"]["encoder"]), *base[_LINEAGE]]}


def _checked(
    values: dict[str, Any], target: type, kind: str, without: tuple[str, ...] = ()
) -> dict[str, Any]:
    types = {name: hint for name, hint in get_type_hints(target).items() if name not in without}
    for name in values.keys() - types:
        if name in ("extends", "seeds", "tuned"):
            raise PermbenchError(f"{name} belongs at the top, above any line in [brackets].")
        for table, settings in _TABLES.items():
            if name in {field.name for field in fields(settings)}:
                raise PermbenchError(f"{name} belongs under a line that says [{table}].")
        raise unknown(kind, name, types)
    return {
        name: value if name in _TABLES else convert(name, value, types[name])
        for name, value in values.items()
    }
