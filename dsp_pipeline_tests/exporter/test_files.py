"""What the exporter writes, and what it leaves out."""

import json
import struct
import zipfile

import pyproj
import pytest
import shapely

from dsp_pipeline.exporter import writers
from dsp_pipeline.formats import shapefile
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import before, crashing
from dsp_pipeline_tests.model import plot, uid

PARTS = ("cpg", "dbf", "prj", "shp", "shx")
BOW_TIE = (
    "SRID=5186;POLYGON((200000 500000,200010 500010,200010 500000,200000 500010,200000 500000))"
)
TWO = shapely.MultiPolygon([shapely.box(x, 5e5, x + 10, 5e5 + 10) for x in (2e5, 2e5 + 50)])


def test_layout_fields_and_order(model):
    model.add(3, "m2")
    model.add(2)
    values = {"probability": 0.875, "before_year": 2023, "after_year": 2024, "before_c": "산림"}
    model.add(1, before_p=0.1, after_c="건물", after_p=0.25, **values)
    model.add(4, batch_id=253)

    assert model.export().startswith(f"Exported 3 of 3 rows to {model.folder}: 19 files, 2 maps")

    assert set(model.files()) == {
        *(
            f"{stem}.{part}"
            for stem in ("merge/run1", "m1/m1", "m2/m2")
            for part in (*PARTS, "geojson")
        ),
        *("merge/run1.zip", "report.json", "exported_ids.csv"),
    }
    for extension in "shp", "geojson":
        assert model.numbers(f"merge/run1.{extension}") == [1, 2, 3]
        assert model.numbers(f"m1/m1.{extension}") == [1, 2]
        assert model.numbers(f"m2/m2.{extension}") == [3]
        row = model.rows(f"m1/m1.{extension}")[0][0]
        assert list(row.items()) == [
            *[("chnDtctId", uid(1)), ("mpqd_no", "m1"), ("chn_dtct_p", 0.875), ("cprs_yr", 2023)],
            *[("crtr_yr", 2024), ("bf_cls_cd", "산림"), ("bf_cls_pro", 0.1), ("af_cls_cd", "건물")],
            ("af_cls_pro", 0.25),
        ]
        assert type(row["cprs_yr"]) is int
    with zipfile.ZipFile(model.folder / "merge/run1.zip") as archive:
        members = {f"merge/{name}": archive.read(name) for name in archive.namelist()}
    assert members == {f"merge/run1.{p}": model.files()[f"merge/run1.{p}"] for p in PARTS}
    assert pyproj.CRS(members["merge/run1.prj"].decode()).to_epsg() == 5186
    steps = model.report()["steps"]
    assert list(steps) == ["check", "files", "upload", "geoserver", "post_export_sql"]
    assert all(step["seconds"] >= 0 for step in steps.values())


def test_geojson_is_wgs_84_unless_the_native_crs_is_asked_for(model):
    model.add(1, geometry=plot(200_000, 600_000))

    model.export()
    # The origin of EPSG:5186.
    assert model.rows("m1/m1.geojson")[0][1].bounds[:2] == pytest.approx((127, 38), abs=1e-8)
    assert "crs" not in json.loads(model.files()["m1/m1.geojson"])

    model.export("--converter.geojson-crs=native")
    assert model.rows("m1/m1.geojson")[0][1].bounds == (200_000, 600_000, 200_010, 600_010)
    assert json.loads(model.files()["m1/m1.geojson"])["crs"]["properties"]["name"].endswith("5186")


@pytest.mark.parametrize(
    ("setting", "areas"), [("all", [200, 100]), ("first", [100, 100]), ("explode", [100] * 3)]
)
def test_multipolygon_keeps_every_part_unless_told_otherwise(model, setting, areas):
    model.add(1, geometry=f"SRID=5186;{TWO.wkt}")
    model.add(2)

    model.export(f"--converter.multipolygon={setting}", "--converter.geojson-crs=native")

    for name in "merge/run1.shp", "m1/m1.shp", "merge/run1.geojson", "m1/m1.geojson":
        assert [shape.area for _, shape in model.rows(name)] == areas
    assert bool(model.report()["notes"]) == (setting == "first")
    assert len(model.files()["exported_ids.csv"].splitlines()) == 3


