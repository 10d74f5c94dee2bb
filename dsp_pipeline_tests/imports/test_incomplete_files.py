"""An import that would lack rows, or hold them twice, changes nothing."""

from dsp_pipeline_tests.imports.files import plots, ring, write_geojson, write_shapefile
from dsp_pipeline_tests.imports.test_ordinary_files import part, tables


def test_copy_with_more_rows_is_not_passed_over(world, load):
    newer = write_geojson(part(world, "lots", "Ana").with_suffix(".geojson"), plots("Ana", "Bia"))

    assert "but has 2 rows for its 1" in load(world.folder / "in", code=2)

    assert tables(world) == {}
    load(newer)
    assert tables(world) == {"lots": 2}


def test_missing_part_stops_the_import(world, load):
    part(world, "AREA_IMOVEL_1", "Ana"), part(world, "AREA_IMOVEL_3", "Caio")

    assert "there is no part 2" in load(world.folder / "in", code=2)

    assert tables(world) == {}
    load(world.folder / "in", "--table", "area_imovel")
    assert tables(world) == {"area_imovel": 2}


def test_faulty_row_of_a_csv_layer_in_a_folder_stops_the_import(world, load):
    folder = part(world, "lots", "Ana").parent
    (folder / "springs.csv").write_text("id,wkt\na,POINT (-49 -20)\nb,c,POINT (-49 -21)\n")

    assert "row 2: has 3 values for 2 columns" in load(folder, "--crs", "4674", code=2)

    assert tables(world) == {}


def test_geojson_in_a_folder_that_was_cut_short_stops_the_import(world, load):
    folder = part(world, "lots", "Ana").parent
    (folder / "style.json").write_text('{"colour": "red"}')
    path = write_geojson(folder / "springs.json", plots("Ana", "Bia"))
    whole = path.read_text()
    path.write_text(whole[:-30])

    assert "springs.json cannot be read" in load(folder, code=2)

    assert tables(world) == {}
    path.write_text(whole)
    load(folder)
    assert tables(world) == {"lots": 1, "springs": 2}


def test_faulty_json_does_not_hide_that_it_is_one_page(world, load):
    path = write_geojson(world.folder / "lots.geojson", [plots("Ana")[0] | {"AREA": float("nan")}])
    path.write_text(path.read_text()[:-1] + ', "numberMatched": 9}')

    assert "is faulty JSON" in load(path, code=2)

    assert tables(world) == {}


def test_edited_copy_of_a_file_with_no_key_is_not_added_beside_it(world, load):
    def delivery(name, *kinds):
        rows = [{"kind": kind, "shape": ring(-49)} for kind in kinds]
        return write_shapefile(world.folder / name / "cover.shp", rows)

    def kinds():
        return world.source.column("SELECT kind FROM imported.cover ORDER BY 1")

    load(delivery("may", "lake", "marsh", "wood"))
    june = delivery("june", "lake", "marsh", "field")

    load(june)

    assert kinds() == ["field", "lake", "marsh"]
    load(june, delivery("east", "lake", "marsh", "dune"))
    assert sorted(set(kinds())) == ["dune", "field", "lake", "marsh"]
