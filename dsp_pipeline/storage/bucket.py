"""The bucket."""

import hashlib
import io
import mmap
import os
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

from botocore.exceptions import BotoCoreError, ClientError
from pydantic import SecretStr

from dsp_pipeline.config.connections import ObjectStorage
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import ConfigError, ServiceError

STORAGE_ERRORS = (BotoCoreError, ClientError)
UPLOADS_AT_ONCE = 4
#: A file of this size or more is sent in parts.
MULTIPART_BYTES = 8 << 20
#: S3 takes no part under 5 MiB.
PART_BYTES = 5 << 20
_SMALL_BYTES = 1 << 20
_MAX_PARTS = 10_000
_PARTS_AT_ONCE = 2
_ATTEMPTS = 3
#: Stores answer with these codes when the bytes that arrived are not those that were sent.
_DAMAGED = ("BadDigest", "InvalidDigest", "XAmzContentSHA256Mismatch")
#: Any key's object may change or be withdrawn, so a cache has to ask again before each use.
_CACHE_CONTROL = "no-cache"
_md5 = partial(hashlib.md5, usedforsecurity=False)


@dataclass(frozen=True)
class Stored:
    bytes: int
    etag: str


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _api_descriptions() -> Any:
    """The clients share this loader, as each would take a tenth of a second to read the API."""
    from botocore.loaders import create_loader

    return create_loader()


def _status(error: ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def _headers(content_type: str, metadata: Mapping[str, str]) -> dict[str, Any]:
    return {"ContentType": content_type, "CacheControl": _CACHE_CONTROL, "Metadata": dict(metadata)}


def _metadata_in(answer: Any) -> dict[str, str]:
    """Gives the names in lower case, since stores differ in that."""
    return {name.lower(): value for name, value in answer["Metadata"].items()}


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def _send_body_at_once(request: Any, **_: object) -> None:
    """Has a small body sent in one piece, and without first asking the store's leave."""
    if isinstance(request.data, io.BytesIO):
        request.data = request.data.getvalue()
        del request.headers["Expect"]


@contextmanager
def _body(path: Path, start: int, size: int) -> Iterator[Any]:
    """Yields some of a file's bytes. Many are mapped, as each thread's heap would keep a copy."""
    with path.open("rb") as file:
        if size < _SMALL_BYTES:
            yield os.pread(file.fileno(), size, start)
        else:
            with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, offset=start) as mapped:
                yield mapped


def _send_with_md5(put: Callable[..., Any], path: Path, start: int, size: int) -> tuple[Any, bool]:
    """Returns the store's answer, and whether that shows that it has the same bytes."""
    with _body(path, start, size) as body:
        md5 = _md5(body).digest()
        answer = put(Body=body, ContentMD5=b64encode(md5).decode())
    return answer, answer["ETag"].strip('"') == md5.hex()


