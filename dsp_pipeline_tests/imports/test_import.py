import json

import geopandas
import pytest
from shapely import box

from dsp_pipeline_tests.imports.files import plots, ring, write_geojson, write_shapefile, zip_up


def test_nested_zip_lands_with_exact_values_a_key_and_dates(world, load):
    shp = write_shapefile(world.folder / "AREA_IMOVEL.shp", plots("Inês", "Jaú'; --"))
    (world.folder / "._AREA_IMOVEL.shp").write_text("left by macOS")
    inner = zip_up(world.folder / "inner.ZIP", shp.parent.glob("*AREA_IMOVEL.*"), "data/")
    outer = zip_up(world.folder / "SHAPE (1).zip", [inner])

    assert load(outer) == [["imported.area_imovel", "cod_imovel", "2", "2", "0", "0"]]

    rows = world.source.rows(
        "SELECT cod_imovel, nom, area, ST_SRID(geom), ST_AsGeoJSON(geom, 17, 0), "
        "import_created_at <= now(), import_updated_at FROM imported.area_imovel ORDER BY 1"
    )
    assert [(*row[:4], *row[5:]) for row in rows] == [
        ("SP-I", "Inês", 1.5, 4674, True, None),
        ("SP-J", "Jaú'; --", 1.5, 4674, True, None),
    ]
    assert json.loads(rows[1][4])["coordinates"] == [list(map(list, ring(-49.25)))]


def test_second_import_writes_only_what_changed_and_spares_other_files(world, load):
    shp, rows = world.folder / "a/plots.shp", plots("Ana", "Bia", "Caio", "Davi")
    load(write_shapefile(shp, rows[:3]), write_shapefile(world.folder / "b/plots.shp", rows[3:]))
    versions = "SELECT cod_imovel, xmin::text, import_updated_at IS NULL FROM imported.plots"
    before = set(world.source.rows(versions))
    assert load(shp)[0][2:] == ["3", "0", "0", "0"]
    assert set(world.source.rows(versions)) == before

    rows[1]["shape"] = ring(-49.25 + 1e-12)
    write_shapefile(shp, [*rows[:2], *plots("Eva")])
    assert load(shp)[0][2:] == ["3", "1", "1", "1"]

    after = set(world.source.rows(versions))
    assert {id for id, *_ in before & after} == {"SP-A", "SP-D"}
    assert {(id, fresh) for id, _, fresh in after - before} == {("SP-B", False), ("SP-E", True)}
    assert "keeps 1 rows of other files" in load.errors


def test_file_overwrites_another_only_when_told_to_replace_it(world, load):
    load(write_shapefile(world.folder / "a/plots.shp", plots("Ana", "Bia")))
    load(write_shapefile(world.folder / "b/plots.shp", plots("Davi")))
    newer = write_shapefile(world.folder / "c/plots.shp", plots("Abel"))

    assert "holds 1 of the 2 values of cod_imovel that the delivery plots" in load(newer, code=2)
    load(newer, "--replace")

    assert world.source.column("SELECT nom FROM imported.plots ORDER BY 1") == ["Abel", "Davi"]


def test_layers_of_a_geopackage_keep_their_keys_and_each_others_rows(world, load):
    path = world.folder / "all.gpkg"
    for layer, id in ("north", 501), ("south", 777):
        frame = geopandas.GeoDataFrame({"parcel_id": [id]}, geometry=[box(0, 0, 1, 1)], crs=4326)
        frame.to_file(path, layer=layer, layer_options={"FID": "parcel_id"})
        load(path, "--layer", layer, "--table", "plots")

    assert world.source.column("SELECT parcel_id FROM imported.plots ORDER BY 1") == [501, 777]


