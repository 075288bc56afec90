"""Getting a job's files to a node that shares no disk with the driver, and its own files back."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from permbench.atomic import write_atomically
from permbench.datasets.download import data_folder, file_checksum
from permbench.errors import PermbenchError
from permbench.execution.messages import Assignment
from permbench.plugins.sources import Source
from permbench.records import digest

CHUNK_BYTES = 16 * 2**20
#: Where in a node's data folder users' files go, each set in a folder named by its content.
_SHIPPED = "shipped"


@dataclass(frozen=True)
class Cargo:
    origin: Path
    #: Relative to the node's data folder.
    destination: str
    checksum: str


@dataclass(frozen=True)
class Returned:
    """What a job has written on its node since last time."""

    key: str
    log: bytes
    checkpoint: bytes | None

    def save(self, assignment: Assignment) -> None:
        with assignment.log.open("ab") as log:
            log.write(self.log)
        if self.checkpoint is not None:
            write_atomically(assignment.checkpoint, self.checkpoint)


def pack(assignment: Assignment) -> tuple[Assignment, list[Cargo]]:
    """The files that a job needs, and the job with its paths relative to a data folder."""
    job = assignment.job
    cargo = [
        Cargo(data_folder() / path, path, sum_) for path, sum_ in assignment.data_files.items()
    ]

    def relative(source: Source) -> Source:
        if source.module is not None:
            return source
        root = Path(_SHIPPED, digest([source.files, source.fingerprint]))
        for name in source.files:
            cargo.append(Cargo(source.root / name, str(root / name), _checksum(source.root / name)))
        return replace(source, root=root)

    job = replace(
        job, task_source=relative(job.task_source), method_source=relative(job.method_source)
    )
    if job.user_file:
        checksum = _checksum(job.user_file)
        destination = Path(_SHIPPED, digest(checksum), job.user_file.name)
        cargo.append(Cargo(job.user_file, str(destination), checksum))
        job = replace(job, user_file=destination)
    return replace(assignment, job=job), cargo


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


_checksum = cache(file_checksum)


class Depot:
    """A node's end: its data folder, and a scratch folder for logs and checkpoints."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch / ".permbench"  # jobs work in `scratch`, and may tidy it
        self._scratch.mkdir()
        self._data = data_folder().absolute()
        self._partial = f".{uuid.uuid4().hex}.part"
        #: For each running job: how much of its log, and which checkpoint, the driver has.
        self._sent: dict[str, tuple[int, tuple[int, int] | None]] = {}

    def lacks(self, cargo: Cargo) -> bool:
        path = self._data / cargo.destination
        if not path.is_file():
            return True
        if file_checksum(path, cargo.checksum.partition(":")[0]) == cargo.checksum:
            return False
        if cargo.destination.startswith(_SHIPPED):
            return True
        raise PermbenchError(f"{path} is damaged. Delete it there and run again.")

    def receive(self, cargo: Cargo, chunk: bytes) -> None:
        """An empty chunk completes the file."""
        path = self._data / cargo.destination
        partial = path.with_name(self._partial)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("ab") as file:
                file.write(chunk)
            if not chunk:
                partial.replace(path)
        except OSError as error:
            if partial.exists():
                partial.unlink()
            raise PermbenchError(
                f"{path} cannot be written: {error.strerror}. Before `ray start` there, "
                "set PERMBENCH_DATA to a writable folder with room."
            ) from error

    def unpack(self, assignment: Assignment, checkpoint: bytes | None) -> Assignment:
        job, key = assignment.job, assignment.key
        job = replace(
            job,
            task_source=replace(job.task_source, root=self._data / job.task_source.root),
            method_source=replace(job.method_source, root=self._data / job.method_source.root),
            user_file=job.user_file and self._data / job.user_file,
        )
        log, saved = self._paths(key)
        log.write_bytes(b"")
        if checkpoint is not None:
            saved.write_bytes(checkpoint)
        self._sent[key] = 0, None if checkpoint is None else _stamp(saved.stat())
        return replace(assignment, job=job, log=log, checkpoint=saved)

    def returns(self, ended: dict[str, bool]) -> Iterator[Returned]:
        """`ended` says, for each job that is over, whether it succeeded."""
        for key, (offset, stamp) in list(self._sent.items()):
            log, saved = self._paths(key)
            with log.open("rb") as file:
                # A flood of output is thinned, or it would fill the object store.
                file.seek(max(offset, log.stat().st_size - CHUNK_BYTES))
                text, checkpoint = file.read(CHUNK_BYTES), None
                offset = file.tell()
            if not ended.get(key) and saved.exists() and (new := _stamp(saved.stat())) != stamp:
                checkpoint, stamp = saved.read_bytes(), new
            self._sent[key] = offset, stamp
            if key in ended:
                del self._sent[key]
                log.unlink()
                saved.unlink(missing_ok=True)
            if text or checkpoint is not None or ended.get(key) is False:
                yield Returned(key, text, checkpoint)

    def _paths(self, key: str) -> tuple[Path, Path]:
        return self._scratch / f"{key}.log", self._scratch / f"{key}.ckpt"


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_mtime_ns
