"""Follows docs/production.md and docs/backup.md on Debian's PostgreSQL, with an installed wheel."""

import csv
import io
import json
import os
import shutil
import subprocess
from contextlib import suppress

import boto3
import geopandas
import pytest
import requests

from dsp_pipeline.embedded.stack import scratch_folder
from dsp_pipeline_tests.imports.files import zip_up
from dsp_pipeline_tests.manual import examples
from dsp_pipeline_tests.processes import is_listening
from dsp_pipeline_tests.production.machine import POSTGIS, Machine
from dsp_pipeline_tests.waiting import wait_for

BUCKET, KEY = "production", "csv/level-3/sp_ribeirao-preto_area_of_interest.csv"


class Agency:
    """An operator with one municipality's file, a machine and a bucket."""

    def __init__(self, machine, store, properties, folder):
        self.machine, self.store, self.properties, self.folder = machine, store, properties, folder
        store.create_bucket(BUCKET)
        keys = {"aws_access_key_id": store.access_key, "aws_secret_access_key": store.secret_key}
        self.s3 = boto3.client("s3", endpoint_url=store.endpoint, region_name="us-east-1", **keys)

    def follow(self, page, heading, number=0):
        return self.machine.follow(examples(page, heading)[number])

    def install(self):
        self.machine.start_postgres()
        self.follow("production.md", "Installing")
        file = self.machine.root / "etc/default/dsp"
        text = file.read_text().replace("https://s3.example.org", self.store.endpoint)
        text = text.replace("ACCESS_KEY=''", f"ACCESS_KEY='{self.store.access_key}'")
        text = text.replace("SECRET_KEY=''", f"SECRET_KEY='{self.store.secret_key}'")
        file.write_text(text.replace("dsp-geo-files", BUCKET))

    def receive_file(self):
        self.properties.to_file(self.folder / "AREA_IMOVEL.shp")
        zip_up(self.machine.home / "AREA_IMOVEL.zip", list(self.folder.glob("AREA_IMOVEL.*")))

    def published(self):
        """Gives each property's status."""
        with suppress(self.s3.exceptions.NoSuchKey):
            text = self.s3.get_object(Bucket=BUCKET, Key=KEY)["Body"].read().decode()
            return {row["id"]: row["situacao"] for row in csv.DictReader(io.StringIO(text))}
        return None

    def await_publication(self, *withdrawn):
        rows = self.properties[~self.properties["cod_imovel"].isin(withdrawn)]
        expected = dict(zip(rows["cod_imovel"], rows["situacao"], strict=True))
        wait_for(lambda: self.published() == expected, 600, self.machine.log)

    def report(self, command):
        return json.loads(self.machine.follow(f"dsp {command} --json"))


@pytest.fixture
def agency(data_folder, seaweedfs, tmp_path):
    if os.geteuid() or not (POSTGIS.exists() and all(map(shutil.which, ("uv", "systemd-analyze")))):
        pytest.skip("It needs root to act as other users, uv, systemd and postgresql-15-postgis-3")
    properties = geopandas.read_file(data_folder / "car_3543402_ribeirao_preto.gpkg")
    with scratch_folder() as root:
        machine = Machine(root)
        try:
            yield Agency(machine, seaweedfs, properties, tmp_path)
        finally:
            machine.switch_off()


def assert_units_are_sound(machine):
    units = list((machine.root / "etc/systemd/system").iterdir())
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    # It only warns of a key that it does not know.
    complaints = [line for line in verified.stderr.splitlines() if "dsp" in line]
    assert (len(units), verified.returncode, complaints) == (3, 0, [])


