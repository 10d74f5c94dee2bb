"""Checks the settings against all three catalogues and describes each table. Writes nothing."""

from psycopg.sql import Identifier

from dsp_pipeline.config.screening import ReferenceSettings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import TerritorySettings
from dsp_pipeline.db import introspection
from dsp_pipeline.db.introspection import Column, Crs
from dsp_pipeline.db.postgres import Connection, one, value
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.tables import fields
from dsp_pipeline.migration.tables.selection import Selected, check_selection, selected_tables
from dsp_pipeline.migration.tables.source_table import DATES, SourceTable
from dsp_pipeline.migration.tables.table import Origin, Table
from dsp_pipeline.portal.tables import LEVELS, ON_BOTH_TARGETS, dsp_table


def describe_tables(
    settings: Settings, source: Connection, geo: Connection, dsp: Connection
) -> dict[str, Table]:
    """Returns the enabled tables by name, parents first. It raises every problem at once."""
    _check_servers(source, geo, dsp)
    problems = check_selection(settings, geo)
    tables = {}
    for entry in selected_tables(settings):
        found = SourceTable(
            source, entry, entry.block.source_timezone or settings.batch.source_timezone
        )
        if found.relation and (table := _describe(entry, found, geo, dsp)):
            tables[entry.name] = table
        problems += found.problems
    if problems:
        raise ConfigError(*problems)
    return tables


def _check_servers(source: Connection, geo: Connection, dsp: Connection) -> None:
    problems = [
        f"spring.datasource.{name}: PostGIS is not installed in this database, or not on the "
        "role's search_path. Run CREATE EXTENSION postgis there."
        for name, connection in {"source": source, "geo-target": geo, "target": dsp}.items()
        if not introspection.has_postgis(connection)
    ]
    identity = fragment("SELECT current_database(), pg_postmaster_start_time()")
    if one(geo, identity) == one(dsp, identity):
        problems.append(
            "spring.datasource.geo-target: is the same database as spring.datasource.target, but "
            "the two hold different tables of the same names. Give each its own database."
        )
    if problems:
        raise ConfigError(*problems)


def _describe(
    entry: Selected, source: SourceTable, geo: Connection, dsp: Connection
) -> Table | None:
    name = entry.name
    block = entry.block
    relation = source.relation
    stored = {"geo-target": introspection.table_columns(geo, dsp_table(name))}
    if name in ON_BOTH_TARGETS:
        stored["dsp-db"] = introspection.table_columns(dsp, dsp_table(name))
    key = source.column("primary-key", block.primary_key)
    geometry = source.column("geometry-column", block.geometry_column, ("geometry", "geography"))
    created = source.column("creation-date-column", block.creation_date_column, DATES)
    updated = source.column("updated-at-column", block.updated_at_column, DATES)
    source.check_filter()
    if isinstance(block, TerritorySettings):
        wanted = fields.of_territory(source, block, stored["geo-target"], key, geometry)
    elif isinstance(block, ReferenceSettings):
        wanted = fields.of_reference(source, block, key, created, updated)
    else:
        wanted = fields.of_feature(source, block, key, created, updated, geometry)
    fitted = tuple(fields.fit(source, field, stored) for field in wanted)
    dates = tuple(filter(None, (created, updated)))
    for date in dates:
        source.need_zone(date)
    if not source.problems:
        fields.check_targets(source, fitted, stored)
    outline = stored["geo-target"].get("geom")
    crs = _crs(source, geometry, outline, geo)
    if source.problems or not (relation and key and geometry and crs):
        return None
    indexes = []
    has_xmin = False
    if isinstance(relation, Identifier):
        indexes = introspection.plain_indexes(source.connection, relation)
        has_xmin = introspection.has_xmin(source.connection, relation)
    origin = Origin(
        written=block.source_table,
        relation=relation,
        where=block.where_clause,
        key=key,
        key_is_unique=any(index.unique and index.columns == [key.name] for index in indexes),
        geometry=geometry,
        dates=dates,
        zone=source.zone or "UTC",
        indexes=tuple(indexes),
        has_xmin=has_xmin,
    )
    if outline and outline.modifiers:
        geometry_type = outline.modifiers[0].upper()
    elif not outline and name in LEVELS:
        geometry_type = "MULTIPOLYGON"
    else:
        geometry_type = "GEOMETRY"
    return Table(name, entry.sync_key, origin, fitted, crs.srid, crs.in_degrees, geometry_type)


def _crs(
    source: SourceTable, geometry: Column | None, stored: Column | None, geo: Connection
) -> Crs | None:
    srid = source.entry.block.srid
    if srid is None and geometry:
        first = "SELECT ST_SRID({0}) FROM {1}\nWHERE ST_SRID({0}) > 0 LIMIT 1"
        sample = fragment(first, Identifier(geometry.name), source.relation)
        srid = geometry.srid or (stored and stored.srid) or value(source.connection, sample)
        if not srid:
            source.problem("srid", f"{geometry.name!r} has no SRID to go by. Set this key.")
    crs = introspection.find_crs(geo, srid) if srid else None
    if srid and crs is None:
        source.problem("srid", f"geo-target does not know SRID {srid}. Use an EPSG code.")
    return crs