def test_geojson_ids_and_codes_that_look_like_dates_are_kept(world, load):
    path = write_geojson(world.folder / "plots.geojson", [{"deed": "15/03/21", "shape": ring(-49)}])
    path.write_text(path.read_text().replace('"Feature",', '"Feature", "id": 501,'))

    load(path)

    assert world.source.rows("SELECT ogc_fid, deed FROM imported.plots") == [(501, "15/03/21")]


def test_lost_column_is_warned_of(world, load):
    path = write_shapefile(world.folder / "plots.shp", plots("Ana"))
    load(path)
    write_shapefile(path, [{"COD_IMOVEL": "SP-A", "NOM": "São", "shape": ring(-49)}])

    load(path)

    assert "NULL in its rows: area." in load.errors


def test_rows_with_no_key_are_told_apart_by_contents_in_any_order(world, load):
    rows = [{"fid": 1, "kind": kind, "shape": ring(-49)} for kind in ("wood", "wood", "lake")]
    path = write_shapefile(world.folder / "cover.shp", rows)
    assert load(path)[0][1:] == ["import_id", "3", "3", "0", "0"]

    assert load(write_shapefile(path, rows[::-1]))[0][2:] == ["3", "0", "0", "0"]
    assert load(write_shapefile(path, rows[1:]))[0][2:] == ["2", "0", "0", "1"]
    assert sorted(world.source.column("SELECT kind FROM imported.cover")) == ["lake", "wood"]


def test_geojson_keeps_its_types_and_awkward_names(world, load):
    row = {
        "Código": 2**40,
        "geom": "x",
        "xmin": 0.1,
        "tags": ["a"],
        "ok": True,
        "a b": "",
        "a_b": None,
    }
    path = write_geojson(world.folder / "Área Úmida.geojson", [row | {"shape": None}])

    assert load(path)[0][:2] == ["imported.área_úmida", "código"]

    query = "SELECT código, geom_2, xmin_2, tags, ok, a_b, a_b_2, geom FROM imported.área_úmida"
    assert world.source.rows(query) == [(2**40, "x", 0.1, ["a"], True, "", None, None)]
    assert "1 rows have no geometry" in load.errors


def test_geojson_feature_that_gdal_would_pass_over_is_refused(world, load):
    path = write_geojson(world.folder / "plots.geojson", plots("Ana", "Bia"))
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))

    assert "has 2 geometries, but 1 features" in load(path, code=2)


def test_missing_crs_is_a_message_and_the_option_serves_only_there(world, load):
    metres = [{"id": 1, "shape": ring(200_000, 500_000, 10)}]
    bare = write_shapefile(world.folder / "in/bare.shp", metres, crs=None)
    lying = write_geojson(world.folder / "in/lying.geojson", metres)
    write_shapefile(world.folder / "in/known.shp", plots("Ana"))

    assert "bare.shp has no CRS" in load(bare, code=2) and "--crs EPSG:" in load.errors
    assert "claims to be in degrees" in load(lying, code=2)
    assert "does not know EPSG:99" in load(bare, "--crs", "99", code=2)
    load(bare.parent, "--crs", "epsg:5186")

    srids = [
        world.source.value(f"SELECT ST_SRID(geom) FROM imported.{t}")
        for t in ("bare", "lying", "known")
    ]
    assert srids == [5186, 5186, 4674]


