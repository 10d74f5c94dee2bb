"""Runs the commands of docs/tutorial.md in a shell."""

import json
import os
import re
import subprocess

import boto3
import geopandas
import pytest

from dsp_pipeline.embedded.stack import BUCKET, Stack, scratch_folder
from dsp_pipeline_tests.imports.files import ring, write_shapefile, zip_up
from dsp_pipeline_tests.processes import PATH, PROJECT


def properties(folder):
    """Real ones, where they are to be had."""
    shp, real = folder / "AREA_IMOVEL.shp", os.environ.get("DSP_TEST_DATA_DIR")
    if real:
        geopandas.read_file(f"{real}/car_3543402_ribeirao_preto.gpkg").to_file(shp)
        return 710
    row = {"cod_estado": "SP", "nom_munici": "Ribeirão Preto", "shape": ring(-47.8)}
    write_shapefile(shp, [row | {"cod_imovel": f"SP-{n}"} for n in range(3)])
    return 3


@pytest.mark.slow
def test_six_commands_take_a_zipped_shapefile_to_the_bucket(tmp_path):
    commands = re.search(r"(?s)```sh\n(.*?)```", (PROJECT / "docs/tutorial.md").read_text())[1]
    assert len(commands.splitlines()) <= 6
    count = properties(tmp_path)
    zip_up(tmp_path / "AREA_IMOVEL.zip", list(tmp_path.glob("AREA_IMOVEL.*")))

    with scratch_folder() as folder:
        stack = Stack(folder)
        try:
            result = subprocess.run(
                ["sh", "-ec", commands],
                env=os.environ | {"PATH": PATH, "DSP_STACK_DIR": str(folder)},
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, result.stderr
            said = r"Writing to the database source at .*\n.* is the new delivery area_imovel.\n"
            assert re.fullmatch(said, result.stderr)
            store = stack.seaweedfs
            s3 = boto3.client(
                "s3",
                endpoint_url=store.endpoint,
                region_name="us-east-1",
                aws_access_key_id=store.access_key,
                aws_secret_access_key=store.secret_key,
            )
            key = "gpkg/level-3/sp_ribeirao-preto_area_of_interest.gpkg"
            s3.download_file(BUCKET, key, tmp_path / "town.gpkg")
            manifest = json.load(s3.get_object(Bucket=BUCKET, Key="manifest.json")["Body"])
        finally:
            stack.stop()

    original = geopandas.read_file(tmp_path / "AREA_IMOVEL.zip").sort_values("cod_imovel")
    published = geopandas.read_file(tmp_path / "town.gpkg")
    assert list(published["id"]) == list(original["cod_imovel"])
    assert list(published.geometry.to_wkb()) == list(original.geometry.to_wkb())
    assert [file["rows"] for file in manifest["files"]] == [count] * 4
