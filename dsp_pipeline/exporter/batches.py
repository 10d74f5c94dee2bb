"""Tells which batches have stopped growing and are still to be exported."""

import time
from contextlib import closing

from psycopg.sql import Identifier
from pydantic import BaseModel

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.db.postgres import run
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.exporter.results import describe_results, results_server


class Seen(BaseModel):
    rows: int
    #: This is when that number of rows was first seen.
    since: float
    #: This is the number of rows at the batch's last complete export.
    exported: int = 0


class Watch(BaseModel):
    """What has been seen of the batches. It is stored as JSON between looks."""

    batches: dict[int, Seen] = {}

    def look(self, settings: ExporterSettings) -> list[int]:
        """Counts the batches' rows, and gives those that are due."""
        sensor = settings.converter.sensor
        now = time.time()
        with closing(results_server(settings).session()) as connection:
            results = describe_results(connection, settings.converter)
            query = "SELECT {0}::int8, count(*) FROM {1} WHERE {0} >= {2} GROUP BY 1 ORDER BY 1"
            batch = Identifier(results.batch.name)
            counts = run(connection, fragment(query, batch, results.table, sensor.first_batch_id))
            before = self.batches
            self.batches = {}
            due = []
            for id, rows in counts:
                old = before.get(id) or Seen(rows=0, since=now)
                steady = old.rows == rows
                self.batches[id] = Seen(
                    rows=rows, since=old.since if steady else now, exported=old.exported
                )
                # A batch that has shrunk, perhaps by the hook's doing, keeps its files.
                if steady and now - old.since >= sensor.settle_seconds and rows > old.exported:
                    due.append(id)
        return due
