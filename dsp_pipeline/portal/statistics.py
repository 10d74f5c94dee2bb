"""What a reader of schema `dsp_statistics` has to know."""

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import layer_table
from dsp_pipeline.db.postgres import Connection, value
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import PROPERTIES

#: Raise it when the method or a view changes, so that everything is computed again.
_METHOD_VERSION = 2


def facts_signature(settings: Settings, tables: list[str]) -> str:
    """Returns a digest of what is known of the borders, and of these tables' dates."""
    dates = [
        (name, block.stand_in_dates, block.registration_date_column, block.registration_date_order)
        for name, block in sorted(settings.batch.features.items())
        if name in tables
    ]
    return signature(settings.batch.admin_unit.levels_without_borders, dates)


def statistics_signature(settings: Settings) -> str:
    limits = settings.pipeline
    kpis = settings.kpis
    block = settings.batch.area_of_interest
    return signature(
        _METHOD_VERSION,
        limits.statistics_filter,
        limits.min_overlap_square_metres,
        kpis.area_unit_of_measurement,
        kpis.units,
        bool(block and block.total_area_column),
        facts_signature(settings, [PROPERTIES, *map(layer_table, kpis.units)]),
    )


def is_set_up(settings: Settings, geo: Connection) -> bool:
    """Tells whether the stored statistics were begun with these settings."""
    stored = value(geo, SQL("SELECT signature FROM dsp_pipeline.statistics_state"))
    return bool(stored == statistics_signature(settings))
