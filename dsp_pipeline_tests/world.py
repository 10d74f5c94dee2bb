"""One installation for a test: three databases, a bucket, settings, and ways to act on them."""

import csv
import io
import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import cache, lru_cache
from pathlib import Path
from unittest.mock import patch

import boto3
import psycopg
import pytest
import yaml
from botocore.config import Config
from psycopg import sql

from dsp_pipeline.cli.main import main
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.health.verification import verify_installation
from dsp_pipeline.migration import steps
from dsp_pipeline.migration.pending import reason_to_migrate
from dsp_pipeline.migration.tables.selection import selected_layers
from dsp_pipeline.migration.targets.cycle import inspect_cycle, open_cycle
from dsp_pipeline.portal import marker
from dsp_pipeline.publishing.steps import publish_downloads
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics.update import update_statistics
from dsp_pipeline_tests.database import Database

#: Of the pipeline's roles: `reader` may only SELECT at the source, `writer` owns the targets.
PASSWORD = secrets.token_hex(8)
BOW_TIE = "SRID=4674;POLYGON((-49.5 -20.5,-49 -20,-49 -20.5,-49.5 -20,-49.5 -20.5))"
WEST = {"A1": -50, "A2": -49, "B1": -48}


def square(x, y=-20.5, side=0.01, srid=4674):
    ring = [(x, y), (x + side, y), (x + side, y + side), (x, y + side), (x, y)]
    return f"SRID={srid};POLYGON(({','.join(f'{a} {b}' for a, b in ring)}))"


def table_block(table, key="code", **more):
    return {
        "source-table": f"src.{table}",
        "primary-key": key,
        "geometry-column": "shape",
        "creation-date-column": "created",
        "updated-at-column": "updated",
        "srid": 4674,
    } | {name.replace("_", "-"): value for name, value in more.items()}


def _territory_block(level, table, parent=None):
    mapping = {"code": "id", "title": "name", "created": "created_at", "updated": "updated_at"}
    mapping |= {parent: "parent_id"} if parent else {}
    return table_block(
        table,
        target_table=f"dsp.territory_level_{level}",
        persist_columns=list(mapping),
        column_mapping=mapping,
    )


def default_config():
    levels = {f"admin-unit-level-{n}-geoserver-job": True for n in (1, 2, 3)}
    return {
        "batch": {
            "admin-unit": {
                "level-1": _territory_block(1, "region"),
                "level-2": _territory_block(2, "state", "region"),
                "level-3": _territory_block(3, "municipality", "state"),
            },
            "area-of-interest": table_block(
                "property", territory_level_3_column="municipality", additional_columns=["owner"]
            ),
            "layers": [
                table_block(
                    "reserve",
                    "id",
                    layer_name="legal-reserve",
                    area_of_interest_id_column="property",
                )
            ],
        },
        "execution-jobs": levels
        | {"area-of-interest-geoserver-job": True, "layer-jobs": True, "kpi-job": True},
        "kpis": {
            "area-unit-of-measurement": "ha",
            "theme-count": 1,
            "themes": [{"layer-name": "legal-reserve", "unit-of-measurement": "ha"}],
        },
        "pipeline": {},
    }


def theme(code, layer, formats=("csv", "gpkg")):
    direct = {"strategy": "direct", "level3Field": "territory_level_3_id"}
    linked = {"strategy": "aoi_linked", "aoiLinkField": "area_of_interest_id"}
    return {
        "code": code,
        "enabled": True,
        "typeName": f"dsp:{layer}",
        "formats": list(formats),
        "territoryFilter": direct if layer == "area-of-interest" else linked,
    }


def create_templates(postgres):
    """The roles, and the databases that each world clones."""
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as server:
        for role in ("reader", "writer"):
            server.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        server.execute(f"ALTER ROLE {postgres.user} PASSWORD '{postgres.password}'")
    for role in ("reader", "writer"):
        postgres.create_database(f"template_{role}")
    with psycopg.connect(postgres.url("template_reader")) as source:
        source.execute((Path(__file__).parent / "world.sql").read_text(encoding="utf-8"))


