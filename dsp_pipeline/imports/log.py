"""What has been imported from where, so that a source which has not changed is not read again."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Any

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db import introspection
from dsp_pipeline.db.postgres import Connection, one, run, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.imports import names
from dsp_pipeline.imports.address import Address, AddressKind
from dsp_pipeline.imports.options import SCHEMA, Imported, ImportOptions
from dsp_pipeline.portal.signatures import signature

_LOG = Identifier("dsp_import", "log")
#: Raise it when a source would be read differently, so that none is skipped.
_READER_VERSION = 1


@dataclass(frozen=True)
class EarlierImport:
    #: Each origin has a stamp, which showed the state of the source without reading it.
    stamps: dict[str, Any]
    sha256: str | None
    started_at: datetime
    #: Their counts of new, edited and deleted rows are zero.
    tables: list[Imported]


def request_of(addresses: Sequence[Address], options: ImportOptions) -> str:
    read = options.table, options.layers, options.key, options.srid, options.encoding, options.where
    merged = options.updated_at, options.replace, options.is_entry
    named = options.delivery, options.as_of, options.renames
    return signature(_READER_VERSION, [it.origin for it in addresses], read, merged, named)


def _version(source: Connection, done: Imported) -> str | None:
    """Returns a digest of the imported rows that changes with any write, whoever makes it."""
    table = Identifier(SCHEMA, done.table.removeprefix(f"{SCHEMA}."))
    if names.FILE not in (columns := introspection.table_columns(source, table)):
        return None
    rows = one(source, statement("imports/select_version", table=table, files=list(done.origins)))
    return signature(rows, columns, introspection.primary_key(source, table))


def find(source: Connection, request: str) -> EarlierImport | None:
    """Returns the earlier import of this request, if its rows are still as it left them."""
    if not introspection.table_exists(source, _LOG):
        return None
    if not (row := one(source, fragment("SELECT * FROM {} WHERE request = {}", _LOG, request))):
        return None
    tables = [replace(Imported(**it), new=0, edited=0, deleted=0) for it in row.tables]
    if [_version(source, it) for it in tables] != row.versions:
        return None
    return EarlierImport(row.stamps, row.sha256, row.started_at, tables)


def save(
    source: Connection,
    addresses: Sequence[Address],
    options: ImportOptions,
    made: EarlierImport,
) -> None:
    """Records an import. Call it in the transaction that has written the rows."""
    query = statement(
        "imports/save_log",
        request=request_of(addresses, options),
        stamps=json.dumps(made.stamps),
        sha256=made.sha256,
        started_at=made.started_at,
        tables=json.dumps(list(map(asdict, made.tables))),
        versions=[_version(source, it) for it in made.tables],
        entries=json.dumps([e for it in addresses for e in _entries(it, options, made.tables)]),
    )
    run(source, query)


def _entries(address: Address, options: ImportOptions, tables: list[Imported]) -> list[Any]:
    """Returns each table's origins, and an entry of `pipeline.imports` that would repeat them.

    Variables stand in for the secrets.
    """
    if address.kind == AddressKind.PATH:
        return []
    entries = []
    for done in tables:
        entry = {
            "from": address.origin,
            "table": done.table.removeprefix(f"{SCHEMA}."),
            "layer": list(options.layers if len(tables) == len(done.layers) == 1 else done.layers),
            "key": done.key,
            "where": options.where,
            "crs": options.srid and f"EPSG:{options.srid}",
            "encoding": options.encoding,
            "updated-at": options.updated_at,
            "username": address.username,
            "password": address.password and "${DSP_IMPORT_PASSWORD}",
            "token": address.token and "${DSP_IMPORT_TOKEN}",
        }
        if origins := [it for it in done.origins if it.startswith(address.origin)]:
            # As pairs, since jsonb would sort the keys.
            entries.append([origins, [pair for pair in entry.items() if pair[1]]])
    return entries


def read_entries(source: Connection) -> list[dict[str, Any]]:
    """Returns the entries of the latest imports from addresses whose rows the tables still have."""
    if not value(source, statement("imports/can_read", table="log")):
        return []
    saved = values(source, SQL("SELECT entries FROM dsp_import.log ORDER BY started_at DESC"))
    has_rows = "SELECT EXISTS (SELECT FROM {} WHERE import_file = ANY ({}::text[]))"
    entries = []
    covered = set[tuple[str, str]]()
    for origins, pairs in chain(*map(reversed, saved)):
        entry = dict(pairs)
        table = Identifier(SCHEMA, entry["table"])
        own = [origin for origin in origins if (entry["table"], origin) not in covered]
        if introspection.table_exists(source, table) and value(
            source, fragment(has_rows, table, own)
        ):
            entries.append(entry)
            covered.update((entry["table"], origin) for origin in own)
    return entries[::-1]
