"""One run's hold on the targets and the bucket, and what is due there."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.downloads import keys, records
from dsp_pipeline.downloads.keys import Territory
from dsp_pipeline.downloads.offers import Catalogue, read_catalogue
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.services import state, territories
from dsp_pipeline.services.catalogue import dsp_table, table_exists
from dsp_pipeline.services.postgres import Connection, Databases, first_line, locked
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.storage import STORAGE_ERRORS, Bucket, Stored


@dataclass(frozen=True)
class Site:
    settings: Settings
    progress: Progress
    databases: Databases
    dsp: Connection
    geo: Connection
    bucket: Bucket
    catalogue: Catalogue

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locked(self.dsp, name, self.settings.pipeline.lock_wait_seconds, self.progress.info)

    def signature(self, territory: Territory) -> str:
        return state.signature(territory.stem, territory.name, self.catalogue.signature)

    def is_pending(self, territory: Territory) -> bool:
        """Flagged, or last exported under other keys, themes, formats or columns."""
        return territory.flagged or territory.signature != self.signature(territory)

    def objects(self, among: Iterable[Territory] | None) -> dict[str, Stored]:
        """At least the objects of these territories; for None, all that have our shape."""
        listings = (self.bucket.list(prefix) for prefix in keys.prefixes(among))
        return {key: found for listing in listings for key, found in listing if keys.stem_of(key)}

    def damaged(self, among: list[Territory], objects: dict[str, Stored]) -> list[Territory]:
        """Those with a file that is gone from the bucket, or that something else has written."""
        by_id = {(territory.level, territory.id): territory for territory in among}
        files = records.read_files(self.dsp, among)
        hurt = {(f.level, f.territory_id) for f in files.values() if objects.get(f.key) != f.stored}
        hurt_stems = {
            keys.stem_of(key) for key in objects if key not in files and self.is_offered(key)
        }
        return [t for pair, t in by_id.items() if pair in hurt or t.stem in hurt_stems]

    def is_offered(self, key: str) -> bool:
        """Whether an enabled theme has this key's format and code."""
        format, stem = key.partition("/")[0], keys.stem_of(key)
        code = key.removeprefix(f"{format}/{stem}_").rpartition(".")[0]
        return (format, code) in self.catalogue.files


def unsettled_states(geo: Connection) -> set[str | None]:
    """States that a migration has changed but not finished with: their files would mix data."""
    return {row.state for row in territories.affected(geo, SQL("'flags' = ANY (awaits)"))}


@contextmanager
def open_site(settings: Settings, progress: Progress, writing: bool = True) -> Iterator[Site]:
    storage = settings.dsp.object_storage
    if storage is None:
        raise ConfigError(
            "dsp.object-storage: is not set, so there is nowhere to publish. Set "
            "DSP_OBJECT_STORAGE_ENDPOINT, _BUCKET, _ACCESS_KEY and _SECRET_KEY."
        )
    bucket, databases = (
        Bucket(storage, settings.pipeline.network_timeout_seconds),
        Databases(settings),
    )
    bucket.require()
    with closing(databases.dsp()) as dsp, closing(databases.geo()) as geo:
        if not all(table_exists(side, dsp_table("territory_level_3")) for side in (dsp, geo)):
            raise ServiceError("The targets have no territories yet. Run the migration first.")
        catalogue = read_catalogue(settings, geo)
        if writing:
            state.upgrade(geo, "geo_target", databases.server("geo-target").conninfo)
            state.upgrade(dsp, "dsp_db", databases.server("target").conninfo)
        try:
            yield Site(settings, progress, databases, dsp, geo, bucket, catalogue)
        except STORAGE_ERRORS as error:
            raise ServiceError(
                f"The object storage failed: {first_line(error)}. Unpublished territories stay "
                "pending; run again."
            ) from None
