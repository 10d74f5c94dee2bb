"""The portal's GeoServer layers: one for each migrated table, on geo-target."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import first_srid, table_columns
from dsp_pipeline.db.postgres import Connection, one, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.geoserver.client import Backing, Envelope, GeoServer, distinct_urls, geoservers
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.tables.selection import Selected, selected_tables
from dsp_pipeline.portal import bookkeeping, signatures
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.first_load import announce_first_load
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, dsp_table, is_reference

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


@dataclass(frozen=True)
class _MapLayer:
    name: str
    table: str
    srid: int
    #: It changes with the table's rows and columns, and with the settings.
    version: str


@dataclass(frozen=True)
class PublishedLayers:
    """With several servers, a layer is in the first of these lists that holds for any server."""

    created: list[str]
    refreshed: list[str]
    unchanged: list[str]


def _store_parameters(settings: Settings) -> dict[str, str]:
    datasource = settings.geoserver.portal.datasource or settings.spring.datasource.geo_target
    given = datasource.parameters()
    parameters = {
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
    if mode := given.get("sslmode", "").lower():
        if mode not in _SSL_MODES:
            is_own = settings.geoserver.portal.datasource is not None
            key = "geoserver.portal.datasource" if is_own else "spring.datasource.geo-target"
            raise ConfigError(f"{key}.url: its sslmode is unknown. Use {', '.join(_SSL_MODES)}.")
        parameters["SSL mode"] = mode.upper().replace("-", "_")
    return parameters


def _name(entry: Selected) -> str:
    if entry.name in ON_BOTH_TARGETS:
        return entry.name.replace("_", "-")
    return entry.block.layer_name or entry.name


@contextmanager
def _targets(settings: Settings) -> Iterator[tuple[Connection, Connection]]:
    with Databases(settings).targets() as (geo, dsp):
        if not bookkeeping.exist(geo, dsp):
            raise ServiceError("The targets have no tables to publish. Run the migration first.")
        yield geo, dsp


def _layers(settings: Settings, geo: Connection) -> Iterator[_MapLayer]:
    latest = "SELECT max(seq) FROM dsp_pipeline.journal WHERE table_name = {}"
    workspace = settings.geoserver.portal.workspace
    for entry in selected_tables(settings):
        if is_reference(entry.name):
            continue
        if columns := table_columns(geo, dsp_table(entry.name)):
            srid = (
                entry.block.srid
                or columns["geom"].srid
                or first_srid(geo, dsp_table(entry.name))
                or 0
            )
            change = value(geo, fragment(latest, entry.name))
            version = signatures.signature(workspace, _name(entry), srid, columns, change)
            yield _MapLayer(_name(entry), entry.name, srid, version)


def _bounds(geo: Connection, layer: _MapLayer) -> Envelope | None:
    query = statement("geoserver/select_bounds", table=dsp_table(layer.table), srid=layer.srid)
    corners = one(geo, query)
    return None if None in corners else Envelope(*corners)


def _subject(url: str, layer: _MapLayer) -> str:
    """Returns the key under which a layer's state on one server is recorded.

    Each server has its own record, so one that was down catches up alone.
    """
    return f"layer {layer.table} at {url}"


def _is_current(dsp: Connection, url: str, layer: _MapLayer) -> bool:
    return signatures.is_saved(dsp, _subject(url, layer), layer.version)


def is_migrating(geo: Connection) -> bool:
    loading = value(geo, fragment("SELECT EXISTS (SELECT FROM dsp_pipeline.load)"))
    return bool(loading) or entries.is_waiting(geo, SQL("true"))


def stale_layers(settings: Settings) -> list[str]:
    """Returns the layers that some server shows in an older state, or none during a migration."""
    # With no server, all are stale, and the run that follows says which key is missing.
    urls = distinct_urls(settings.geoserver) or [""]
    with _targets(settings) as (geo, dsp):
        layers = [] if is_migrating(geo) else _layers(settings, geo)
        return [
            layer.name for layer in layers if not all(_is_current(dsp, url, layer) for url in urls)
        ]


class _LayerPublisher:
    """Brings one server after another to the same state of the tables."""

    def __init__(self, settings: Settings, geo: Connection, dsp: Connection) -> None:
        self._geo, self._dsp = geo, dsp
        self._store = settings.geoserver.portal.store
        self._parameters = _store_parameters(settings)
        self._layers = list(_layers(settings, geo))
        # Changes that commit during a migration are not in order, so none counts as published.
        self.settled = not is_migrating(geo)
        self.failures: list[str] = []
        self._created: set[str] = set()
        self._refreshed: set[str] = set()

    def publish_on(self, server: GeoServer) -> None:
        try:
            present = self._prepare(server)
        except ServiceError as error:
            self.failures.append(str(error))
            return
        for layer, backing in present.items():
            try:
                self._publish(server, layer, backing)
            except ServiceError as error:
                self.failures.append(f"{layer.name}: {error}")

    def _prepare(self, server: GeoServer) -> Mapping[_MapLayer, Backing | None]:
        """Makes the workspace and the store, and tells where each layer's features are now."""
        if not server.has_workspace():
            server.create_workspace()
        present = {layer: server.backing_of(layer.name) for layer in self._layers}
        if any(backing is None or backing.store == self._store for backing in present.values()):
            server.save_store(self._store, self._parameters)
        return present

    def _publish(self, server: GeoServer, layer: _MapLayer, backing: Backing | None) -> None:
        if backing and backing.native_name != layer.table:
            raise ServiceError(
                f"at {server.address} it shows {backing.native_name!r}, not its table. Rename or "
                "remove that layer."
            )
        if backing and _is_current(self._dsp, server.url, layer):
            return
        # A layer that another program has published stays in its store.
        place = backing or Backing(self._store, layer.table)
        server.publish(layer.name, place, f"EPSG:{layer.srid}", _bounds(self._geo, layer))
        (self._refreshed if backing else self._created).add(layer.name)
        version = layer.version if self.settled else ""
        signatures.save(self._dsp, _subject(server.url, layer), version)

    def outcome(self) -> PublishedLayers:
        done = PublishedLayers([], [], [])
        for layer in self._layers:
            if layer.name in self._created:
                done.created.append(layer.name)
            elif layer.name in self._refreshed:
                done.refreshed.append(layer.name)
            else:
                done.unchanged.append(layer.name)
        return done


def publish_layers(settings: Settings) -> PublishedLayers:
    """Publishes the layers on every server. A server or a layer that fails holds up no other."""
    servers = geoservers(settings.geoserver, settings.geoserver.portal.workspace)
    with _targets(settings) as (geo, dsp):
        publisher = _LayerPublisher(settings, geo, dsp)
        for server in servers:
            publisher.publish_on(server)
    if publisher.failures:
        raise ServiceError("\n  - ".join(["Not every layer was published:", *publisher.failures]))
    if publisher.settled:
        announce_first_load(settings.dsp)
    return publisher.outcome()
