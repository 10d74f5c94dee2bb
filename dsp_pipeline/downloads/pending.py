"""What a downloads run would have to do."""

from dataclasses import dataclass

from dsp_pipeline.downloads import cleanup, manifest, records
from dsp_pipeline.downloads.site import Site, unsettled_states
from dsp_pipeline.services import state


@dataclass(frozen=True)
class Due:
    states: list[str]
    #: Pending too, but a migration has yet to finish with them.
    unsettled: list[str]
    #: Work that belongs to no state: orphans, the manifest, territories with no parent.
    elsewhere: bool


def find_due(site: Site, turn: int) -> Due:
    """Each call also checks one state's objects, in turn, since listing them all takes long."""
    if not (state.is_current(site.dsp, "dsp_db") and state.is_current(site.geo, "geo_target")):
        return Due([], [], elsewhere=True)
    territories = records.read_territories(site.dsp)
    pending = {territory.state for territory in territories if site.is_pending(territory)}
    states = [territory.id for territory in territories if territory.level == 2]
    if states:
        audited = [t for t in territories if t.state == states[turn % len(states)]]
        pending |= {t.state for t in site.damaged(audited, site.objects(audited))}
    unsettled = unsettled_states(site.geo)
    cleaning = site.settings.geo_file_generation.orphan_cleanup_enabled
    return Due(
        states=[id for id in states if id in pending - unsettled],
        unsettled=[id for id in states if id in pending & unsettled],
        elsewhere=bool(pending - unsettled - set(states))
        or (not pending and not manifest.is_current(site))
        or (not pending and cleaning and bool(cleanup.classify(site, [])[0])),
    )
