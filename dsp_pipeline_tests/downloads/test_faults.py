"""Failures at each step of publishing, and work that goes on beside it."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier
from unittest.mock import patch

import pytest
from boto3.s3.transfer import TransferConfig
from botocore.client import BaseClient
from botocore.exceptions import ConnectionClosedError
from botocore.httpsession import URLLib3Session

from dsp_pipeline.downloads import export, manifest, publish, records
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.migration import flags
from dsp_pipeline.services import storage
from dsp_pipeline.services.storage import Bucket
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import before, crashing

STATE = "csv/level-2/sao-paulo_properties.csv"


def owners(site, key=STATE):
    return [row["owner"] for row, _ in readers.read(site.fetch(key))]


def hang_up():
    raise ConnectionClosedError(endpoint_url="the store")


@pytest.mark.parametrize("flagger", ["migration", "hand"])
def test_change_during_an_export_leaves_it_pending_and_the_formats_agreeing(site, flagger):
    site.themes[0]["formats"] = ["csv", "gpkg"]

    def change():
        site.edit("property", "a1", owner="second")
        if flagger == "migration":
            site.migrate()
        else:
            site.geo.execute("UPDATE dsp.area_of_interest SET owner = 'second' WHERE id = 'a1'")
            for level, id in (2, "A"), (3, "A1"):
                site.dsp.execute(
                    f"UPDATE dsp.territory_level_{level} SET requires_s3_file_regeneration = true"
                    f" WHERE id = '{id}'"
                )

    # Between the state's CSV and its GeoPackage.
    with before(export.StateExport, "_publish", change, call=2):
        site.export()

    assert owners(site) == owners(site, STATE.replace("csv", "gpkg")) == ["first", "first"]
    assert site.flagged() == {"A", "A1"}

    site.export()
    assert (owners(site), site.flagged()) == (["second", "first"], set())


def test_state_that_a_migration_has_not_finished_with_is_skipped(site):
    site.edit("property", "a1", owner="second")
    with crashing(flags, "raise_flags"):
        site.migrate()

    site.export()

    assert site.flagged() == {"A", "A1", "A2"}
    assert all("minas-gerais" in key for key in site.keys())
    assert site.messages.warnings == [
        "A is skipped and stays pending: a migration has yet to finish with it."
    ]


def test_one_failing_file_starves_no_other_and_fails_the_run(site, monkeypatch):
    site.themes[0]["formats"] = ["gpkg", "csv"]
    site.config["geo-file-generation"] = {"staging-dir": str(site.folder / "staging")}
    working = FORMATS["gpkg"]

    def write(cut, path):
        if "A1" in cut.condition.as_string():
            path.write_bytes(b"half")
            cut.snapshot.connection.execute("SELECT 1 / 0")
        return working.write(cut, path)

    monkeypatch.setitem(FORMATS, "gpkg", replace(working, write=write))

    with pytest.raises(ServiceError, match=r"sao-paulo_properties\.gpkg: division by zero"):
        site.export()

    assert (site.flagged(), len(site.keys())) == ({"A", "A1"}, 8)
    assert len(json.loads(site.read("manifest.json"))["files"]) == 8
    assert list((site.folder / "staging").iterdir()) == []


def test_crash_at_each_step_is_mended_by_the_next_run(site):
    site.config["geo-file-generation"] = {"staging-dir": str(site.folder / "staging")}
    site.export()
    steps = [
        (publish, "open_snapshot"),
        (Bucket, "upload"),
        (Bucket, "head"),
        (records, "save_files"),
        (records, "complete"),
        (publish, "clean_up"),
        (Bucket, "delete"),
        (manifest, "write"),
    ]
    for number, (owner, name) in enumerate(steps):
        site.edit("property", "a1", owner=name)
        site.edit("municipality", "A2", title=f"Vila {number}")
        site.migrate()
        with crashing(owner, name):
            site.export()
        assert owners(site)[0] == name or "A" in site.flagged()
        # What a run that was killed outright would have left.
        (site.folder / "staging/dsp-scratch-killed").mkdir()

        site.export()

        assert (owners(site)[0], site.flagged(), len(site.keys())) == (name, set(), 5)
        assert site.verify(bucket=True) == []
        assert list((site.folder / "staging").iterdir()) == []


def test_missing_bucket_is_never_created(site):
    site.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"

    with pytest.raises(ServiceError, match=r"Bucket absent at .* does not exist"):
        site.export()

    assert len(site.flagged()) == 5
    assert "absent" not in [bucket["Name"] for bucket in site.s3.list_buckets()["Buckets"]]


@pytest.mark.parametrize(("failures", "published"), [(3, True), (99, False)])
def test_retries_are_bounded_and_send_no_optional_checksum(site, failures, published):
    send, attempts = URLLib3Session.send, []

    def flaky(session, request):
        if request.method == "PUT" and request.url.endswith(STATE):
            attempts.append(str(request.headers).lower())
            if len(attempts) <= failures:
                hang_up()
        return send(session, request)

    with patch.object(URLLib3Session, "send", flaky), patch("botocore.endpoint.time"):
        if published:
            site.export()
        else:
            with pytest.raises(ServiceError, match="Connection was closed"):
                site.export()

    assert len(attempts) == 4
    assert not any("checksum" in headers or "chunked" in headers for headers in attempts)
    assert (STATE in site.keys(), site.flagged()) == (published, set() if published else {"A"})


def test_object_of_the_wrong_size_is_never_left_to_be_served(site):
    call = BaseClient._make_api_call

    def framed(client, operation, parameters):
        if operation == "PutObject" and parameters["Key"] == STATE:
            parameters["Body"] = parameters["Body"].read() + b"0\r\nx-amz-checksum"
        return call(client, operation, parameters)

    with (
        patch.object(BaseClient, "_make_api_call", framed),
        pytest.raises(ServiceError, match="but the store holds"),
    ):
        site.export()

    assert (STATE in site.keys(), site.flagged()) == (False, {"A"})


def test_large_file_goes_in_parts_and_a_broken_upload_leaves_the_old_object(site, monkeypatch):
    parts = TransferConfig(multipart_threshold=5 << 20, multipart_chunksize=5 << 20)
    monkeypatch.setattr(storage, "_TRANSFER", parts)
    monkeypatch.setattr(export, "_PORTAL_LIMIT_BYTES", 10 << 20)
    site.export()
    essay = os.urandom(6 << 20).hex()
    site.edit("property", "a1", owner=essay)
    site.migrate()
    site.s3.create_multipart_upload(Bucket=site.bucket, Key=STATE)

    def second_part(client, operation, parameters):
        return parameters.get("PartNumber") == 2 and parameters["Key"] == STATE

    with (
        before(BaseClient, "_make_api_call", hang_up, when=second_part),
        pytest.raises(ServiceError, match="Connection was closed"),
    ):
        site.export()
    assert (owners(site), site.flagged()) == (["first", "first"], {"A"})
    assert "Uploads" not in site.s3.list_multipart_uploads(Bucket=site.bucket)

    site.export()

    assert owners(site) == [essay, "first"]
    head = site.s3.head_object(Bucket=site.bucket, Key=STATE)
    assert (head["ETag"][-3:], len(head["Metadata"])) == ('-3"', 1)
    assert "too large for the portal's API" in site.messages.warnings[-1]
    assert site.verify(bucket=True) == []


def test_second_export_of_a_state_stops_while_another_state_goes_on(site):
    site.config["pipeline"]["lock-wait-seconds"] = 0

    def compete():
        with pytest.raises(ServiceError, match="holds the lock on the downloads of A"):
            site.export()
        assert site.flagged() == {"A", "A1", "A2"}

    with before(publish, "open_snapshot", compete):
        site.export("A")

    assert (site.flagged(), site.verify(bucket=True)) == (set(), [])


def test_manifest_holds_the_files_of_parallel_runs(site):
    settings, together, original = site.settings(), Barrier(2, timeout=120), manifest.publish

    def at_once(*arguments):
        together.wait()
        original(*arguments)

    with patch.object(manifest, "publish", at_once), ThreadPoolExecutor() as pool:
        list(pool.map(lambda id: publish.publish_downloads(settings, site.messages, id), "AB"))

    assert {file["key"] for file in json.loads(site.read("manifest.json"))["files"]} == site.keys()
    assert len(site.keys()) == 5
