"""Dagster's web UI and daemon, for one machine."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from dsp_pipeline.db.sql import shipped
from dsp_pipeline.errors import ServiceError


def prepare_home(home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        shutil.copy(shipped("dagster.yaml"), home)


def serve_ui(environment: Mapping[str, str], port: int) -> None:
    """Serves the UI until it is interrupted.

    The UI has no login, so it listens on loopback only.
    """
    prepare_home(Path(environment["DAGSTER_HOME"]))
    print(f"Dagster's UI will be at http://127.0.0.1:{port}. Ctrl+C stops it.", flush=True)
    # Its successor, `dg dev`, is another package.
    command = [sys.executable, "-W", "ignore:Function `dev_command` is superseded"]
    command += ["-m", "dagster", "dev", "-m", "dsp_pipeline.definitions"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    with subprocess.Popen(command, env=environment, start_new_session=True) as server:
        try:
            code = server.wait()
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()
    if code:
        raise ServiceError(
            f"Dagster stopped with status {code}. If port {port} is taken, use --port."
        )
