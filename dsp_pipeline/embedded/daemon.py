"""A server process that may outlive the program that started it."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsp_pipeline.errors import ServiceError

_PATIENCE_SECONDS = 120


class Daemon:
    """Starts and stops one server, whose process id and log are kept in `folder`.

    The server inherits a lock on its pid file and so holds it exactly as long as it lives.
    An id left over from a crash or a reboot is therefore never mistaken for the server's.
    """

    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._pid_file = folder / "server.pid"
        self._log = folder / "server.log"
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        with self._pid_file.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def start(
        self,
        command: Sequence[str | Path],
        ready: Callable[[], bool],
        options: Mapping[str, Any],
    ) -> None:
        """Run `command` with these `Popen` options, and return once it is `ready`."""
        with self._pid_file.open("w") as pid_file, self._log.open("w") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                # Ctrl-C must reach only us, so that clients finish before their servers do.
                start_new_session=True,
                **options,
            )
            pid_file.write(str(self._child.pid))
        try:
            if not _wait(lambda: not self.running or ready()) or not self.running:
                last_lines = self._log.read_text(errors="replace").splitlines()[-5:]
                summary = f"{self._name} did not start. Mend what its log, {self._log}, reports:"
                raise ServiceError("\n  ".join([summary, *last_lines]))
        except BaseException:
            self.stop(signal.SIGQUIT)
            raise

    def stop(self, how: signal.Signals, kill_after_seconds: float | None = None) -> None:
        """Send the signal, and return once the server and its children are gone."""
        if self.running:
            pid = int(self._pid_file.read_text())
            with suppress(ProcessLookupError):
                os.kill(pid, how)
                if kill_after_seconds and not _wait(lambda: not self.running, kill_after_seconds):
                    os.kill(pid, signal.SIGKILL)
            if not _wait(lambda: not self.running):
                raise ServiceError(
                    f"{self._name} (process {pid}) has not stopped after {_PATIENCE_SECONDS} s. "
                    f"See what it is doing in {self._log}, then try again."
                )
        if self._child is not None:
            self._child.wait()
            self._child = None


def _wait(condition: Callable[[], bool], seconds: float = _PATIENCE_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
