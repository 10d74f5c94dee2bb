"""One theme of any territory, as it is or as it was: `dsp export`."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from psycopg.sql import SQL, Composable

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, value
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.db.sql import TRUE
from dsp_pipeline.errors import ConfigError, PipelineError, counted
from dsp_pipeline.formats.extract import Extract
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
    code: str,
    path: Path,
    territory: str | None = None,
    level: int | None = None,
    time: datetime | None = None,
) -> OutputFiles:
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
            ids = level_3_ids(geo, find_territory(geo, territory, level, time), time)
            past = PastTable(geo, PROPERTIES, time) if time else None
            condition = table.within(
                ids, past.texts("id", "territory_level_3_id") if past else None
            )
        extract = Extract(snapshot, table.layer, condition)
        total = value(geo, extract.aggregate([SQL("count(*)")]))
        done = 0
        if not total:
            raise PipelineError(f"Theme {code} has no rows there, so no file was written.")

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            progress.advance(path.name, done, total)

        return write_output(replace(extract, expected_rows=total, on_rows=advance), path)


def _warn_of_withdrawn(progress: Progress, geo: Connection) -> None:
    """Warns that the past lacks the withdrawn properties of the whole country.

    Their versions are erased, so nothing tells where they were at the time.
    """
    if withdrawn := withdrawals.names_out(withdrawals.read(geo), withdrawals.PROPERTY):
        progress.warn(
            f"The past is shown without what has been withdrawn, which is "
            f"{counted(len(withdrawn), 'property', 'properties')} in the whole country."
        )


def _find_theme(settings: Settings, geo: Connection, code: str) -> ThemeTable:
    themes = read_theme_tables(settings, geo)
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
