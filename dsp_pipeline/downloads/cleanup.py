"""Removes the objects that no territory, theme and format would produce."""

from collections import Counter
from collections.abc import Iterable

from dsp_pipeline.downloads import keys, records
from dsp_pipeline.downloads.site import Site
from dsp_pipeline.errors import GuardError
from dsp_pipeline.services.postgres import run, stream_ids
from dsp_pipeline.services.sql import fragment, statement


def classify(site: Site, listed: Iterable[str]) -> tuple[list[str], int, int]:
    """The orphans among these keys and the recorded ones; how many of them have lost their
    territory; and how many keys are no orphans."""
    stems = {territory.stem for territory in records.read_territories(site.dsp)}
    recorded = stream_ids(site.dsp, fragment("SELECT key FROM dsp_pipeline.published_file"))
    known = {*listed, *recorded}
    homeless = {key for key in known if keys.stem_of(key) not in stems}
    orphans = sorted(key for key in known if key in homeless or not site.is_offered(key))
    return orphans, len(homeless), len(known) - len(homeless)


def clean_up(site: Site, listed: Iterable[str], confirmed: bool) -> Counter[str]:
    """Takes keys that were listed earlier, so that none is newer than the names read here."""
    with site.lock("the bucket's cleanup"):
        orphans, homeless, housed = classify(site, listed)
        floor = site.settings.pipeline.max_delete_rows if housed else 0
        if homeless > max(housed, floor) and not confirmed:
            raise GuardError(
                f"Cleanup would delete {homeless:,} of {homeless + housed:,} files, whose "
                "territories dsp-db does not have, so it deleted none. Check "
                "spring.datasource.target, or run `dsp run downloads --confirm-deletes`."
            )
        if orphans:
            # What is an orphan here may be a file of the themes that they were exported with.
            territories = records.read_territories(site.dsp)
            records.distrust(site.dsp, [t for t in territories if t.signature != site.signature(t)])
        for key in orphans:
            site.bucket.delete(key)
            records.forget_files(site.dsp, [key])
        run(site.dsp, statement("downloads/forget_territories"))
    return Counter(key.partition("/")[0] for key in orphans)
