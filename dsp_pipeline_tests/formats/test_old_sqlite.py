"""A GeoPackage is written with what every SQLite has."""

import sqlite3
from functools import partial


class Before336(sqlite3.Connection):
    """Python leaves these two out where SQLite is older than 3.36."""

    serialize = deserialize = None


def test_small_geopackage_is_written_without_serialization(sample, monkeypatch):
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Before336))
    sample.create("size float8")
    sample.add(id="a", size=1.5)

    sample.publish(["gpkg"])

    assert sample.rows("gpkg")["a"]["size"] == 1.5
    assert sample.shapes("gpkg")["a"].wkt == "POINT (-49.5 -20.5)"
