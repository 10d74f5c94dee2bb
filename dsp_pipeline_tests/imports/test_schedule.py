"""`pipeline.imports`: the job, its schedules, and the tutorial from a WFS address."""

import errno
import os
import re
import signal
import subprocess
from contextlib import suppress
from unittest.mock import Mock

import boto3
import dagster as dg
import pytest
import yaml

from dsp_pipeline.embedded.stack import BUCKET, Stack, scratch_folder
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.orchestration.location import build_definitions
from dsp_pipeline.orchestration.server import prepare_home
from dsp_pipeline.runtime.scratch import explaining_full_disk, scratch
from dsp_pipeline_tests.faults import file_size_limit
from dsp_pipeline_tests.imports.files import grid, plots, write_shapefile
from dsp_pipeline_tests.imports.proxy import Reply, serving
from dsp_pipeline_tests.imports.servers import MapServer
from dsp_pipeline_tests.processes import PATH, PROJECT, free_port, kill
from dsp_pipeline_tests.waiting import wait_for


@pytest.fixture
def world(world):
    """With its properties from a file, and a second import."""
    rows = [it | {"MUNICIPIO": "A1"} for it in plots("Ana", "Bia")]
    write_shapefile(world.folder / "plots.shp", rows)
    world.environment["OWNERS_DATABASE"] = world.source.url
    world.config["pipeline"]["imports"] = [
        {
            "from": "plots.shp",
            "table": "Plots",
            "database": "${OWNERS_DATABASE}",
            "cron": "0 2 * * *",
        },
        {"from": "plots.shp", "table": "copy", "database": {"url": "${OWNERS_DATABASE}"}},
    ]
    world.config["batch"]["layers"], world.config["kpis"] = [], {}
    world.themes.pop()
    world.properties_block.update(
        {
            "source-table": "(SELECT * FROM imported.plots) AS t",
            "primary-key": "cod_imovel",
            "geometry-column": "geom",
            "creation-date-column": "import_created_at",
            "updated-at-column": "import_updated_at",
            "territory-level-3-column": "municipio",
            "additional-columns": ["nom"],
        }
    )
    return world


def test_each_entry_is_an_asset_upstream_of_its_table_with_its_own_schedule(world):
    definitions = build_definitions(world.settings())

    graph, key = definitions.resolve_asset_graph(), dg.AssetKey(["imports", "import_plots"])
    assert graph.get(key).child_keys == {dg.AssetKey(["source", "area_of_interest"])}
    assert len(definitions.resolve_job_def("imports").nodes) == 2
    schedule = definitions.resolve_schedule_def("import_plots_cron")
    assert (schedule.cron_schedule, schedule.default_status.value) == ("0 2 * * *", "RUNNING")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"database": None}, "pipeline.imports[1].database: is required"),
        ({"cron": "daily"}, "pipeline.imports[1].cron: needs five valid fields"),
        ({"crs": "SIRGAS"}, "pipeline.imports[1].crs: must be an EPSG code"),
        ({"updatedat": "x", "form": "y"}, "pipeline.imports[1].form: unknown key"),
        ({"token": "${NO_SUCH_TOKEN}"}, "the variable NO_SUCH_TOKEN is not set"),
    ],
)
@pytest.mark.slow_after_first
def test_mistake_in_an_entry_is_named(world, change, message):
    world.config["pipeline"]["imports"][1] |= change

    with pytest.raises(ConfigError, match=re.escape(message)):
        world.settings()


