"""A private S3 server, on loopback."""

import json
import os
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from dsp_pipeline.embedded import programs
from dsp_pipeline.embedded.access import LOOPBACK, Access
from dsp_pipeline.embedded.daemon import Daemon
from dsp_pipeline.embedded.private_files import locked, write_private
from dsp_pipeline.errors import ServiceError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

REGION = "us-east-1"
# Named as weed's options. Left alone, each gRPC port is 10000 above its partner, free or not.
_PORTS = [
    f"{part}.{port}"
    for part in ("s3", "master", "volume", "filer")
    for port in ("port", "port.grpc")
]
_OPTIONS = [
    "-s3",
    f"-ip={LOOPBACK}",
    f"-ip.bind={LOOPBACK}",
    "-s3.port.iceberg=0",
    "-master.telemetry=false",
    # Each bucket takes volumes of its own, and the default allows eight in all. A volume
    # occupies only what it holds, and a large file spreads over several.
    "-volume.max=10000",
    "-master.volumeSizeLimitMB=1024",
    # The default, 1% of the disk, turns a large disk read-only with gigabytes to spare.
    "-volume.minFreeSpace=100MiB",
    # These waits are for the other members of a cluster, and there are none.
    "-volume.preStopSeconds=0",
    "-master.peers=none",
    # These admit anyone, so they belong in the private data folder and not in /tmp.
    "-filer.localSocket=filer.sock",
    "-s3.localSocket=s3.sock",
]


class SeaweedFS:
    """A server whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._access = Access(self._folder, _PORTS)
        self._daemon = Daemon("SeaweedFS", self._folder)
        self.endpoint = f"http://{LOOPBACK}:{self._access.ports['s3.port']}"
        self.access_key = "dsp"
        self.secret_key = self._access.secret

    @property
    def running(self) -> bool:
        return self._daemon.running

    def start(self) -> None:
        """Return once the server answers S3 requests."""
        with locked(self._folder / "server.lock"):
            if self.running:
                return
            weed = programs.installed(programs.SEAWEEDFS) / "bin" / "weed"
            self._access.require_free_ports()
            data = self._folder / "data"
            data.mkdir(mode=0o700, exist_ok=True)
            command: list[str | Path] = [
                weed,
                "-logtostderr=true",
                "server",
                "-dir=.",
                f"-s3.config={self._write_identities()}",
                *_OPTIONS,
                *(f"-{name}={port}" for name, port in self._access.ports.items()),
            ]
            environment = {
                "PATH": os.defpath,
                "HOME": str(data),
                # One new volume at a time, not seven: a new bucket's first write is quicker.
                "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
                # Without these, the filer's own HTTP port serves every object with no key.
                "WEED_JWT_FILER_SIGNING_KEY": self.secret_key,
                "WEED_JWT_FILER_SIGNING_READ_KEY": self.secret_key,
            }
            with closing(self._client()) as client:
                self._daemon.start(
                    command, lambda: _answers(client), {"env": environment, "cwd": data}
                )

    def stop(self) -> None:
        with locked(self._folder / "server.lock"):
            # After a write, weed waits 30 s for its own idle connections to close. Every write
            # that it has acknowledged is with the system already, so cutting that short is safe.
            self._daemon.stop(signal.SIGTERM, kill_after_seconds=0.5)

    def create_bucket(self, name: str) -> None:
        """Create a bucket, unless it exists."""
        with closing(self._client()) as client:
            errors = client.exceptions
            try:
                with suppress(errors.BucketAlreadyExists, errors.BucketAlreadyOwnedByYou):
                    client.create_bucket(Bucket=name)
            except (BotoCoreError, ClientError) as error:
                raise ServiceError(
                    f"Could not create the bucket {name!r} at {self.endpoint}: {error}. "
                    f"See {self._folder / 'server.log'}."
                ) from error

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _write_identities(self) -> Path:
        identity = {
            "name": self.access_key,
            "credentials": [{"accessKey": self.access_key, "secretKey": self.secret_key}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        path = self._folder / "identities.json"
        write_private(path, json.dumps({"identities": [identity]}))
        return path

    def _client(self) -> "S3Client":
        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            config=Config(
                s3={"addressing_style": "path"}, retries={"total_max_attempts": 1}, proxies={}
            ),
        )


def _answers(client: "S3Client") -> bool:
    try:
        client.list_buckets()
    except (BotoCoreError, ClientError):
        return False
    return True
