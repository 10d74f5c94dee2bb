"""A table of model results in a world's source database, and the exporter pointed at it."""

import json
from uuid import UUID

from dsp_pipeline.cli import exporter
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.world import PASSWORD, square


def uid(number):
    return str(UUID(int=number))


def plot(x=200_000, y=500_000, side=10, srid=5186):
    return square(x, y, side, srid)


class Model:
    def __init__(self, world):
        self.world, self.database, self.base = world, world.source, world.folder / "out"
        self.folder = self.base / "run1"
        self.database.execute(
            "CREATE TABLE inference_results_testing (uid uuid, batch_id bigint, map_id varchar, "
            "probability float8, before_year bigint, after_year int, before_c text, "
            "before_p float4, after_c text, after_p numeric, geometry geometry, exported_as text);"
            "GRANT ALL ON inference_results_testing TO writer"
        )
        self.converter = {
            "inference-id": "run1",
            "batch-ids": [252],
            "output-base-dir": str(self.base),
        }
        world.config["converter"] = self.converter
        world.environment |= {
            "SPRING_DATASOURCE_URL": world.environment["SPRING_DATASOURCE_SOURCE_URL"],
            "SPRING_DATASOURCE_USERNAME": "writer",
            "SPRING_DATASOURCE_PASSWORD": PASSWORD,
        }
        keys = [key for key in world.environment if key.startswith("DSP_OBJECT_")]
        #: Put these back into the environment to have the files uploaded.
        self.storage = {key: world.environment.pop(key) for key in keys}

    def add(self, number, map_id="m1", **more):
        row = {"uid": uid(number), "batch_id": 252, "map_id": map_id, "geometry": plot()}
        self.database.insert("inference_results_testing", **row | more)

    def call(self, *arguments):
        return self.world.call(*arguments, main=exporter.main)

    def export(self, *arguments, code=0):
        status, output, errors = self.call("--batch", *arguments)
        assert status == code, errors
        return output

    def files(self):
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    def rows(self, name):
        return readers.read((self.folder / name).resolve())

    def numbers(self, name):
        return [UUID(row["chnDtctId"]).int for row, _ in self.rows(name)]

    def report(self):
        return json.loads((self.folder / "report.json").read_text(encoding="utf-8"))
