"""A state's index of change files, on dsp-db and as `index.json`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import datetime
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

from psycopg.sql import SQL

from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import column_list, fragment, statement, value_rows
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.storage.bucket import Bucket, Stored

_PUBLIC = ("sequence", "theme", "format", "key", "rows", "bytes", "sha256")


@dataclass(frozen=True)
class ChangeFile:
    state: str
    sequence: int
    theme: str
    format: str
    key: str
    rows: int
    bytes: int
    sha256: str
    generated_at: datetime
    etag: str

    @property
    def stored(self) -> Stored:
        return Stored(self.bytes, self.etag)


@dataclass(frozen=True)
class ChangeIndex:
    state: str
    sequence: int = 0
    #: A full file at this sequence, or a later one, can be brought up to date.
    oldest_sequence: int = 0
    #: Of the themes that the numbers are about. None while the state has no change files.
    signature: str | None = None
    #: Of `index.json`. None until the bucket has the one that says the above.
    etag: str | None = None

    @property
    def folder(self) -> str:
        # Dots alone would make a path that leaves the folder.
        name = quote(self.state, safe="") if self.state.strip(".") else "%2E" * len(self.state)
        return f"changes/{name}/"

    @property
    def key(self) -> str:
        return f"{self.folder}index.json"


def read_indexes(dsp: Connection) -> dict[str, ChangeIndex]:
    if not bookkeeping.is_current(dsp, "dsp_db"):
        return {}
    query = (
        "SELECT state, sequence, oldest_sequence, signature, etag FROM dsp_pipeline.change_index"
    )
    return {row.state: ChangeIndex(*row) for row in run(dsp, SQL(query))}


def read_files(dsp: Connection, state: str) -> list[ChangeFile]:
    columns = column_list(field.name for field in fields(ChangeFile))
    query = "SELECT {} FROM dsp_pipeline.change_file WHERE state = {}"
    files = (ChangeFile(*row) for row in run(dsp, fragment(query, columns, state)))
    return sorted(files, key=lambda file: (file.sequence, file.key))


def save(dsp: Connection, index: ChangeIndex, files: Sequence[ChangeFile] = ()) -> None:
    if files:
        rows = value_rows(map(astuple, files))
        run(dsp, fragment("INSERT INTO dsp_pipeline.change_file VALUES {}", rows))
    run(dsp, statement("publishing/outputs/change_files/save_index", **vars(index)))


def withdrawn_until(dsp: Connection) -> dict[str, int]:
    """By state, the latest sequence whose files hold something of a withdrawn property."""
    return dict(run(dsp, statement("publishing/outputs/change_files/select_withdrawn")).fetchall())


def as_json(index: ChangeIndex, files: Iterable[ChangeFile]) -> bytes:
    """One line for each file."""
    entries = (
        {name: getattr(file, name) for name in _PUBLIC}
        | {"generated_at": f"{file.generated_at:%Y-%m-%dT%H:%M:%SZ}"}
        for file in files
    )
    lines = ",".join("\n" + json.dumps(entry, separators=(",", ":")) for entry in entries)
    numbers = f'"sequence":{index.sequence},"oldest_sequence":{index.oldest_sequence}'
    return f'{{"version":1,{numbers},\n"files":[{lines}\n]}}\n'.encode()


def sequence_in_bucket(bucket: Bucket, index: ChangeIndex) -> int:
    """What consumers have been told. It is ahead of dsp-db's after a restore."""
    text = BytesIO()
    bucket.download(index.key, text)
    try:
        return int(json.loads(text.getvalue())["sequence"])
    except (ValueError, KeyError, TypeError):
        return 0


def publish(dsp: Connection, bucket: Bucket, state: str, scratch: Path) -> None:
    """Makes the state's folder equal to the record. Needs the lock on the state's own files."""
    if not (index := read_indexes(dsp).get(state)):
        return
    files, objects = read_files(dsp, state), dict(bucket.list(index.folder))
    wanted, etag = {file.key for file in files}, index.etag
    if index.signature:
        wanted.add(index.key)
        if index.key not in objects or objects[index.key].etag != etag:
            path = scratch / "index.json"
            path.write_bytes(as_json(index, files))
            etag = bucket.upload(path, index.key, "application/json", {}).etag
    # The index goes first, so that it never lists a file that is gone.
    for key in sorted(objects.keys() - wanted, key=lambda key: key != index.key):
        bucket.delete(key)
    etag = etag if index.signature else ""
    if etag != index.etag:
        save(dsp, replace(index, etag=etag))


def close(dsp: Connection, state: str) -> None:
    """Gives up a state's change files, for `publish` to delete. Its numbers go on from here."""
    if (index := read_indexes(dsp).get(state)) and index.signature:
        with dsp.transaction():
            save(dsp, ChangeIndex(state, index.sequence, index.sequence))
            run(dsp, fragment("DELETE FROM dsp_pipeline.published_rows WHERE state = {}", state))


def unsound_states(dsp: Connection, bucket: Bucket, audited: Iterable[str]) -> set[str]:
    """Those whose folder is not as it should be. Only the `audited` ones are listed."""
    if not (indexes := read_indexes(dsp)):
        return set()
    found = {*withdrawn_until(dsp), *(state for state in indexes if indexes[state].etag is None)}
    for index in (indexes[state] for state in audited if state in indexes):
        expected = {file.key: file.etag for file in read_files(dsp, index.state)}
        expected |= {index.key: index.etag} if index.etag else {}
        if expected != {key: stored.etag for key, stored in bucket.list(index.folder)}:
            found.add(index.state)
    return found