def assert_roles_have_few_rights(machine, properties):
    rights = "rolsuper OR rolcreatedb OR rolcreaterole OR rolreplication OR rolbypassrls"
    query = f"SELECT rolname, {rights} FROM pg_roles WHERE rolname ~ '^dsp' ORDER BY 1"
    assert machine.psql("postgres", "postgres", query).split() == ["dsp|f", "dsp_portal|f"]
    assert "must be owner" in machine.psql("dsp", "dsp_db", "DROP DATABASE source", 1)
    for target in "dsp_db", "geo_target":
        count = machine.psql("dsp_portal", target, "SELECT count(*) FROM dsp.area_of_interest")
        assert int(count) == properties
        for refused in "DELETE FROM dsp.area_of_interest", "TABLE dsp_pipeline.withdrawal":
            assert "permission denied" in machine.psql("dsp_portal", target, refused, 1)
    assert "permission denied" in machine.psql("dsp_portal", "source", "SELECT", 2)


def reconciliations(machine):
    """Gives their states. It asks the web server, as root must not open Dagster's files."""
    query = (
        '{runsOrError(filter: {pipelineName: "reconciliation"}) {... on Runs {results {status}}}}'
    )
    answer = requests.post(f"http://127.0.0.1:{machine.port}/graphql", json={"query": query})
    return [run["status"] for run in answer.json()["data"]["runsOrError"]["results"]]


def test_from_a_bare_machine_to_a_service_and_through_the_loss_of_that_machine(agency):
    machine = agency.machine
    edited, early, late = agency.properties["cod_imovel"][:3]
    agency.install()
    assert_units_are_sound(machine)
    where = machine.follow("python -c 'import dsp_pipeline; print(dsp_pipeline.__file__)'")
    assert where.startswith(f"{machine.root}/opt/dsp/lib/")
    agency.receive_file()
    assert "PostgreSQL 15." in agency.follow("production.md", "The first data")

    agency.follow("production.md", "Starting the service")

    assert machine.enabled == {"dsp.service", "dsp-backup.timer"}
    agency.await_publication()
    assert_roles_have_few_rights(machine, 710)
    wait_for(lambda: is_listening(machine.port), 600, machine.log)
    assert reconciliations(machine) == []
    agency.follow("production.md", "Starting the service", 1)
    wait_for(lambda: "SUCCESS" in reconciliations(machine), 600, machine.log)

    # A new file needs only its import, and a backup is taken while the service runs.
    agency.properties.loc[0, "situacao"] = "SU"
    agency.receive_file()
    machine.follow(examples("production.md", "The first data")[0].splitlines()[1])
    agency.await_publication()
    machine.follow(f"dsp withdraw {early} --reason early")
    backups = machine.root / "var/backups/dsp"
    for old in "20200101T050000Z", "not ours":
        (backups / old).mkdir()
        os.utime(backups / old, (0, 0))
    agency.follow("backup.md", "Backing up")
    assert {it.name for it in backups.iterdir()} == {
        "latest",
        (backups / "latest").readlink().name,
        "not ours",
    }
    history, withdrawals = agency.report(f"history {edited}"), agency.report("withdraw --list")
    assert history["edits"][-1]["values"]["situacao"]["new"] == "SU"

    first_backup = (backups / "latest").readlink()
    as_root, *steps = examples("production.md", "Upgrading")[0].splitlines()
    for step in steps:
        machine.follow(f"{as_root}\n{step}")
    wait_for((machine.home / "dagster/dagster.yaml").exists, 600, machine.log)
    assert (backups / "latest").readlink() != first_backup
    machine.follow(f"dsp withdraw {late} --reason late")

    machine.lose_all_but_the_backups()
    agency.install()
    agency.follow("backup.md", "Restoring")

    assert agency.report("withdraw --list") == withdrawals
    assert "--confirm-restore" in machine.follow("dsp run", 1)
    repeat, finish = examples("backup.md", "Before the first run")
    assert "The decision is recorded" in machine.follow(repeat.replace("XX-BOW-TIE", late), 1)
    assert "No differences" in machine.follow(finish)
    agency.await_publication(early, late)
    assert agency.report(f"history {edited}") == history
    assert [it["name"] for it in agency.report("withdraw --list")] == [early, late]
    assert_roles_have_few_rights(machine, 708)
