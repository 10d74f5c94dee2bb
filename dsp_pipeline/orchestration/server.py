"""Dagster's web UI and daemon, for one machine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import dagster as dg

from dsp_pipeline.db.sql import shipped
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.runtime.file_locks import holding

_MODULE = "dsp_pipeline.definitions"
_LOCK_WAIT_SECONDS = 300


def prepare_home(home: Path) -> None:
    """Gives DAGSTER_HOME its settings and its databases, unless it has them.

    Two processes that create Dagster's SQLite files together spoil them, so ours take turns.
    """
    try:
        home.mkdir(parents=True, exist_ok=True)
        with holding(home, _LOCK_WAIT_SECONDS, partial(print, file=sys.stderr)):
            if not (home / "dagster.yaml").exists():
                shutil.copy(shipped("dagster.yaml"), home)
            dg.DagsterInstance.from_config(str(home.resolve())).dispose()
    except OSError as error:
        raise ServiceError(
            f"DAGSTER_HOME: cannot keep Dagster's files in {home}: {error.strerror}. Name a folder "
            "that you can write to."
        ) from error


def serve_ui(environment: Mapping[str, str], port: int) -> None:
    """Serves the UI until it is interrupted.

    The UI has no login, so it listens on loopback only.
    """
    _require_free(port)
    home = Path(environment["DAGSTER_HOME"]).expanduser()
    prepare_home(home)
    # Dagster's own commands take no lock, but they refuse a workspace file that does not exist
    # before they open the databases. So this comes last.
    if not (workspace := home / "workspace.yaml").exists():
        workspace.write_text(f"load_from:\n  - python_module: {_MODULE}\n", "utf-8")
    print(f"Dagster's UI will be at http://127.0.0.1:{port}. Ctrl+C stops it.", flush=True)
    # Its successor, `dg dev`, is another package.
    command = [sys.executable, "-W", "ignore:Function `dev_command` is superseded"]
    command += ["-m", "dagster", "dev", "-m", _MODULE]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    with subprocess.Popen(command, env=environment, start_new_session=True) as server:
        try:
            server.wait()
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()
    # Dagster ends with 0 even when its daemon or its web server has died.
    raise ServiceError("Dagster stopped by itself. Mend what it reports above, and start it again.")


def _require_free(port: int) -> None:
    """Dagster would go on without its web server, and so as a second daemon beside the first."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise ServiceError(
            f"--port: cannot listen on port {port}: {os.strerror(error.errno or 0)}. If the "
            "pipeline is not being served already, choose another port."
        ) from error