def test_rows_left_out_are_counted_by_reason_listed_and_limited(model):
    model.add(1, geometry=plot(529_995, 987_995))
    model.add(2, geometry=plot(529_996))
    model.add(3, geometry=BOW_TIE)
    model.add(4, geometry=plot(srid=5179))
    model.add(5, "only bad rows", geometry=None)
    model.add(6, geometry="SRID=5186;POLYGON EMPTY")
    model.add(3)

    model.export("--converter.batch.skip-limit=5")

    assert model.numbers("merge/run1.shp") == model.numbers("m1/m1.geojson") == [1, 3]
    expected = {
        "invalid": {"count": 1, "ids": [uid(3)]},
        "no_geometry": {"count": 2, "ids": [uid(5), uid(6)]},
        "out_of_bounds": {"count": 1, "ids": [uid(2)]},
        "wrong_srid": {"count": 1, "ids": [uid(4)]},
    }
    assert model.report()["left_out"] == expected
    earlier = model.files()

    code, _, errors = model.call("--batch", "--converter.batch.skip-limit=4")

    assert code == 1
    assert "5 of 7 rows would be left out (1 invalid, 2 no_geometry, 1 out_of_bounds" in errors
    assert model.files() == earlier
    assert json.loads((model.base / "run1.failed.json").read_text())["left_out"] == expected


def test_another_geometry_type_fails_before_a_file_is_written(model):
    model.add(1)
    model.add(2, geometry="SRID=5186;POINT(200000 500000)")

    code, _, errors = model.call("--batch")

    assert code == 1
    assert "1 Point" in errors
    assert not model.folder.exists()


def test_batch_with_no_rows_is_named(model):
    model.add(1)

    assert "Batch 25 has no rows." in model.call("--batch", "--converter.batch-ids=25,252")[2]
    assert model.call("--batch", "--converter.batch-ids=25")[0] == 1


def test_map_id_is_data_never_a_path(model):
    folders = {
        "merge": "%6Derge",
        "report.json": "%72eport.json",
        "../up": "%2E.%2Fup",
        "..": "%2E%2E",
        None: "%NULL",
        "%NULL": "%25NULL",
        "": "%EMPTY",
        "서울 1": "서울%201",
        "a.zip": "a.zip",
        "x'; --*": "x%27%3B%20--%2A",
    }
    for number, map_id in enumerate([*folders, "가" * 80, "가" * 81]):
        model.add(number, map_id)

    model.export()

    written = {entry["map_id"]: entry["folder"] for entry in model.report()["maps"]}
    assert folders.items() <= written.items()
    for number, name in enumerate(map(written.get, [*folders, "가" * 80, "가" * 81])):
        assert model.numbers(f"{name}/{name}.geojson") == [number]
        assert (model.folder / name / f"{name}.shp").exists()
    assert len(model.numbers("merge/run1.shp")) == 12
    assert {path.name for path in model.base.iterdir()} == {"run1", ".run1.lock"}


def test_long_korean_text_is_cut_between_characters_and_reported(model):
    model.add(1, before_c="가" * 100)

    model.export()

    assert model.rows("m1/m1.shp")[0][0]["bf_cls_cd"] == "가" * 84
    assert model.rows("m1/m1.geojson")[0][0]["bf_cls_cd"] == "가" * 100
    assert model.report()["notes"] == ["bf_cls_cd: cut at 254 bytes (1 row)"]


def test_shapefile_past_its_size_limit_is_split(model, monkeypatch):
    monkeypatch.setattr(shapefile, "MAX_PART_BYTES", 12_000)
    for number in range(150):
        model.add(number)

    model.export()

    for folder in "merge", "m1":
        parts = sorted((model.folder / folder).glob("*.shp"), key=lambda p: (len(p.name), p.name))
        assert len(parts) > 1
        assert [n for part in parts for n in model.numbers(part)] == list(range(150))
        assert max(f.stat().st_size for f in (model.folder / folder).glob("*_part*")) <= 12_000


def test_merged_shapefile_joined_from_the_maps_has_the_bytes_that_gdal_would_write(model):
    for number in range(12):
        shape = plot(200_000 + 70 * (number % 5), 500_000 - 90 * (number % 7))
        text = {"before_c": "산림" * number**2, "after_c": "\x1a" * number or None}
        model.add(number, f"m{number % 4}", geometry=shape, probability=-(10.0**number), **text)
    model.export()
    joined = model.files()

    assert model.call("--converter.mode=MERGED")[0] == 0

    for name in (f"merge/run1.{part}" for part in PARTS):
        assert joined[name] == model.files()[name], name
    table = joined["merge/run1.dbf"]
    rows, header_bytes, record_bytes = struct.unpack_from("<IHH", table, 4)
    assert (rows, table[header_bytes + rows * record_bytes :]) == (12, b"\x1a")


