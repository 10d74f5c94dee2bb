"""Which borders, dates and rows the settings vouch for. The figures are made from those alone."""

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import layer_table
from dsp_pipeline.db.postgres import Connection, value
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.statistics import settings_signature
from dsp_pipeline.portal.tables import PROPERTIES


def facts_signature(settings: Settings, tables: list[str]) -> str:
    """Returns a digest of what is known of the borders, and of these tables' dates."""
    dates = [
        (name, block.stand_in_dates, block.registration_date_column, block.registration_date_order)
        for name, block in sorted(settings.batch.features.items())
        if name in tables
    ]
    return signature(settings.batch.admin_unit.levels_without_borders, dates)


def statistics_signature(settings: Settings) -> str:
    tables = [PROPERTIES, *map(layer_table, settings.kpis.units)]
    return signature(settings_signature(settings), facts_signature(settings, tables))


def is_set_up(settings: Settings, geo: Connection) -> bool:
    """Tells whether the stored statistics were begun with these settings."""
    stored = value(geo, SQL("SELECT signature FROM dsp_pipeline.statistics_state"))
    return bool(stored == statistics_signature(settings))
