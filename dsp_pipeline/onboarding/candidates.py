"""A source's spatial tables, and how their values link them."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db import alchemy, introspection
from dsp_pipeline.db.introspection import Column, Columns
from dsp_pipeline.db.postgres import Connection, Server, Source, one, run, value, values
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import names
from dsp_pipeline.imports.log import read_entries
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.personal_values import EMAILS, TAX_NUMBERS, personal_kinds
from dsp_pipeline.migration.source.source_rows import key_among

_MAX_TABLES = 100
_SAMPLE_ROWS = 1000
#: Columns of these types are neither sampled nor offered for publication.
_UNREAD = ("geometry", "geography", "bytea", "raster")


@dataclass(frozen=True)
class Reference:
    column: str
    parent: "Candidate"
    #: The column's values name this column of the parent.
    key: str
    #: The parent has this share of the column's sampled values.
    share: float
    #: If the key is only a part of the column, this SQL cuts it out.
    part: Composable | None = None


@dataclass(eq=False)
class Candidate:
    name: str
    relation: Identifier
    #: This is the table's name as SQL and the settings spell it.
    written: str
    columns: Columns
    geometry: str
    primary_key: str | None
    rows: int
    srid: int | None
    polygons: bool
    size: float
    #: Each is a column and the table that it points at.
    foreign_keys: set[tuple[str, str]]
    #: It holds the first rows' values of each attribute, as text and without the empty ones.
    attributes: dict[str, list[str]]
    #: An installation has withdrawn the columns of these names.
    withdrawn: Collection[str]
    links: list[Reference] = field(default_factory=list)

    @cached_property
    def samples(self) -> dict[str, list[str]]:
        """Returns the sampled values of each column that might be a key."""
        return {name: its for name, its in self.attributes.items() if _is_plain(self.columns[name])}

    @cached_property
    def keys(self) -> list[str]:
        """Returns the columns that might identify a row, the likeliest first."""
        nearly_unique = [
            name
            for name, sample in self.samples.items()
            if suggests(name, "key") or suggests(name, "row number")
            if sample and len(set(sample)) >= 0.95 * min(self.rows, _SAMPLE_ROWS)
        ]
        found = list(dict.fromkeys(filter(None, [self.primary_key, *nearly_unique])))
        # A key is published. Many a serial number looks like a phone's, so those may stay.
        found = [
            name
            for name in found
            if not {TAX_NUMBERS, EMAILS} & {*personal_kinds(self.attributes.get(name, []))}
        ]
        codes = sorted(
            (it for it in found if names.admin_level(it) is not None), key=names.key_rank
        )
        others = [it for it in found if it not in codes]
        # A code like adm3_pcode is a link, unless nothing else tells the rows apart.
        is_border = codes and all(it == names.KEY or suggests(it, "row number") for it in others)
        if is_border:
            others.insert(0, codes[0])
        return sorted(others, key=lambda name: name == names.KEY)

    def named(self, meaning: str, types: Sequence[str] = ()) -> list[str]:
        return [
            name
            for name, column in self.columns.items()
            if suggests(name, meaning)
            and (column.base in types or (not types and _is_plain(column)))
        ]

    def link_to(self, parent: "Candidate") -> Reference | None:
        links = [link for link in self.links if link.parent is parent]
        return max(links, key=lambda link: link.share, default=None)


def _is_plain(column: Column) -> bool:
    return column.is_text or column.base in ("int2", "int4", "int8", "numeric", "uuid")


@dataclass(frozen=True)
class SourceSurvey:
    tables: list[Candidate]
    #: This is the server's own time zone.
    zone: str
    #: These entries for `pipeline.imports` repeat what was imported from an address.
    imports: list[dict[str, Any]]
    #: It is true if the database can take a text's accents off.
    is_unicode: bool


def survey_source(
    server: Server, schemas: list[str] | None, withdrawn: Collection[str]
) -> SourceSurvey:
    with closing(Source(server)) as source, source.reading() as connection:
        tables = _spatial_tables(connection, schemas)
        with alchemy.transaction(server) as reflecting:
            keys = [_keys(sa.inspect(reflecting), row.schema, row.name) for row in tables]
        candidates = [
            _candidate(connection, row, withdrawn, *its)
            for row, its in zip(tables, keys, strict=True)
        ]
        for parent in candidates:
            for key in parent.keys:
                _find_links(connection, candidates, parent, key)
                _find_embedded_links(connection, candidates, parent, key)
        zone = fragment("SELECT reset_val FROM pg_settings WHERE name = 'TimeZone'")
        server_info = connection.info
        is_utf8 = server_info.parameter_status("server_encoding") == "UTF8"
        is_unicode = is_utf8 and server_info.server_version >= 130_000
        entries = read_entries(connection)
        return SourceSurvey(candidates, value(connection, zone), entries, is_unicode)


def _spatial_tables(source: Connection, schemas: list[str] | None) -> list[Any]:
    rows = run(source, statement("onboarding/select_spatial_tables", schemas=schemas)).fetchall()
    if not rows:
        raise ConfigError(
            f"The source has no table with a geometry that this role may read"
            f"{' in ' + ', '.join(schemas) if schemas else ''}. Grant it SELECT, or load files "
            "with `dsp import`."
        )
    if len(rows) > _MAX_TABLES:
        raise ConfigError(
            f"The source has {len(rows)} spatial tables, and at most {_MAX_TABLES} are compared. "
            "Narrow them down with --schema."
        )
    return rows


def _keys(
    inspector: sa.Inspector, schema: str, name: str
) -> tuple[str | None, set[tuple[str, str]]]:
    """Returns the primary key and the foreign keys, where they have one column."""
    primary = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    return primary[0] if len(primary) == 1 else None, {
        (column, Identifier(str(key["referred_schema"]), key["referred_table"]).as_string())
        for key in inspector.get_foreign_keys(name, schema, postgresql_ignore_search_path=True)
        for column in key["constrained_columns"]
        if len(key["constrained_columns"]) == 1
    }


def _candidate(
    source: Connection,
    row: Any,
    withdrawn: Collection[str],
    primary_key: str | None,
    foreign_keys: set[tuple[str, str]],
) -> Candidate:
    relation = Identifier(row.schema, row.name)
    columns = introspection.query_columns(source, relation)
    geometry = next(c for c in columns.values() if c.base in ("geometry", "geography"))
    parts = {"table": relation, "geometry": Identifier(geometry.name), "limit": 100_000}
    shapes = one(source, statement("onboarding/summarise_shapes", **parts))
    return Candidate(
        name=row.name,
        relation=relation,
        written=row.written,
        columns=columns,
        geometry=geometry.name,
        primary_key=primary_key,
        rows=max(shapes.rows, row.estimate) if shapes.rows == 100_000 else shapes.rows,
        srid=geometry.srid or shapes.srid,
        polygons=shapes.polygons,
        size=shapes.size,
        foreign_keys=foreign_keys,
        attributes=_sample(source, relation, columns),
        withdrawn=withdrawn,
    )


def _sample(source: Connection, relation: Identifier, columns: Columns) -> dict[str, list[str]]:
    read = [name for name, column in columns.items() if column.base not in _UNREAD]
    texts = listed(fragment("left({}::text, 255)", Identifier(name)) for name in read)
    query = fragment("SELECT ARRAY[{}]::text[] FROM {} LIMIT {}", texts, relation, _SAMPLE_ROWS)
    rows = values(source, query)
    return {name: [row[i] for row in rows if row[i]] for i, name in enumerate(read)}


def _may_link(child: Candidate, column: str, parent: Candidate, key: str) -> bool:
    """Tells whether a column may point at a parent's key.

    Small numbers are in every table, so they count only when a name says so too.
    """
    if (column, parent.relation.as_string()) in child.foreign_keys:
        return True
    if suggests(column, "generic key"):
        return False
    sample = child.samples[column]
    return (
        column.lower() == key.lower()
        or parent.name.lower().removesuffix("s") in column.lower()
        or "parent" in column.lower()
        or all(len(value) >= 6 for value in sample)
    )


def _find_links(source: Connection, tables: list[Candidate], parent: Candidate, key: str) -> None:
    asking = {
        (child, column): set(sample)
        for child in tables
        for column, sample in child.samples.items()
        if child is not parent and _may_link(child, column, parent, key)
    }
    if not asking:
        return
    wanted = key_among(parent.columns[key], sorted(set().union(*asking.values())))
    query = fragment("SELECT {}::text FROM {} WHERE {}", Identifier(key), parent.relation, wanted)
    present = set(values(source, query))
    for (child, column), sample in asking.items():
        declared = (
            column,
            parent.relation.as_string(),
        ) in child.foreign_keys and key == parent.primary_key
        share = len(sample & present) / len(sample) if sample else float(declared)
        if share >= 0.5:
            child.links.append(Reference(column, parent, key, share))


def _find_embedded_links(
    source: Connection, tables: list[Candidate], parent: Candidate, key: str
) -> None:
    """Finds the links to a parent whose key is only a part of a child's column.

    An example is the municipality's code in the property's id SP-3543402-874931A7.
    """
    lengths = {len(it) for it in parent.samples.get(key, ())}
    # A shorter code could be anywhere by chance.
    if not (parent.polygons and parent.named("name") and lengths and min(lengths) >= 4):
        return
    for child in tables:
        if child is parent or child.link_to(parent) or child.size >= parent.size:
            continue
        cuts = [
            (column, *cut)
            for column, sample in child.samples.items()
            if sample and suggests(column, "key")
            for cut in _cuts(Identifier(column), sample, lengths)
        ]
        asked = sorted({part for *_, parts in cuts for part in parts})
        query = "SELECT {}::text FROM {} WHERE {}"
        wanted = key_among(parent.columns[key], asked)
        present = (
            set(values(source, fragment(query, Identifier(key), parent.relation, wanted)))
            if asked
            else set()
        )
        for column, cut, parts in cuts:
            if (share := sum(part in present for part in parts) / len(parts)) >= 0.9:
                child.links.append(Reference(column, parent, key, share, cut))
                break


def _cuts(
    column: Identifier, sample: list[str], lengths: set[int]
) -> Iterator[tuple[Composable, list[str]]]:
    """Yields each way to cut a part out of a column, and what that gives for the sample."""
    for separator in dict.fromkeys(re.findall(r"[-_./: ]", sample[0])):
        for place in range(min(sample[0].count(separator) + 1, 5)):
            split = [it.split(separator) for it in sample]
            parts = [pieces[place] if place < len(pieces) else "" for pieces in split]
            yield fragment("split_part({}::text, {}, {})", column, separator, place + 1), parts
    if len(lengths) == 1 and (length := min(lengths)) < len(sample[0]):
        for start in range(min(len(sample[0]) - length + 1, 5)):
            parts = [it[start : start + length] for it in sample]
            yield fragment("substr({}::text, {}, {})", column, start + 1, length), parts
