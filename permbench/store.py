"""A results folder.

records/KEY.json          the job's last good (or skipped) record
records/KEY.failed.json   its last failure, if that came later
predictions/KEY.npz       weights/KEY.pt       logs/KEY.log       checkpoints/
"""

from dataclasses import dataclass
from pathlib import Path

from permbench.records import Record, UnreadableRecord, from_json


@dataclass(frozen=True)
class Contents:
    records: dict[Path, Record]
    #: One message for each file that could not be read.
    problems: list[str]


def read_folder(folder: Path) -> Contents:
    contents = Contents({}, [])
    for path in sorted((folder / "records").glob("*.json")):
        try:
            contents.records[path] = from_json(path.read_bytes())
        except UnreadableRecord as error:
            contents.problems.append(f"{path} {error}")
        except OSError as error:
            contents.problems.append(f"{path} cannot be read: {error.strerror}")
    return contents