def test_all_outputs_come_from_one_snapshot(model):
    model.add(1)

    def write_meanwhile():
        model.add(2)
        model.database.execute("UPDATE inference_results_testing SET map_id = 'moved'")

    with before(writers.ExportFiles, "write", write_meanwhile):
        model.export()

    for name in "merge/run1.shp", "merge/run1.geojson", "m1/m1.shp", "m1/m1.geojson":
        assert model.numbers(name) == [1]


@pytest.mark.parametrize("step", ["_write_geojson", "_write_shapefiles", "_zip", "_write_ids"])
@pytest.mark.slow_after_first
def test_folder_is_replaced_whole_or_not_at_all(model, step):
    model.add(1, "old")
    model.export()
    earlier = model.files()
    model.database.execute("UPDATE inference_results_testing SET map_id = 'new'")

    with crashing(writers.ExportFiles, step):
        model.export()
    assert model.files() == earlier

    model.export()
    assert {path.name for path in model.folder.iterdir() if path.is_dir()} == {"merge", "new"}


def test_folder_set_aside_by_a_killed_export_comes_back(model):
    model.add(1)
    model.export()
    earlier = model.files()
    model.folder.rename(model.base / ".run1.old")
    (model.base / ".run1.new").mkdir()

    assert model.call("--batch", "--converter.batch-ids=9")[0] == 1

    assert model.files() == earlier


def test_folder_with_someone_elses_file_is_not_replaced(model):
    model.add(1)
    model.folder.mkdir(parents=True)
    (model.folder / "notes.docx").write_text("mine")

    code, _, errors = model.call("--batch")

    assert (code, model.files()) == (1, {"notes.docx": b"mine"})
    assert "notes.docx" in errors


def test_second_export_of_an_inference_stops_while_the_first_runs(model):
    model.add(1)
    second = []

    with before(writers.ExportFiles, "write", lambda: second.append(model.call("--batch"))):
        model.export()

    assert second[0][0] == 1
    assert "Another export of run1 is running" in second[0][2]


def test_korean_districts_read_back_from_every_output(model, data_folder):
    import geopandas

    districts = geopandas.read_file(data_folder / "korea_admin_5186.gpkg", layer="eupmyeondong")
    for number, row in enumerate(districts.itertuples()):
        shape = f"SRID=5186;{row.geometry.wkb_hex}"
        values = {"before_c": row.name, "after_c": row.name_eng, "probability": number / 1000}
        model.add(number, row.parent_code, geometry=shape, **values)
    centres = districts.centroid
    inside = centres.x.between(125_000, 530_000) & centres.y.between(-600_000, 988_000)
    valid = districts.is_valid

    model.export()

    left_out = {reason: rows["ids"] for reason, rows in model.report()["left_out"].items()}
    assert len(left_out["invalid"]) == 9
    assert left_out == {
        "invalid": [uid(n) for n in districts.index[~valid]],
        "out_of_bounds": [uid(n) for n in districts.index[valid & ~inside]],
    }
    kept = districts[valid & inside]
    with zipfile.ZipFile(model.folder / "merge/run1.zip") as archive:
        archive.extractall(model.base / "unzipped")
    stems = {model.base / "unzipped/run1": kept, model.folder / "merge/run1": kept}
    stems |= {model.folder / code / code: rows for code, rows in kept.groupby("parent_code")}
    for stem, expected in stems.items():
        for path in filter(lambda p: p.exists(), map(stem.with_suffix, (".shp", ".geojson"))):
            shapes = expected.geometry if path.suffix == ".shp" else expected.to_crs(4326).geometry
            found = {row["chnDtctId"]: (row, shape) for row, shape in readers.read(path)}
            assert set(found) == set(map(uid, expected.index)), path
            for number, district in expected.iterrows():
                row, shape = found[uid(number)]
                assert [
                    row[key] for key in ("mpqd_no", "bf_cls_cd", "af_cls_cd", "chn_dtct_p")
                ] == [
                    *district[["parent_code", "name", "name_eng"]],
                    number / 1000,
                ]
                if path.suffix == ".shp":
                    assert readers.rings(shape) == readers.rings(shapes[number])
                else:
                    theirs = shapely.multipolygons(shapely.get_parts(shapes[number]))
                    assert shape.normalize().equals_exact(theirs.normalize(), 1e-9)
    assert len(model.files()) == 2 + 7 + 6 * kept.parent_code.nunique()
