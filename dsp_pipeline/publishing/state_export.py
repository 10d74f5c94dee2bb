"""Applies the plan of some territories of one state, and clears the flag of each that succeeds."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing

from dsp_pipeline.db.introspection import has_rows
from dsp_pipeline.db.postgres import value
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import GuardError
from dsp_pipeline.portal.tables import dsp_table
from dsp_pipeline.publishing import pending, territories
from dsp_pipeline.publishing.apply import Publisher, UploadBatch
from dsp_pipeline.publishing.contents import ContentsCache
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.report import DOWNLOADS
from dsp_pipeline.publishing.rows import StateRows
from dsp_pipeline.publishing.state_plan import StatePlan
from dsp_pipeline.runtime.workers import one_ahead
from dsp_pipeline.storage.bucket import UPLOADS_AT_ONCE

#: For so many territories, a second connection reads the next while one is being written.
_WORTH_READING_AHEAD = 5


class StateExport:
    def __init__(
        self,
        publisher: Publisher,
        snapshot: Snapshot,
        due: list[Territory],
        versions: Mapping[str, str],
        confirm_deletes: bool,
    ) -> None:
        """`versions` are those of the level 3 rows whose kept contents may be trusted."""
        self._publisher, self._session = publisher, publisher.session
        self._due, self._versions, self._confirm_deletes = due, versions, confirm_deletes
        self._cache = ContentsCache()
        self._cache.recall(self._session.dsp, versions)
        self._rows = StateRows(self._session, snapshot, due, self._cache)
        self._plan = StatePlan(self._rows)

    def run(self) -> None:
        session, snapshot = self._session, self._rows.snapshot
        underway: deque[tuple[Territory, UploadBatch]] = deque()
        with ExitStack() as stack:
            if len(self._due) < _WORTH_READING_AHEAD:
                ready = self._read(snapshot)
            else:
                other = stack.enter_context(snapshot.joined())
                ready = stack.enter_context(closing(one_ahead(self._read(other))))
            for done, territory in enumerate(ready, 1):
                underway.append((territory, self._write(territory)))
                self._rows.release(territory)
                # Uploads go on behind the writing, but only so far, which bounds the disk used.
                if len(underway) > UPLOADS_AT_ONCE:
                    self._finish(*underway.popleft())
                session.progress.advance(f"downloads of {territory.state}", done, len(self._due))
            while underway:
                self._finish(*underway.popleft())
        self._cache.keep(session.dsp, session.themes.tables, self._versions)

    def _read(self, reader: Snapshot) -> Iterator[Territory]:
        for territory in self._due:
            self._rows.read_ahead(reader, territory, self._plan.tables_to_read(territory))
            yield territory

    def _write(self, territory: Territory) -> UploadBatch:
        batch, outputs = UploadBatch(self._publisher, self._rows.geo), self._plan.outputs(territory)
        with batch.failing_alone(DOWNLOADS, territory.name):
            self._refuse_emptied_tables(territory)
            for output in outputs:
                output.prepare(territory, self._publisher)
        if batch.has_failed:
            return batch
        if territory.level == 2:
            # Preparing may have uploaded a state's change files.
            self._plan.read_ledger([territory])
        for output in outputs:
            with batch.failing_alone(output.name, f"the {output.name} of {territory.name}"):
                batch.add(self._plan.steps(territory, output))
        batch.send()
        return batch

    def _refuse_emptied_tables(self, territory: Territory) -> None:
        """A table that someone has emptied by hand must not take its files with it."""
        if self._confirm_deletes:
            return
        geo, published = self._rows.geo, set[str | None]()
        for output in self._plan.outputs(territory):
            entries = self._plan.entries(territory, output).values()
            published.update(entry.theme for entry in entries if entry.is_stored)
        for table in self._session.themes.tables:
            name = table.theme.table
            if table.theme.code not in published or self._rows.presumed(territory, table).rows:
                continue
            last_change = statement("publishing/select_last_change", table_name=name)
            if not has_rows(geo, dsp_table(name)) and value(geo, last_change) != "delete":
                raise GuardError(
                    f"dsp.{name} is empty, and not by the pipeline's doing, so its files are "
                    "kept. Run the migration, or `dsp run downloads --confirm-deletes`."
                )

    def _finish(self, territory: Territory, batch: UploadBatch) -> None:
        session = self._session
        batch.finish()
        if batch.has_failed or session.themes.problems:
            return
        signature = pending.export_signature(session.settings, session.themes, territory)
        with session.dsp.transaction():
            version = territories.complete(session.dsp, territory, signature)
            if version:
                self._publisher.report.territories += 1
            if version and territory.level == 3:
                self._cache.keep(session.dsp, session.themes.tables, {territory.id: version})
