"""What the pages and the STAC documents say of each territory, read from the records."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.rows import dict_row
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import run, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.portal import gate, screening
from dsp_pipeline.portal.screening import PublicScreening
from dsp_pipeline.portal.statistics import is_set_up
from dsp_pipeline.publishing.keys import COUNTRY, Owner
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.territories import read_territories

#: The national dataset's output, and the format under which a state lists its part of it.
DATASET = "dataset"
#: A row of the view `dsp_statistics.territory`, with what `read_statistics` adds.
Statistics = dict[str, Any]


class DataFile(NamedTuple):
    key: str
    theme: str
    format: str
    rows: int
    bytes: int
    sha256: str
    generated_at: datetime
    crs: str | None = None
    extent: list[float] | None = None
    data_date: datetime | None = None


class DayOfChanges(NamedTuple):
    day: str
    theme: str
    added: int
    edited: int
    removed: int
    moved_in: int
    moved_out: int


class Holding(NamedTuple):
    """Says what a municipality, or all of a state's, had of a theme when last exported."""

    theme: str
    rows: int
    #: The day of the latest row, as in ISO 8601.
    data_date: str | None
    crs: str | None
    extent: list[float] | None


@dataclass
class Place:
    """Describes a territory, or the country."""

    level: int
    id: str
    name: str
    outline: str | None = None
    box: list[float] | None = None
    changes: list[DayOfChanges] = field(default_factory=list)
    #: The number of rows of each theme.
    rows: dict[str, int] = field(default_factory=dict)
    #: The day of the last change, as in ISO 8601.
    data_date: str | None = None
    #: The day that its deliveries say their data is from, as in ISO 8601.
    as_of: str | None = None
    statistics: Statistics | None = None
    files: list[DataFile] = field(default_factory=list)
    #: They are kept out of its `repr`, which is part of the digest of the pages that show it.
    holdings: list[Holding] = field(default_factory=list, repr=False)

    @property
    def owner(self) -> Owner:
        return self.level, self.id

    def add(self, holdings: Iterable[Holding], days: Iterable[str | None] = ()) -> None:
        """Takes in rows, and the days of further changes."""
        days = [self.data_date, *days]
        for it in holdings:
            self.rows[it.theme] = self.rows.get(it.theme, 0) + it.rows
            days.append(it.data_date)
            self.holdings.append(it)
        self.data_date = max(filter(None, days), default=None)


def read_places(session: Session, level: int, condition: Composable) -> list[Place]:
    """A municipality is known from its first export on, and a state at once."""
    table, shown = Identifier("dsp", f"territory_level_{level}"), _codes(session)
    parts = {"table": table, "level": level, "condition": condition}
    places = []
    for row in run(session.dsp, statement("publishing/select_places", **parts)):
        changes = [DayOfChanges(*day) for day in row.changes or () if day[1] in shown]
        place = Place(level, row.id, row.name, row.outline, row.box, changes)
        held = (Holding(**it) for it in row.holdings or () if it["theme"] in shown)
        place.add(held, [row.changed_on and row.changed_on.isoformat()])
        places.append(place)
    return places


def _codes(session: Session) -> list[str]:
    return [table.theme.code for table in session.themes.tables]


def read_holdings(session: Session) -> dict[str, list[Holding]]:
    """Gives each state's. Those east and west of Greenwich are kept apart, for their boxes."""
    query = statement("publishing/select_holdings", themes=_codes(session))
    holdings = defaultdict(list)
    for state, *row in run(session.dsp, query):
        holdings[state].append(Holding(*row))
    return holdings


def themes_with_files(session: Session) -> list[str]:
    query = "SELECT DISTINCT theme FROM dsp_pipeline.ledger WHERE output = {} AND sha256 <> ''"
    found = values(session.dsp, fragment(query, DOWNLOADS))
    return [code for code in _codes(session) if code in found]


def country_changes(of_states: Iterable[DayOfChanges]) -> list[DayOfChanges]:
    """To the country, a move between states is an edit."""
    totals: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    for it in of_states:
        for index, count in enumerate((it.added, it.edited + it.moved_in, it.removed)):
            totals[it.day, it.theme][index] += count
    return [DayOfChanges(*key, a, e, r, 0, 0) for key, (a, e, r) in sorted(totals.items())]


def statistics_computed_at(session: Session) -> datetime | None:
    """Gives None unless there are figures to show."""
    if not (
        session.settings.pipeline.statistics
        and not gate.awaits_migration(session.geo)
        and is_set_up(session.settings, session.geo)
        and table_exists(session.geo, Identifier("dsp_statistics", "territory"))
    ):
        return None
    at: datetime | None = value(
        session.geo, SQL("SELECT computed_at FROM dsp_pipeline.statistics_state")
    )
    return at


def read_statistics(session: Session) -> dict[Owner, Statistics]:
    with session.geo.cursor(row_factory=dict_row) as cursor:
        rows = cursor.execute(statement("publishing/select_statistics"))
        statistics = {(row["level"], row["id"]): row for row in rows}
    lagging = set(run(session.geo, statement("publishing/select_lagging")))
    for owner, row in statistics.items():
        row["is_lagging"] = owner in lagging
    if names := list(public_screening(session).labels):
        totals = screening.read_totals(session.geo, names)
        for owner, row in statistics.items():
            row["screening"] = totals.get(owner, {})
    return statistics


def public_screening(session: Session) -> PublicScreening:
    """Gives what is public, or nothing until it has been screened with the present settings."""
    settings = session.settings
    public = PublicScreening.of(settings)
    is_screened = public.columns and statistics_computed_at(session)
    if is_screened and screening.has_current_views(settings, session.geo):
        return public
    return PublicScreening([], [])


def read_screening_versions(session: Session, public: PublicScreening) -> dict[str, str]:
    """Gives each level 3's. Its totals are written again whenever a property of it is screened."""
    if not public.columns:
        return {}
    query = "SELECT level_3, sum(hashtextextended(name || xmin, 0))::text FROM {} GROUP BY 1"
    totals = Identifier("dsp_pipeline", "screening_total")
    return dict(run(session.geo, fragment(query, totals)).fetchall())


def read_as_of(session: Session) -> dict[Owner, str]:
    """Gives the day that the data is from, for each territory whose deliveries all have one.

    A flagged territory has none, since its files may still be those of an earlier delivery.
    """
    rows = run(session.geo, statement("publishing/select_as_of"))
    dates = {(level, id): as_of for level, id, as_of in rows}
    if dates:
        for territory in read_territories(session.dsp):
            if territory.flagged:
                dates.pop(territory.owner, None)
                dates.pop(COUNTRY, None)
    return dates


def withdrawals_version(session: Session) -> str:
    total = "SELECT sum(hashtextextended(name || is_out, 0))::text FROM dsp_pipeline.withdrawal"
    return str(value(session.geo, fragment(total)))
