"""Public data sets: where they lie, and fetching them with a checksum."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from permbench.errors import PermbenchError
from permbench.records import digest

_TIMEOUT_S = 30


def data_folder() -> Path:
    """PERMBENCH_DATA, or the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PERMBENCH_DATA") or user_cache_path("permbench")).expanduser()


@dataclass(frozen=True)
class Download:
    #: Relative to the data folder.
    path: str
    #: Such as "sha256:…" or "md5:…".
    checksum: str
    #: Mirrors, tried in order; or a function that gives them.
    urls: tuple[str, ...] | Callable[[], tuple[str, ...]]
    #: For an archive, the files to take from it, as paths in the data folder with their checksums.
    unpacks_to: Mapping[str, str] | None = None

    @property
    def files(self) -> Mapping[str, str]:
        return self.unpacks_to or {self.path: self.checksum}


@dataclass(frozen=True)
class Dataset:
    name: str
    #: Empty for data that comes with an installed package.
    downloads: tuple[Download, ...] = ()
    #: The checksum of such data.
    packaged_checksum: str | None = None

    @property
    def files(self) -> dict[str, str]:
        """What a job reads: paths relative to the data folder, with their checksums."""
        return {path: check for item in self.downloads for path, check in item.files.items()}

    @property
    def checksum(self) -> str:
        return digest([self.files, self.packaged_checksum])

    def status(self) -> Literal["ready", "missing", "damaged"]:
        states = {_state(path, checksum) for path, checksum in self.files.items()}
        return "damaged" if "damaged" in states else "missing" if "missing" in states else "ready"

    def fetch(self) -> None:
        """Download what is missing and check every file. A damaged file is never replaced."""
        for download in self.downloads:
            if all([_is_present(path, checksum) for path, checksum in download.files.items()]):  # noqa: C419
                continue
            try:
                if not _is_present(download.path, download.checksum):
                    _download(download)
                if download.unpacks_to:
                    _unpack(download)
            except OSError as error:
                raise PermbenchError(
                    f"Cannot write {download.path} in {data_folder()}: {error.strerror}. "
                    "Set PERMBENCH_DATA to a writable folder with room."
                ) from error


def file_checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def _state(path: str, checksum: str) -> str:
    file = data_folder() / path
    if not file.is_file():
        return "missing"
    return "ready" if file_checksum(file, checksum.partition(":")[0]) == checksum else "damaged"


def _is_present(path: str, checksum: str) -> bool:
    state = _state(path, checksum)
    if state == "damaged":
        raise PermbenchError(
            f"{data_folder() / path} is damaged: its checksum is not the publisher's. "
            "Delete it and run again to fetch it anew."
        )
    return state == "ready"


def _download(download: Download) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    target = data_folder() / download.path
    urls = download.urls() if callable(download.urls) else download.urls
    for url in urls:
        try:
            with _ProgressBar(target.name) as bar:
                downloader = pooch.HTTPDownloader(progressbar=bar, timeout=_TIMEOUT_S)
                pooch.retrieve(url, download.checksum, target.name, target.parent, None, downloader)
            return
        except requests.HTTPError as error:
            cause = f"the server answered {error.response.status_code}"
        except requests.RequestException:
            cause = "the connection failed"
        except ValueError:
            cause = "what arrived has the wrong checksum"
    raise PermbenchError(
        f"Cannot download {target.name}: {cause}. "
        f"Get it from {' or '.join(urls)} and save it as {target}."
    )


def _unpack(download: Download) -> None:
    import gzip
    import tarfile

    from permbench.atomic import write_atomically

    archive = data_folder() / download.path
    if download.path.endswith(".tar.gz"):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.name in download.files and (content := tar.extractfile(member)):
                    write_atomically(data_folder() / member.name, content.read())
    else:
        (path,) = download.files
        write_atomically(data_folder() / path, gzip.decompress(archive.read_bytes()))
    for path, checksum in download.files.items():
        if not _is_present(path, checksum):
            raise PermbenchError(f"{archive} does not hold {path}. Delete it and run again.")


class _ProgressBar:
    """Rich's download bar behind the few methods that pooch calls."""

    def __init__(self, name: str) -> None:
        from rich import progress
        from rich.console import Console

        self.total = 0
        self._bar = progress.Progress(
            "Downloading {task.description}",
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._task = self._bar.add_task(name, total=None)

    def __enter__(self) -> "_ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._bar.stop()

    def update(self, size: int) -> None:
        self._bar.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._bar.reset(self._task)

    def close(self) -> None:
        """The bar stops on leaving its `with` block."""
