"""One state's part of a theme's national dataset, as GeoParquet's guide to distribution has it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
from psycopg.sql import Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.formats.completeness import check_geoparquet
from dsp_pipeline.formats.extract import Extract, FeatureTable
from dsp_pipeline.formats.geoparquet import write_geoparquet
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.ledger import Entries, Entry
from dsp_pipeline.publishing.output import RowOutput
from dsp_pipeline.publishing.outputs import catalogue_keys
from dsp_pipeline.publishing.places import DATASET
from dsp_pipeline.publishing.plan import Wanted, WrittenObject, as_stored
from dsp_pipeline.publishing.themes import Contents, ThemeTable, combined

#: This is the fewest that the guide advises, since a writer or a reader takes a group whole.
GROUP_ROWS = 50_000
_LEVEL_3 = Column("territory_level_3_id", "varchar(64)", "varchar")


class NationalDataset(RowOutput):
    """Publishes the national dataset: each theme as GeoParquet, with one file for each state."""

    name = DATASET
    prefixes = ("dataset/",)

    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        return settings.pipeline.catalogue

    @classmethod
    def covers(cls, territory: Territory) -> bool:
        return territory.level == 2

    def keeps(self, entry: Entry) -> bool:
        """A theme with a mistake in it keeps the files that it has."""
        return self.session.themes.is_broken(entry.theme)

    def wanted(self, territory: Territory, entries: Entries) -> Iterator[Wanted]:
        for table in self.session.themes.tables:
            key = catalogue_keys.dataset_file(table.theme.code, territory.id)
            held, entry = self.rows.by_level_3(territory, table), entries.get(key)
            if entry and entry.is_intact and entry.digest == _digest(table, held):
                yield as_stored(entry)
            elif self.rows.contents(territory, table).rows:
                held = self.rows.by_level_3(territory, table)
                write = partial(self._write, table, held)
                yield Wanted(key, territory.owner, _digest(table, held), write, table.theme.code)

    def _write(
        self, table: ThemeTable, by_level_3: Mapping[str, Contents], path: Path
    ) -> WrittenObject:
        with self.rows.snapshot.recovering():
            return WrittenObject(write_dataset(self.rows.snapshot, table, by_level_3, path))


def _digest(table: ThemeTable, by_level_3: Mapping[str, Contents]) -> str:
    """Each level 3 counts apart, since a feature's row changes when its property moves."""
    held = sorted((id, it.rows, it.digest) for id, it in by_level_3.items() if it.rows)
    return signature(table.signature, held)


def layout(table: ThemeTable) -> tuple[FeatureTable, list[Column]]:
    """Gives the dataset's columns, and what each is in the theme.

    The territories' columns keep their names, so a theme's column that has one is renamed.
    """
    layer = table.layer
    added = [] if table.filter_column == _LEVEL_3.name else [_LEVEL_3]
    taken = ["level_2", *(column.name for column in added)]
    names = unique_names([column.name for column in layer.columns], 63, taken)
    renamed = {
        it.name: replace(it, name=name) for it, name in zip(layer.columns, names, strict=True)
    }
    key = tuple(renamed[name].name for name in layer.key)
    return replace(layer, columns=(*renamed.values(), *added), key=key), [*layer.columns, *added]


def write_dataset(
    snapshot: Snapshot, table: ThemeTable, by_level_3: Mapping[str, Contents], path: Path
) -> int:
    """Counts the rows."""
    (layer, sources), whole = layout(table), combined(list(by_level_3.values()))
    level_3 = table.level_3_of_row["territory"]
    expressions = [level_3 if it is _LEVEL_3 else Identifier("t", it.name) for it in sources]
    west, south, east, north = whole.extent or (0, 0, 0, 0)
    rows = statement(
        "publishing/outputs/select_dataset",
        columns=listed(
            fragment("{} AS {}", expression, Identifier(column.name))
            for expression, column in zip(expressions, layer.columns, strict=True)
        ),
        table=layer.table,
        join=table.level_3_of_row["join"],
        is_among=table.is_among(list(by_level_3)),
        geometry=table.layer.geometry,
        west=west,
        south=south,
        side=1.001 * max(east - west, north - south) or 1.0,
    )
    ordered = replace(layer, table=fragment("({}\n)", rows))
    extract = Extract(snapshot, ordered, TRUE, ("dsp_pipeline_position",), whole.rows)
    spool = path.with_suffix(".arrow")
    try:
        write_geoparquet(extract, path, partial(_row_groups, whole.rows, spool))
    finally:
        spool.unlink(missing_ok=True)
    check_geoparquet(path, whole.rows)
    return whole.rows


def _row_groups(rows: int, spool: Path, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """The writer takes a row group whole, and real outlines can make one a gigabyte in size.

    So the rows go to disk, and each group is only mapped into memory.
    """
    rest = iter(batches)
    first = next(rest)
    with pa.ipc.new_file(str(spool), first.schema) as file:
        for batch in chain([first], rest):
            file.write_batch(batch)
    for start in range(0, rows, GROUP_ROWS):
        with pa.memory_map(str(spool)) as mapped:
            yield pa.ipc.open_file(mapped).read_all().slice(start, GROUP_ROWS)
