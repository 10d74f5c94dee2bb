"""Follows the recipes of docs/development.md."""

import json
import re

import pytest
from psycopg.sql import SQL
from pydantic import ValidationError

from dsp_pipeline.config import publisher
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.publishing import outputs
from dsp_pipeline_tests.processes import PROJECT


def recipe(heading):
    """Returns the first block of Python under a heading."""
    page = (PROJECT / "docs/development.md").read_text()
    return re.search(rf"(?s)## {heading}\n.*?```python\n(.*?)```", page)[1]


def counts(world):
    keys = [key for key in world.keys() if key.startswith("counts/")]
    return {key: json.loads(world.read(key)) for key in keys}


@pytest.mark.slow
def test_new_output_is_published_kept_current_verified_repaired_and_removed(migrated, monkeypatch):
    world, module = migrated, {}
    world.export()
    exec(recipe("Adding an output"), module)

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "ALL", [*outputs.ALL, module["Counts"]])
        world.export()
        expected = {
            "counts/level-2/A.json": {"properties": 2},
            "counts/level-2/B.json": {"properties": 1},
            "counts/level-3/A1.json": {"properties": 1},
            "counts/level-3/A2.json": {"properties": 1},
            "counts/level-3/B1.json": {"properties": 1},
        }
        assert counts(world) == expected

        world.add_property("b2", "B1")
        world.migrate()
        assert world.export().counts["counts"].uploaded == 2
        expected["counts/level-2/B.json"] = expected["counts/level-3/B1.json"] = {"properties": 2}
        assert counts(world) == expected
        assert world.verify(bucket=True) == []

        world.s3.delete_object(Bucket=world.bucket, Key="counts/level-3/A1.json")
        world.s3.put_object(Bucket=world.bucket, Key="counts/level-2/B.json", Body=b"{}")
        assert sorted(world.verify(bucket=True)) == [
            ("bucket", "counts", "A", "missing", ["counts/level-3/A1.json"]),
            ("bucket", "counts", "B", "different", ["counts/level-2/B.json"]),
        ]
        world.export()
        assert counts(world) == expected

    world.export()
    assert counts(world) == {}
    assert world.verify(bucket=True) == []


def test_new_reject_reason_sets_a_row_aside(world, monkeypatch):
    body = re.sub(r"(?m)^", "    ", recipe("Adding a reject reason"))
    module = {"SQL": SQL, "existing": rejects._reject_reasons}
    exec(f"def reasons(table, parents):\n    yield from existing(table, parents)\n{body}", module)
    monkeypatch.setattr(rejects, "_reject_reasons", module["reasons"])
    world.add_property("plain")
    world.add_property("dense")
    world.source.execute(
        "UPDATE src.property SET shape = ST_Segmentize(shape, 0.0000003) WHERE code = 'dense'"
    )

    world.migrate()

    assert world.rejects() == {("area_of_interest", "dense", "too_many_points")}


def test_new_language_is_one_file(tmp_path, monkeypatch):
    english = (publisher.TEXTS / "en.yaml").read_text("utf-8")
    (tmp_path / "en.yaml").write_text(english, "utf-8")
    spanish = english.replace("[english]", "[spanish, español]").replace(
        "Land registry", "Catastro"
    )
    (tmp_path / "es.yaml").write_text(spanish, "utf-8")
    monkeypatch.setattr(publisher, "TEXTS", tmp_path)

    for written in "es", "es-AR", "Español":
        assert publisher.PublisherBlock(language=written).language == "es"
    assert publisher.language_texts("es")["title"] == "Catastro"
    with pytest.raises(ValidationError, match="Use en or es"):
        publisher.PublisherBlock(language="fr")
