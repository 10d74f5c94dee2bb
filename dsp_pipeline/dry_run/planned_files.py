"""Which files a downloads run would rebuild or remove, once the planned rows were copied."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.themes import Theme, load_themes
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.dry_run import planned
from dsp_pipeline.errors import NotLoadedError
from dsp_pipeline.migration.steps import RunOptions
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES
from dsp_pipeline.publishing import audit, cleanup, compare, keys, ledger, pending
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session, open_session, states_being_migrated
from dsp_pipeline.publishing.territories import read_territories
from dsp_pipeline.publishing.themes import follows_links, known_formats
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.storage.bucket import open_bucket


@dataclass(frozen=True)
class FilePlan:
    rebuilt: list[str]
    removed: list[str]


class _PlannedTerritory(NamedTuple):
    """As `keys.name_territories` takes it."""

    level: int
    id: str
    name: str
    state: str | None
    flagged: bool = False
    version: str = ""
    signature: str | None = None


@dataclass
class _Holding:
    rows: int = 0
    is_changed: bool = False


@dataclass(frozen=True)
class _Bucket:
    """The bucket as it is now."""

    keys: set[str]
    #: Those that are damaged, or lack a change that has already been copied.
    stale: set[str]
    #: By the code of each theme that exists, the rows in each level 3. Only for the themes
    #: that have a filter of their own.
    rows: dict[str, dict[str, int]]
    #: By key, the id of the territory whose rows it has. Two can swap their names.
    owners: dict[str, str] = field(default_factory=dict)


def plan_files(
    settings: Settings, progress: Progress, geo: Connection, reshaped: set[str], options: RunOptions
) -> tuple[FilePlan, str | None]:
    """`reshaped` are the tables that get a new column. Also gives the cleanup guard's objection."""
    themes = [theme for theme in load_themes(settings.themes_file) if known_formats(theme)]
    bucket, territories = _read_bucket(settings, progress), _territories(geo)
    expected, rebuilt, offered = set[str](), set[str](), set[str]()
    for theme in themes:
        holdings = _holdings(geo, theme, bucket, progress)
        for territory in territories:
            own = {territory.key(format, theme.code) for format in known_formats(theme)}
            offered |= own
            if not (held := holdings[territory.level, territory.id]).rows:
                continue
            expected |= own
            is_changed = held.is_changed or theme.table in reshaped
            kept = {key for key in own & bucket.keys if bucket.owners.get(key) == territory.id}
            rebuilt |= own if is_changed else own - (kept - bucket.stale)
    removed, objection = (bucket.keys - expected) & offered, None
    if settings.geo_file_generation.orphan_cleanup_enabled:
        prefixes = {territory.key_prefix for territory in territories}
        without_territory = sum(keys.prefix_of(key) not in prefixes for key in bucket.keys)
        if not options.confirm_deletes:
            objection = cleanup.Orphans([], without_territory, len(expected)).objection(
                settings.pipeline
            )
        if not objection:
            removed |= bucket.keys - offered
    others = {t.key_prefix for t in territories if options.state not in (None, t.state)}
    lists = (
        [k for k in sorted(ks) if keys.prefix_of(k) not in others] for ks in (rebuilt, removed)
    )
    return FilePlan(*lists), objection


def _territories(geo: Connection) -> list[Territory]:
    def remaining(level: int) -> Iterator[_PlannedTerritory]:
        query = "SELECT id, name, parent_after FROM ({}) AS t WHERE remains ORDER BY id"
        for id, name, parent in run(geo, fragment(query, planned.versions(geo, LEVELS[level - 1]))):
            yield _PlannedTerritory(level, id, name, id if level == 2 else parent)

    return keys.name_territories([*remaining(2), *remaining(3)])


def _holdings(
    geo: Connection, theme: Theme, bucket: _Bucket, progress: Progress
) -> dict[tuple[int, str], _Holding]:
    """Gives what the theme would hold in each territory, by its level and id."""
    found: dict[tuple[int, str], _Holding] = defaultdict(_Holding)
    if follows_links(theme):
        rows = planned.versions(geo, theme.table)
        if theme.table != PROPERTIES:
            parts = {"features": rows, "properties": planned.versions(geo, PROPERTIES)}
            rows = statement("dry_run/select_located_features", **parts)
        for id, *held in run(geo, statement("dry_run/count_by_territory", rows=rows)):
            found[3, id] = _Holding(*held)
    else:
        progress.warn(f"Theme {theme.code} has a filter of its own; its new rows are not foreseen.")
        found |= {(3, id): _Holding(n) for id, n in bucket.rows.get(theme.code, {}).items()}
    for row in run(geo, planned.versions(geo, LEVELS[2])):
        held = found[3, row.id]
        is_moved = bool(held.rows) and row.parent_before != row.parent_after
        found[2, row.parent_after].rows += held.rows
        for state in row.parent_before, row.parent_after:
            found[2, state].is_changed |= held.is_changed or is_moved
    return found


def _read_bucket(settings: Settings, progress: Progress) -> _Bucket:
    listed = set(cleanup.list_downloads(open_bucket(settings)))
    with Databases(settings).targets() as (geo, dsp):
        bookkeeping.require_current(geo, dsp)
    with suppress(NotLoadedError), open_session(settings, progress, writing=False) as session:
        entries = session.ledger.read(ledger.of_outputs([DOWNLOADS]))
        owners = {key: entry.territory_id for key, entry in entries.items()}
        return _Bucket(listed, set(_stale(session)), _rows_by_own_filter(session), owners)
    # A first run replaces whatever the Java job has left.
    return _Bucket(listed, listed, {})


def _stale(session: Session) -> Iterator[str]:
    """Yields the keys that the publisher's plan would upload if no more rows changed."""
    session, migrating = compare.audited(session), states_being_migrated(session.geo)
    everywhere = pending.all_territories(session)
    damaged = set(audit.damaged(session, everywhere, session.ledger.findings))
    due = [
        territory
        for territory in everywhere
        if territory in damaged
        or territory.state in migrating
        or pending.is_pending(session, territory)
    ]
    return (step.key for step, _ in compare.plan_of_rows(session, due) if step.kind.needs_upload)


def _rows_by_own_filter(session: Session) -> dict[str, dict[str, int]]:
    level_3_ids = [t.id for t in read_territories(session.dsp) if t.level == 3]
    rows = {}
    for table in session.themes.tables:
        if not follows_links(table.theme):
            contents = table.contents(session.geo, level_3_ids)
            rows[table.theme.code] = {id: held.rows for id, held in contents.items()}
    return rows
