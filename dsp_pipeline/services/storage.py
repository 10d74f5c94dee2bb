"""The bucket."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pydantic import SecretStr

from dsp_pipeline.config.connections import ObjectStorage
from dsp_pipeline.errors import ServiceError

STORAGE_ERRORS = (BotoCoreError, ClientError, Boto3Error)
UPLOADS_AT_ONCE = 4
_TRANSFER = TransferConfig(
    multipart_threshold=32 << 20, multipart_chunksize=16 << 20, max_concurrency=2
)


@dataclass(frozen=True)
class Stored:
    bytes: int
    etag: str


def _status(error: ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


class Bucket:
    def __init__(self, settings: ObjectStorage, timeout_seconds: int = 120) -> None:
        self.name = settings.bucket
        self._where = settings.endpoint or "Amazon S3"
        self._client = boto3.session.Session().client(
            "s3",
            endpoint_url=settings.endpoint,
            region_name=settings.region,
            aws_access_key_id=_revealed(settings.access_key),
            aws_secret_access_key=_revealed(settings.secret_key),
            config=Config(
                s3={"addressing_style": "path" if settings.path_style_access else "virtual"},
                retries={"mode": "standard", "total_max_attempts": 4},
                connect_timeout=min(10, timeout_seconds),
                read_timeout=timeout_seconds,
                max_pool_connections=UPLOADS_AT_ONCE * 2 + 1,
                # Older SeaweedFS stores the framing of optional checksums inside the object.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )

    def require(self) -> None:
        try:
            self._client.head_bucket(Bucket=self.name)
        except ClientError as error:
            cause = (
                "does not exist. Create it, or correct DSP_OBJECT_STORAGE_BUCKET"
                if _status(error) == 404
                else f"answers {_status(error)}. Check the access key, secret key and region"
            )
            raise ServiceError(f"Bucket {self.name} at {self._where} {cause}.") from None
        except BotoCoreError as error:
            raise ServiceError(
                f"Bucket {self.name} is unreachable: {error}. Check DSP_OBJECT_STORAGE_ENDPOINT."
            ) from None

    def list(self, prefix: str) -> Iterator[tuple[str, Stored]]:
        paginator = self._client.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=self.name, Prefix=prefix):
            for item in page.get("Contents", []):
                yield item["Key"], Stored(item["Size"], item["ETag"].strip('"'))

    def head(self, key: str) -> Stored | None:
        try:
            answer = self._client.head_object(Bucket=self.name, Key=key)
        except ClientError as error:
            if _status(error) == 404:
                return None
            raise
        return Stored(answer["ContentLength"], answer["ETag"].strip('"'))

    def upload(
        self, path: Path, key: str, content_type: str, metadata: Mapping[str, str]
    ) -> Stored:
        """Replaces the object whole or not at all. The caller must be the key's only writer."""
        size = path.stat().st_size
        extra: dict[str, Any] = {"ContentType": content_type, "Metadata": dict(metadata)}
        for _ in range(3):
            if size >= _TRANSFER.multipart_threshold:
                self._abort_uploads(key)
                self._client.upload_file(str(path), self.name, key, extra, Config=_TRANSFER)
            else:
                # upload_file would start and end a pool of threads for each file.
                with path.open("rb") as body:
                    self._client.put_object(Bucket=self.name, Key=key, Body=body, **extra)
            stored = self.head(key)
            if stored and stored.bytes == size:
                return stored
        # The portal falls back on WFS for a missing file, but would serve a damaged one.
        self.delete(key)
        raise ServiceError(
            f"{key}: sent {size} bytes, but the store holds {stored.bytes if stored else 'none'}. "
            "The object was removed. Check the store and any proxy in front of it."
        )

    def _abort_uploads(self, key: str) -> None:
        """Frees the parts that a killed run left."""
        answer = self._client.list_multipart_uploads(Bucket=self.name, Prefix=key)
        for upload in answer.get("Uploads", []):
            if upload["Key"] == key:
                self._client.abort_multipart_upload(
                    Bucket=self.name, Key=key, UploadId=upload["UploadId"]
                )

    def download(self, key: str, file: IO[bytes]) -> None:
        self._client.download_fileobj(self.name, key, file, Config=_TRANSFER)

    def delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self.name, Key=key)
