"""The downloads job: export what is due, clean up, write the manifest."""

from pathlib import Path

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.downloads import manifest, records
from dsp_pipeline.downloads.cleanup import clean_up
from dsp_pipeline.downloads.export import StateExport, Tally
from dsp_pipeline.downloads.keys import Territory
from dsp_pipeline.downloads.site import Site, open_site, unsettled_states
from dsp_pipeline.errors import ConfigError, GuardError, ServiceError
from dsp_pipeline.services.postgres import Connection
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.scratch import scratch
from dsp_pipeline.services.snapshot import open_snapshot
from dsp_pipeline.services.storage import Stored
from dsp_pipeline.services.territories import raise_flags

_SHOWN = 10


def publish_downloads(
    settings: Settings,
    progress: Progress,
    state: str | None = None,
    *,
    only_pending: bool = False,
    confirm_deletes: bool = False,
) -> Tally:
    """With no state: all that is pending. With one: all of that state, unless `only_pending`."""
    tally = Tally()
    with (
        open_site(settings, progress) as site,
        scratch(settings.geo_file_generation.staging_dir) as folder,
    ):
        for warning in site.catalogue.warnings:
            progress.warn(warning)
        everywhere = records.read_territories(site.dsp)
        among = [territory for territory in everywhere if state in (None, territory.state)]
        objects = site.objects(among if state else None)
        due = _due_states(site, among, objects) if only_pending or not state else [state]
        for each in due:
            try:
                with site.lock(f"the downloads of {each or 'territories with no parent'}"):
                    forced = bool(state) and not only_pending
                    _export_state(site, each, forced, folder, tally, confirm_deletes)
            except GuardError as error:
                tally.failures.append(str(error))
        if settings.geo_file_generation.orphan_cleanup_enabled:
            try:
                tally.removed += clean_up(site, objects, confirm_deletes)
            except GuardError as error:
                tally.failures.append(str(error))
        manifest.publish(site, folder)
    if tally.notes:
        progress.warn(_some("Notes on the files (the manifest has all):", tally.notes))
    if tally.failures:
        lead = "Some downloads failed; their territories stay pending, and the rest were published:"
        raise ServiceError(_some(lead, site.catalogue.problems + tally.failures))
    if site.catalogue.problems:
        raise ConfigError(*site.catalogue.problems)
    return tally


def _some(lead: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else []
    return "\n  - ".join([lead, *lines[:_SHOWN], *more])


def _due_states(site: Site, among: list[Territory], objects: dict[str, Stored]) -> list[str | None]:
    states: dict[str | None, list[Territory]] = {}
    for territory in among:
        states.setdefault(territory.state, []).append(territory)
    return [
        state
        for state, its in states.items()
        if any(map(site.is_pending, its)) or site.damaged(its, objects)
    ]


def _in_state(dsp: Connection, state: str | None) -> list[Territory]:
    return [territory for territory in records.read_territories(dsp) if territory.state == state]


def _export_state(
    site: Site, state: str | None, forced: bool, folder: Path, tally: Tally, confirm_deletes: bool
) -> None:
    """Needs the state's lock."""
    among = _in_state(site.dsp, state)
    objects = site.objects(among)
    damaged = set(site.damaged(among, objects))
    due = {(t.level, t.id) for t in among if forced or t in damaged or site.is_pending(t)}
    # The flags become the record of what is due, so that a failure leaves it pending.
    raise_flags(
        site.dsp, [(t.level, t.id) for t in among if (t.level, t.id) in due and not t.flagged]
    )
    # Versions are read before the snapshot: a change after this leaves its territory flagged.
    flagged = [territory for territory in _in_state(site.dsp, state) if territory.flagged]
    if not flagged:
        return
    if {territory.stem for territory in flagged} - {territory.stem for territory in among}:
        objects = site.objects(flagged)
    with open_snapshot(site.databases.server("geo-target")) as snapshot:
        if state in unsettled_states(snapshot.connection):
            site.progress.warn(
                f"{state} is skipped and stays pending: a migration has yet to finish with it."
            )
            return
        StateExport(site, snapshot, objects, folder, tally, confirm_deletes).run(flagged)
    if state:
        tally.states.append(state)
    tally.notes += [
        f"{t.name} ({t.id}) has an empty or shared slug; its files are under {t.stem}"
        for t in flagged
        if t.is_by_id
    ]
