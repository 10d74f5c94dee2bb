"""Makes the bucket's copy of an inference's folder equal to it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.db.postgres import first_line
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.storage.bucket import STORAGE_ERRORS, UPLOADS_AT_ONCE, Bucket

_CONTENT_TYPES = {
    ".zip": "application/zip",
    ".geojson": "application/geo+json",
    ".json": "application/json",
    ".csv": "text/csv;charset=UTF-8",
}


def upload(settings: ExporterSettings, folder: Path, files: list[Path], prune: bool) -> str:
    """Uploads the files, and returns the copy's address.

    `prune` then removes every other object under it.
    """
    assert settings.dsp.object_storage
    bucket = Bucket(settings.dsp.object_storage, settings.pipeline.network_timeout_seconds)
    prefix = f"{settings.converter.storage_prefix}/{folder.name}/"
    keys = {prefix + file.relative_to(folder).as_posix(): file for file in files}

    def send(key: str) -> None:
        kind = _CONTENT_TYPES.get(keys[key].suffix, "application/octet-stream")
        bucket.upload(keys[key], key, kind, {})

    bucket.require()
    try:
        with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
            list(pool.map(send, keys))
        if prune:
            others = [key for key, _ in bucket.list(prefix) if key not in keys]
            for key in others:
                bucket.delete(key)
    except STORAGE_ERRORS as error:
        raise ServiceError(
            f"The files are in {folder}, but the object storage failed: {first_line(error)}. "
            "Export again."
        ) from None
    return f"s3://{bucket.name}/{prefix}"
