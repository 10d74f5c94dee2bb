"""The post-export statement. It sees $1, the inference id; $2, the batch ids; and `exported`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Identifier

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.db.postgres import Connection, first_line, run
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.exporter.results import describe_results, results_server


@contextmanager
def _prepared(settings: ExporterSettings) -> Iterator[Connection]:
    with closing(results_server(settings).session()) as connection, connection.transaction():
        results = describe_results(connection, settings.converter)
        id_column = Identifier(results.id.name)
        batch_column = Identifier(results.batch.name)
        create = "CREATE TEMP TABLE exported ON COMMIT DROP AS SELECT {}, {} FROM {} LIMIT 0"
        text = SQL(settings.converter.post_export_sql or "")
        try:
            run(connection, fragment(create, id_column, batch_column, results.table))
            prepare = fragment("PREPARE hook (text, bigint[]) AS {}", text).as_bytes(connection)
            # Asking for binary results makes the server refuse a second statement.
            connection.execute(prepare, binary=True)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.InternalError) as error:
            raise ConfigError(
                f"converter.post-export-sql: the database says: {first_line(error)}. Write one "
                "statement; it may use $1 (the inference id), $2 (the batch ids) and the table "
                f"exported ({results.id.name}, {results.batch.name})."
            ) from None
        yield connection


def check_hook(settings: ExporterSettings) -> None:
    """Prepares the statement, so that a mistake in it is found before a long export."""
    with _prepared(settings):
        pass


def run_hook(settings: ExporterSettings, id: str, batch_ids: list[int], exported: Path) -> int:
    """Gives the number of rows that the statement touched."""
    with _prepared(settings) as connection, exported.open("rb") as file:
        with connection.cursor().copy("COPY exported FROM STDIN (FORMAT csv, HEADER)") as copy:
            while block := file.read(1 << 18):
                copy.write(block)
        connection.execute("ANALYZE exported")
        try:
            return run(connection, fragment("EXECUTE hook ({}, {})", id, batch_ids)).rowcount
        except psycopg.DatabaseError as error:
            raise ServiceError(
                f"The files are written, but converter.post-export-sql failed and changed nothing: "
                f"{first_line(error)}. Mend it and export again."
            ) from None
