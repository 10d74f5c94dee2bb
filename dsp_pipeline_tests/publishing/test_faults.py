"""Failures at each step of publishing, and work that goes on beside it."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier
from unittest.mock import patch

import pytest
from botocore.exceptions import ConnectionClosedError
from botocore.httpsession import URLLib3Session

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.migration.derive import flags
from dsp_pipeline.publishing import cleanup, documents, steps, territories
from dsp_pipeline.publishing.ledger import Ledger
from dsp_pipeline.publishing.outputs import downloads
from dsp_pipeline.publishing.outputs.manifest import Manifest
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.storage import bucket
from dsp_pipeline.storage.bucket import Bucket
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import before, before_s3_calls, crashing

STATE = "csv/level-2/sao-paulo_properties.csv"


def owners(migrated, key=STATE):
    return [row["owner"] for row, _ in readers.read(migrated.fetch(key))]


def hang_up():
    raise ConnectionClosedError(endpoint_url="the store")


@pytest.mark.parametrize("flagger", ["migration", "hand"])
@pytest.mark.slow_after_first
def test_change_during_an_export_leaves_it_pending_and_the_formats_agreeing(migrated, flagger):
    migrated.themes[0]["formats"] = ["csv", "gpkg"]

    def change():
        migrated.edit("property", "a1", owner="second")
        if flagger == "migration":
            migrated.migrate()
        else:
            migrated.geo.execute("UPDATE dsp.area_of_interest SET owner = 'second' WHERE id = 'a1'")
            for level, id in (2, "A"), (3, "A1"):
                migrated.dsp.execute(
                    f"UPDATE dsp.territory_level_{level} SET requires_s3_file_regeneration = true"
                    f" WHERE id = '{id}'"
                )

    # Between the state's CSV and its GeoPackage.
    of_state = {"call": 2, "when": lambda _, territory, *rest: territory.level == 2}
    with before(downloads.Downloads, "_write", change, **of_state):
        migrated.export()

    assert owners(migrated) == owners(migrated, STATE.replace("csv", "gpkg")) == ["first", "first"]
    assert migrated.flagged() == {"A", "A1"}

    migrated.export()
    assert (owners(migrated), migrated.flagged()) == (["second", "first"], set())


def test_state_that_a_migration_has_not_finished_with_is_skipped(migrated):
    migrated.edit("property", "a1", owner="second")
    with crashing(flags, "raise_flags"):
        migrated.migrate()

    migrated.export()

    assert migrated.flagged() == {"A", "A1", "A2"}
    assert all("minas-gerais" in key for key in migrated.keys())
    assert migrated.messages.warnings == [
        "A is skipped and stays pending: a migration has yet to finish with it."
    ]


def test_one_failing_file_starves_no_other_and_fails_the_run(migrated, monkeypatch):
    migrated.themes[0]["formats"] = ["gpkg", "csv"]
    migrated.config["geo-file-generation"] = {"staging-dir": str(migrated.folder / "staging")}
    working = FORMATS["gpkg"]

    def write(cut, path):
        if "A1" in cut.condition.as_string():
            path.write_bytes(b"half")
            cut.snapshot.connection.execute("SELECT 1 / 0")
        return working.write(cut, path)

    monkeypatch.setitem(FORMATS, "gpkg", replace(working, write=write))

    with pytest.raises(ServiceError, match=r"sao-paulo_properties\.gpkg: division by zero"):
        migrated.export()

    assert (migrated.flagged(), len(migrated.keys())) == ({"A", "A1"}, 8)
    assert len(json.loads(migrated.read("manifest.json"))["files"]) == 8
    assert list((migrated.folder / "staging").iterdir()) == []


@pytest.mark.slow
def test_crash_at_each_step_is_mended_by_the_next_run(migrated):
    migrated.config["geo-file-generation"] = {"staging-dir": str(migrated.folder / "staging")}
    migrated.export()
    moments = [
        (Session, "snapshot"),
        (Bucket, "upload"),
        (Bucket, "list"),
        (Bucket, "write"),
        (Ledger, "begin"),
        (Ledger, "save"),
        (territories, "complete"),
        (cleanup, "clean_up"),
        (Bucket, "delete"),
        (Manifest, "_write"),
    ]
    for number, (owner, name) in enumerate(moments):
        migrated.edit("property", "a1", owner=name)
        migrated.edit("municipality", "A2", title=f"Vila {number}")
        migrated.migrate()
        with crashing(owner, name):
            migrated.export()
        assert owners(migrated)[0] == name or "A" in migrated.flagged()
        # What a run that was killed outright would have left.
        (migrated.folder / "staging/dsp-scratch-killed").mkdir()

        migrated.export()

        assert (owners(migrated)[0], migrated.flagged(), len(migrated.keys())) == (name, set(), 5)
        assert migrated.verify(bucket=True) == []
        assert list((migrated.folder / "staging").iterdir()) == []


def test_missing_bucket_is_never_created(migrated):
    migrated.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"

    with pytest.raises(ServiceError, match=r"Bucket absent at .* does not exist"):
        migrated.export()

    assert len(migrated.flagged()) == 5
    assert "absent" not in [bucket["Name"] for bucket in migrated.s3.list_buckets()["Buckets"]]


@pytest.mark.parametrize(("failures", "published"), [(3, True), (99, False)])
@pytest.mark.slow_after_first
def test_retries_are_bounded_and_send_no_checksum_that_old_stores_would_keep(
    migrated, failures, published
):
    send, attempts = URLLib3Session.send, []

    def flaky(session, request):
        if request.method == "PUT" and request.url.endswith(STATE):
            attempts.append(str(request.headers).lower())
            if len(attempts) <= failures:
                hang_up()
        return send(session, request)

    with patch.object(URLLib3Session, "send", flaky), patch("botocore.endpoint.time"):
        if published:
            migrated.export()
        else:
            with pytest.raises(ServiceError, match="Connection was closed"):
                migrated.export()

    assert len(attempts) == 4
    assert not any("checksum" in headers or "chunked" in headers for headers in attempts)
    assert (STATE in migrated.keys(), migrated.flagged()) == (
        published,
        set() if published else {"A"},
    )


def test_object_of_the_wrong_size_is_never_left_to_be_served(migrated):
    def framed(operation, parameters):
        if operation == "PutObject" and parameters["Key"] == STATE:
            parameters["Body"] += b"0\r\nx-amz-checksum"
            del parameters["ContentMD5"]

    with (
        before_s3_calls(framed),
        pytest.raises(ServiceError, match="was damaged on its way"),
    ):
        migrated.export()

    assert (STATE in migrated.keys(), migrated.flagged()) == (False, {"A"})


@pytest.mark.slow
def test_large_file_goes_in_parts_and_a_broken_upload_leaves_the_old_object(migrated, monkeypatch):
    monkeypatch.setattr(bucket, "MULTIPART_BYTES", 5 << 20)
    monkeypatch.setattr(downloads, "_PORTAL_LIMIT_BYTES", 10 << 20)
    migrated.export()
    essay = os.urandom(6 << 20).hex()
    migrated.edit("property", "a1", owner=essay)
    migrated.migrate()
    migrated.s3.create_multipart_upload(Bucket=migrated.bucket, Key=STATE)

    def second_part(operation, parameters):
        if parameters.get("PartNumber") == 2 and parameters["Key"] == STATE:
            hang_up()

    with (
        before_s3_calls(second_part),
        pytest.raises(ServiceError, match="Connection was closed"),
    ):
        migrated.export()
    assert (owners(migrated), migrated.flagged()) == (["first", "first"], {"A"})
    assert "Uploads" not in migrated.s3.list_multipart_uploads(Bucket=migrated.bucket)

    migrated.export()

    assert owners(migrated) == [essay, "first"]
    head = migrated.s3.head_object(Bucket=migrated.bucket, Key=STATE)
    assert head["ETag"].endswith('-3"')
    assert {name.lower() for name in head["Metadata"]} == {
        "generated-at",
        "written-by",
        "written-for",
    }
    assert "too large for the portal's API" in migrated.messages.warnings[-1]
    assert migrated.verify(bucket=True) == []


def test_second_export_of_a_state_stops_while_another_state_goes_on(migrated):
    migrated.config["pipeline"]["lock-wait-seconds"] = 0

    def compete():
        with pytest.raises(ServiceError, match="holds the lock on the municipalities of A"):
            migrated.export()
        assert migrated.flagged() == {"A", "A1", "A2"}

    with before(Session, "snapshot", compete):
        migrated.export("A")

    assert (migrated.flagged(), migrated.verify(bucket=True)) == (set(), [])


def test_manifest_holds_the_files_of_parallel_runs(migrated):
    settings, together, original = migrated.settings(), Barrier(2, timeout=120), documents.update

    def at_once(*arguments):
        together.wait()
        original(*arguments)

    with patch.object(documents, "update", at_once), ThreadPoolExecutor() as pool:
        list(pool.map(lambda id: steps.publish_downloads(settings, migrated.messages, id), "AB"))

    assert {
        file["key"] for file in json.loads(migrated.read("manifest.json"))["files"]
    } == migrated.keys()
    assert len(migrated.keys()) == 5
