"""Schema `dsp_pipeline`, the pipeline's own state on each target, versioned by Alembic."""

import hashlib
import json
from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.services.catalogue import table_exists
from dsp_pipeline.services.postgres import Connection, locked, value
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.sql import fragment

_REVISIONS = Path(__file__).parent / "revisions"
_VERSION_TABLE = Identifier("dsp_pipeline", "alembic_version")


def signature(*parts: object) -> str:
    """A short digest of settings, stored in order to notice when they change."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def _revisions(database: str) -> list[str]:
    return sorted(path.name[:4] for path in (_REVISIONS / database).glob("[0-9]*.py"))


def stored_version(connection: Connection) -> str | None:
    if not table_exists(connection, _VERSION_TABLE):
        return None
    return value(connection, fragment("SELECT version_num FROM {}", _VERSION_TABLE))  # type: ignore[no-any-return]


def is_current(connection: Connection, database: str) -> bool:
    """`database` is `geo_target` or `dsp_db`."""
    version = stored_version(connection)
    if version and version not in _revisions(database):
        raise ServiceError(
            f"Schema dsp_pipeline on {database} has version {version}, from a later release. "
            "Upgrade dsp-pipeline."
        )
    return version == _revisions(database)[-1]


def upgrade(connection: Connection, database: str, conninfo: str) -> None:
    if is_current(connection, database):
        return
    # Imported here because they take longer to load than an idle run takes.
    import psycopg
    import sqlalchemy
    from alembic import command
    from alembic.config import Config

    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(conninfo),
        poolclass=sqlalchemy.NullPool,
    )
    config = Config()
    config.set_main_option("path_separator", "newline")
    for option, path in (
        ("script_location", _REVISIONS),
        ("version_locations", _REVISIONS / database),
    ):
        config.set_main_option(option, str(path).replace("%", "%%"))
    with locked(connection, "schema dsp_pipeline", 600, Progress().info):
        connection.execute("CREATE SCHEMA IF NOT EXISTS dsp_pipeline")
        with engine.begin() as config.attributes["connection"]:
            command.upgrade(config, "head")
