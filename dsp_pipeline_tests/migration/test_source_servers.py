"""The source as a replica, and behind PgBouncer."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing

import psycopg
import pytest

from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.stack import scratch_folder
from dsp_pipeline_tests.waiting import wait_for
from dsp_pipeline_tests.world import PASSWORD, Database


def read_through(world, port):
    name = "SPRING_DATASOURCE_SOURCE_URL"
    world.environment[name] = world.environment[name].replace(
        f":{world.postgres.port}/", f":{port}/"
    )


@pytest.fixture
def replica(world, postgres):
    settings = {"max_prepared_transactions": "4", "max_standby_streaming_delay": "0"}
    with scratch_folder() as folder:
        server, data = Postgres(folder, settings | {"fsync": "off"}), folder / "data"
        backup = [postgres.bin / "pg_basebackup", "-R", "-N", "-c", "fast", "-D", data]
        subprocess.run([*backup, "-d", postgres.url("postgres")], check=True)
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "nobody", data], check=True)
        with server:
            read_through(world, server.port)
            copy = Database(world.source.url.replace(f":{postgres.port}/", f":{server.port}/"))
            with closing(copy.connection):
                yield copy


def await_replay(world, replica):
    written = world.source.value("SELECT pg_current_wal_lsn()")
    wait_for(lambda: replica.value("SELECT pg_last_wal_replay_lsn() >= %s", written))


def test_replica_that_lags_or_cancels_a_read_loses_nothing(world, replica):
    world.source.execute(
        "CREATE TABLE src.pause AS SELECT 0 AS seconds;"
        "CREATE FUNCTION src.slowly(text) RETURNS text STABLE LANGUAGE sql"
        " AS 'SELECT $1 FROM src.pause, pg_sleep(seconds)';"
        "CREATE VIEW src.slow AS SELECT code, municipality, src.slowly(owner) AS owner,"
        " created, updated, shape FROM src.property"
    )
    world.properties_block["source-table"] = "src.slow"
    world.add_property("p1")
    await_replay(world, replica)
    world.migrate()

    replica.execute("SELECT pg_wal_replay_pause()")
    world.add_property("behind")
    world.migrate()
    assert set(world.owners()) == {"p1"}

    replica.execute("SELECT pg_wal_replay_resume()")
    world.source.execute("UPDATE src.pause SET seconds = 60")
    await_replay(world, replica)

    def conflict():
        sleeping = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        wait_for(lambda: replica.rows(sleeping))
        world.source.execute("LOCK src.pause; UPDATE src.pause SET seconds = 0")

    thread = threading.Thread(target=conflict)
    thread.start()
    world.migrate()
    thread.join()

    assert set(world.owners()) == {"p1", "behind"}
    assert any("conflict with recovery" in line for line in world.messages.warnings)


@pytest.fixture
def pgbouncer(world, postgres):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("pgbouncer is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with scratch_folder() as folder:
        (folder / "users").write_text(f'"reader" "{PASSWORD}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder / 'users'}\npool_mode = transaction\n"
            # Whatever a transaction leaves in its session is gone by the next.
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )
        user = ["-u", "nobody"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "-q", *user, folder / "ini"]) as process:
            try:
                wait_for(
                    lambda: psycopg.pq.PGconn.ping(f"host=127.0.0.1 port={port}".encode()) == 0
                )
                read_through(world, port)
                yield
            finally:
                process.kill()


def test_source_behind_pgbouncer_in_transaction_mode(world, pgbouncer):
    name = world.source.value("SELECT current_database()")
    world.source.execute(f"ALTER DATABASE {name} SET TimeZone = 'Asia/Seoul'")
    world.config["pipeline"]["chunk-rows"] = 3
    ids = world.add_properties(10)
    world.migrate()
    world.edit("property", "p00001", owner="stamped")
    world.migrate()
    world.source.execute("DELETE FROM src.property WHERE code = 'p00002'")

    assert world.reconcile().repaired == {}

    assert world.owners() == dict.fromkeys(ids - {"p00002"}) | {"p00001": "stamped"}
    assert world.verify() == []
