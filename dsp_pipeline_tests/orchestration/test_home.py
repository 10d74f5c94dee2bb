"""Processes that start together on an empty DAGSTER_HOME, and `dsp serve` when Dagster stops."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dsp_pipeline_tests.processes import free_port, is_listening, running, wait_for

pytestmark = pytest.mark.slow
#: It waits with everything imported, so that all begin in the same instant.
PREPARE = """
import sys
from pathlib import Path
from dsp_pipeline.orchestration.server import prepare_home
for home in sys.stdin:
    prepare_home(Path(home.strip()))
    print("done", flush=True)
"""


def test_processes_that_start_together_leave_sound_databases(tmp_path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-c", PREPARE]
    homes = [tmp_path / str(attempt) for attempt in range(3)]
    with subprocess.Popen(command, **options) as one, subprocess.Popen(command, **options) as other:
        for home in homes:
            for process in one, other:
                print(home, file=process.stdin)
            assert [one.stdout.readline(), other.stdout.readline()] == ["done\n"] * 2

    for home in homes:
        for name in "history/runs.db", "history/runs/index.db", "schedules/schedules.db":
            with closing(sqlite3.connect(home / name)) as database:
                assert database.execute("SELECT count(*) FROM alembic_version").fetchone() == (1,)


def test_a_launch_before_the_first_start_touches_nothing(world):
    home = world.folder / "home"
    home.mkdir()
    world.environment["DAGSTER_HOME"] = str(home)
    launch = "job", "launch", "-j", "migration", "-w", str(home / "workspace.yaml")

    ended = world.command(*launch, module="dagster")

    assert ended.returncode == 2 and "does not exist" in ended.stderr
    assert list(home.iterdir()) == []


def test_serve_starts_nothing_on_a_port_that_is_taken(world):
    world.environment["DAGSTER_HOME"] = str(world.folder / "home")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, errors = world.call("serve", "--port", taken.getsockname()[1])

    assert code == 1 and "--port: cannot listen" in errors and "already in use" in errors
    assert not (world.folder / "home").exists()


def test_serve_fails_when_its_daemon_dies(world):
    world.environment["DAGSTER_HOME"] = str(world.folder / "home")
    # So that no run has to be waited for.
    world.migrate()
    world.export()
    port = free_port()
    with running(world, "serve", ["dsp", "serve", "--port", str(port)], patience=90) as server:
        wait_for(world, lambda: is_listening(port))
        [dagster] = children(server.pid)
        [daemon] = (id for id, command in children(dagster).items() if "_daemon" in command)

        os.kill(daemon, signal.SIGKILL)

        assert server.wait(180) == 1
    assert "Dagster stopped by itself" in (world.folder / "serve.log").read_text()


def children(parent):
    """Gives the command of each, by its id."""
    listing = subprocess.check_output(["ps", "-ww", "-o", "pid=,args=", "--ppid", str(parent)])
    lines = (line.split(maxsplit=1) for line in listing.decode().splitlines())
    return {int(id): command for id, command in lines}
