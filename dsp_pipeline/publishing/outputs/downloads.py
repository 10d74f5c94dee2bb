"""The portal's downloads: a file for each territory, theme and format that has rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dsp_pipeline.db.postgres import one
from dsp_pipeline.db.sql import statement
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.completeness import IncompleteFileError
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.ledger import Entries, Entry
from dsp_pipeline.publishing.output import RowOutput
from dsp_pipeline.publishing.outputs.change_files import index as change_index
from dsp_pipeline.publishing.plan import Wanted, WrittenObject
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import Contents, ThemeTable, known_formats

#: The portal's API holds a whole file in memory, which Java cannot beyond this.
_PORTAL_LIMIT_BYTES = 2**31


class Downloads(RowOutput):
    """Publishes the files that the portal offers for each territory, theme and format."""

    name = DOWNLOADS
    prefixes = tuple(f"{format}/" for format in FORMATS)

    @classmethod
    def fixed_keys(cls, session: Session, territory: Territory) -> list[str]:
        """A file under any other key is an orphan, which is left to the cleanup."""
        return [territory.key(format, code) for format, code in sorted(session.themes.files)]

    @classmethod
    def is_whole(cls, entry: Entry, path: Path) -> bool:
        try:
            FORMATS[entry.details["format"]].check(path, entry.rows)
        except IncompleteFileError:
            return False
        return True

    def keeps(self, entry: Entry) -> bool:
        """A theme with a mistake in it keeps the files that it has."""
        return self.session.themes.is_broken(entry.theme)

    def needs_rows(self, territory: Territory, table: ThemeTable, entries: Entries) -> bool:
        presumed = self.rows.presumed(territory, table)
        for format in known_formats(table.theme):
            entry = entries.get(territory.key(format, table.theme.code))
            if presumed.rows_in(FORMATS[format]):
                stays = entry and entry.is_intact and entry.digest == table.file_digest(presumed)
            else:
                stays = entry is None
            if not stays:
                return True
        return False

    def prepare(self, territory: Territory, publisher: Publisher) -> None:
        for table in self.session.themes.tables:
            contents = self.rows.presumed(territory, table)
            for format in known_formats(table.theme):
                if contents.rows and not contents.rows_in(FORMATS[format]):
                    key = territory.key(format, table.theme.code)
                    publisher.report.notes.append(
                        f"{key}: not written, since no row has a geometry"
                    )
        if territory.is_by_id:
            publisher.report.notes.append(
                f"{territory.name} ({territory.id}) has an empty or shared slug; its files are "
                f"under {territory.key_prefix}"
            )

    def wanted(self, territory: Territory, entries: Entries) -> Iterator[Wanted]:
        labels = {"territory_name": territory.name} | self._place_in_series(territory)
        for table in self.session.themes.tables:
            if self.needs_rows(territory, table, entries):
                contents = self.rows.contents(territory, table)
            else:
                contents = self.rows.presumed(territory, table)
            for format in known_formats(table.theme):
                if contents.rows_in(FORMATS[format]):
                    yield Wanted(
                        territory.key(format, table.theme.code),
                        territory.owner,
                        table.file_digest(contents),
                        partial(self._write, territory, table, format),
                        table.theme.code,
                        labels,
                    )

    def _place_in_series(self, territory: Territory) -> dict[str, object]:
        """A state's files say from where a consumer of its change files goes on."""
        if territory.level == 2 and self.session.settings.pipeline.change_files:
            index = change_index.read(self.session.dsp, territory.id)
            return {"sequence": index.sequence, "series": index.series}
        return {"sequence": None, "series": None}

    def _write(
        self, territory: Territory, table: ThemeTable, format: str, path: Path
    ) -> WrittenObject:
        contents = self.rows.contents(territory, table)
        with self.rows.snapshot.recovering():
            written = FORMATS[format].write(self.rows.extract(territory, table, format), path)
            crs, extent = self._crs_and_extent(table, format, contents)
        FORMATS[format].check(path, contents.rows_in(FORMATS[format]))
        if path.stat().st_size >= _PORTAL_LIMIT_BYTES:
            written.notes.append("over 2 GB, too large for the portal's API: link to the bucket")
        details = {
            "format": format,
            "crs": crs,
            "extent": extent,
            "data_date": contents.data_date.isoformat() if contents.data_date else None,
            "notes": written.notes,
        }
        return WrittenObject(written.rows, details, tuple(written.notes))

    def _crs_and_extent(
        self, table: ThemeTable, format: str, contents: Contents
    ) -> tuple[str | None, list[float] | None]:
        crs, srid = table.layer.crs, FORMATS[format].srid
        if srid is None:
            return crs.definition, contents.extent
        if contents.extent is None:
            return f"EPSG:{srid}", None
        query = statement(
            "publishing/outputs/transform_extent", extent=contents.extent, old=crs.srid, new=srid
        )
        return f"EPSG:{srid}", list(one(self.rows.geo, query))
