"""The bucket, on SeaweedFS and on MinIO with Object Lock."""

import os
import secrets
from contextlib import closing
from functools import partial
from unittest.mock import patch

import botocore.session
import pytest

from dsp_pipeline.config.connections import ObjectStorage
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.storage.bucket import Bucket
from dsp_pipeline_tests.faults import damaging_uploads
from dsp_pipeline_tests.world import World, theme

SIZES = {"whole": 1000, "in parts": 6 << 20}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("dsp_pipeline.storage.bucket.MULTIPART_BYTES", 5 << 20)


def bucket_on(server):
    server.create_bucket("storage")
    keys = {"access-key": server.access_key, "secret-key": server.secret_key}
    settings = {"endpoint": server.endpoint, "bucket": "storage"} | keys
    return Bucket(ObjectStorage.model_validate(settings))


@pytest.fixture(params=["seaweedfs", "minio"])
def bucket(request):
    return bucket_on(request.getfixturevalue(request.param))


@pytest.fixture(params=SIZES.values(), ids=SIZES)
def file(request, tmp_path):
    path = tmp_path / secrets.token_hex(4)
    path.write_bytes(os.urandom(request.param))
    return path


def read(bucket, key, folder):
    with (folder / "copy").open("wb") as copy:
        bucket.download(key, copy)
    return (folder / "copy").read_bytes()


@pytest.mark.slow_after_first
def test_upload_is_listed_read_back_and_deleted(bucket, file):
    key = f"São Paulo/%2F+{file.name}"

    stored = bucket.upload(file, key, "text/csv", {})

    assert read(bucket, key, file.parent) == file.read_bytes()
    assert dict(bucket.list(key)) == {key: stored} and bucket.head(key) == stored
    bucket.delete(key)
    assert (bucket.head(key), list(bucket.list(key))) == (None, [])


def test_byte_that_changes_on_the_way_is_sent_again(bucket, file):
    with damaging_uploads(file.name, times=1):
        bucket.upload(file, file.name, "text/csv", {})

    assert read(bucket, file.name, file.parent) == file.read_bytes()


def test_upload_that_is_always_damaged_is_not_published(bucket, file):
    with damaging_uploads(file.name, 99), pytest.raises(ServiceError, match="damaged on its way"):
        bucket.upload(file, file.name, "text/csv", {})

    assert bucket.head(file.name) is None


def test_damage_is_found_where_the_store_ignores_the_checksum(seaweedfs, file):
    bucket = bucket_on(seaweedfs)

    with damaging_uploads(file.name, times=1, store_checks=False):
        bucket.upload(file, file.name, "text/csv", {})

    assert read(bucket, file.name, file.parent) == file.read_bytes()


@pytest.mark.slow
def test_whole_job_needs_only_the_documented_permissions(postgres, minio, tmp_path):
    actions = ("s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject")
    key, secret, token = minio.credentials_for(*actions)
    client = partial(botocore.session.get_session().create_client, aws_session_token=token)

    with closing(World(postgres, minio, tmp_path)) as world:
        world.environment["DSP_OBJECT_STORAGE_ACCESS_KEY"] = key
        world.environment["DSP_OBJECT_STORAGE_SECRET_KEY"] = secret
        world.themes = [theme("properties", "area-of-interest", ["csv"])]
        essay = os.urandom(3 << 20).hex()
        world.add_property("p1", owner=essay)
        with patch.object(botocore.session.Session, "create_client", staticmethod(client)):
            world.migrate()
            code, checked, _ = world.call("check")
            world.export()
            assert world.verify(bucket=True) == []

        assert (code, "Grant s3:ListBucketMultipartUploads" in checked) == (0, True)
        assert world.read_csv("csv/level-2/sao-paulo_properties.csv")[0]["owner"] == essay
