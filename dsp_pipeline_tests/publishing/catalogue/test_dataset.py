"""The national dataset, read with other programs than the one that writes it."""

import json
import re
from contextlib import chdir

import duckdb
import geopandas
import pytest
from pyarrow import parquet

from dsp_pipeline_tests.processes import PROJECT
from dsp_pipeline_tests.programs import run_tool
from dsp_pipeline_tests.publishing.catalogue.site import copy_of_bucket, received
from dsp_pipeline_tests.world import square


def read_as_the_manual_says(folder, theme):
    """The rows by DuckDB's line, and by geopandas's."""
    manual = (PROJECT / "docs" / "catalogue.md").read_text().replace("area_of_interest", theme)
    [query] = re.findall(r'(?m)^duckdb -c "(SELECT \* .*)"$', manual)
    [script] = re.findall(r"(?s)```python\n(.*?)```", manual)
    with chdir(folder), duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        rows = database.sql(query).arrow().read_all().to_pylist()
        exec(script, variables := {})
        frame = variables["country"].astype(object)
        frame = frame.where(frame.notna(), None).to_dict("records")
    return [
        sorted((row["id"], row["territory_level_3_id"], str(row["level_2"])) for row in each)
        for each in (rows, frame)
    ]


@pytest.mark.slow
def test_manual_reads_every_row_once_with_its_territories_if_it_has_any(world):
    world.add_property("p5", None, shape=square(-60))
    world.add_reserve(2, "p5")
    world.migrate()
    world.export()

    folder = copy_of_bucket(world)
    properties = [("p1", "A1", "A"), ("p2", "A1", "A"), ("p3", "A2", "A"), ("p4", "B1", "B")]
    properties.append(("p5", None, "_"))
    reserves = [("1", "A1", "A"), ("2", None, "_")]
    assert read_as_the_manual_says(folder, "properties") == [properties] * 2
    assert read_as_the_manual_says(folder, "reserves") == [reserves] * 2
    assert world.verify(bucket=True) == []


def test_manual_keeps_the_leading_zero_of_a_state(tmp_path):
    for state in "01", "35":
        folder = tmp_path / "dataset" / "properties" / f"level_2={state}"
        folder.mkdir(parents=True)
        row = {"id": [f"p{state}"], "territory_level_3_id": [f"{state}001"]}
        frame = geopandas.GeoDataFrame(row, geometry=geopandas.points_from_xy([0], [0]), crs=4674)
        frame.to_parquet(folder / "data.parquet")

    rows = [("p01", "01001", "01"), ("p35", "35001", "35")]
    assert read_as_the_manual_says(tmp_path, "properties") == [rows] * 2


@pytest.mark.slow
def test_rows_follow_a_move_within_a_state_and_into_no_state(world):
    world.migrate()
    world.export()
    world.edit("property", "p1", municipality="A2")
    world.migrate()
    world.export()
    assert read_as_the_manual_says(copy_of_bucket(world), "reserves")[0] == [("1", "A2", "A")]

    for state, partition in (None, "_"), ("B", "B"):
        for target in world.geo, world.dsp:
            target.execute("UPDATE dsp.territory_level_3 SET parent_id = %s WHERE id = 'A2'", state)
        world.export(deep=True)

        rows = read_as_the_manual_says(copy_of_bucket(world), "reserves")
        assert rows == [[("1", "A2", partition)]] * 2


@pytest.mark.slow
def test_large_state_is_in_spatial_order_and_a_box_needs_few_row_groups(world):
    world.themes[0]["formats"] = ["csv"]
    world.config["execution-jobs"]["kpi-job"] = False
    # A grid of 510 by 500, whose ids say nothing of the place.
    world.source.execute(
        "INSERT INTO src.property (code, municipality, shape) SELECT md5(n::text), 'B1', ST_Expand("
        "ST_Point(-48 + n % 510 / 510.0, -21 + n / 510 / 510.0, 4674), 0.0005)"
        " FROM generate_series(0, 254999) AS n"
    )
    world.migrate()
    world.export()

    path = world.fetch("dataset/properties/level_2=B/data.parquet")
    described = parquet.read_metadata(path)
    groups = [described.row_group(i).to_dict() for i in range(described.num_row_groups)]
    assert [group["num_rows"] for group in groups] == [50_000] * 5 + [5001]
    assert {column["compression"] for group in groups for column in group["columns"]} == {"ZSTD"}
    boxes = [{c["path_in_schema"]: c["statistics"] for c in group["columns"]} for group in groups]
    in_corner = [b["bbox.xmin"]["min"] < -47.9 and b["bbox.ymin"]["min"] < -20.9 for b in boxes]
    assert sum(in_corner) == 1
    assert len(geopandas.read_parquet(path, bbox=(-48, -21, -47.901, -20.901))) == 51 * 51
    report = run_tool("geoparquet-validator", "check", "--json", path)
    assert '"fail"' not in json.dumps(json.loads(report)) and "spatial-order" in report
    assert len(received(world, "site/level-3/B1.outlines.js")["outlines"]["ids"]) == 255_001


@pytest.mark.slow
def test_columns_whose_names_clash_are_renamed_and_stac_says_how(world):
    odd = ["bbox", "level_2", "geometry", "territory_level_3_id"]
    for name in odd:
        world.source.execute(f"ALTER TABLE src.reserve ADD {name} text DEFAULT 'theirs'")
    world.layer_block["additional-columns"] = odd
    world.migrate()
    world.export()

    [row] = (
        parquet.ParquetFile(world.fetch("dataset/reserves/level_2=A/data.parquet"))
        .read()
        .to_pylist()
    )
    described = json.loads(world.read("stac/reserves/collection.json"))["table:columns"]
    assert sorted(it["name"] for it in described) == sorted(row.keys() - {"bbox"})
    assert (row["territory_level_3_id"], row["territory_level_3_id_2"]) == ("A1", "theirs")
