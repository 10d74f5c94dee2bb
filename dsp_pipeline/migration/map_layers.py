"""The portal's GeoServer layers: one for each migrated table, on geo-target."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.migration import journal
from dsp_pipeline.migration.selection import Selected, selected_tables
from dsp_pipeline.migration.table import MIRRORED
from dsp_pipeline.services import state
from dsp_pipeline.services.catalogue import dsp_table, table_columns
from dsp_pipeline.services.geoserver import Backing, GeoServer
from dsp_pipeline.services.postgres import Connection, Databases, run, value
from dsp_pipeline.services.sql import fragment, statement


@dataclass(frozen=True)
class _Layer:
    name: str
    table: str
    srid: int
    #: Changes with the table's rows and columns, and with the settings.
    version: str


def _store_parameters(settings: Settings) -> dict[str, str]:
    datasource = settings.geoserver.portal.datasource or settings.spring.datasource.geo_target
    given = datasource.parameters()
    return {
        "dbtype": "postgis",
        "host": given.get("host", "localhost"),
        "port": given.get("port", "5432"),
        "database": given.get("dbname", ""),
        "schema": "dsp",
        "user": given.get("user", ""),
        "passwd": given.get("password", ""),
        "Expose primary keys": "true",
        # Spelt as GeoServer does. Estimates would lag behind a load.
        "Estimated extends": "false",
    }


def _name(entry: Selected) -> str:
    if entry.name in MIRRORED:
        return entry.name.replace("_", "-")
    return entry.block.layer_name or entry.name


@contextmanager
def _targets(settings: Settings) -> Iterator[tuple[Connection, Connection]]:
    databases = Databases(settings)
    with closing(databases.geo()) as geo, closing(databases.dsp()) as dsp:
        if not (state.is_current(geo, "geo_target") and state.is_current(dsp, "dsp_db")):
            raise ServiceError("The targets have no tables to publish. Run the migration first.")
        yield geo, dsp


def _layers(settings: Settings, geo: Connection) -> Iterator[_Layer]:
    latest = "SELECT max(seq) FROM dsp_pipeline.journal WHERE table_name = {}"
    address = settings.geoserver.base_url, settings.geoserver.portal.workspace
    for entry in selected_tables(settings):
        if columns := table_columns(geo, dsp_table(entry.name)):
            first = fragment("SELECT ST_SRID(geom) FROM {} LIMIT 1", dsp_table(entry.name))
            srid = entry.block.srid or columns["geom"].srid or value(geo, first)
            change = value(geo, fragment(latest, entry.name))
            version = state.signature(address, _name(entry), srid, columns, change)
            yield _Layer(_name(entry), entry.name, srid, version)


def _is_current(dsp: Connection, layer: _Layer) -> bool:
    stored = "SELECT signature FROM dsp_pipeline.signature WHERE subject = {}"
    return bool(value(dsp, fragment(stored, f"layer {layer.table}")) == layer.version)


def _is_migrating(geo: Connection) -> bool:
    loading = value(geo, fragment("SELECT EXISTS (SELECT FROM dsp_pipeline.load)"))
    return bool(loading) or journal.is_waiting(geo, SQL("true"))


def is_settled(settings: Settings) -> bool:
    with _targets(settings) as (geo, _):
        return not _is_migrating(geo)


def stale_layers(settings: Settings) -> list[str]:
    """Those whose table has changed since it was published; none while a migration is at work."""
    with _targets(settings) as (geo, dsp):
        layers = [] if _is_migrating(geo) else _layers(settings, geo)
        return [layer.name for layer in layers if not _is_current(dsp, layer)]


def publish_layers(settings: Settings) -> dict[str, list[str]]:
    """Gives the layers that were created, refreshed and left unchanged."""
    portal = settings.geoserver.portal
    server = GeoServer(settings.geoserver, portal.workspace)
    done: dict[str, list[str]] = {"created": [], "refreshed": [], "unchanged": []}
    failures = []
    with _targets(settings) as (geo, dsp):
        if not server.has_workspace():
            server.create_workspace()
        layers = list(_layers(settings, geo))
        # Changes that commit during a migration are not in order, so none counts as published.
        settled = not _is_migrating(geo)
        present = {layer: server.backing_of(layer.name) for layer in layers}
        if any(backing is None or backing.store == portal.store for backing in present.values()):
            server.save_store(portal.store, _store_parameters(settings))
        for layer, backing in present.items():
            if backing and backing.native_name != layer.table:
                failures.append(f"{layer.name} shows {backing.native_name!r}, not its table.")
            elif backing and _is_current(dsp, layer):
                done["unchanged"].append(layer.name)
            else:
                try:
                    # A layer that another program has published stays in its store.
                    place = backing or Backing(portal.store, layer.table)
                    server.publish(layer.name, place, f"EPSG:{layer.srid}")
                except ServiceError as error:
                    failures.append(f"{layer.name}: {error}")
                    continue
                done["refreshed" if backing else "created"].append(layer.name)
                saved = {"subject": f"layer {layer.table}", "signature": layer.version * settled}
                run(dsp, statement("save_signature", **saved))
    if failures:
        raise ServiceError(
            "\n  - ".join(["Some layers failed; the rest are published:", *failures])
        )
    return done
