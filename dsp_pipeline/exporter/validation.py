"""Looks at every chosen row once, before any file is written."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.db.sql import listed, statement
from dsp_pipeline.errors import GuardError
from dsp_pipeline.exporter.results import Request, ResultsTable
from dsp_pipeline.formats import arrow, dbf

#: Past the skip limit, the export fails and lists this many more ids.
_MORE_IDS = 10_000


@dataclass
class Validation:
    #: It holds the length in bytes of the longest value in each field.
    widths: list[int]
    rows: int = 0
    #: It counts the features of each map, in the order in which the database sorts the maps.
    maps: Counter[str | None] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    left_out_ids: dict[str, list[str | None]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    @property
    def ids(self) -> list[str | None]:
        return [id for ids in self.left_out_ids.values() for id in ids]

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in sorted(self.left_out.items()))


def validate_rows(connection: Connection, results: ResultsTable, request: Request) -> Validation:
    converter, fields = results.converter, results.fields
    limit = converter.batch.skip_limit + _MORE_IDS
    query = statement(
        "exporter/validate_rows",
        widths=listed(map(dbf.longest, fields)),
        limit=min(limit, 2**31 - 1),
        **results.parts(request),
    )
    validation = Validation([1] * len(fields))
    batches = set()
    maps = set()
    dropped = 0
    deep = 0
    # Not through a cursor, which would keep PostgreSQL from sharing the scan among processes.
    for group in connection.cursor().stream(query.as_bytes(connection)):
        validation.rows += group.rows
        batches.add(group.batch)
        maps.add(group.map)
        if group.type:
            validation.types[group.type] += group.rows
        if group.fault:
            validation.left_out[group.fault] += group.rows
            ids = validation.left_out_ids[group.fault]
            ids += group.ids[: limit - len(ids)]
            continue
        validation.maps[group.map] += (
            group.parts if converter.multipolygon == "explode" else group.rows
        )
        validation.widths = [
            max(a, b or 0) for a, b in zip(validation.widths, group.widths, strict=True)
        ]
        dropped = dropped + group.parts - group.rows
        deep = deep + group.deep
    validation.notes += [
        f"Batch {id} has no rows." for id in request.batch_ids if id not in batches
    ]
    validation.notes += [f"Map {id!r} has no rows." for id in request.map_ids if id not in maps]
    if dropped and converter.multipolygon == "first":
        validation.notes.append(f"converter.multipolygon is first: {dropped:,} parts are dropped.")
    if deep:
        validation.notes.append(arrow.counted("Z and M dropped", deep))
    return validation


def require_exportable(validation: Validation, results: ResultsTable) -> None:
    limit = results.converter.batch.skip_limit
    skipped = validation.left_out.total()
    if set(validation.types) - {"Polygon", "MultiPolygon"}:
        types = ", ".join(f"{count:,} {type}" for type, count in validation.types.most_common())
        raise GuardError(
            f"The batches hold {types}, and only Polygon and MultiPolygon can be exported. Remove "
            "or convert the other rows."
        )
    if not validation.rows:
        raise GuardError(
            f"{results.converter.table} has no rows to export. Check converter.batch-ids, and "
            "converter.map-ids if it is set."
        )
    if skipped > limit or not validation.maps:
        cause = f"more than converter.batch.skip-limit, {limit:,}" if skipped > limit else "all"
        raise GuardError(
            f"{skipped:,} of {validation.rows:,} rows would be left out ({validation.reasons}), "
            f"which is {cause}. Mend them, check converter.crs and converter.bounds, or raise the "
            "limit."
        )
