"""Cleanup takes only our own unexpected keys, and never everything."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ConnectionClosedError

from dsp_pipeline.errors import ServiceError

FOREIGN = {
    "csv/level-2/README.txt",
    "csv/level-2/Upper_properties.csv",
    "csv/level-2/deeper/x_properties.csv",
    "csv/level-20/x_properties.csv",
    "csv-old/level-2/x_properties.csv",
    "kml/level-2/x_properties.kml",
    "inference/run-1/merge/run-1.zip",
}


def put(site, keys):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: site.s3.put_object(Bucket=site.bucket, Key=key, Body=b"x"), keys))


def test_orphans_beyond_the_first_page_go_and_foreign_keys_stay(site):
    site.export()
    ours = site.keys()
    orphans = {f"csv/level-2/sao-paulo_retired{n}.csv" for n in range(1100)}
    put(site, FOREIGN | orphans | {"gpkg/level-3/gone_too_properties.gpkg"})

    site.config["geo-file-generation"] = {"orphan-cleanup-enabled": False}
    assert site.export().removed.total() == 0

    del site.config["geo-file-generation"]
    assert site.export().removed == {"csv": 1100, "gpkg": 1}
    assert site.keys() == ours | FOREIGN


def test_empty_territory_tables_delete_nothing(site):
    site.export()
    site.dsp.execute("TRUNCATE dsp.territory_level_1 CASCADE")

    with pytest.raises(ServiceError, match="Cleanup would delete 5 of 5 files"):
        site.export()

    assert len(site.keys()) == 5


def test_listing_that_breaks_off_deletes_nothing(site):
    site.export()
    put(site, ["csv/level-2/gone_properties.csv"])
    call = BaseClient._make_api_call

    def broken(client, operation, parameters):
        if parameters.get("Prefix") == "parquet/":
            raise ConnectionClosedError(endpoint_url="the store")
        return call(client, operation, parameters)

    with (
        patch.object(BaseClient, "_make_api_call", broken),
        pytest.raises(ServiceError, match="The object storage failed"),
    ):
        site.export()

    assert len(site.keys()) == 6


def test_files_cleaned_up_by_another_states_run_return_with_their_format(site):
    site.themes[0]["formats"] = ["csv", "geojson"]
    site.export()
    everything = site.keys()
    site.themes[0]["formats"] = ["csv"]
    site.export("A")
    assert not any(key.startswith("geojson") for key in site.keys())

    site.themes[0]["formats"] = ["csv", "geojson"]
    site.export()

    assert site.keys() == everything
