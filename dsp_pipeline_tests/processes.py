"""Servers that a test starts, and always ends."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from dsp_pipeline_tests import waiting

PROJECT = Path(__file__).parents[1]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(world, name, command, patience=0):
    """In a process group of its own. With `patience`, it is first asked to stop."""
    with (
        (world.folder / f"{name}.log").open("w") as log,
        subprocess.Popen(
            command,
            env=world.process_environment() | {"PATH": PATH},
            cwd=world.folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.send_signal(signal.SIGINT)
                process.wait(patience)
            kill(process)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def wait_for(world, condition):
    def logs():
        return "".join(f"\n{p.name}: {p.read_text()[-2000:]}" for p in world.folder.glob("*.log"))

    return waiting.wait_for(condition, explain=logs)
