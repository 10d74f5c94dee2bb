"""The source as a replica, and behind PgBouncer."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.stack import scratch_folder
from dsp_pipeline.migration.source import checkpoints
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


@pytest.mark.slow
def test_replica_counts_no_writes_so_it_is_scanned_by_the_clock(watched, replica):
    # The dates alone would show a change among the rows of the lookback.
    watched.config["pipeline"]["lookback-seconds"] = 0
    await_replay(watched, replica)
    watched.tick()
    watched.source.execute(
        "UPDATE src.property SET owner = 'second' WHERE code = 'p1';"
        "DELETE FROM src.property WHERE code = 'p2'"
    )
    await_replay(watched, replica)
    assert watched.tick(after=800) is None
    assert "every 900 s, as a replica counts no writes" in " ".join(
        watched.call("check")[1].split()
    )
    assert "current by its dates; scanned at" in watched.call("status", "--json")[1]

    swept = watched.tick(after=100)

    assert (swept.rows_deleted, watched.owners()) == (2, {"p1": "second", "p3": "first"})


# A built-in function cannot be replaced, but another can take its name.
HIDE = "ALTER FUNCTION pg_last_xact_replay_timestamp RENAME TO hidden_replay_timestamp;"
REFUSE = (
    "CREATE FUNCTION pg_catalog.pg_last_xact_replay_timestamp() RETURNS timestamptz"
    " LANGUAGE plpgsql AS $$ BEGIN RAISE {} USING MESSAGE = 'not supported for Aurora'; END $$;"
)
REFUSALS = {
    "unsupported": HIDE + REFUSE.format("feature_not_supported"),
    # No fallback catches this error, so the case passes only if the function is never called.
    "aurora": HIDE
    + REFUSE.format("division_by_zero")
    + "CREATE FUNCTION pg_catalog.aurora_version() RETURNS text RETURN '16.4.0'",
    "forbidden": "REVOKE ALL ON FUNCTION pg_last_xact_replay_timestamp FROM PUBLIC",
    "absent": HIDE,
}


@pytest.mark.slow
@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_replica_that_does_not_say_how_far_it_lags_loses_nothing(world, replica, refusal):
    world.source.execute(refusal)
    world.add_property("old", created="2021-01-01Z")
    soon = world.source.value("SELECT now() + interval '3 s'")
    world.add_property("ahead", created=soon)
    await_replay(world, replica)
    replica.execute("SELECT pg_wal_replay_pause()")
    wait_for(lambda: replica.value("SELECT pg_get_wal_replay_pause_state() = 'paused'"))
    world.add_property("behind", created=soon - timedelta(seconds=1))
    # By the replica's own clock, the date of `ahead` would now pass for a safe watermark.
    wait_for(lambda: replica.value("SELECT now() > %s", soon))
    world.migrate()
    assert set(world.owners()) == {"old", "ahead"}
    assert world.reason_to_migrate() is None

    replica.execute("SELECT pg_wal_replay_resume()")
    world.edit("property", "old", owner="edited")
    await_replay(world, replica)
    assert world.reason_to_migrate()
    world.migrate()

    assert world.owners() == {"old": "edited", "ahead": None, "behind": None}
    assert world.reason_to_migrate() is None
    assert world.verify() == []


@pytest.mark.slow
def test_row_that_arrives_while_only_the_watermark_moves_is_not_lost(world, monkeypatch):
    """On such a replica every row is ahead of the clock at first, as this one is."""
    world.add_property("old", created="2021-01-01Z")
    soon = world.source.value("SELECT now() + interval '5 s'")
    world.add_property("ahead", created=soon)
    world.migrate()
    wait_for(lambda: world.source.value("SELECT now() > %s", soon))
    next_checkpoint = checkpoints.next_checkpoint

    def after_a_write(source, table, *arguments):
        if table.name == "area_of_interest":
            world.add_property("between")
        return next_checkpoint(source, table, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(checkpoints, "next_checkpoint", after_a_write)
        world.migrate()
    world.migrate()

    assert set(world.owners()) == {"old", "ahead", "between"}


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
