"""A source that has other files, layers or columns than at the last import."""

import pytest

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.log import read_entries
from dsp_pipeline.imports.run import import_entry
from dsp_pipeline_tests.imports.files import grid, plots, write_shapefile, zip_up
from dsp_pipeline_tests.imports.proxy import Reply, serving


def zipped(world, layers, inner=""):
    for name, owners in layers.items():
        write_shapefile(world.folder / f"in/{name}.shp", plots(*owners))
    return zip_up(world.folder / "all.zip", (world.folder / "in").iterdir(), inner)


def owners(world, table="imoveis"):
    return world.source.column(f"SELECT nom FROM imported.{table} ORDER BY 1")


def run_entries(world, entries):
    world.config["pipeline"]["imports"] = [it | {"database": world.source.url} for it in entries]
    settings = world.settings()
    for entry in settings.pipeline.imports:
        import_entry(settings, entry, world.messages, confirm_deletes=False, deep=False)


def test_rows_of_a_file_that_has_left_its_zip_go(world, load):
    load(zipped(world, {"imoveis_1": ["Ana"], "imoveis_2": ["Bia"]}))

    load(zipped(world, {"imoveis_1": ["Ana"]}))

    assert owners(world) == ["Ana"]


def test_rows_of_a_zip_that_has_left_its_folder_are_named_and_go_with_replace(world, load):
    (folder := world.folder / "towns").mkdir()
    for town, owner in ("east", "Ana"), ("west", "Bia"):
        zipped(world, {"imoveis": [owner]}).rename(folder / f"{town}.zip")
    load(folder)
    (folder / "west.zip").unlink()

    load(folder)
    assert "To delete its rows, run `dsp import --forget west`" in load.errors
    assert owners(world) == ["Ana", "Bia"]
    assert "1 of the 1 rows that the delivery west has" in load(folder, "--replace", code=1)
    load(folder, "--replace", "--confirm-deletes")

    assert owners(world) == ["Ana"]


def test_entry_follows_its_zip_and_spares_the_rows_of_another_entry(world):
    other = write_shapefile(world.folder / "other.shp", plots("Zé"))
    path = zipped(world, {"imoveis_1": ["Ana", "Bia"], "imoveis_2": ["Caio"]}, "january/")
    entries = [{"from": str(it), "table": "imoveis"} for it in (path, other)]
    run_entries(world, entries)
    zipped(world, {"imoveis_1": ["Abel"]}, "february/")

    run_entries(world, entries)

    assert owners(world) == ["Abel", "Zé"]


def test_unreadable_file_in_a_folder_keeps_its_rows(world, load):
    folder = write_shapefile(world.folder / "in/plots.shp", plots("Ana")).parent
    grid(2).drop(columns="editado").to_file(kml := folder / "wells.kml", driver="LIBKML")
    load(folder)
    kml.write_bytes(kml.read_bytes()[:-50])

    load(folder, "--replace", "--confirm-deletes")

    assert world.source.value("SELECT count(*) FROM imported.wells") == 2


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("suffix", "kept"), [("gpkg", 1), ("kml", 1), ("gml", 1), ("kml", 0), ("gml", 0)]
)
def test_layer_that_has_left_its_file_is_emptied_under_the_guard(world, load, suffix, kept):
    def write(*names):
        path.unlink(missing_ok=True)
        point = "<Point><coordinates>-49,-20</coordinates></Point>"
        if suffix == "gpkg":
            for name in names:
                grid(1).to_file(path, layer=name)
        elif suffix == "kml":
            mark = '<Placemark><ExtendedData><SchemaData schemaUrl="#{}"/></ExtendedData>'
            marks = "".join(f"{mark.format(it)}{point}</Placemark>" for it in names)
            schemas = '<Schema id="wells" name="wells"/><Schema id="lakes" name="lakes"/>'
            path.write_text(f"<kml>{schemas}{marks}</kml>")
        else:
            point = point.replace("<Point>", '<Point xmlns="http://www.opengis.net/gml">')
            members = "".join(f"<member><{it}><at>{point}</at></{it}></member>" for it in names)
            path.write_text(f"<FeatureCollection>{members}</FeatureCollection>")

    path = world.folder / f"all.{suffix}"
    write("wells", "lakes")
    load(path, "--crs", "4674")
    write(*["wells"][:kept])

    assert "would delete 1 of the 1" in load(path, "--crs", "4674", code=1)
    load(path, "--crs", "4674", "--confirm-deletes")

    count = "SELECT count(*) FROM imported.{}"
    assert [world.source.value(count.format(it)) for it in ("wells", "lakes")] == [kept, 0]


@pytest.mark.slow
def test_drafted_entry_takes_a_second_part_but_no_other_layer(world, load):
    offered = [zipped(world, {"imoveis_1": ["Ana"]}).read_bytes()]
    with serving(lambda request: Reply(offered[-1])) as host:
        load(f"{host}/all.zip", "--table", "imoveis")
        [entry] = read_entries(world.source.connection)
        layers = {"imoveis_1": ["Ana"], "imoveis_2": ["Bia"], "rios": ["Rio"]}
        offered.append(zipped(world, layers).read_bytes())

        with pytest.raises(ConfigError, match="several layers: imoveis, rios"):
            run_entries(world, [entry])
        load(f"{host}/all.zip", "--layer", "rios")
        run_entries(world, [entry | {"layer": "imoveis"}])

    assert owners(world) == ["Ana", "Bia"]


@pytest.mark.slow
def test_drafted_entry_for_a_lone_first_part_names_the_whole(world, load):
    content = zipped(world, {"imoveis_1": ["Ana"], "rios": ["Rio"]}).read_bytes()
    with serving(lambda request: Reply(content)) as host:
        load(f"{host}/all.zip")

    assert [it["layer"] for it in read_entries(world.source.connection)] == [["imoveis"], ["rios"]]


def test_with_updated_at_a_new_or_dropped_column_reaches_every_row(world, load):
    world.add_property("p1", owner="Ana")
    arguments = world.source.url, "--layer", "src.property", "--updated-at", "created"
    load(*arguments)
    query = "SELECT owner, to_jsonb(t) ->> 'size' FROM imported.property AS t"

    world.source.execute("ALTER TABLE src.property ADD size text DEFAULT 'large'")
    load(*arguments)
    assert world.source.rows(query) == [("Ana", "large")]

    world.source.execute("ALTER TABLE src.property DROP owner")
    load(*arguments)
    assert world.source.rows(query) == [(None, "large")]
    load(*arguments)
    assert "fetched" in load.errors