class Bucket:
    def __init__(self, settings: ObjectStorage, timeout_seconds: int = 120) -> None:
        # Imported here, as they take a tenth of a second and most reports open no bucket.
        import botocore.session
        from botocore.config import Config

        self.name = settings.bucket
        self.address = f"{self.name} at {settings.endpoint or 'Amazon S3'}"
        session = botocore.session.get_session()
        session.register_component("data_loader", _api_descriptions())
        self._client: Any = session.create_client(
            "s3",
            endpoint_url=settings.endpoint,
            region_name=settings.region,
            aws_access_key_id=_revealed(settings.access_key),
            aws_secret_access_key=_revealed(settings.secret_key),
            config=Config(
                s3={
                    "addressing_style": "path" if settings.path_style_access else "virtual",
                    # The signature covers Content-MD5, so the body need not be hashed for it again.
                    "payload_signing_enabled": False,
                },
                parameter_validation=False,
                retries={"mode": "standard", "total_max_attempts": 4},
                connect_timeout=min(10, timeout_seconds),
                read_timeout=timeout_seconds,
                # Beside the uploads' parts, as many keys are looked up at once.
                max_pool_connections=UPLOADS_AT_ONCE * (_PARTS_AT_ONCE + 1),
                # Older SeaweedFS stores the framing of these checksums inside the object.
                # Content-MD5 takes their place: every store knows it, and Object Lock accepts it.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )
        for operation in "PutObject", "UploadPart":
            self._client.meta.events.register(f"before-sign.s3.{operation}", _send_body_at_once)

    def require(self) -> None:
        try:
            self._client.head_bucket(Bucket=self.name)
        except ClientError as error:
            cause = (
                "does not exist. Create it, or correct DSP_OBJECT_STORAGE_BUCKET"
                if _status(error) == 404
                else f"answers {_status(error)}. Check the access key, secret key and region"
            )
            raise ServiceError(f"Bucket {self.address} {cause}.") from None
        except BotoCoreError as error:
            raise ServiceError(
                f"Bucket {self.name} is unreachable: {error}. Check that the object storage is up, "
                "and DSP_OBJECT_STORAGE_ENDPOINT."
            ) from None

    def keeps_versions(self) -> bool | None:
        """Tells whether versioning is or has been on, or returns None if the store will not say.

        Suspending it leaves the versions that there are.
        """
        try:
            return "Status" in self._client.get_bucket_versioning(Bucket=self.name)
        except ClientError:
            return None

    def list(self, prefix: str, **options: Any) -> Iterator[tuple[str, Stored]]:
        paginator = self._client.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=self.name, Prefix=prefix, **options):
            for item in page.get("Contents", []):
                yield item["Key"], Stored(item["Size"], item["ETag"].strip('"'))

    def list_range(self, first: str, last: str, expected: int) -> Iterator[tuple[str, Stored]]:
        """Lists the objects from the keys with the prefix `first` to those with `last`."""
        prefix = os.path.commonprefix([first, last])  # noqa: RUF071 (keys are not paths)
        after = {"StartAfter": first} if first != prefix else {}
        pages = {"PageSize": min(max(expected + 1, 100), 1000)}
        listed = self.list(prefix, PaginationConfig=pages, **after)
        return takewhile(lambda item: item[0][: len(last)] <= last, listed)

    def _describe(self, key: str) -> Any:
        try:
            return self._client.head_object(Bucket=self.name, Key=key)
        except ClientError as error:
            if _status(error) == 404:
                return None
            raise

    def head(self, key: str) -> Stored | None:
        answer = self._describe(key)
        return Stored(answer["ContentLength"], answer["ETag"].strip('"')) if answer else None

    def metadata(self, key: str) -> dict[str, str] | None:
        """Returns an object's metadata, or None if there is no such object."""
        answer = self._describe(key)
        return _metadata_in(answer) if answer else None

    def has_version_id(self, key: str) -> bool:
        """Tells whether the object was written while the bucket kept versions."""
        answer = self._describe(key)
        return bool(answer) and answer.get("VersionId", "null") != "null"

    def set_headers(self, key: str, content_type: str, metadata: Mapping[str, str]) -> str | None:
        """Copies the object onto itself within the store, and gives its new ETag.

        It gives None if the copy has not taken the headers, as on SeaweedFS.
        """
        self._client.copy_object(
            Bucket=self.name,
            Key=key,
            CopySource={"Bucket": self.name, "Key": key},
            MetadataDirective="REPLACE",
            **_headers(content_type, metadata),
        )
        answer = self._describe(key)
        if answer and answer.get("CacheControl") == _CACHE_CONTROL:
            return str(answer["ETag"]).strip('"')
        return None

    def read(self, key: str) -> bytes | None:
        """Gives a small object's bytes, or None if there is no such object."""
        try:
            return b"".join(self._blocks(key))
        except ClientError as error:
            if _status(error) == 404:
                return None
            raise

    def write(self, key: str, body: bytes, content_type: str) -> None:
        """Stores a small object."""
        md5 = b64encode(_md5(body).digest()).decode()
        self._client.put_object(
            Bucket=self.name, Key=key, Body=body, ContentMD5=md5, **_headers(content_type, {})
        )

    def old_versions(self, prefix: str) -> Iterator[tuple[str, str]]:
        """Yields the key and the version id of each object that was replaced or deleted."""
        paginator = self._client.get_paginator("list_object_versions")
        for page in paginator.paginate(Bucket=self.name, Prefix=prefix):
            for version in page.get("Versions", []):
                if not version["IsLatest"]:
                    yield version["Key"], version["VersionId"]

    def version_metadata(self, key: str, version: str) -> dict[str, str]:
        answer = self._client.head_object(Bucket=self.name, Key=key, VersionId=version)
        return _metadata_in(answer)

    def delete_version(self, key: str, version: str) -> None:
        self._client.delete_object(Bucket=self.name, Key=key, VersionId=version)

    def upload(
        self, path: Path, key: str, content_type: str, metadata: Mapping[str, str]
    ) -> Stored:
        """Replaces the object whole or not at all. The caller must be the key's only writer."""
        size = path.stat().st_size
        send = self._send_in_parts if size >= MULTIPART_BYTES else self._send_whole
        target = {"Bucket": self.name, "Key": key}
        described = _headers(content_type, metadata)
        is_damaged = False
        for _ in range(_ATTEMPTS):
            try:
                answer, is_intact = send(path, target, described)
            except ClientError as error:
                if error.response["Error"].get("Code") not in _DAMAGED:
                    raise
                continue
            stored = Stored(size, answer["ETag"].strip('"'))
            # A store may ignore the checksum, and its ETag need not be one. Then we read back.
            if is_intact or "ServerSideEncryption" in answer or self.sha256(key) == sha256_of(path):
                return stored
            is_damaged = True
        if is_damaged:
            # The portal falls back on WFS for a missing file, but would serve a damaged one.
            self.delete(key)
        raise ServiceError(
            f"{key} was damaged on its way to the store, {_ATTEMPTS} times, and is not published. "
            "Check the store and any proxy in front of it."
        )

    def _send_whole(self, path: Path, target: Any, described: Any) -> tuple[Any, bool]:
        put = partial(self._client.put_object, **target, **described)
        return _send_with_md5(put, path, 0, path.stat().st_size)

    def _send_in_parts(self, path: Path, target: Any, described: Any) -> tuple[Any, bool]:
        """Sends a file in parts, each with the Content-MD5 that boto3's own transfers leave out."""
        self._abort_uploads(target["Key"])
        size = path.stat().st_size
        part_bytes = PART_BYTES * (size // (PART_BYTES * _MAX_PARTS) + 1)
        begun = self._client.create_multipart_upload(**target, **described)
        upload = {**target, "UploadId": begun["UploadId"]}

        def send_part(start: int) -> tuple[Any, bool]:
            number = start // part_bytes + 1
            put = partial(self._client.upload_part, PartNumber=number, **upload)
            answer, is_intact = _send_with_md5(put, path, start, min(part_bytes, size - start))
            return {"PartNumber": number, "ETag": answer["ETag"]}, is_intact

        try:
            with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
                parts, are_intact = zip(
                    *pool.map(send_part, range(0, size, part_bytes)), strict=True
                )
            answer = self._client.complete_multipart_upload(
                MultipartUpload={"Parts": parts}, **upload
            )
        except BaseException:
            with suppress(*STORAGE_ERRORS):
                self._client.abort_multipart_upload(**upload)
            raise
        # Stores differ in how they make the whole object's ETag, so its size is checked instead.
        stored = self.head(target["Key"])
        return answer, all(are_intact) and stored is not None and stored.bytes == size

    def unfinished_uploads(self, key: str) -> Iterator[str]:
        """Lists the multipart uploads that have not ended.

        It needs s3:ListBucketMultipartUploads.
        """
        answer = self._client.list_multipart_uploads(Bucket=self.name, Prefix=key)
        return (upload["UploadId"] for upload in answer.get("Uploads", []) if upload["Key"] == key)

    def _abort_uploads(self, key: str) -> None:
        """Frees the parts that a killed run left.

        `dsp check` says if the store does not allow it.
        """
        with suppress(ClientError):
            for id in self.unfinished_uploads(key):
                self._client.abort_multipart_upload(Bucket=self.name, Key=key, UploadId=id)

    def get(self, key: str, byte_range: str | None = None) -> Any:
        """Returns the store's answer, whose `Body` must be closed. `byte_range` is as in HTTP."""
        wanted = {"Range": byte_range} if byte_range else {}
        return self._client.get_object(Bucket=self.name, Key=key, **wanted)

    def _blocks(self, key: str) -> Iterator[bytes]:
        with closing(self.get(key)["Body"]) as body:
            yield from body.iter_chunks(1 << 20)

    def sha256(self, key: str) -> str:
        digest = hashlib.sha256()
        for block in self._blocks(key):
            digest.update(block)
        return digest.hexdigest()

    def download(self, key: str, file: IO[bytes]) -> None:
        file.writelines(self._blocks(key))

    def download_all(self, folder: Path) -> int:
        keys = [key for key, _ in self.list("")]
        for key in keys:
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            with (folder / key).open("wb") as file:
                self.download(key, file)
        return len(keys)

    def delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self.name, Key=key)


def open_bucket(settings: Settings) -> Bucket:
    storage = settings.dsp.object_storage
    if storage is None:
        raise ConfigError(
            "dsp.object-storage: is not set, so there is nowhere to publish. Set "
            "DSP_OBJECT_STORAGE_ENDPOINT, _BUCKET, _ACCESS_KEY and _SECRET_KEY."
        )
    bucket = Bucket(storage, settings.pipeline.network_timeout_seconds)
    bucket.require()
    return bucket
