"""Compares the bucket with geo-target and with the manifest, and writes nothing."""

import hashlib
import tempfile
from collections.abc import Iterator
from itertools import groupby

from dsp_pipeline.downloads import manifest, records
from dsp_pipeline.downloads.export import contents_by_territory, members
from dsp_pipeline.downloads.keys import Territory
from dsp_pipeline.downloads.offers import known_formats
from dsp_pipeline.downloads.site import Site
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.services.differences import Differences
from dsp_pipeline.services.postgres import snapshot
from dsp_pipeline.services.storage import Stored


def verify_bucket(site: Site, found: Differences, deep: bool) -> int:
    """Adds to `found`; counts the objects. `deep` downloads each, rather than trust its ETag."""
    if site.catalogue.problems:
        raise ConfigError(*site.catalogue.problems)
    unclaimed = site.objects(None)
    count = len(unclaimed)
    territories = sorted(records.read_territories(site.dsp), key=lambda t: t.state or "")
    for state, its in groupby(territories, key=lambda t: t.state):
        for theme, kind, key in _check_state(site, list(its), unclaimed, deep):
            found.add("bucket", theme, state, kind, key)
    if site.settings.geo_file_generation.orphan_cleanup_enabled:
        for key in unclaimed:
            found.add("bucket", "", None, "extra", key)
    with tempfile.TemporaryFile() as expected, snapshot(site.dsp):
        manifest.write(site, expected)
        expected.seek(0)
        if not site.bucket.head(manifest.KEY):
            found.add("bucket", "", None, "missing", manifest.KEY)
        elif _sha256(site, manifest.KEY) != hashlib.file_digest(expected, "sha256").hexdigest():
            found.add("bucket", "", None, "different", manifest.KEY)
    return count


def _check_state(
    site: Site, among: list[Territory], unclaimed: dict[str, Stored], deep: bool
) -> Iterator[tuple[str, str, str]]:
    recorded, level_3_ids = records.read_files(site.dsp, among), members(site.geo, among)
    for offer in site.catalogue.offers:
        for territory, contents in contents_by_territory(site.geo, offer, level_3_ids).items():
            for format in known_formats(offer.theme):
                key = territory.key(format, offer.theme.code)
                stored, file = unclaimed.pop(key, None), recorded.get(key)
                kind = None
                if not contents.rows_in(FORMATS[format]):
                    kind = "extra" if stored or file else None
                elif not stored:
                    kind = "missing"
                elif (
                    not file
                    or file.stored != stored
                    or (deep and _sha256(site, key) != file.sha256)
                ):
                    kind = "different"
                elif file.source_digest != offer.file_digest(contents):
                    kind = "stale"
                if kind:
                    yield offer.theme.code, kind + " (pending)" * site.is_pending(territory), key


def _sha256(site: Site, key: str) -> str:
    with tempfile.TemporaryFile() as file:
        site.bucket.download(key, file)
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()
