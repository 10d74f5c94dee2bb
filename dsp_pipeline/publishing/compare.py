"""Compares the bucket with geo-target and with the manifest, and writes nothing."""

import hashlib
import tempfile
from collections.abc import Iterator
from itertools import chain, groupby

from dsp_pipeline.db.postgres import snapshot
from dsp_pipeline.publishing import manifest, records, unrecorded
from dsp_pipeline.publishing.catalogue.verify import CatalogueCheck
from dsp_pipeline.publishing.changes.verify import verify_changes
from dsp_pipeline.publishing.contents import ContentsCache, members
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import known_formats
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.differences import Differences
from dsp_pipeline.storage.bucket import Stored


def verify_bucket(session: Session, found: Differences, deep: bool) -> int:
    """Adds to `found`; counts the objects. `deep` downloads each, rather than trust its ETag."""
    if session.themes.problems:
        raise ConfigError(*session.themes.problems)
    unclaimed = session.objects(None)
    count = len(unclaimed)
    territories = sorted(records.read_territories(session.dsp), key=lambda t: t.state or "")
    catalogue = CatalogueCheck(session, found, deep)
    for state, its in groupby(territories, key=lambda t: t.state):
        among, cache = list(its), ContentsCache()
        for theme, kind, key in _check_state(session, among, cache, unclaimed, deep):
            found.add("bucket", theme, state, kind, key)
        catalogue.check_rows(state, among, cache)
    count += catalogue.finish()
    if session.settings.geo_file_generation.orphan_cleanup_enabled:
        states = [territory.id for territory in territories if territory.level == 2]
        has_records = bookkeeping.is_current(session.dsp, "dsp_db")
        for key in *unclaimed, *(unrecorded.find(session, states) if has_records else ()):
            found.add("bucket", "", None, "extra", key)
    count += verify_changes(session, territories, found, deep)
    with tempfile.TemporaryFile() as expected, snapshot(session.dsp, [records.FILES]):
        manifest.write(session, expected)
        expected.seek(0)
        if not session.bucket.head(manifest.KEY):
            found.add("bucket", "", None, "missing", manifest.KEY)
        elif (
            session.bucket.sha256(manifest.KEY)
            != hashlib.file_digest(expected, "sha256").hexdigest()
        ):
            found.add("bucket", "", None, "different", manifest.KEY)
    return count


def _check_state(
    session: Session,
    among: list[Territory],
    cache: ContentsCache,
    unclaimed: dict[str, Stored],
    deep: bool,
) -> Iterator[tuple[str, str, str]]:
    recorded, level_3_ids = records.read_files(session.dsp, among), members(session.geo, among)
    for table in session.themes.tables:
        cache.read(session.geo, table, chain(*level_3_ids.values()))
        for territory, ids in level_3_ids.items():
            contents = cache.read(session.geo, table, ids)
            for format in known_formats(table.theme):
                key = territory.key(format, table.theme.code)
                stored, file = unclaimed.pop(key, None), recorded.get(key)
                kind = None
                if not contents.rows_in(FORMATS[format]):
                    kind = "extra" if stored or file else None
                elif not stored:
                    kind = "missing"
                elif not file or file.stored != stored or (deep and not session.holds_whole(file)):
                    kind = "different"
                elif file.source_digest != table.file_digest(contents):
                    kind = "stale"
                if kind:
                    yield table.theme.code, kind + " (pending)" * session.is_pending(territory), key
