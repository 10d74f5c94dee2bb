"""One theme of any territory, as it is or as it was: `dsp export`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, value, values
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.errors import ConfigError, PipelineError, counted
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.extract import Extract, Format
from dsp_pipeline.history.output import OutputFiles, check_output, write_output
from dsp_pipeline.history.past import PastTable, require_history
from dsp_pipeline.history.territories import find_territory, level_3_ids
from dsp_pipeline.migration.journal import column_history
from dsp_pipeline.portal import withdrawals
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.gate import migrated_geo_target
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, PROPERTIES, dsp_table
from dsp_pipeline.publishing.themes import ThemeTable, read_theme_tables
from dsp_pipeline.runtime.progress import Progress


def export_theme(
    settings: Settings,
    progress: Progress,
    code: str | None,
    path: Path,
    territory: str | None = None,
    level: int | None = None,
    time: datetime | None = None,
    ids: Sequence[str] = (),
    for_eudr: bool = False,
) -> OutputFiles:
    """Without a theme's `code`, it exports the properties. `ids` are always those of properties."""
    format = _eudr_format(path) if for_eudr else None
    check_output(path)
    databases = Databases(settings, progress)
    with migrated_geo_target(databases) as geo:
        table = _find_theme(settings, geo, code)
        names = [name for name in ON_BOTH_TARGETS if table_exists(geo, dsp_table(name))]
    names.append(table.theme.table)
    with open_snapshot(databases.server("geo-target"), map(dsp_table, names)) as snapshot:
        geo = snapshot.connection
        if time:
            require_history(geo, "--as-of", time, names)
            table = _as_it_was(settings, progress, geo, table, time)
            _warn_of_withdrawn(progress, geo)
        condition: Composable = TRUE
        if territory is not None:
            within = level_3_ids(geo, find_territory(geo, territory, level, time), time)
            past = PastTable(geo, PROPERTIES, time) if time else None
            condition = table.within(
                within, past.texts("id", "territory_level_3_id") if past else None
            )
        if ids:
            condition = fragment("{} AND {}", condition, _of_properties(geo, table, ids, time))
        extract = Extract(snapshot, table.layer, condition)
        total = value(geo, extract.aggregate([SQL("count(*)")]))
        done = 0
        if not total:
            raise PipelineError(
                f"Theme {table.theme.code} has no rows there, so no file was written."
            )

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            progress.advance(path.name, done, total)

        return write_output(replace(extract, expected_rows=total, on_rows=advance), path, format)


def _eudr_format(path: Path) -> Format:
    # It loads shapely and pyproj, which no other format needs.
    from dsp_pipeline.formats.eudr import write_eudr

    if path.suffix.lower() != ".geojson":
        raise ConfigError(f"--output: {path.name!r} must end in .geojson for --eudr.")
    return replace(FORMATS["geojson"], write=write_eudr)


def _of_properties(
    geo: Connection, table: ThemeTable, ids: Sequence[str], time: datetime | None
) -> Composable:
    """Returns the condition that the row `t` is of these properties, which must all exist."""
    if not table.property_column:
        raise ConfigError(f"Theme {table.theme.code} has no column that names a property.")
    properties = PastTable(geo, PROPERTIES, time).texts("id") if time else dsp_table(PROPERTIES)
    query = "SELECT id FROM {} AS t WHERE id = ANY ({}::text[])"
    known = set(values(geo, fragment(query, properties, list(ids))))
    if unknown := [id for id in ids if id not in known]:
        raise ConfigError(
            f"No file was written, as there is no property with {counted(len(unknown), 'id')}: "
            f"{', '.join(map(repr, unknown[:5]))}. `dsp screen` with the same ids marks them all."
        )
    return fragment(
        "{}::text = ANY ({}::text[])", Identifier("t", table.property_column), list(ids)
    )


def _warn_of_withdrawn(progress: Progress, geo: Connection) -> None:
    """Warns that the past lacks the withdrawn properties of the whole country.

    Their versions are erased, so nothing tells where they were at the time.
    """
    if withdrawn := withdrawals.names_out(withdrawals.read(geo), withdrawals.PROPERTY):
        progress.warn(
            f"The past is shown without what has been withdrawn, which is "
            f"{counted(len(withdrawn), 'property', 'properties')} in the whole country."
        )


def _find_theme(settings: Settings, geo: Connection, code: str | None) -> ThemeTable:
    themes = read_theme_tables(settings, geo)
    if code is None:
        if not themes.properties:
            raise ConfigError("--theme: no enabled theme has the properties. Name another.")
        return themes.properties
    if table := next((table for table in themes.tables if table.theme.code == code), None):
        return table
    if problems := [line for line in themes.problems if line.startswith(f"Theme {code}: ")]:
        raise ConfigError(*problems)
    codes = [theme.code for theme in themes.enabled]
    hint = nearest(code, codes) or f" Use one of: {', '.join(codes)}."
    raise ConfigError(f"--theme: no enabled theme has the code {code!r}.{hint}")


def _as_it_was(
    settings: Settings, progress: Progress, geo: Connection, table: ThemeTable, time: datetime
) -> ThemeTable:
    name, layer = table.theme.table, table.layer
    if name not in (*ON_BOTH_TARGETS, *(each.table for each in settings.batch.layers)):
        raise ConfigError(f"--as-of: the pipeline does not copy dsp.{name}, so has no past of it.")
    past = PastTable(geo, name, time)
    columns = past.columns()
    for then, now in zip(columns, layer.columns, strict=True):
        if then != now:
            progress.warn(f"{now.name} is written as text, as old values do not fit {now.type}.")
        if wider := column_history.wider_type_since(geo, name, now, time):
            progress.warn(
                f"{now.name} was changed from {wider} to {now.type} by hand. A row that was not "
                "edited before that has its value as that change left it, not as it was."
            )
    rows = past.rows(columns, layer.crs.srid)
    return replace(table, layer=replace(layer, table=rows, columns=tuple(columns)))
