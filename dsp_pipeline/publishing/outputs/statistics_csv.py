"""Publishes the statistics' totals of each level, as CSV."""

import csv
from functools import partial
from pathlib import Path

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing.keys import COUNTRY
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.output import DocumentOutput, Groups
from dsp_pipeline.publishing.plan import Wanted, WrittenObject
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.runtime.spreadsheets import inert

KEYS = {level: f"statistics/level-{level}.csv" for level in (1, 2, 3)}


class StatisticsCsv(DocumentOutput):
    """Publishes the statistics' totals of each level, as CSV files."""

    name = "statistics"
    prefixes = ("statistics/",)

    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        return settings.pipeline.statistics

    @classmethod
    def depends_on(cls, session: Session) -> bool:
        return session.settings.pipeline.escape_csv_formulas

    def keeps(self, entry: Entry) -> bool:
        """The files stay while the statistics are being computed anew."""
        return entry.is_intact

    def of_country(self) -> Groups:
        if computed_at := self.published.statistics_computed_at:
            digest = signature(computed_at, self.depends_on(self.session))
            yield [
                Wanted(key, COUNTRY, digest, partial(self._write, level))
                for level, key in KEYS.items()
            ]

    def _write(self, level: int, path: Path) -> WrittenObject:
        query = 'SELECT * FROM dsp_statistics.territory WHERE level = {} ORDER BY id COLLATE "C"'
        rows = run(self.session.geo, fragment(query, level))
        escaping = self.session.settings.pipeline.escape_csv_formulas
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(column.name for column in (rows.description or [])[1:])
            for _, *cells in rows:
                writer.writerow(map(inert, cells) if escaping else cells)
        return WrittenObject(rows.rowcount)
