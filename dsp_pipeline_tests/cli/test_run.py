"""`dsp demo` and `dsp run` as an operator meets them."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsp_pipeline.embedded import registry
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.processes import running, wait_for
from dsp_pipeline_tests.world import PASSWORD

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
def test_demo_loads_everything_and_then_only_what_changed(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "dsp_pipeline", "demo"], cwd=tmp_path, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    new_and_edited = re.findall(r"^area_of_interest +\S+ +(\S+) +(\S+) +3 ", result.stdout, re.M)
    assert new_and_edited == [("2,001", "0"), ("2", "5")]
    assert "Flagged 2 level 2 and 3 level 3 territories." in result.stdout
    [(before, after)] = re.findall(r"^\S+ +embargo +([\d,.]+) +([\d,.]+) ", result.stdout, re.M)
    assert float(before) > 1 and after == "0.000"
    assert "Exported 999 of 1,000 rows" in result.stdout
    assert len(readers.read(tmp_path / "dsp-demo/inference/batch-252/merge/batch-252.shp")) == 999
    front_page = tmp_path / "dsp-demo/index.html"
    assert result.stdout.endswith(f"{front_page.as_uri()}\n") and "2,003" in front_page.read_text()
    csv.field_size_limit(1 << 30)
    states = (tmp_path / "dsp-demo/csv/level-2").glob("*_area_of_interest.csv")
    assert sum(len(list(csv.DictReader(p.read_text().splitlines()))) for p in states) == 2003


def test_example_settings_work_on_the_generated_registry(world):
    registry.generate(world.source.connection, registry.Size(1, 1, 10))
    del world.environment["DSP_DOWNLOAD_THEMES_FILE"]

    code, _, errors = world.call("run", "--config", EXAMPLES / "application.yaml")

    assert (code, errors) == (0, "")
    assert len(world.dsp.ids()) == 10
    assert {key.partition("/")[0] for key in world.keys()} == {
        "csv",
        "gpkg",
        "shp",
        "geojson",
        "parquet",
    }


@pytest.mark.slow
def test_expected_failures_are_messages_with_exit_codes(world):
    def failure(*arguments):
        code, output, errors = world.call("run", *arguments)
        assert "Traceback" not in errors
        assert PASSWORD not in errors + output
        return code, errors

    world.config["batch"]["area-of-interest"]["geometry-column"] = "shap"
    assert failure() == (
        2,
        "Error: batch.area-of-interest.geometry-column: src.property has no column 'shap'. "
        "Did you mean 'shape'?\n",
    )
    assert world.geo.value("SELECT to_regnamespace('dsp')") is None

    world.config["batch"]["area-of-interest"]["geometry-column"] = "shape"
    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"
    code, message = failure()
    assert (code, message.count("\n")) == (1, 1)
    assert message.startswith("Error: Bucket absent at http://127.0.0.1:")
    # Only the bucket can tell whether these targets replace others, so a first load waits for it.
    assert world.geo.value("SELECT to_regnamespace('dsp')") is None
    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = world.bucket
    world.migrate()
    world.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"
    world.add_property("late")
    assert failure() == (code, message)
    assert "late" in world.owners() and world.flagged() == {"A", "A1", "A2", "B", "B1"}

    assert failure("--partition", "Z") == (
        2,
        "Error: --partition: There is no level 2 territory 'Z'. "
        "Use `all`, or one of: São Paulo (A), Minas Gerais (B).\n",
    )

    world.environment["SPRING_DATASOURCE_SOURCE_PASSWORD"] = PASSWORD + "x"
    result = world.command("run", "migration")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("Error: Cannot connect to spring.datasource.source:")
    assert PASSWORD not in result.stderr + result.stdout


@pytest.mark.slow
def test_stopped_run_ends_quietly_and_the_next_goes_on(world):
    world.migrate()
    world.add_property("p1")
    blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    with world.geo.connect() as holder, running(world, "run", ["dsp", "run"]) as process:
        holder.execute("LOCK dsp.area_of_interest IN SHARE MODE")
        wait_for(world, lambda: world.geo.value(blocked))
        process.terminate()
        assert process.wait(120) == 130

    assert "Traceback" not in (world.folder / "run.log").read_text()
    world.migrate()
    assert world.dsp.ids() == {"p1"}