def test_text_in_another_encoding_is_named_and_then_read(world, load):
    path = write_shapefile(world.folder / "plots.shp", plots("Ana", "Pará"), encoding="cp1252")

    assert "plots.shp, row 2: NOM is not UTF-8" in load(path, code=2)
    load(path, "--encoding", "Windows-1252")

    assert world.source.column("SELECT nom FROM imported.plots ORDER BY 1") == ["Ana", "Pará"]
    assert load(path, "--encoding", "utf8")[0][2:] == ["2", "0", "1", "0"]
    assert "1 values of NOM have a damaged character" in load.errors


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda shp: shp.with_suffix(".dbf").unlink(), "has no .dbf beside it"),
        (lambda shp: shp.write_bytes(shp.read_bytes()[:-100]), "cannot be read"),
        (
            lambda shp: (d := shp.with_suffix(".dbf")).write_bytes(d.read_bytes()[:-100]),
            "cannot be read",
        ),
        (lambda shp: shp.with_suffix(".zip").write_text("<html>"), "cannot be unzipped"),
        (lambda shp: shp.with_suffix(".gpkg").write_text("<html>"), "cannot be read"),
        (lambda shp: write_shapefile(shp, plots("Ana", "Abel")), "2 rows have the value 'SP-A'"),
        (
            lambda shp: write_shapefile(shp, [plots("Ana")[0] | {"AREA": "007"}]),
            "row 1, column area",
        ),
    ],
)
def test_bad_file_changes_nothing(world, load, damage, message):
    folder = world.folder / "in"
    load(write_shapefile(folder / "plots.shp", plots("Ana", "Bia")))
    write_shapefile(folder / "another.shp", plots("Eva"))
    damage(folder / "plots.shp")

    assert message in load(folder, code=2)

    assert world.source.column("SELECT nom FROM imported.plots ORDER BY 1") == ["Ana", "Bia"]
    assert world.source.value("SELECT to_regclass('imported.another')") is None


def test_bad_options_and_a_foreign_table_are_refused(world, load):
    path = write_shapefile(world.folder / "plots.shp", plots("Ana"))
    assert "Did you mean 'cod_imovel'?" in load(path, "--key", "cod_imove", code=2)
    assert "Use one of: plots." in load(path, "--layer", "lakes", code=2)
    assert "--encoding: 'klingon' is unknown" in load(path, "--encoding", "klingon", code=2)
    assert "does not exist" in load("absent.zip", code=2)
    world.source.execute("CREATE SCHEMA imported; CREATE TABLE imported.plots (id int)")
    assert "was not made by `dsp import`" in load(path, code=2)


def test_file_that_has_lost_too_many_rows_or_all_waits_for_a_confirmation(world, load):
    rows = [{"id": n, "shape": ring(-49)} for n in range(1, 1200)]
    load(path := write_geojson(world.folder / "plots.geojson", rows))

    assert "would delete 121 of the 1,199" in load(write_geojson(path, rows[121:]), code=1)
    assert load(write_geojson(path, rows[119:]))[0][2:] == ["1,080", "0", "0", "119"]
    world.config["pipeline"]["max-delete-percent"] = 100
    assert load(write_geojson(path, rows[-3:]))[0][2:] == ["3", "0", "0", "1,077"]
    del world.config["pipeline"]["max-delete-percent"]
    assert "would delete 3 of the 3" in load(write_geojson(path, []), code=1)
    assert load(path, "--confirm-deletes")[0][2:] == ["0", "0", "0", "3"]


def test_key_is_changed_with_no_loss(world, load):
    path = write_shapefile(world.folder / "a/wetlands.shp", plots("Ana", "Bia"))
    load(path, write_shapefile(world.folder / "b/wetlands.shp", plots("Caio")))
    dates = "SELECT nom, import_created_at, import_updated_at FROM imported.wetlands ORDER BY 1"
    before = world.source.rows(dates)
    write_shapefile(path, plots("Ana", "Bia", "Abel"))

    assert "give --key another column, or import_id" in load(path, code=2)
    assert load(path, "--key", "import_id")[0][1:] == ["import_id", "3", "1", "0", "0"]
    assert "set its primary-key to import_id" in load.errors
    assert world.source.rows(dates)[1:] == before

    assert load(path, "--deep")[0][1:] == ["import_id", "3", "0", "0", "0"]
    assert load(path, "--key", "nom")[0][1:] == ["nom", "3", "0", "0", "0"]
    assert world.source.rows(dates)[1:] == before
    write_shapefile(path, plots("Ana"))
    assert "2 rows have the value 'SP-A'" in load(path, "--key", "cod_imovel", code=2)
