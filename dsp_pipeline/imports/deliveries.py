"""The records of deliveries. A delivery is a file or service with its layers, name and date."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from psycopg.sql import SQL, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.db.introspection import table_columns, table_exists
from dsp_pipeline.db.postgres import Connection, run, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import names
from dsp_pipeline.imports.options import LAYER, SCHEMA, WHERE

_TABLE = Identifier("dsp_import", "delivery")
_ARCHIVE = re.compile(r"(?i).*?\.(zip|kmz|gdb)(?=/)")
_SET_ASIDE = Identifier("dsp_import", "set_aside")


class DeliveredLayer(NamedTuple):
    table: str
    #: Its rows have this value in `import_file`.
    origin: str
    #: This is a digest of the files that it came with, or their path if they were never digested.
    digest: str = ""


@dataclass(eq=False)
class Delivery:
    name: str
    as_of: date | None = None
    imported_at: datetime | None = None
    layers: list[DeliveredLayer] = field(default_factory=list)
    #: These are the digests of the files that it had before.
    superseded: list[str] = field(default_factory=list)
    properties_table: str | None = None
    properties_key: str | None = None

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(layer.table for layer in self.layers))

    def origins(self, table: str) -> list[str]:
        return [layer.origin for layer in self.layers if layer.table == table]


def file_of(origin: str) -> str:
    """Returns an origin without its layer and its condition."""
    return origin.partition(WHERE)[0].partition(LAYER)[0]


def outermost_file(origin: str) -> str:
    """Returns the zip that an origin lies in, or else its own file."""
    archive = _ARCHIVE.match(origin)
    return archive[0] if archive else file_of(origin)


def new_name(path: str, taken: Collection[str]) -> str:
    """Names a delivery after its first file, without any date in that file's name."""
    stem = names.plain_name(PurePosixPath(path.rpartition(LAYER)[2]).stem)
    name = wanted = names.undated(stem) or stem
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def existing_tables(source: Connection) -> list[str]:
    query = "SELECT tablename::text FROM pg_tables WHERE schemaname = {} ORDER BY 1"
    return values(source, fragment(query, SCHEMA))


def files_of(source: Connection, name: str) -> list[str]:
    table = Identifier(SCHEMA, name)
    if names.FILE not in table_columns(source, table):
        return []
    return values(source, fragment("SELECT DISTINCT import_file FROM {}", table))


def set_up(source: Connection) -> None:
    """Creates the records. Each file that has been imported without them becomes a delivery."""
    if table_exists(source, _TABLE):
        return
    run(source, statement("imports/create_deliveries"))
    by_file = defaultdict(list)
    for table in existing_tables(source):
        for origin in sorted(files_of(source, table)):
            path, condition = outermost_file(origin), origin.partition(WHERE)[2]
            by_file[path, condition].append(DeliveredLayer(table, origin, path))
    taken = set[str]()
    for (path, _), layers in by_file.items():
        taken.add(name := new_name(path, taken))
        save(source, Delivery(name, layers=layers))


def read_all(source: Connection) -> list[Delivery]:
    """Reads the deliveries, leaving out the layers of tables that someone has dropped."""
    tables = set(existing_tables(source))
    found = []
    for row in run(source, SQL("SELECT * FROM dsp_import.delivery ORDER BY name")):
        layers = [DeliveredLayer(*layer) for layer in row.layers if layer[0] in tables]
        if layers:
            found.append(Delivery(**row._asdict() | {"layers": layers}))
    return found


def save(source: Connection, delivery: Delivery) -> None:
    parts = vars(delivery) | {"layers": json.dumps(delivery.layers)}
    del parts["imported_at"]
    run(source, statement("imports/save_delivery", **parts))


def delete_record(source: Connection, name: str) -> None:
    run(source, fragment("DELETE FROM {} WHERE name = {}", _TABLE, name))


def count_rows(source: Connection, table: str, origins: Iterable[str]) -> int:
    query = "SELECT count(*) FROM {} WHERE import_file = ANY ({}::text[])"
    return int(value(source, fragment(query, Identifier(SCHEMA, table), list(origins))))


def forget_set_aside(source: Connection, table: str, origins: Iterable[str]) -> None:
    query = "DELETE FROM {} WHERE table_name = {} AND import_file = ANY ({}::text[])"
    run(source, fragment(query, _SET_ASIDE, table, list(origins)))


def delete_rows(source: Connection, table: str, origins: list[str]) -> int:
    forget_set_aside(source, table, origins)
    query = "DELETE FROM {} WHERE import_file = ANY ({}::text[])"
    return run(source, fragment(query, Identifier(SCHEMA, table), origins)).rowcount


def forget(source: Connection, name: str) -> dict[str, int]:
    """Deletes a delivery with its rows, and counts those of each table."""
    known = {delivery.name: delivery for delivery in read_all(source)}
    if not (delivery := known.get(name)):
        hint = nearest(name, known) or " `dsp import --list` shows them."
        raise ConfigError(f"--forget: there is no delivery {name!r}.{hint}")
    delete_record(source, name)
    return {it: delete_rows(source, it, delivery.origins(it)) for it in delivery.tables}
