"""Whether each server that the settings name answers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.failures import explained
from dsp_pipeline.errors import ConfigError, PipelineError
from dsp_pipeline.migration.tables.selection import selected_tables
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.storage.bucket import Bucket

SOURCE, DSP_DB, GEO_TARGET = "source", "dsp-db", "geo-target"
BUCKET, GEOSERVER = "bucket", "geoserver"
UNFIT = "The settings do not fit spring.datasource.source, or the targets."
DATASOURCES = {SOURCE: "source", DSP_DB: "target", GEO_TARGET: "geo-target"}
_GEOSERVER_TIMEOUT_MS = 8000


def servers_in_use(settings: Settings) -> list[str]:
    optional = {BUCKET: settings.publishes_downloads, GEOSERVER: settings.geoserver.portal.enabled}
    return [*DATASOURCES, *(name for name, is_used in optional.items() if is_used)]


def probe_servers(settings: Settings) -> dict[str, str | None]:
    """Returns what is wrong with each server. They are asked at once, as several may hang."""
    names = servers_in_use(settings)
    with ThreadPoolExecutor(len(names)) as pool:
        probes = (partial(_probe, settings.with_short_waits(), name) for name in names)
        return dict(zip(names, pool.map(failure_of, probes), strict=True))


def failure_of(attempt: Callable[[], object]) -> str | None:
    try:
        with explained(Progress()):
            attempt()
    except PipelineError as error:
        return str(error)
    return None


def require_server(settings: Settings, name: str) -> None:
    """Raises if a server that the settings use does not answer."""
    if name in servers_in_use(settings):
        _probe(settings, name)


def _probe(settings: Settings, name: str) -> None:
    if name in DATASOURCES:
        Databases(settings).server(DATASOURCES[name]).connect().close()
    elif name == BUCKET:
        assert settings.dsp.object_storage
        Bucket(settings.dsp.object_storage, settings.pipeline.network_timeout_seconds).require()
    else:
        # It loads requests, which most installations' reports do not need.
        from dsp_pipeline.geoserver.client import geoservers

        waits = dict.fromkeys(("connection_timeout", "read_timeout"), _GEOSERVER_TIMEOUT_MS)
        impatient = settings.geoserver.model_copy(update=waits)
        for server in geoservers(impatient, impatient.portal.workspace):
            server.has_workspace()


def table_problems(settings: Settings, servers: dict[str, str | None]) -> dict[str, str | None]:
    """Returns why the source cannot give each table, or {} if that cannot be told now."""
    entries = selected_tables(settings)
    if servers[SOURCE]:
        return {entry.name: servers[SOURCE] for entry in entries}
    if servers[DSP_DB] or servers[GEO_TARGET]:
        return {}
    problems: tuple[str, ...] = ()
    try:
        with explained(Progress()), inspect_cycle(settings.with_short_waits(), Progress()):
            pass
    except ConfigError as error:
        problems = error.problems
    except PipelineError:
        # A target is down, or a run has locked a table for the moment.
        return {}
    keys = tuple(entry.key for entry in entries)
    found = {}
    for entry in entries:
        own = [line for line in problems if line.startswith(entry.key) or not line.startswith(keys)]
        found[entry.name] = f"{UNFIT} {' '.join(own)}" if own else None
    return found
