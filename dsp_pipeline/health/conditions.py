"""The conditions of a healthy installation.

`dsp status`, the metrics, the webhook and Dagster's checks all read this one list. A new condition
is a function that yields what is wrong, and an entry in `_OF_THE_WORK`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.health import daemon, deliveries, published
from dsp_pipeline.health.servers import (
    BUCKET,
    DSP_DB,
    GEO_TARGET,
    SOURCE,
    failure_of,
    probe_servers,
    servers_in_use,
    table_problems,
)
from dsp_pipeline.health.status import Status, read_status
from dsp_pipeline.imports.run_records import COMMAND, entries_by_name
from dsp_pipeline.migration.reconcile.delete_guard import why_held
from dsp_pipeline.portal import bookkeeping, gate, pairing
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.storage.bucket import open_bucket


@dataclass(frozen=True)
class Examined:
    """Holds what a condition looks at."""

    settings: Settings
    status: Status
    geo: Connection
    dsp: Connection


@dataclass(frozen=True)
class Condition:
    name: str
    meaning: str
    #: It yields a sentence for each thing that is wrong. `observe` itself judges one that has none.
    problems: Callable[[Examined], Iterator[str]] | None = None
    applies: Callable[[Settings], bool] = lambda settings: True
    #: It says that this server can be used.
    server: str | None = None
    #: It cannot be told while this server is out, or while a target is.
    needs: str | None = None
    #: The run that breaks it tells the webhook, with the run's id.
    is_posted_by_run: bool = False


@dataclass(frozen=True)
class Verdict:
    condition: Condition
    #: It is None if that cannot be told, because a server is out or was not asked.
    holds: bool | None
    problem: str | None = None


@dataclass(frozen=True)
class Observed:
    status: Status | None
    verdicts: list[Verdict]
    #: It says why the source cannot give each table. It is empty if that cannot be told now.
    tables: dict[str, str | None]

    @property
    def servers(self) -> dict[str, str | None]:
        """Maps each server to what is wrong with it, or to None."""
        return {it.condition.server: it.problem for it in self.verdicts if it.condition.server}

    @property
    def is_new(self) -> bool:
        """Tells whether the first load or the first publication is still to come."""
        not_yet = bookkeeping.NO_MIGRATION, published.NOTHING_PUBLISHED
        return any(verdict.problem in not_yet for verdict in self.verdicts)

    def of(self, condition: Condition) -> Verdict:
        """Returns the verdict on a condition. One that does not apply is not known to hold."""
        found = (verdict for verdict in self.verdicts if verdict.condition == condition)
        return next(found, Verdict(condition, None))

    def problems(self) -> Iterator[str]:
        for verdict in self.verdicts:
            if verdict.holds is False:
                server = verdict.condition.server
                yield f"{server}: {verdict.problem}" if server else str(verdict.problem)


def _late_change(it: Examined) -> Iterator[str]:
    status, limit = it.status, it.settings.max_lag_seconds
    if limit is not None and status.waiting_seconds > limit:
        yield (
            f"A change has waited {status.waiting_seconds:,} s {status.waiting_where}, "
            f"which is over {limit:,} s."
        )


def _held_deletes(it: Examined) -> Iterator[str]:
    if why := why_held(it.dsp):
        yield why


def _unmended_restore(it: Examined) -> Iterator[str]:
    bucket = open_bucket(it.settings) if it.settings.publishes_downloads else None
    standing = pairing.compare(it.geo, it.dsp, bucket)
    if standing.has_lost_withdrawals:
        yield gate.LOST_WITHDRAWALS
    elif standing.is_restored:
        yield f"{gate.which_is_behind(standing)} Run `dsp run`."
    elif gate.awaits_migration(it.geo) or (bucket and gate.awaits_downloads(it.dsp)):
        yield "A restore has been noticed, and is not yet mended. Run `dsp run`."


def _failed_jobs(it: Examined) -> Iterator[str]:
    settings = it.settings
    is_in_use = {
        "migration": True,
        "reconciliation": True,
        "downloads": settings.publishes_downloads,
        "statistics": settings.pipeline.statistics,
        "geoserver_publish": settings.geoserver.portal.enabled,
    }
    return _failed_runs(it.status, [job for job in is_in_use if is_in_use[job]])


def _failed_imports(it: Examined) -> Iterator[str]:
    return _failed_runs(it.status, [*entries_by_name(it.settings), COMMAND])


def _failed_runs(status: Status, jobs: list[str]) -> Iterator[str]:
    for job, run in status.last_finished().items():
        if job in jobs and run["result"] == "failed":
            began = f"{run['started_at']:%Y-%m-%d %H:%M} UTC"
            yield f"{job} failed in its run of {began}. {run['error']}"


LOADED = Condition("targets_are_loaded", "A migration has run, and its records can be read.")
DAEMON = Condition(
    "no_daemon_missing",
    "Dagster's daemon has given a sign of life, if there should be one.",
    lambda it: daemon.silence(it.settings, it.dsp),
    applies=lambda settings: settings.pipeline.expects_daemon is not False,
)
FILES = Condition(
    "files_are_in_bucket",
    "Something is published, and a sample of it is in the bucket as it was uploaded.",
    lambda it: published.missing_files(it.settings),
    applies=lambda settings: settings.publishes_downloads,
    needs=BUCKET,
)
NO_DELETES_HELD = Condition(
    "no_deletes_held",
    "The guard is not holding back rows that are gone from the source.",
    _held_deletes,
    is_posted_by_run=True,
)
_OF_THE_WORK = (
    DAEMON,
    Condition(
        "changes_are_published",
        "No change has waited longer than pipeline.max-lag-seconds.",
        _late_change,
        applies=lambda settings: settings.max_lag_seconds is not None,
        needs=SOURCE,
    ),
    FILES,
    Condition(
        "no_restore_pending",
        "The targets and the bucket are from the same moment.",
        _unmended_restore,
        needs=BUCKET,
    ),
    NO_DELETES_HELD,
    Condition("jobs_succeed", "No job's last run has failed.", _failed_jobs, is_posted_by_run=True),
    Condition(
        "imports_succeed",
        "Neither `dsp import` nor an entry of pipeline.imports has failed in its last run.",
        _failed_imports,
        is_posted_by_run=True,
    ),
    Condition(
        "deliveries_are_recent",
        "No delivery is older than pipeline.max-delivery-age-days.",
        lambda it: deliveries.overdue(it.settings),
        applies=lambda settings: settings.pipeline.max_delivery_age_days is not None,
        needs=SOURCE,
    ),
)


def conditions(settings: Settings) -> list[Condition]:
    """Returns the conditions that apply with these settings."""
    servers = [
        Condition(f"{name.replace('-', '_')}_is_up", f"The pipeline can use {name}.", server=name)
        for name in servers_in_use(settings)
    ]
    return [*servers, LOADED, *(it for it in _OF_THE_WORK if it.applies(settings))]


def observe(settings: Settings) -> Observed:
    """Judges every condition, even when servers are down."""
    settings = settings.with_short_waits()
    servers = probe_servers(settings)
    status = None
    known: dict[Condition, str | None] = {}
    if not (servers[DSP_DB] or servers[GEO_TARGET]):
        try:
            with explained(Progress()):
                status = read_status(settings, servers[SOURCE])
                known = _examine(settings, status, servers | {SOURCE: status.source_error})
        except PipelineError as error:
            known = {LOADED: str(error)}
    if status and not status.source_error:
        tables: dict[str, str | None] = {table.table: None for table in status.tables}
    else:
        tables = table_problems(settings, servers)
    # A source that no longer fits the settings is of as little use as one that is down.
    unfit = " ".join(dict.fromkeys(filter(None, tables.values())))
    servers[SOURCE] = unfit or servers[SOURCE] or (status.source_error if status else None)
    return Observed(status, _verdicts(settings, servers, known), tables)


def observe_databases(settings: Settings) -> Observed:
    """Judges what the databases alone can tell, which is quick. It raises if a target is out."""
    settings = settings.with_short_waits()
    status = read_status(settings)
    servers = {SOURCE: status.source_error, DSP_DB: None, GEO_TARGET: None}
    return Observed(status, _verdicts(settings, servers, _examine(settings, status, servers)), {})


def _examine(
    settings: Settings, status: Status, servers: dict[str, str | None]
) -> dict[Condition, str | None]:
    """Returns what is wrong with each condition whose server is known to answer."""
    doubtful = [name for name in servers_in_use(settings) if name not in servers or servers[name]]
    known: dict[Condition, str | None] = {LOADED: None}
    with Databases(settings).targets() as (geo, dsp):
        examined = Examined(settings, status, geo, dsp)
        for condition in conditions(settings):
            if condition.problems and condition.needs not in doubtful:
                known[condition] = _problem(partial(condition.problems, examined))
    return known


def _verdicts(
    settings: Settings, servers: dict[str, str | None], known: dict[Condition, str | None]
) -> list[Verdict]:
    verdicts = []
    for condition in conditions(settings):
        if condition.server and condition.server in servers:
            problem = servers[condition.server]
            verdicts.append(Verdict(condition, not problem, problem))
        elif condition in known:
            verdicts.append(Verdict(condition, not known[condition], known[condition]))
        else:
            verdicts.append(Verdict(condition, None))
    return verdicts


def _problem(problems: Callable[[], Iterator[str]]) -> str | None:
    """Returns all that is wrong, or the error that has kept it from being found out."""
    found = list[str]()
    return failure_of(lambda: found.extend(problems())) or " ".join(found) or None