@pytest.mark.slow
def test_bare_run_imports_first_and_publishes_the_rest_when_one_import_fails(world):
    (home := world.folder / "home").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    world.environment |= {"DAGSTER_HOME": str(home), "ITS_TOKEN": "t0ken-secret"}

    with serving(lambda request: Reply(request.query_text.encode(), 403)) as host:
        entry = {"from": f"{host}/FeatureServer/0", "token": "${ITS_TOKEN}", "table": "refused"}
        world.config["pipeline"]["imports"].insert(0, entry | {"database": "${OWNERS_DATABASE}"})
        code, output, errors = world.call("run")

    assert (code, "status 403" in errors, "imports failed, as said above: refused" in errors) == (
        1,
        True,
        True,
    )
    assert world.served()["level-2/sao-paulo_properties"] == ["SP-A", "SP-B"]
    kept = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"status 403" in kept
    for secret in "t0ken-secret", world.postgres.password:
        assert secret.encode() not in kept + (output + errors).encode()

    del world.config["pipeline"]["imports"][0]
    result = world.command(
        "job", "execute", "-m", "dsp_pipeline.definitions", "-j", "imports", module="dagster"
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_full_scratch_disk_fails_one_import_and_the_later_jobs_run(world):
    world.source.execute(
        "CREATE TABLE src.large AS SELECT n AS id, repeat('x', 4000) AS note,"
        " ST_Point(-49, -20, 4674) AS place FROM generate_series(1, 3000) AS n"
    )
    with serving(lambda _: Reply(bytes(6_000_000))) as host:
        world.config["pipeline"]["imports"][:0] = [
            {"database": "${OWNERS_DATABASE}"} | entry
            for entry in (
                {"from": "${OWNERS_DATABASE}", "layer": "src.large", "table": "read"},
                {"from": f"{host}/plots.gpkg", "table": "fetched"},
            )
        ]
        with file_size_limit(5_000_000):
            code, _, errors = world.call("run")

    assert code == 1
    assert errors.count("has no room left") == 2
    assert "imports failed, as said above: read, fetched." in errors
    assert world.served()["level-2/sao-paulo_properties"] == ["SP-A", "SP-B"]


def test_full_scratch_disk_gets_back_the_room_of_open_files_and_spares_linked_ones(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    for name, link in ("soft", os.symlink), ("hard", os.link):
        (tmp_path / name).write_text("the user's")
        link(tmp_path / name, folder / name)

    with (folder / "rows").open("wb", buffering=0) as left_open:
        left_open.write(b"rows")
        with pytest.raises(ServiceError, match="set TMPDIR"), explaining_full_disk(folder):
            try:
                raise OSError(errno.ENOSPC, "No space left on device")
            except OSError:
                raise ConfigError("plots.zip cannot be unzipped.") from None

        assert os.fstat(left_open.fileno()).st_size == 0
    assert [(tmp_path / name).read_text() for name in ("soft", "hard")] == ["the user's"] * 2


def test_disk_that_is_full_from_the_start_is_named(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "mkdir", full)
    with (
        pytest.raises(ServiceError, match=r"No space left on device\. Make room"),
        scratch(tmp_path, Mock()),
    ):
        pass


@pytest.mark.slow
def test_tutorial_goes_from_a_wfs_address_to_a_bucket_that_stays_current(tmp_path, started):
    page = (PROJECT / "docs/tutorial.md").read_text().partition("## From a WFS")[2]
    commands, serve = re.findall(r"(?s)```sh\n(.*?)```", page)[:2]
    frame = grid(200).assign(cod_estado="SP", nom_munici="Jaú")
    (server := started(MapServer)).publish(frame)
    commands = commands.replace("https://maps.example.org/wfs", server.url)

    with scratch_folder() as folder:
        stack, serving_ui = Stack(folder), None
        variables = {
            "PATH": PATH,
            "DSP_STACK_DIR": str(folder),
            "DAGSTER_HOME": str(tmp_path / "home"),
        }
        options = {"cwd": tmp_path, "env": os.environ | variables}
        try:
            prepare_home(tmp_path / "home")
            result = subprocess.run(
                ["sh", "-ec", commands], capture_output=True, text=True, **options
            )
            assert result.returncode == 0, result.stderr
            store = stack.seaweedfs
            keys = {
                "aws_access_key_id": store.access_key,
                "aws_secret_access_key": store.secret_key,
            }
            s3 = boto3.client("s3", endpoint_url=store.endpoint, region_name="us-east-1", **keys)

            def published():
                key = "csv/level-3/sp_jau_area_of_interest.csv"
                return s3.get_object(Bucket=BUCKET, Key=key)["Body"].read().decode()

            assert len(published().splitlines()) == 201
            assert frame.nome[7] not in published()
            settings = tmp_path / "application.yaml"
            [entry] = yaml.safe_load(settings.read_text())["pipeline"]["imports"]
            assert entry["from"] == f"WFS:{server.url}"
            settings.write_text(settings.read_text().replace(entry["cron"], "'* * * * *'"))

            frame.loc[7, "num_area"] = 98765.125
            server.publish(frame.drop([8]))
            with (log := tmp_path / "serve.log").open("w") as output:
                options["env"] |= stack.environment()
                command = [*serve.split(), "--port", str(free_port())]
                serving_ui = subprocess.Popen(
                    command, stdout=output, stderr=output, start_new_session=True, **options
                )
            wait_for(
                lambda: ",98765.125" in published() and frame.cod_imovel[8] not in published(),
                explain=lambda: log.read_text()[-3000:],
            )
        finally:
            if serving_ui:
                serving_ui.send_signal(signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    serving_ui.wait(60)
                kill(serving_ui)
            stack.stop()
