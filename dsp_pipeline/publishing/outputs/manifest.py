"""manifest.json lists every download, so that a mirror can fetch only what changed."""

import json
from datetime import UTC
from pathlib import Path
from typing import Any

from dsp_pipeline.db.postgres import snapshot, stream, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.formats.dbf import field_names
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import ledger, places
from dsp_pipeline.publishing.keys import COUNTRY, MANIFEST, NO_STATE
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.output import DocumentOutput, Groups
from dsp_pipeline.publishing.places import DATASET
from dsp_pipeline.publishing.plan import Wanted, WrittenObject
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.publishing.themes import ThemeTable, known_formats


class Manifest(DocumentOutput):
    """Publishes the manifest, which lists every download with its checksum."""

    name = "manifest"
    prefixes = (MANIFEST,)

    @classmethod
    def depends_on(cls, session: Session) -> object:
        return _themes(session), list(places.read_as_of(session).items())

    def of_country(self) -> Groups:
        # A row gets a new xmin whenever it is written.
        total = "SELECT sum(hashtextextended(key || xmin, 0)) FROM {} WHERE output = {}"
        files = value(self.session.dsp, fragment(total, ledger.TABLE, DOWNLOADS))
        as_of = list(self.published.as_of.items())
        digest = signature(files, _themes(self.session), as_of, self._dataset())
        yield [Wanted(MANIFEST, COUNTRY, digest, self._write)]

    def _dataset(self) -> list[dict[str, Any]]:
        """Describes the files of the national dataset."""
        return [
            {
                "key": key,
                "theme": entry.theme,
                "territory_id": entry.territory_id,
                "rows": entry.rows,
                "bytes": entry.bytes,
                "sha256": entry.sha256,
                "generated_at": f"{entry.generated_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            }
            for key, entry in sorted(self.published.entries.items())
            if entry.output == DATASET and entry.is_stored and self._is_kept(entry)
        ]

    def _is_kept(self, entry: Entry) -> bool:
        return entry.territory_id == NO_STATE or entry.owner in self.published.territories

    def _write(self, path: Path) -> WrittenObject:
        """Writes one line for each file."""
        dsp, separator = self.session.dsp, ""
        themes = json.dumps(_themes(self.session), ensure_ascii=False)
        dates = {f"{level} {id}": day for (level, id), day in self.published.as_of.items()}
        query = statement("publishing/outputs/select_manifest", as_of=json.dumps(dates))
        with snapshot(dsp, [ledger.TABLE]), path.open("w", encoding="utf-8") as file:
            file.write(f'{{"version":1,\n"themes":{themes},\n"files":[')
            for (entry,) in stream(dsp, query):
                file.write(f"{separator}\n{entry}")
                separator = ","
            file.write(f'\n],\n"dataset":{json.dumps(self._dataset(), ensure_ascii=False)}}}\n')
        return WrittenObject()


def _themes(session: Session) -> dict[str, Any]:
    return {table.theme.code: _describe(table) for table in session.themes.tables}


def _describe(table: ThemeTable) -> dict[str, Any]:
    layer = table.layer
    short = dict(zip(layer.attributes, field_names(layer.attributes), strict=True))
    return {
        "name": table.theme.name,
        "formats": known_formats(table.theme),
        "primary_key": layer.key,
        "fields": [
            {"name": column.name, "type": column.type, "shapefile_name": short.get(column)}
            for column in layer.columns
        ],
    }
