"""A state's index of change files, on dsp-db and as `index.json`."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from psycopg.sql import SQL

from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.publishing.ledger import Entry

#: The output's name.
CHANGES = "changes"
_INDEX_NAME = "index.json"


@dataclass(frozen=True)
class ChangeIndex:
    state: str
    sequence: int = 0
    #: A full file at this sequence, or a later one, can be brought up to date.
    oldest_sequence: int = 0
    #: The signature of the themes that the numbers are about. It is None while the index is closed.
    signature: str | None = None
    #: Sequences can be compared only within one series. A new one begins after a restore.
    series: str | None = None


def folder(state: str) -> str:
    # Dots alone would make a path that leaves the folder.
    name = quote(state, safe="") if state.strip(".") else "%2E" * len(state)
    return f"changes/{name}/"


def index_key(state: str) -> str:
    return folder(state) + _INDEX_NAME


def file_key(state: str, sequence: int, name: str) -> str:
    return f"{folder(state)}{sequence:09}/{name}"


def sequence_of(file: Entry) -> int:
    return int(file.key.split("/")[-2])


def change_files(entries: Iterable[Entry]) -> list[Entry]:
    """Leaves out the index, and sorts the rest by their sequence."""
    files = [entry for entry in entries if entry.key != index_key(entry.territory_id)]
    return sorted(files, key=lambda file: file.key)


def read(dsp: Connection, state: str) -> ChangeIndex:
    query = "SELECT * FROM dsp_pipeline.change_index WHERE state = {}"
    row = run(dsp, fragment(query, state)).fetchone()
    return ChangeIndex(*row) if row else ChangeIndex(state)


def open_states(dsp: Connection) -> list[str]:
    query = SQL("SELECT state FROM dsp_pipeline.change_index WHERE signature IS NOT NULL")
    return [state for (state,) in run(dsp, query)]


def save(dsp: Connection, index: ChangeIndex) -> None:
    run(dsp, statement("publishing/outputs/change_files/save_index", **vars(index)))


def close(dsp: Connection, state: str) -> None:
    """Gives up a state's change files. Its numbers go on from here if it gets any again."""
    index = read(dsp, state)
    if index.signature:
        with dsp.transaction():
            save(dsp, ChangeIndex(state, index.sequence, index.sequence, None, index.series))
            run(dsp, fragment("DELETE FROM dsp_pipeline.published_rows WHERE state = {}", state))


def withdrawn_until(dsp: Connection) -> dict[str, int]:
    """Gives each state's latest sequence whose files hold something of a withdrawn property."""
    return dict(run(dsp, statement("publishing/outputs/change_files/select_withdrawn")).fetchall())


def as_json(index: ChangeIndex, rows: dict[str, int], files: Iterable[Entry]) -> bytes:
    """Writes one line for each file."""
    lines = ",".join("\n" + json.dumps(_described(file), separators=(",", ":")) for file in files)
    numbers = f'"sequence":{index.sequence},"oldest_sequence":{index.oldest_sequence}'
    head = f'"version":1,"series":"{index.series}",{numbers},\n"rows":{json.dumps(rows)}'
    return f'{{{head},\n"files":[{lines}\n]}}\n'.encode()


def _described(file: Entry) -> dict[str, object]:
    return {
        "sequence": sequence_of(file),
        "theme": file.theme,
        "format": file.details["format"],
        "key": file.key,
        "rows": file.rows,
        "bytes": file.bytes,
        "sha256": file.sha256,
        "generated_at": f"{file.generated_at:%Y-%m-%dT%H:%M:%SZ}",
    }
