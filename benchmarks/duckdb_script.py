"""The quickest script that publishes the same downloads, with DuckDB and boto3.

It reads each table once, holds it in memory, and uploads while it writes. It validates and records
nothing. It prints its seconds, without its start-up, and leaves the files in FOLDER.

    python -m benchmarks.duckdb_script publish FOLDER ADDRESS THEME...
    python -m benchmarks.duckdb_script upload FOLDER
"""

import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import boto3
import duckdb
from botocore.config import Config
from duckdb_extensions import import_extension

from dsp_pipeline.embedded.stack import BUCKET

_LEVELS = ("municipality", "state")
_PLACES = """
    CREATE TABLE place AS
    SELECT property.id, municipality.id AS municipality, municipality.parent_id AS state
    FROM geo.dsp.area_of_interest AS property
    JOIN geo.dsp.territory_level_3 AS municipality ON municipality.id = territory_level_3_id
"""
_ROWS = """
    CREATE OR REPLACE TABLE feature AS
    SELECT feature.*, municipality, state
    FROM geo.dsp.{theme} AS feature JOIN place ON place.id = feature.{link}
    ORDER BY state, municipality, feature.id
"""
_CSV = """
    COPY (SELECT * EXCLUDE (municipality, state) REPLACE (ST_AsText(geom) AS geom), {level}
          FROM feature)
    TO '{folder}' (FORMAT csv, PARTITION_BY ({level}))
"""
_GEOPACKAGE = """
    COPY (SELECT * EXCLUDE (municipality, state) FROM feature WHERE {level} = '{id}')
    TO '{path}' (FORMAT gdal, DRIVER 'GPKG', LAYER_CREATION_OPTIONS 'SPATIAL_INDEX=NO')
"""


def _connect(address: str) -> duckdb.DuckDBPyConnection:
    # GDAL then leaves out the journal and the waits for the disk, as it does for us.
    os.environ |= {"OGR_SQLITE_SYNCHRONOUS": "OFF", "OGR_SQLITE_JOURNAL": "OFF"}
    database = duckdb.connect(config={"partitioned_write_max_open_files": 10_000})
    for name in "spatial", "postgres_scanner":
        import_extension(name, con=database)
        database.load_extension(name)
    database.execute(f"ATTACH '{address}' AS geo (TYPE postgres, READ_ONLY)")
    return database


def _write_geopackage(
    database: duckdb.DuckDBPyConnection, level: str, folder: Path, id: str
) -> Path:
    path = folder / f"{level}={id}" / "data.gpkg"
    database.cursor().execute(_GEOPACKAGE.format(level=level, id=id, path=path))
    return path


def _write(database: duckdb.DuckDBPyConnection, themes: list[str], root: Path) -> Iterator[Path]:
    database.execute(_PLACES)
    for theme in themes:
        link = "id" if theme == "area_of_interest" else "area_of_interest_id"
        database.execute(_ROWS.format(theme=theme, link=link))
        for level in _LEVELS:
            folder = root / f"{theme}_{level}"
            database.execute(_CSV.format(level=level, folder=folder))
            yield from folder.rglob("*.csv")
            ids = [part.name.partition("=")[2] for part in folder.iterdir()]
            with ThreadPoolExecutor(2) as pool:
                yield from pool.map(partial(_write_geopackage, database, level, folder), ids)


def main(command: str, folder: str, address: str = "", *themes: str) -> None:
    root = Path(folder)
    client = boto3.client(
        "s3",
        endpoint_url=os.environ["DSP_OBJECT_STORAGE_ENDPOINT"],
        aws_access_key_id=os.environ["DSP_OBJECT_STORAGE_ACCESS_KEY"],
        aws_secret_access_key=os.environ["DSP_OBJECT_STORAGE_SECRET_KEY"],
        config=Config(
            s3={"payload_signing_enabled": False}, request_checksum_calculation="when_required"
        ),
    )

    def upload(path: Path) -> None:
        with path.open("rb") as body:
            client.put_object(Bucket=BUCKET, Key=f"{command}/{path.relative_to(root)}", Body=body)

    if command == "publish":
        files = _write(_connect(address), list(themes), root)
    else:
        files = root.rglob("data*")
    started = time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(upload, files))
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
