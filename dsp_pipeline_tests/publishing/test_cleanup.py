"""Cleanup takes only our own unexpected keys, and never everything."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ConnectionClosedError

from dsp_pipeline.errors import ServiceError
from dsp_pipeline_tests.faults import before_s3_calls

FOREIGN = {
    "csv/level-2/README.txt",
    "csv/level-2/Upper_properties.csv",
    "csv/level-2/deeper/x_properties.csv",
    "csv/level-20/x_properties.csv",
    "csv-old/level-2/x_properties.csv",
    "kml/level-2/x_properties.kml",
    "inference/run-1/merge/run-1.zip",
}


def put(migrated, keys):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda key: migrated.s3.put_object(Bucket=migrated.bucket, Key=key, Body=b"x"), keys
            )
        )


@pytest.mark.slow
def test_orphans_beyond_the_first_page_go_and_foreign_keys_stay(migrated):
    migrated.export()
    ours = migrated.keys()
    orphans = {f"csv/level-2/sao-paulo_retired{n}.csv" for n in range(1100)}
    put(migrated, FOREIGN | orphans | {"gpkg/level-3/gone_too_properties.gpkg"})

    migrated.config["geo-file-generation"] = {"orphan-cleanup-enabled": False}
    assert migrated.export().removed.total() == 0

    del migrated.config["geo-file-generation"]
    assert migrated.export().removed == {"csv": 1100, "gpkg": 1}
    assert migrated.keys() == ours | FOREIGN


def test_empty_territory_tables_delete_nothing(migrated):
    migrated.export()
    migrated.dsp.execute("TRUNCATE dsp.territory_level_1 CASCADE")

    with pytest.raises(ServiceError, match="Cleanup would delete 5 of 5 files"):
        migrated.export()

    assert len(migrated.keys()) == 5


def test_listing_that_breaks_off_deletes_nothing(migrated):
    migrated.export()
    put(migrated, ["csv/level-2/gone_properties.csv"])

    def broken(operation, parameters):
        if parameters.get("Prefix") == "parquet/":
            raise ConnectionClosedError(endpoint_url="the store")

    with (
        before_s3_calls(broken),
        pytest.raises(ServiceError, match="The object storage failed"),
    ):
        migrated.export()

    assert len(migrated.keys()) == 6


def test_files_cleaned_up_by_another_states_run_return_with_their_format(migrated):
    migrated.themes[0]["formats"] = ["csv", "geojson"]
    migrated.export()
    everything = migrated.keys()
    migrated.themes[0]["formats"] = ["csv"]
    migrated.export("A")
    assert not any(key.startswith("geojson") for key in migrated.keys())

    migrated.themes[0]["formats"] = ["csv", "geojson"]
    migrated.export()

    assert migrated.keys() == everything
