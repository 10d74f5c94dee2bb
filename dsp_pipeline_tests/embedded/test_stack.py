import json
import shlex
import socket
import stat
import sys
from pathlib import Path

import boto3
import psycopg
import pytest
from typer.testing import CliRunner

from dsp_pipeline.cli.stack import app
from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.stack import Stack, scratch_folder
from dsp_pipeline.errors import ServiceError


def dsp_stack(folder, command):
    runner = CliRunner(env={"DSP_STACK_DIR": str(folder)})
    return runner.invoke(app, [command], catch_exceptions=False).stdout


def exported(folder):
    lines = [shlex.split(line) for line in dsp_stack(folder, "env").splitlines()]
    return dict(assignment.split("=", 1) for _, assignment in lines)


def connect(env):
    return psycopg.connect(
        env["SPRING_DATASOURCE_GEO_TARGET_URL"].removeprefix("jdbc:"),
        user=env["SPRING_DATASOURCE_GEO_TARGET_USERNAME"],
        password=env["SPRING_DATASOURCE_GEO_TARGET_PASSWORD"],
    )


def s3(env):
    return boto3.client(
        "s3",
        endpoint_url=env["DSP_OBJECT_STORAGE_ENDPOINT"],
        region_name=env["DSP_OBJECT_STORAGE_REGION"],
        aws_access_key_id=env["DSP_OBJECT_STORAGE_ACCESS_KEY"],
        aws_secret_access_key=env["DSP_OBJECT_STORAGE_SECRET_KEY"],
    )


def process_ids(folder):
    return [int(path.read_text()) for path in folder.glob("*/server.pid")]


def listening_addresses(pid):
    """The addresses of a process's TCP listeners, in the kernel's hexadecimal."""
    descriptors = {str(path.resolve().name) for path in Path(f"/proc/{pid}/fd").iterdir()}
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {
        row[1].split(":")[0]
        for row in rows
        if row[3] == "0A" and f"socket:[{row[9]}]" in descriptors
    }


@pytest.fixture(scope="module")
def folder():
    with scratch_folder() as folder:
        dsp_stack(folder, "up")
        yield folder
        dsp_stack(folder, "down")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_servers_listen_only_on_loopback(folder):
    assert [listening_addresses(pid) for pid in process_ids(folder)] == [{"0100007F"}] * 2


def test_secrets_are_only_in_private_files(folder):
    stack = Stack(folder)
    holders = [
        path
        for path in folder.glob("*/*")
        if path.is_file()
        and any(
            s in path.read_text() for s in (stack.postgres.password, stack.seaweedfs.secret_key)
        )
    ]

    assert {path.name for path in holders} == {"access.json", "identities.json"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}


def test_up_twice_starts_nothing_new(folder):
    before = process_ids(folder)
    dsp_stack(folder, "up")
    assert process_ids(folder) == before


@pytest.mark.slow
def test_down_frees_every_port_and_up_brings_the_data_back(folder):
    env = exported(folder)
    with connect(env) as database:
        database.execute("CREATE TABLE kept AS SELECT ST_AsText(ST_Point(1, 2))")
    s3(env).put_object(Bucket="dsp-geo-files", Key="kept", Body=b"content")

    dsp_stack(folder, "down")

    assert "database system is shut down" in (folder / "postgres/server.log").read_text()
    for access in folder.glob("*/access.json"):
        for port in json.loads(access.read_text())["ports"].values():
            socket.create_server(("127.0.0.1", port)).close()
    with pytest.raises(ServiceError, match="dsp stack up"):
        dsp_stack(folder, "env")

    dsp_stack(folder, "up")

    assert exported(folder) == env
    with connect(env) as database:
        assert database.execute("TABLE kept").fetchall() == [("POINT(1 2)",)]
    assert s3(env).get_object(Bucket="dsp-geo-files", Key="kept")["Body"].read() == b"content"


def test_down_without_a_stack_creates_nothing(tmp_path):
    assert "no stack" in dsp_stack(tmp_path, "down")
    assert list(tmp_path.iterdir()) == []


def test_taken_port_is_named(tmp_path):
    server = Postgres(tmp_path)
    with (
        socket.create_server(("127.0.0.1", server.port)),
        pytest.raises(ServiceError, match=f"listens on port {server.port}"),
    ):
        server.start()


def test_failed_start_quotes_the_log():
    with scratch_folder() as folder, pytest.raises(ServiceError, match="no_such_setting"):
        Postgres(folder, {"no_such_setting": "1"}).start()
