"""Applies the plan of some territories of one state, and clears the flag of each that succeeds."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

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

#: Territories are recorded together, until they are so many or their files are so large.
_GROUP_TERRITORIES, _GROUP_BYTES = 50, 32 << 20

#: It holds territories whose files have been written, each with its uploads.
Group = dict[Territory, UploadBatch]


class StateExport:
    def __init__(
        self,
        publisher: Publisher,
        snapshot: Snapshot,
        due: list[Territory],
        versions: Mapping[str, str],
        confirm_deletes: bool,
    ) -> None:
        """`due` has the municipalities before their state.

        `versions` are those of the level 3 rows whose kept contents may be trusted.
        """
        self._publisher, self._session = publisher, publisher.session
        self._due, self._versions, self._confirm_deletes = due, versions, confirm_deletes
        self._cache = ContentsCache()
        self._cache.recall(self._session.dsp, versions)
        self._rows = StateRows(self._session, snapshot, due, self._cache)
        self._plan = StatePlan(self._rows)
        self._queue = publisher.new_queue()

    def reading(self) -> AbstractContextManager[None]:
        """Within this, each row is read and encoded once for both levels."""
        needs = {territory: self._plan.tables_to_read(territory) for territory in self._due}
        return self._rows.streaming(needs, self._publisher.folder)

    def run(self, level: int) -> None:
        session = self._session
        underway: Group = {}
        # One group's uploads go on while the next is written, which bounds the disk used.
        for group in self._write_groups([it for it in self._due if it.level == level]):
            self._queue.send()
            self._finish(underway)
            underway = group
        self._finish(underway)
        self._cache.keep(session.dsp, session.themes.tables, self._versions)

    def _write_groups(self, due: list[Territory]) -> Iterator[Group]:
        group: Group = {}
        bytes_before = self._queue.bytes_added
        for done, territory in enumerate(due, 1):
            group[territory] = self._write(territory)
            self._session.progress.advance(f"downloads of {territory.state}", done, len(due))
            is_large = self._queue.bytes_added - bytes_before >= _GROUP_BYTES
            if is_large or len(group) == _GROUP_TERRITORIES or done == len(due):
                yield group
                group, bytes_before = {}, self._queue.bytes_added

    def _write(self, territory: Territory) -> UploadBatch:
        batch = UploadBatch(self._publisher, self._rows.geo, self._queue)
        outputs = self._plan.outputs(territory)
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

    def _finish(self, group: Group) -> None:
        session = self._session
        self._publisher.finish(group.values())
        versions = {}
        for territory, batch in group.items():
            if batch.has_failed or session.themes.problems:
                continue
            signature = pending.export_signature(session.settings, session.themes, territory)
            if version := territories.complete(session.dsp, territory, signature):
                self._publisher.report.territories += 1
                if territory.level == 3:
                    versions[territory.id] = version
        self._cache.keep(session.dsp, session.themes.tables, versions)
