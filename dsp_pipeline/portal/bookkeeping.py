"""Schema `dsp_pipeline`, the pipeline's own records on each target, versioned by Alembic."""

from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, Server, value
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import NotLoadedError, OutdatedError, ServiceError
from dsp_pipeline.portal.databases import Databases

NO_MIGRATION = "No migration has run on the targets yet. Start with `dsp run`."
_REVISIONS = Path(__file__).parent / "revisions"
_VERSION_TABLE = Identifier("dsp_pipeline", "alembic_version")


def _known_versions(target: str) -> list[str]:
    return sorted(path.name[:4] for path in (_REVISIONS / target).glob("[0-9]*.py"))


def version(connection: Connection, target: str) -> str | None:
    """Returns the version of our schema on `geo_target` or `dsp_db`, or None if it has none."""
    if not table_exists(connection, _VERSION_TABLE):
        return None
    found: str | None = value(connection, fragment("SELECT version_num FROM {}", _VERSION_TABLE))
    if found and found not in _known_versions(target):
        raise ServiceError(
            f"Schema dsp_pipeline on {target} has version {found}, from a later release. "
            "Upgrade dsp-pipeline."
        )
    return found


def _is_current(connection: Connection, target: str) -> bool:
    return version(connection, target) == _known_versions(target)[-1]


def exist(geo: Connection, dsp: Connection) -> bool:
    return bool(version(geo, "geo_target") and version(dsp, "dsp_db"))


def require_current(geo: Connection, dsp: Connection | None = None) -> None:
    """Raises if our tables need an upgrade.

    A report calls this, so it accepts targets on which the pipeline has no records yet.
    """
    for connection, target in (geo, "geo_target"), (dsp, "dsp_db"):
        if connection and version(connection, target) and not _is_current(connection, target):
            raise OutdatedError(
                "The pipeline's own tables are from an earlier release. Run `dsp run` once, "
                "which upgrades them."
            )


def require_records(geo: Connection, dsp: Connection | None = None) -> None:
    if not version(geo, "geo_target") or (dsp is not None and not version(dsp, "dsp_db")):
        raise NotLoadedError(NO_MIGRATION)
    require_current(geo, dsp)


def upgrade(databases: Databases, geo: Connection, dsp: Connection) -> None:
    for connection, target, key in (geo, "geo_target", "geo-target"), (dsp, "dsp_db", "target"):
        if not _is_current(connection, target):
            with databases.locks(connection).holding("schema dsp_pipeline"):
                connection.execute("CREATE SCHEMA IF NOT EXISTS dsp_pipeline")
                _run_alembic(databases.server(key), target)


def _run_alembic(server: Server, target: str) -> None:
    # Imported here because it takes longer to load than an idle run takes.
    from alembic import command
    from alembic.config import Config

    from dsp_pipeline.db.alchemy import transaction

    config = Config()
    config.set_main_option("path_separator", "newline")
    for option, path in ("script_location", _REVISIONS), ("version_locations", _REVISIONS / target):
        config.set_main_option(option, str(path).replace("%", "%%"))
    with transaction(server) as config.attributes["connection"]:
        command.upgrade(config, "head")
