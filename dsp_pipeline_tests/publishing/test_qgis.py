"""QGIS opens all that is published. DSP_TEST_QGIS_PYTHON is the command that starts its Python."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from dsp_pipeline_tests.publishing.catalogue.site import copy_of_bucket
from dsp_pipeline_tests.screening.references import add_reference
from dsp_pipeline_tests.world import square, theme

PYTHON = os.environ.get("DSP_TEST_QGIS_PYTHON")


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON, reason="needs DSP_TEST_QGIS_PYTHON")
def test_qgis_opens_each_format_the_dataset_and_the_views(world):
    world.config["pipeline"]["catalogue"] = True
    formats = "csv", "gpkg", "zip", "geojson", "parquet"
    world.themes = [theme("properties", "area-of-interest", formats)]
    world.add_property("p1", "A1", owner="Inês", shape=square(-49.5))
    world.add_property("p2", "A1", shape=square(-49.495))
    world.add_property("p3", "B1")
    add_reference(world, "park", {1: square(-49.5)})
    assert world.call("run")[0] == 0
    folder = copy_of_bucket(world)

    def file(format):
        return folder / f"{format}/level-2/sao-paulo_properties.{format}"

    def view(name):
        server = " ".join(f"{key}='{it}'" for key, it in conninfo_to_dict(world.geo.url).items())
        return "postgres", f'{server} key=\'id\' table="dsp_statistics"."{name}" (geom)'

    expected = {
        # A CSV file does not name its CRS.
        ("delimitedtext", f"{file('csv').as_uri()}?wktField=geom"): ("", 2),
        ("ogr", str(file("gpkg"))): ("EPSG:4674", 2),
        ("ogr", f"/vsizip/{file('zip')}"): ("EPSG:4674", 2),
        ("ogr", str(file("geojson"))): ("EPSG:4326", 2),
        ("ogr", str(file("parquet"))): ("EPSG:4674", 2),
        ("ogr", f"PARQUET:{folder}/dataset/properties"): ("EPSG:4674", 3),
        view("property"): ("EPSG:4326", 3),
        view("overlap"): ("EPSG:4326", 1),
        view("screening"): ("EPSG:4326", 3),
    }
    described = subprocess.run(
        [*shlex.split(PYTHON), Path(__file__).with_name("open_in_qgis.py")],
        input=json.dumps(list(expected)),
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        timeout=300,
    )

    assert described.stdout, described.stderr
    assert json.loads(described.stdout) == [[True, *it] for it in expected.values()]
