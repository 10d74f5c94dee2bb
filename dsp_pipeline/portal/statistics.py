"""What a reader of schema `dsp_statistics` has to know."""

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import layer_table
from dsp_pipeline.db.postgres import Connection, value
from dsp_pipeline.portal.signatures import signature

#: Raise it when the method or a view changes, so that everything is computed again.
_METHOD_VERSION = 1


def settings_signature(settings: Settings) -> str:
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
    )


def is_set_up(settings: Settings, geo: Connection) -> bool:
    stored = value(geo, SQL("SELECT signature FROM dsp_pipeline.statistics_state"))
    return bool(stored == settings_signature(settings))


def theme_column(theme: str, figure: str) -> str:
    """Returns the column of a theme's figure, shortened to fit PostgreSQL's 63 bytes."""
    return f"{layer_table(theme).encode()[:51].decode(errors='ignore')}_{figure}"