@cache
def _s3_client(store):
    return boto3.client(
        "s3",
        endpoint_url=store.endpoint,
        region_name="us-east-1",
        aws_access_key_id=store.access_key,
        aws_secret_access_key=store.secret_key,
        config=Config(request_checksum_calculation="when_required"),
    )


@cache
def _create_bucket(store, name):
    store.create_bucket(name)


@lru_cache(4)
def _settings(_contents, **environment):
    """Reads the file only when it has changed."""
    return load_settings(environment=environment)


class Messages(Progress):
    def __init__(self):
        self.infos, self.warnings = [], []

    def info(self, message):
        self.infos.append(message)

    def warn(self, message):
        self.warnings.append(message)


class World:
    """Edit `config`, `themes` or `environment`; each run writes them out and reads them back."""

    def __init__(self, postgres, seaweedfs, folder, bucket="downloads"):
        self.postgres, self.folder, self.bucket = postgres, Path(folder), bucket
        self.config = default_config()
        self.themes = [theme("properties", "area-of-interest"), theme("reserves", "legal-reserve")]
        self.messages = Messages()
        self._cleanup = ExitStack()
        self.environment = {
            "DSP_CONFIG": str(self.folder / "application.yaml"),
            "DSP_DOWNLOAD_THEMES_FILE": str(self.folder / "themes.json"),
            "DSP_OBJECT_STORAGE_ENDPOINT": seaweedfs.endpoint,
            "DSP_OBJECT_STORAGE_BUCKET": bucket,
            "DSP_OBJECT_STORAGE_ACCESS_KEY": seaweedfs.access_key,
            "DSP_OBJECT_STORAGE_SECRET_KEY": seaweedfs.secret_key,
        }
        self.source = self._database("SOURCE", "reader")
        self.dsp = self._database("TARGET", "writer")
        self.geo = self._database("GEO_TARGET", "writer")
        _create_bucket(seaweedfs, bucket)
        self.s3 = _s3_client(seaweedfs)

    def replace_targets(self):
        """With empty ones. The bucket stays."""
        self.dsp = self._database("TARGET", "writer")
        self.geo = self._database("GEO_TARGET", "writer")

    def back_up(self, *targets):
        """Copies "geo", "dsp" or both as they are now. Gives what `restore` takes."""
        backup = {}
        for target in targets:
            database, copy = getattr(self, target), f"backup_{secrets.token_hex(4)}"
            name = database.connection.info.dbname
            database.connection.close()
            self._administer(f"CREATE DATABASE {copy} TEMPLATE {name} STRATEGY file_copy")
            self._cleanup.callback(self._administer, f"DROP DATABASE {copy}")
            database.connection = Database(self.postgres.url(name)).connection
            backup[target] = copy
        return backup

    def restore(self, backup, *targets):
        """Restores the named targets, or all that the backup has."""
        for target in targets or backup:
            datasource = "GEO_TARGET" if target == "geo" else "TARGET"
            setattr(self, target, self._database(datasource, "writer", backup[target]))

    def _database(self, datasource, role, template=None):
        name = f"{datasource.lower()}_{secrets.token_hex(4)}"
        owner = "OWNER writer" if role == "writer" else ""
        template = template or f"template_{role}"
        self._administer(f"CREATE DATABASE {name} TEMPLATE {template} {owner} STRATEGY file_copy")
        self._cleanup.callback(self._administer, f"DROP DATABASE {name} WITH (FORCE)")
        database = Database(self.postgres.url(name))
        self._cleanup.callback(lambda: database.connection.close())
        self.environment |= {
            f"SPRING_DATASOURCE_{datasource}_URL": (
                f"jdbc:postgresql://127.0.0.1:{self.postgres.port}/{name}"
            ),
            f"SPRING_DATASOURCE_{datasource}_USERNAME": role,
            f"SPRING_DATASOURCE_{datasource}_PASSWORD": PASSWORD,
        }
        return database

    def _administer(self, statement):
        with psycopg.connect(self.postgres.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def close(self):
        with self._cleanup:
            for key in self.keys(manifest=True) | {marker.KEY}:
                self.s3.delete_object(Bucket=self.bucket, Key=key)

    @property
    def properties_block(self):
        return self.config["batch"]["area-of-interest"]

    @property
    def layer_block(self):
        return self.config["batch"]["layers"][0]

    # The source

    def add_property(self, code, municipality="A1", **more):
        shape = square(WEST.get(municipality, -50) + 0.5)
        self.source.insert(
            "src.property", **{"code": code, "municipality": municipality, "shape": shape} | more
        )

    def add_properties(self, count, municipality="A1", prefix="p", created="2021-01-01Z"):
        """Gives their ids, p00001 and so on."""
        return set(
            self.source.column(
                "INSERT INTO src.property (code, municipality, created, shape) "
                "SELECT %s || lpad(n::text, 5, '0'), %s, %s, %s FROM generate_series(1, %s) AS n "
                "RETURNING code",
                *(prefix, municipality, created, square(WEST.get(municipality, -50) + 0.5), count),
            )
        )

    def add_reserve(self, id, property, **more):
        row = {"id": id, "property": property, "shape": square(-49.5, side=0.005)}
        self.source.insert("src.reserve", **row | more)

    def edit(self, table, key, **changes):
        """Stamps the row, as the source's own application would."""
        changes = {"updated": sql.SQL("now()")} | changes
        query = sql.SQL("UPDATE {} SET {} WHERE {} = {}").format(
            sql.Identifier("src", table),
            sql.SQL(", ").join(
                sql.SQL("{} = {}").format(sql.Identifier(name), value)
                for name, value in changes.items()
            ),
            sql.Identifier("id" if table == "reserve" else "code"),
            key,
        )
        assert self.source.execute(query).rowcount

    # Runs, in this process and with no Dagster

    def write_files(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "application.yaml").write_text(
            yaml.dump(self.config, None, yaml.CSafeDumper)
        )
        (self.folder / "themes.json").write_text(json.dumps({"themes": self.themes}))

    def settings(self):
        self.write_files()
        return _settings(repr(self.config), **self.environment)

    def cycle(self):
        return open_cycle(self.settings(), self.messages)

    def _run(
        self, job, state=None, confirm_deletes=False, only_pending=False, confirm_changes=False
    ):
        settings = self.settings()
        layers = [layer.name for layer in selected_layers(settings)]
        options = steps.RunOptions(state, confirm_deletes, only_pending, confirm_changes)
        return steps.run_steps(job(layers), settings, self.messages, options)

    def migrate(self, confirm_changes=False):
        """Gives each step's result by the step's name."""
        return self._run(steps.migration, confirm_changes=confirm_changes)

    def await_counters(self):
        """Has our own session report its writes now, and not within ten seconds."""
        self.source.execute("SELECT pg_stat_force_next_flush()")

    def let_pass(self, seconds):
        """Makes the last scans and the last builds of states that much older."""
        self.dsp.execute(
            f"UPDATE dsp_pipeline.scan SET scanned_at = scanned_at - interval '{seconds} s',"
            f" pause_until = pause_until - interval '{seconds} s';"
            f"UPDATE dsp_pipeline.state_build SET ended_at = ended_at - interval '{seconds} s'"
        )

    def tick(self, after=60):
        """Migrates as the sensor would. Gives the sweep's result, or None if it saw no reason."""
        self.await_counters()
        self.let_pass(after)
        if self.reason_to_migrate():
            return self._run(steps.migration, only_pending=True)["delete_sweep"]
        return None

    def settle(self):
        """Migrates, and lowers the flags."""
        self.migrate()
        self.clear_flags()

    def reason_to_migrate(self):
        with inspect_cycle(self.settings(), self.messages) as cycle:
            return reason_to_migrate(cycle)

    def reconcile(self, state=None, confirm_deletes=False):
        return self._run(steps.reconciliation, state, confirm_deletes)["reconciled_rows"]

    def export(self, state=None, **options):
        return publish_downloads(self.settings(), self.messages, state, **options)

    def compute_statistics(self, state=None):
        return update_statistics(self.settings(), self.messages, state)

    def verify(self, bucket=False):
        """Each difference as (where, table, state, kind, sample ids)."""
        jobs = {} if bucket else {"EXECUTION_JOBS_GEO_FILE_GENERATION_JOB": "false"}
        with patch.dict(self.environment, jobs):
            found = verify_installation(self.settings(), self.messages, deep=True)
        return [(d.where, d.table, d.state, d.kind, d.samples) for d in found.differences]

    # Runs as an operator starts them

    def process_environment(self):
        self.write_files()
        return os.environ | self.environment

    def command(self, *arguments, module="dsp_pipeline"):
        return subprocess.run(
            [sys.executable, "-m", module, *arguments],
            env=self.process_environment(),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=500,
        )

    def call(self, *arguments, main=main):
        """The `dsp` command in this process. Gives its exit code, output and errors."""
        output, errors = io.StringIO(), io.StringIO()
        with (
            patch.dict(os.environ, self.process_environment()),
            patch.object(sys, "argv", ["dsp", *map(str, arguments)]),
            patch("signal.signal"),
            chdir(self.folder),
            redirect_stdout(output),
            redirect_stderr(errors),
            pytest.raises(SystemExit) as ended,
        ):
            sys.exit(main() or 0)
        return ended.value.code, output.getvalue(), errors.getvalue()

    # What came of it

    def owners(self):
        """By property, after making sure that both targets agree."""
        query = "SELECT id, owner FROM dsp.area_of_interest ORDER BY id"
        assert self.geo.rows(query) == self.dsp.rows(query)
        return dict(self.geo.rows(query))

    def areas(self):
        return dict(self.dsp.rows("SELECT id, area::float8 FROM dsp.area_of_interest"))

    def measures(self):
        return dict(self.dsp.rows("SELECT area_of_interest_id, value::float8 FROM dsp.kpi_measure"))

    def watermark(self, key="area_of_interest"):
        query = (
            "SELECT max(watermark_last_event_at) "
            "FROM data_migration.batch_job_execution_sync_state WHERE sync_key = %s"
        )
        return self.dsp.value(query, key)

    def flagged(self):
        return {
            id
            for level in (2, 3)
            for id in self.dsp.column(
                f"SELECT id FROM dsp.territory_level_{level} WHERE requires_s3_file_regeneration"
            )
        }

    def clear_flags(self):
        for level in (2, 3):
            self.dsp.execute(
                f"UPDATE dsp.territory_level_{level} SET requires_s3_file_regeneration = false"
            )

    def rejects(self, rejected=True):
        query = "SELECT table_name, row_id, reason FROM dsp_pipeline.finding WHERE rejected = %s"
        return set(self.geo.rows(query, rejected))

    def suspects(self):
        return self.rejects(rejected=False)

    def keys(self, manifest=False):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        keys = {item["Key"] for page in pages for item in page.get("Contents", [])}
        keys.discard(marker.KEY)
        return keys if manifest else keys - {"manifest.json"}

    def read(self, key):
        return self.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def read_csv(self, key):
        csv.field_size_limit(1 << 30)
        return list(csv.DictReader(io.StringIO(self.read(key).decode(), newline="")))

    def served(self):
        """The ids in each CSV file, by its key without format and extension."""
        return {
            key.removeprefix("csv/").removesuffix(".csv"): [r["id"] for r in self.read_csv(key)]
            for key in self.keys()
            if key.startswith("csv/")
        }

    def fetch(self, key):
        """Saves an object as a file."""
        path = self.folder / "fetched" / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.read(key))
        return path
