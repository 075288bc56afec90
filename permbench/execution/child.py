"""Child processes that never outlive their parent, however it ends."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

_PATIENCE_S = 3


class Guard:
    """Kills a process group and deletes a folder if this process dies before dismissing it.

    It is a shell that waits on a pipe. Unlike a thread or an exit handler, that survives SIGKILL
    and needs no turn from a stuck interpreter. It detaches, since Ray kills an actor's children.
    """

    _SCRIPT = """
        trap '' HUP INT TERM
        exec 3<&0
        (read -r _ <&3 || { [ -z "$1" ] || kill -s KILL -- "-$1"; [ -z "$2" ] || rm -rf "$2"; }) &
    """

    def __init__(self, *, group: int | None = None, folder: Path | None = None) -> None:
        listening, self._pipe = os.pipe()
        subprocess.run(
            ["/bin/sh", "-c", self._SCRIPT, "permbench-guard", str(group or ""), str(folder or "")],
            stdin=listening,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
            check=True,
        )
        os.close(listening)

    def dismiss(self) -> None:
        with suppress(BrokenPipeError):
            os.write(self._pipe, b"\n")
        os.close(self._pipe)


class Child:
    """Runs a module as a program, which talks back through `parent_connection()`.

    It has a session of its own, so Ctrl-C reaches only the driver, which decides what stops.
    """

    def __init__(
        self,
        module: str,
        *,
        environment: Mapping[str, str],
        folder: Path,
        log: Path,
        scratch: bool = False,
    ) -> None:
        """It works in `folder`. If that is `scratch`, it is deleted should this process die."""
        self.connection, theirs = multiprocessing.Pipe()
        with theirs, log.open("ab") as output:
            self.process = subprocess.Popen(
                # -P: a user's `random.py` in the working folder must not shadow a library.
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                env=os.environ | environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._guard = Guard(group=self.process.pid, folder=folder if scratch else None)

    def exit_status(self) -> int | None:
        """Of a child that has closed its connection. Negative for a signal."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_PATIENCE_S)
        return self.process.returncode

    def kill(self) -> None:
        """Ends the child and everything that it started."""
        descendants = []
        if self.process.poll() is None:
            with suppress(psutil.Error):
                descendants = psutil.Process(self.process.pid).children(recursive=True)
        with suppress(ProcessLookupError, PermissionError):  # macOS's word for a group of zombies
            os.killpg(self.process.pid, signal.SIGKILL)
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        self.exit_status()
        deadline = time.monotonic() + _PATIENCE_S
        while any(map(_is_alive, descendants)) and time.monotonic() < deadline:
            time.sleep(0.01)
        self._guard.dismiss()
        self.connection.close()


def parent_connection() -> Connection:
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    return Connection(descriptor)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
