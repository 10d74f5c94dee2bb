"""Everything that the pipeline talks to, in one folder: three databases and a bucket."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from dsp_pipeline.embedded.access import LOOPBACK
from dsp_pipeline.embedded.folders import stack_folder
from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.seaweedfs import REGION, SeaweedFS
from dsp_pipeline.errors import ServiceError

DATABASES = {"SOURCE": "source", "TARGET": "dsp_db", "GEO_TARGET": "geo_target"}
BUCKET = "dsp-geo-files"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a temporary folder that the servers' user can reach, and removes it afterwards."""
    with TemporaryDirectory(prefix="dsp-") as name:
        folder = Path(name)
        folder.chmod(0o711)
        yield folder


class Stack:
    def __init__(self, folder: Path) -> None:
        # With PostgreSQL's default of 1 GB, a bulk load spends its time on checkpoints.
        self.postgres = Postgres(folder / "postgres", {"max_wal_size": "4GB"})
        self.seaweedfs = SeaweedFS(folder / "seaweedfs")

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "postgres").is_dir()

    @property
    def running(self) -> bool:
        return self.postgres.running and self.seaweedfs.running

    def start(self) -> None:
        """Start what is not running. On failure, stop what this call started."""
        with ExitStack() as undo:
            for server in (self.postgres, self.seaweedfs):
                if not server.running:
                    server.start()
                    undo.callback(server.stop)
            for database in DATABASES.values():
                self.postgres.create_database(database)
            self.seaweedfs.create_bucket(BUCKET)
            undo.pop_all()

    def stop(self) -> None:
        try:
            self.seaweedfs.stop()
        finally:
            self.postgres.stop()

    def environment(self) -> dict[str, str]:
        """Returns the variables that point the pipeline at this stack."""
        server = f"jdbc:postgresql://{LOOPBACK}:{self.postgres.port}"
        variables = {}
        for role, database in DATABASES.items():
            variables[f"SPRING_DATASOURCE_{role}_URL"] = f"{server}/{database}"
            variables[f"SPRING_DATASOURCE_{role}_USERNAME"] = self.postgres.user
            variables[f"SPRING_DATASOURCE_{role}_PASSWORD"] = self.postgres.password
        return variables | {
            "DSP_OBJECT_STORAGE_ENDPOINT": self.seaweedfs.endpoint,
            "DSP_OBJECT_STORAGE_REGION": REGION,
            "DSP_OBJECT_STORAGE_BUCKET": BUCKET,
            "DSP_OBJECT_STORAGE_ACCESS_KEY": self.seaweedfs.access_key,
            "DSP_OBJECT_STORAGE_SECRET_KEY": self.seaweedfs.secret_key,
            "DSP_OBJECT_STORAGE_PATH_STYLE_ACCESS": "true",
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def source_url() -> str:
    """Returns the URL of the source database that `dsp stack up` has started."""
    folder = stack_folder()
    if not (Stack.exists(folder) and Stack(folder).postgres.running):
        raise ServiceError("Start the embedded database with `dsp stack up`, or use --database.")
    return Stack(folder).postgres.url(DATABASES["SOURCE"])
