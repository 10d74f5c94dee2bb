"""The pipeline changes only its own objects, and every one of them is revalidated."""

import json

import pytest

from dsp_pipeline.errors import ServiceError
from dsp_pipeline_tests.faults import refusing_uploads

THEIRS = [
    "stac/sentinel-2/collection.json",
    "changes/11/report.pdf",
    "changes/A/report.pdf",
    "site/level-3/elsewhere.html",
    "dataset/roads/level_2=A/data.parquet",
    "statistics/level-1.csv",
]


@pytest.fixture
def everything(migrated):
    migrated.config["pipeline"] |= {"change-files": True, "catalogue": True}
    return migrated


@pytest.mark.slow
def test_other_peoples_objects_stay_and_ours_are_revalidated(everything):
    world = everything
    for key in THEIRS:
        world.s3.put_object(Bucket=world.bucket, Key=key, Body=b"theirs")

    exported = world.export(deep=True)

    assert not any(counts.removed for counts in exported.counts.values())
    for key in world.keys(manifest=True).difference(THEIRS):
        assert world.s3.head_object(Bucket=world.bucket, Key=key)["CacheControl"] == "no-cache"
    assert world.verify(bucket=True) == []

    world.config["pipeline"] |= {"change-files": False, "catalogue": False}
    world.export(deep=True)

    left = {key for key in world.keys() if not key.startswith(("csv/", "gpkg/"))}
    assert {key: world.read(key) for key in left} == dict.fromkeys(THEIRS, b"theirs")


@pytest.mark.slow
def test_it_stops_at_someone_elses_front_page(everything):
    world = everything
    world.s3.put_object(Bucket=world.bucket, Key="index.html", Body=b"theirs")

    with pytest.raises(ServiceError, match=r"index\.html: .* the pipeline did not write"):
        world.export()

    assert world.read("index.html") == b"theirs"
    assert len(json.loads(world.read("manifest.json"))["files"]) == 5
    world.s3.delete_object(Bucket=world.bucket, Key="index.html")
    world.export()
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_a_front_page_that_someone_put_in_place_of_ours_is_theirs(everything):
    world = everything
    world.export()
    world.s3.put_object(Bucket=world.bucket, Key="index.html", Body=b"theirs")

    with pytest.raises(ServiceError, match=r"index\.html: .* the pipeline did not write"):
        world.export()
    world.config["pipeline"]["catalogue"] = False
    world.export()

    assert world.read("index.html") == b"theirs"
    assert "catalog.json" not in world.keys() and world.verify(bucket=True) == []


@pytest.mark.slow
def test_a_copy_of_our_object_is_not_ours(migrated):
    world, copies = migrated, {"manifest.json.backup", "csv/archive/manifest.json"}
    world.export()
    for key in copies:
        source = {"Bucket": world.bucket, "Key": "manifest.json"}
        world.s3.copy_object(Bucket=world.bucket, Key=key, CopySource=source)

    world.export(deep=True)

    assert copies < world.keys()


@pytest.mark.slow
def test_a_refused_change_file_holds_back_no_other_state(everything):
    world = everything
    world.export()
    for code in "a1", "b1":
        world.edit("property", code, owner="second")
    world.migrate()

    with refusing_uploads("changes/A/0"), pytest.raises(ServiceError, match="changes/A/000000002"):
        world.export()

    assert world.flagged() == {"A"}
    assert world.read_csv("csv/level-2/minas-gerais_properties.csv")[0]["owner"] == "second"
    world.export()
    assert world.verify(bucket=True) == []
