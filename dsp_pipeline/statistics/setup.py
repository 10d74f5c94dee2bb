"""Begins the statistics anew when their settings have changed, and says whether they have work."""

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import figure_column, layer_table, square_metres
from dsp_pipeline.db.introspection import table_columns, table_exists
from dsp_pipeline.db.locks import Locks
from dsp_pipeline.db.postgres import Connection, first_line, one, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError, NotLoadedError
from dsp_pipeline.migration.journal.statistics_due import JOURNAL
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.screening import has_current_views
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.statistics import is_set_up, statistics_signature
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table
from dsp_pipeline.statistics.queries import table_names, theme_tables
from dsp_pipeline.statistics.screening import Screening

_VIEWS = "property", "property_theme", "overlap", "status", "territory"


def require_tables(settings: Settings, geo: Connection) -> None:
    if not settings.pipeline.statistics:
        raise ConfigError("pipeline.statistics: is not true. Set it, and run `dsp run`.")
    tables = map(dsp_table, table_names(settings))
    if not (bookkeeping.version(geo, "geo_target") and all(table_exists(geo, t) for t in tables)):
        raise NotLoadedError("The statistics need the tables of a migration. Run that first.")


def _has_views(geo: Connection) -> bool:
    return all(table_exists(geo, Identifier("dsp_statistics", name)) for name in _VIEWS)


def is_readable(settings: Settings, geo: Connection) -> bool:
    return is_set_up(settings, geo) and _has_views(geo)


def has_work(geo: Connection) -> bool:
    return bool(value(geo, statement("statistics/has_work")))


def reason_to_update(settings: Settings, geo: Connection) -> str | None:
    require_tables(settings, geo)
    if not is_readable(settings, geo):
        return "they have not been computed with these settings"
    if not has_current_views(settings, geo):
        return "the references or the rules have changed"
    if has_work(geo):
        return "rows have changed"
    state = one(geo, SQL("SELECT computed_at, is_published FROM dsp_pipeline.statistics_state"))
    is_unpublished = settings.publishes_downloads and not state.is_published
    return "their last run did not end" if is_unpublished or not state.computed_at else None


def check_filter(settings: Settings, geo: Connection) -> None:
    condition = SQL(settings.pipeline.statistics_filter or "true")
    try:
        run(geo, fragment("SELECT FROM {} WHERE ({}\n) LIMIT 1", dsp_table(PROPERTIES), condition))
    except (psycopg.ProgrammingError, psycopg.DataError) as error:
        if not settings.pipeline.statistics_filter:
            raise
        raise ConfigError(
            f"pipeline.statistics-filter: {first_line(error)}. Write an SQL condition on the "
            "columns of dsp.area_of_interest on geo-target, without WHERE."
        ) from None


def _check_registration_dates(settings: Settings, geo: Connection) -> None:
    for name, block in settings.batch.features.items():
        column = block.registration_date_column
        if not column or name not in table_names(settings):
            continue
        if column not in table_columns(geo, dsp_table(name)):
            raise ConfigError(
                f"registration-date-column: dsp.{name} on geo-target has no column {column!r}. "
                "Spell it as the source does, with the same capitals, and run `dsp run`."
            )


def prepare(settings: Settings, on_geo: Locks) -> None:
    geo = on_geo.connection
    names = table_names(settings)
    check_filter(settings, geo)
    _check_registration_dates(settings, geo)
    if not is_readable(settings, geo):
        _create_views(settings, geo)
    if not is_set_up(settings, geo):
        begin = [
            statement("migration/journal/forget_statistics"),
            statement("statistics/begin", signature=statistics_signature(settings), tables=names),
            *map(_index, (LEVELS[2], PROPERTIES, *theme_tables(settings))),
        ]
        # The trigger waits for the journal's writers, so that no change falls between the two.
        on_geo.alter(JOURNAL, SQL(";\n").join(begin))
    Screening(settings).prepare(geo)


def _index(name: str) -> Composable:
    index = Identifier(f"surface_{signature(name)}")
    return statement("statistics/create_index", index=index, table_name=name)


def _create_views(settings: Settings, geo: Connection) -> None:
    units = {name: square_metres(unit) for name, unit in settings.kpis.units.items()}
    unit = fragment("{}::numeric", square_metres(settings.kpis.area_unit_of_measurement))
    themes = "SELECT * FROM unnest({}::text[], {}::text[], {}::numeric[])"
    with geo.transaction():
        # Asking first spares a role that owns its schemas the privilege to create them.
        if not value(geo, SQL("SELECT to_regnamespace('dsp_statistics')")):
            geo.execute("CREATE SCHEMA dsp_statistics")
        views = statement(
            "statistics/create_views",
            unit=unit,
            min_overlap=settings.pipeline.min_overlap_square_metres,
            themes=fragment(
                themes, [*map(layer_table, units)], [*units], [*map(str, units.values())]
            ),
        )
        run(geo, views)
        run(geo, _territory_view(settings, unit))


def _territory_view(settings: Settings, unit: Composable) -> Composable:
    areas, counts = [], []
    for theme, its_unit in settings.kpis.units.items():
        for stored, figure in ("area_m2", "summed_area"), ("net_m2", "net_area"):
            total = _theme_total(settings, theme, stored)
            area = fragment("round({} / {}::numeric, 3)", total, square_metres(its_unit))
            areas.append(fragment("{} AS {},", area, Identifier(figure_column(theme, figure))))
        column = Identifier(figure_column(theme, "features"))
        counts.append(fragment("{}::bigint AS {},", _theme_total(settings, theme, "rows"), column))
    return statement(
        "statistics/create_territory_view",
        unit=unit,
        is_imported=settings.batch.is_imported(PROPERTIES),
        theme_areas=SQL("\n").join(areas),
        theme_counts=SQL("\n").join(counts),
    )


def _theme_total(settings: Settings, theme: str, stored: str) -> Composable:
    """Returns SQL for a theme's total in a territory.

    In the registry's own database, properties with no feature have none of the theme. In imported
    files, the layer may just not have been delivered.
    """
    table = layer_table(theme)
    total = fragment("(themes -> {} ->> {})::numeric", table, stored)
    if settings.batch.is_imported(table):
        return total
    return fragment("coalesce({}, CASE WHEN rows IS NOT NULL THEN 0 END)", total)
