"""The ledger on dsp-db, which has one entry for each object that the pipeline has in the bucket.

An entry is made before its upload begins, and removed after its object is. So whatever a killed run
has left is known without a listing, and is written again or deleted.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.postgres import Connection, run, value, values
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.publishing.keys import Owner
from dsp_pipeline.storage.bucket import Stored

TABLE = Identifier("dsp_pipeline", "ledger")
_NEVER = datetime.fromtimestamp(0, UTC)
MISSING, DIFFERENT = "missing", "different"
#: The condition for the entries that are unfinished or damaged.
NOT_INTACT = SQL("(digest = '' OR damage IS NOT NULL)")


@dataclass(frozen=True)
class Entry:
    key: str
    #: The name of the output that wanted it.
    output: str
    level: int
    territory_id: str
    #: The digest of what the object was made from. It is empty while the object is being written.
    digest: str = ""
    bytes: int = 0
    sha256: str = ""
    #: It is empty until the first upload has ended.
    etag: str = ""
    #: MISSING or DIFFERENT, if an audit has found the bucket to differ from this entry.
    damage: str | None = None
    generated_at: datetime = _NEVER
    rows: int = 0
    theme: str | None = None
    #: What else its output keeps about it, as JSON.
    details: Mapping[str, Any] = field(default_factory=dict)
    #: Whether the object has the headers and metadata that an upload gives it.
    has_headers: bool = True

    @property
    def owner(self) -> Owner:
        return self.level, self.territory_id

    @property
    def stored(self) -> Stored:
        return Stored(self.bytes, self.etag)

    @property
    def is_stored(self) -> bool:
        """Says whether the bucket has an object under this key, so that others may link to it."""
        return bool(self.etag) and self.damage != MISSING

    @property
    def is_intact(self) -> bool:
        """Says whether that object is the one that this entry describes."""
        return bool(self.digest) and not self.damage

    def has_bytes_of(self, other: "Entry") -> bool:
        """Says whether its object can serve for the other entry, with no upload."""
        return self.is_intact and self.sha256 == other.sha256


Entries = dict[str, Entry]
_COLUMNS = column_list(field.name for field in fields(Entry))


def owned_by(owners: Iterable[Owner]) -> Composable:
    pairs = list(owners)
    among = "(level, territory_id) IN (SELECT * FROM unnest({}::smallint[], {}::text[]))"
    return fragment(among, [level for level, _ in pairs], [id for _, id in pairs])


def of_outputs(names: Iterable[str]) -> Composable:
    return fragment("output = ANY ({}::text[])", list(names))


def with_keys(keys: Iterable[str]) -> Composable:
    return fragment("key = ANY ({}::text[])", list(keys))


@dataclass(frozen=True)
class Ledger:
    dsp: Connection
    #: What an audit has found but may not record, as in `dsp verify`. Reading takes it in.
    findings: Entries = field(default_factory=dict)

    def read(self, *conditions: Composable) -> Entries:
        query = fragment("SELECT {} FROM {} WHERE {}", _COLUMNS, TABLE, _all_of(conditions))
        return {row.key: self.findings.get(row.key) or Entry(*row) for row in run(self.dsp, query)}

    def look_up(self, keys: Sequence[str]) -> Entries:
        found = {key: self.findings[key] for key in keys if key in self.findings}
        return self.read(with_keys(keys)) | found if keys else {}

    def keys(self, *conditions: Composable) -> list[str]:
        return values(self.dsp, fragment("SELECT key FROM {} WHERE {}", TABLE, _all_of(conditions)))

    def has_any(self, *conditions: Composable) -> bool:
        query = fragment("SELECT EXISTS (SELECT FROM {} WHERE {})", TABLE, _all_of(conditions))
        return bool(value(self.dsp, query))

    def begin(self, entries: Sequence[Entry]) -> None:
        """Notes that these keys are about to be written. What is known of their objects stays."""
        self._write("publishing/begin_entries", entries)

    def save(self, entries: Sequence[Entry]) -> None:
        self._write("publishing/save_entries", entries)

    def save_findings(self, entries: Sequence[Entry]) -> None:
        """Records damage, unless another run has written the object since it was looked at."""
        self._write("publishing/save_findings", entries)

    def mark_missing(self, keys: Sequence[str]) -> None:
        update = "UPDATE {} SET damage = {} WHERE {}"
        run(self.dsp, fragment(update, TABLE, MISSING, with_keys(keys)))

    def forget(self, keys: Sequence[str]) -> None:
        run(self.dsp, fragment("DELETE FROM {} WHERE {}", TABLE, with_keys(keys)))

    def _write(self, name: str, entries: Sequence[Entry]) -> None:
        if entries:
            as_json = json.dumps([vars(entry) for entry in entries], default=str)
            rows = fragment("json_populate_recordset(NULL::{}, {})", TABLE, as_json)
            run(self.dsp, statement(name, entries=rows))


def _all_of(conditions: Sequence[Composable]) -> Composable:
    return SQL(" AND ").join([SQL("true"), *conditions])
