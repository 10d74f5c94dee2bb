"""A bucket that keeps old versions must not keep what is withdrawn."""

import secrets

import pytest
from botocore.exceptions import ClientError

from dsp_pipeline_tests.faults import before_s3_calls
from dsp_pipeline_tests.withdrawal.traces import assert_is_out

pytestmark = pytest.mark.slow


@pytest.fixture
def versioned(published):
    world, name = published, f"versioned-{secrets.token_hex(4)}"
    # The shared bucket is left empty.
    for key in world.keys(manifest=True) | {"dsp-pipeline.json"}:
        world.s3.delete_object(Bucket=world.bucket, Key=key)
    world.s3.create_bucket(Bucket=name)
    world.s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    world.bucket = world.environment["DSP_OBJECT_STORAGE_BUCKET"] = name
    world.config["pipeline"]["change-files"] = True
    world.export()
    world.edit("property", "p-court", owner="Ana Secreta")
    world.migrate()
    world.export()
    for text in b"theirs", b"theirs again":
        world.s3.put_object(Bucket=name, Key="changes/A/report.txt", Body=text)
    return world


def versions_holding(world, text):
    found = []
    for version in world.s3.list_object_versions(Bucket=world.bucket)["Versions"]:
        named = {"Key": version["Key"], "VersionId": version["VersionId"]}
        if text in world.s3.get_object(Bucket=world.bucket, **named)["Body"].read():
            found.append(version["Key"])
    return found


def test_old_versions_go_but_not_those_of_other_people(versioned):
    assert len(versions_holding(versioned, b"Secreta")) == 10

    assert versioned.call("withdraw", "p-court")[0] == 0

    assert_is_out(versioned)
    assert versions_holding(versioned, b"Secreta") == []
    assert len(versions_holding(versioned, b"theirs")) == 2


def test_old_version_of_a_front_page_from_before_ours_stays(versioned):
    world = versioned
    world.s3.put_object(Bucket=world.bucket, Key="index.html", Body=b"their front page")
    world.s3.delete_object(Bucket=world.bucket, Key="index.html")
    world.config["pipeline"]["catalogue"] = True
    world.export()

    assert world.call("withdraw", "p-court")[0] == 0

    assert versions_holding(world, b"their front page") == ["index.html"]
    assert versions_holding(world, b"Secreta") == []


def test_it_fails_naming_the_permission_and_the_next_run_finishes(versioned):
    def refuse(operation, parameters):
        if operation == "DeleteObject" and "VersionId" in parameters:
            answer = {
                "Error": {"Code": "AccessDenied"},
                "ResponseMetadata": {"HTTPStatusCode": 403},
            }
            raise ClientError(answer, operation)

    with before_s3_calls(refuse):
        code, _, errors = versioned.call("withdraw", "p-court")

    assert code == 1 and "s3:DeleteObjectVersion" in errors
    assert [found[3] for found in versioned.verify(bucket=True)] == ["may hold something withdrawn"]
    versioned.export()
    assert (versions_holding(versioned, b"Secreta"), versioned.verify(bucket=True)) == ([], [])
