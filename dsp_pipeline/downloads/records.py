"""What dsp-db remembers of the bucket."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime

from psycopg.sql import Literal

from dsp_pipeline.downloads.keys import Territory, name_territories
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import Connection, run
from dsp_pipeline.services.sql import column_list, fragment, listed, statement
from dsp_pipeline.services.storage import Stored


@dataclass(frozen=True)
class Published:
    key: str
    level: int
    territory_id: str
    territory_name: str
    theme: str
    format: str
    rows: int
    bytes: int
    sha256: str
    etag: str
    crs: str | None
    extent: list[float] | None
    data_date: datetime | None
    generated_at: datetime
    notes: list[str]
    source_digest: str

    @property
    def stored(self) -> Stored:
        return Stored(self.bytes, self.etag)


_COLUMNS = column_list(field.name for field in fields(Published))


def read_territories(dsp: Connection) -> list[Territory]:
    """Level 2 before level 3, each by id."""
    return name_territories(run(dsp, statement("downloads/select_territories")))


def read_files(dsp: Connection, territories: Iterable[Territory]) -> dict[str, Published]:
    pairs = [(territory.level, territory.id) for territory in territories]
    query = statement(
        "downloads/select_files",
        columns=_COLUMNS,
        levels=[level for level, _ in pairs],
        ids=[id for _, id in pairs],
    )
    return {row.key: Published(*row) for row in run(dsp, query)}


def forget_files(dsp: Connection, keys: Sequence[str]) -> None:
    if keys:
        query = "DELETE FROM dsp_pipeline.published_file WHERE key = ANY ({}::text[])"
        run(dsp, fragment(query, list(keys)))


def save_files(dsp: Connection, files: Sequence[Published]) -> None:
    if files:
        forget_files(dsp, [file.key for file in files])
        rows = listed(fragment("({})", listed(map(Literal, astuple(file)))) for file in files)
        run(dsp, fragment("INSERT INTO dsp_pipeline.published_file ({}) VALUES {}", _COLUMNS, rows))


def complete(dsp: Connection, territory: Territory, signature: str) -> bool:
    """Clears the flag unless the row has changed since it was read; says whether it did."""
    query = statement(
        "downloads/complete_territory",
        table=dsp_table(f"territory_level_{territory.level}"),
        level=territory.level,
        id=territory.id,
        version=territory.version,
        signature=signature,
    )
    return run(dsp, query).rowcount == 1


def distrust(dsp: Connection, territories: Sequence[Territory]) -> None:
    """Makes them pending under any settings."""
    query = (
        "DELETE FROM dsp_pipeline.published_territory "
        "WHERE (level, id) IN (SELECT * FROM unnest({}::int[], {}::text[]))"
    )
    run(dsp, fragment(query, [t.level for t in territories], [t.id for t in territories]))
