"""Rows that are read once for all formats give the same files as a read for each."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest
from psycopg.sql import SQL

from dsp_pipeline.db.snapshot import Snapshot, open_snapshot
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.publishing import steps
from dsp_pipeline_tests.waiting import wait_for

SHARING = ["csv", "gpkg", "geojson", "parquet"]


@pytest.fixture
def awkward(sample):
    sample.create('"a ""b""" text, n numeric, yes bool, raw bytea, words tsvector, day date')
    shapes = [
        "POINT(-49.123456789012345 -20.5)",
        "LINESTRING(-49.5 -20.5,-49.1 -20.000000000000004)",
        "MULTIPOLYGON(((-49.9 -20.9,-49 -20.9,-49 -20,-49.9 -20.9)))",
        "MULTIPOINT(-49.5 -20.5)",
    ]
    texts = ['say "no", twice', "two\r\nlines", "=1+1", ""]
    for id, (shape, text) in enumerate(zip(shapes, texts, strict=True)):
        sample.add(id=id, geom=shape, **{'a "b"': text})
    sample.add(id="é", n="0.12345678901234567890", yes=True, raw=b"\0", words="", day="2020-02-29")
    return sample


def contents(sample):
    with closing(sqlite3.connect(sample.path("gpkg"))) as package:
        tables = ["sample", "gpkg_contents", "gpkg_ogr_contents", "gpkg_geometry_columns"]
        stored = [package.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
    files = [sample.path(format).read_bytes() for format in ("csv", "geojson", "parquet")]
    return stored, files, [sample.entry(format)["notes"] for format in SHARING]


def test_one_read_gives_the_same_files_as_one_for_each_format(awkward):
    awkward.publish(SHARING)
    apart = contents(awkward)
    assert len(apart[0][0]) == 5 and apart[2][1] == ["n: rounded to the nearest double (1 row)"]
    awkward.world.dsp.execute("DELETE FROM dsp_pipeline.ledger WHERE output = 'downloads'")

    with patch.object(steps, "MANY_MUNICIPALITIES", 1), patch.object(Snapshot, "arrow", None):
        awkward.publish(SHARING)

    assert contents(awkward) == apart


def test_value_that_one_format_fails_on_costs_no_other_its_file(sample):
    sample.create("note text")
    sample.add(id="surface", geom="POLYHEDRALSURFACE(((0 0,0 1,1 1,0 0)))")

    with pytest.raises(ServiceError, match=r"sample\.geojson"):
        sample.publish(["csv", "geojson"])

    assert [row["id"] for row in sample.world.read_csv(sample.key("csv"))] == ["surface"]


def test_reads_that_are_given_up_leave_no_connection_open(world):
    world.migrate()
    server = Databases(world.settings()).server("geo-target")
    ours = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    with open_snapshot(server, tables=()) as snapshot:
        for _ in range(10):
            next(snapshot.arrow(SQL("SELECT repeat('x', 1000) FROM generate_series(1, 5000)")))

        # The test's own, the snapshot's, and the one that is still being read.
        wait_for(lambda: world.geo.value(ours) == 3)
