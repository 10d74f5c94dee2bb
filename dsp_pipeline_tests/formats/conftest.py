import json

import pytest

from dsp_pipeline_tests import readers
from dsp_pipeline_tests.world import theme

ALL_FORMATS = ("csv", "gpkg", "shp", "geojson", "parquet")


class Exported:
    """Publishes dsp.sample, which a test creates on geo-target, and reads São Paulo's files."""

    def __init__(self, world):
        self.world = world
        world.migrate()

    def create(self, columns, geometry="geometry(Geometry, 4674)", key="id"):
        self.world.geo.execute(
            f"SET ROLE writer; CREATE TABLE dsp.sample (id text, place text DEFAULT 'A1', "
            f"{columns}, geom {geometry}, PRIMARY KEY ({key})); RESET ROLE"
        )

    def add(self, **row):
        self.world.geo.insert("dsp.sample", **{"geom": "POINT(-49.5 -20.5)"} | row)

    def publish(self, formats=ALL_FORMATS, code="sample"):
        by_place = {"territoryFilter": {"strategy": "DIRECT", "level3Field": "place"}}
        self.code, self.world.themes = code, [theme(code, "sample", formats) | by_place]
        self.world.export("A")

    def key(self, format):
        return f"{format}/level-2/sao-paulo_{self.code}.{format.replace('shp', 'zip')}"

    def path(self, format):
        return self.world.fetch(self.key(format))

    def rows(self, format):
        return {row["id"]: row for row, _ in readers.read(self.path(format))}

    def shapes(self, format):
        return {row["id"]: shape for row, shape in readers.read(self.path(format))}

    def entry(self, format):
        files = json.loads(self.world.read("manifest.json"))["files"]
        return next(file for file in files if file["key"] == self.key(format))


@pytest.fixture
def sample(world):
    return Exported(world)
