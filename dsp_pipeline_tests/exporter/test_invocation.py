"""The Java exporter's flags, profiles and modes; the upload; and the post-export statement."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dsp_pipeline.exporter import steps
from dsp_pipeline_tests.exporter.test_files import BOW_TIE
from dsp_pipeline_tests.faults import before, crashing
from dsp_pipeline_tests.model import uid
from dsp_pipeline_tests.world import PASSWORD

SCRIPT = Path(sys.executable).parent / "shp-exporter"
MARK = (
    "UPDATE inference_results_testing SET exported_as = $1 || ' 100%' "
    "WHERE batch_id = ANY ($2) AND uid IN (SELECT uid FROM exported);"
)
MARKED = "SELECT uid::text, exported_as FROM inference_results_testing WHERE exported_as <> ''"


@pytest.mark.slow
def test_java_files_profiles_and_flags_work_unchanged_and_load_no_dagster(model, tmp_path):
    for number in 1, 2, 3:
        model.add(number, batch_id=250 + number)
    folder = tmp_path / "java"
    folder.mkdir()
    (folder / "application.yml").write_text(
        "spring:\n  application: {name: exporter}\n  profiles: {active: prod}\n"
        "  batch: {job: {enabled: false}}\n"
        "converter:\n  inference-id: base\n  batch-ids: [251]\n  map-ids: []\n  mode: MERGED\n"
        "  crs: 'EPSG:5186'\n  batch: {chunk-size: 1000, fetch-size: 1000, skip-limit: 100}\n"
        "geoserver:\n  base-url: http://localhost:8080/geoserver\n"
        "  username: ${GEOSERVER_USERNAME}\n  password: ${GEOSERVER_PASSWORD}\n"
    )
    url = model.world.environment["SPRING_DATASOURCE_URL"]
    for profile in "prod", "dev":
        (folder / f"application-{profile}.yml").write_text(
            f"spring.datasource:\n  url: {url}\n  username: reader\n  password: '{PASSWORD}'\n"
            "  driver-class-name: org.postgresql.Driver\n  hikari: {maximum-pool-size: 10}\n"
            f"converter: {{inference-id: {profile}, output-base-dir: {model.base}}}\n"
        )

    def run(*arguments, **environment):
        command = [sys.executable, "-X", "importtime", SCRIPT, "--batch", *arguments]
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr[-1000:]
        assert " dagster" not in result.stderr
        assert "Warning" not in result.stderr

    run()
    assert model.numbers("../prod/merge/prod.shp") == [1]
    lists = "--converter.batch-ids[0]=252", "--converter.batch-ids[1]=253"
    run(
        "--spring.profiles.active=dev",
        *lists,
        CONVERTER_BATCH_IDS="251",
        SPRING_PROFILES_ACTIVE="x",
    )
    assert model.numbers("../dev/merge/dev.shp") == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], {"merge/run1": [1, 2, 3]}),
        (["--converter.mode=MERGED", "--converter.map-ids[0]=m2"], {"merge/run1": [3]}),
        (["--converter.mode=MAP_IDS"], {"m1/m1": [1, 2], "m2/m2": [3]}),
        (["--converter.mode=RESOLVE"], {"merge/run1": [1, 2, 3]}),
        (["--converter.mode=RESOLVE", "--converter.map-ids[0]=m1"], {"m1/m1": [1, 2]}),
        (
            ["--batch", "--converter.mode=MAP_IDS", "--converter.map-ids[0]=m2"],
            {"merge/run1": [1, 3], "m1/m1": [1], "m2/m2": [3]},
        ),
    ],
)
def test_modes(model, arguments, expected):
    model.add(1)
    model.add(2, geometry=BOW_TIE)
    model.add(3, "m2")

    assert model.call(*arguments)[0] == 0

    for kind in ".shp", ".geojson":
        names = [name for name in model.files() if name.endswith(kind)]
        assert {name.removesuffix(kind): model.numbers(name) for name in names} == expected


def test_table_fields_crs_and_bounds_are_settings(model):
    model.world.add_property("p1", owner="Inês")
    model.database.execute(
        'CREATE VIEW src."Found" AS '
        'SELECT code, 7 AS "Run", municipality, owner, shape FROM src.property'
    )
    model.world.environment["SPRING_DATASOURCE_USERNAME"] = "reader"
    model.converter |= {
        "table": "src.Found",
        "batch-ids": [7],
        "crs": "epsg:4674",
        **{"id-column": "code", "batch-column": "Run"},
        **{"map-column": "municipality", "geometry-column": "shape"},
        "fields": [{"column": "owner", "name": "dono"}],
        "bounds": {"min-x": -75, "max-x": -30, "min-y": -35, "max-y": 6},
    }

    model.export()

    [(row, shape)] = model.rows("A1/A1.shp")
    assert (row, shape.bounds) == ({"dono": "Inês"}, (-49.5, -20.5, -49.49, -20.49))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--converter.batch-ids[0]=x", "converter.batch-ids[0]: must be a whole number"),
        ("--converter.batch-ids=", "converter.batch-ids: is required"),
        ("--converter.inference-id=../up", "converter.inference-id: names files or layers"),
        ("--converter.mode=ALL", "converter.mode: Input should be 'merged'"),
        ("--converter.table=absent", "converter.table: the database has no table"),
        ("--converter.map-column=map", "has no column 'map'. Did you mean 'map_id'?"),
        ("--converter.crs=EPSG:999999", "converter.crs: the database does not know"),
        ("--converter.post-export-sql=UPDATE absent SET a = 1", '"absent" does not exist'),
        ("--converter.post-export-sql=SELECT 1; SELECT 2", "multiple commands"),
        ("--bach", "--bach is not an option"),
        ("--layer=x", "use either --batch"),
    ],
)
def test_mistake_is_named_before_anything_is_written(model, argument, message):
    model.add(1)

    code, _, errors = model.call("--batch", argument)

    assert (code, message in errors) == (2, True), errors
    assert not model.folder.exists()


def test_bucket_follows_the_folder(model):
    world = model.world
    world.environment |= model.storage
    world.s3.put_object(Bucket=world.bucket, Key="inference/run10/other.shp", Body=b"x")
    model.add(1, "old")
    model.export()
    model.database.execute("UPDATE inference_results_testing SET map_id = '새 지도'")

    assert "Uploaded to s3://downloads/inference/run1/" in model.export()

    expected = {f"inference/run1/{name}": content for name, content in model.files().items()}
    assert {key: world.read(key) for key in world.keys()} == expected | {
        "inference/run10/other.shp": b"x"
    }


def test_hook_runs_last_and_names_exactly_the_rows_exported(model):
    model.add(1)
    model.add(2, geometry=BOW_TIE)
    model.converter["post-export-sql"] = MARK
    with crashing(steps.Export, "_step", when=lambda _, name: name == "geoserver"):
        model.export()
    model.world.environment |= model.storage | {"DSP_OBJECT_STORAGE_BUCKET": "absent"}
    assert model.call("--batch")[0] == 1
    assert model.report()["steps"]["upload"]["status"] == "failed"
    assert model.database.rows(MARKED) == []

    model.world.environment |= model.storage
    with before(steps.Export, "_upload", lambda: model.add(3)):
        assert "touched 1 rows" in model.export()

    assert model.database.rows(MARKED) == [(uid(1), "run1 100%")]


def test_failed_hook_fails_the_export_and_keeps_the_files(model):
    model.add(1)

    code, _, errors = model.call("--batch", "--converter.post-export-sql=SELECT $1::int")

    assert (code, model.numbers("m1/m1.shp")) == (1, [1])
    assert "converter.post-export-sql failed and changed nothing" in errors
    assert model.report()["steps"]["post_export_sql"]["status"] == "failed"
    assert PASSWORD not in errors + json.dumps(model.report())
