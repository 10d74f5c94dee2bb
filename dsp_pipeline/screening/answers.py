"""Reads the screening of the registry's own properties, for `dsp screen`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from psycopg.sql import Composable

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import first_srid, table_columns
from dsp_pipeline.db.postgres import Connection, run, values
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.errors import ConfigError, NotLoadedError
from dsp_pipeline.history.territories import NamedTerritory
from dsp_pipeline.portal.screening import SCREENING, has_current_views
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table
from dsp_pipeline.statistics import reports, rules
from dsp_pipeline.statistics.reports import Figures, figure_rows

_DEGREES = r"\s*([-+]?[0-9]+(?:\.[0-9]+)?)\s*"


@contextmanager
def open_screening(settings: Settings) -> Iterator[Connection]:
    if not settings.pipeline.screens:
        raise ConfigError(
            "pipeline.references: has no entries, so there is nothing to screen against. Add one, "
            "and run `dsp run`."
        )
    with reports.open_statistics(settings) as geo:
        if not has_current_views(settings, geo):
            raise NotLoadedError(
                "Nothing has been screened with these references and rules yet. Run `dsp run`."
            )
        yield geo


@dataclass(frozen=True)
class Age:
    """Says how old the copy of a table is."""

    #: The last change was copied then. It is None until the first load has ended.
    changed_at: datetime | None
    #: These rows could not be copied, so nothing is screened against them.
    set_aside: int


def ages(settings: Settings, geo: Connection) -> tuple[Age, dict[str, Age]]:
    """Returns the age of the properties, and that of each reference by its name."""
    names = {it.table: it.name for it in settings.pipeline.references}
    query = statement("screening/select_age", tables=[PROPERTIES, *names])
    found = {table: Age(*age) for table, *age in run(geo, query)}
    return found[PROPERTIES], {name: found[table] for table, name in names.items()}


def result_names(settings: Settings) -> list[str]:
    return [*rules.figure_names(settings), *(rule.name for rule in settings.pipeline.rules)]


def _results(settings: Settings, geo: Connection, query: Composable) -> Iterator[Figures]:
    with rules.naming_failures(settings, geo):
        yield from figure_rows(geo, query)


def of_ids(settings: Settings, geo: Connection, ids: list[str]) -> Iterator[Figures]:
    columns = column_list(result_names(settings), "t")
    return _results(settings, geo, statement("screening/select_by_ids", ids=ids, columns=columns))


def of_territory(
    settings: Settings, geo: Connection, territory: NamedTerritory
) -> Iterator[Figures]:
    query = 'SELECT id, true AS found, {} FROM {} WHERE {} ORDER BY id COLLATE "C"'
    among = reports.among_territory(geo, territory, "territory_level_3_id")
    columns = column_list(result_names(settings))
    return _results(settings, geo, fragment(query, columns, SCREENING, among))


def features_of(geo: Connection, id: str) -> list[Figures]:
    return list(figure_rows(geo, statement("screening/select_features", id=id)))


def parse_point(written: str) -> tuple[float, float]:
    """Returns a latitude and a longitude. A map on a phone writes the minus sign as U+2212."""
    match = re.fullmatch(f"{_DEGREES},{_DEGREES}", written.replace("\u2212", "-").strip("() "))
    if not match or abs(float(match[1])) > 90 or abs(float(match[2])) > 180:
        raise ConfigError(
            f"--at: {written!r} is not a latitude and a longitude in degrees. Write them in that "
            "order and with decimal points, as --at=-15.48,-44.36."
        )
    return float(match[1]), float(match[2])


def ids_at(geo: Connection, latitude: float, longitude: float) -> list[str]:
    srid = table_columns(geo, dsp_table(PROPERTIES))["geom"].srid or first_srid(
        geo, dsp_table(PROPERTIES)
    )
    parts = {"latitude": latitude, "longitude": longitude, "srid": srid or 4326}
    return values(geo, statement("screening/select_ids_at", **parts))
