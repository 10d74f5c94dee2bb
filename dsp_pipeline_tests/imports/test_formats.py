"""Each file format, on the disk and at an address."""

import json
import os
import zipfile

import pandas
import pytest

from dsp_pipeline.imports.log import read_entries
from dsp_pipeline_tests.imports.files import grid, plots, write_shapefile, zip_up
from dsp_pipeline_tests.imports.proxy import Reply, serving
from dsp_pipeline_tests.imports.test_services import assert_holds

DRIVERS = {"gdb": "OpenFileGDB", "kml": "LIBKML", "tab": "MapInfo File", "mif": "MapInfo File"}
FORMATS = ("parquet", "fgb", "gdb", "gdb.zip", "kml", "kmz", "gml", "tab", "mif", "csv")


def save_as(frame, folder, format):
    """By GDAL or geopandas. Gives the arguments of `dsp import`."""
    folder.mkdir(exist_ok=True)
    plain = {"gdb.zip": "gdb", "kmz": "kml"}.get(format, format)
    path = folder / f"area_imovel.{plain}"
    for old in folder.rglob("*"):
        old.is_file() and old.unlink()
    path.is_dir() and path.rmdir()
    if plain == "parquet":
        frame.to_parquet(path, write_covering_bbox=True)
    elif plain == "csv":
        frame.to_csv(path, index=False)
        return path, "--crs", f"EPSG:{frame.crs.to_epsg()}"
    else:
        west, south, east, north = frame.total_bounds
        options = {"ENCODING": "UTF-8"} if plain in ("tab", "mif") else {}
        options |= (
            {"BOUNDS": f"{west - 1},{south - 1},{east + 1},{north + 1}"} if plain == "tab" else {}
        )
        frame.to_file(
            path,
            driver=DRIVERS.get(plain),
            layer_options=options,
            promote_to_multi=plain in ("fgb", "gdb"),
        )
    if format == "gdb.zip":
        path = zip_up(folder / "download.zip", path.iterdir())
    elif format == "kmz":
        path = zip_up(folder / "area_imovel.kmz", [path.rename(folder / "doc.kml")])
    return (path,)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("format", FORMATS)
def test_format_arrives_exactly_and_a_cut_file_changes_nothing(world, load, format):
    frame = grid(30).drop(columns="editado")
    path, *options = save_as(frame, world.folder / "in", format)

    assert load(path, *options) == [["imported.area_imovel", "cod_imovel", "30", "30", "0", "0"]]

    # A geodatabase and a .tab keep coordinates on a grid.
    assert_holds(world, frame, tolerance=1e-8)
    files = [it for it in path.parent.rglob("*") if it.is_file() and it.suffix != ".xsd"]
    holder = max(
        (it for it in files if it.suffix != ".gdbtable" or b"SP-0" in it.read_bytes()),
        key=lambda it: it.stat().st_size,
    )
    holder.write_bytes(holder.read_bytes()[: holder.stat().st_size * 2 // 3])
    load(path, *options, code=2)
    assert_holds(world, frame, tolerance=1e-8)


@pytest.mark.parametrize(
    ("separator", "encoding", "ending"),
    [(",", "utf-8-sig", "\r\n"), (";", "cp1252", "\r\n\r\n"), ("\t", "utf-16", "\n")],
)
@pytest.mark.slow_after_first
def test_csv_as_spreadsheets_save_it(world, load, separator, encoding, ending):
    rows = [
        ("Código", "zip", "área", "dia", "WKT"),
        ("7", "007", "1.50", "2021-03-15", '"point (-49 -20)"'),
    ]
    rows += [("8", "12", "2", "", "POINT EMPTY"), ("",) * 5]
    path = world.folder / "plots.csv"
    path.write_bytes("".join(separator.join(row) + ending for row in rows).encode(encoding))
    assert "--encoding" in load(path, code=2) or encoding == "utf-8-sig"

    load(path, "--crs", "4674", *["--encoding", encoding] * (encoding != "utf-8-sig"))

    query = "SELECT código, zip, área, dia::text, ST_AsText(geom) FROM imported.plots ORDER BY 1"
    assert world.source.rows(query) == [
        ("7", "007", 1.5, "2021-03-15", "POINT(-49 -20)"),
        ("8", "12", 2.0, None, "POINT EMPTY"),
    ]


def test_csv_keeps_a_column_with_no_name_only_if_it_has_a_value(world, load):
    path = world.folder / "plots.csv"
    path.write_text("id;wkt;;;\na;POINT (-49 -20);;checked;\n")

    load(path, "--crs", "4674")

    row = world.source.value("SELECT to_jsonb(plots) FROM imported.plots")
    assert {it for it in row if not it.startswith("import_")} == {"id", "geom", "2"}
    assert row["2"] == "checked"


def test_csv_as_people_type_it(world, load):
    path = world.folder / "plots.csv"
    path.write_text('sep=,\nid, area, wkt\n  \na, 12, "LINESTRING (-49 -20, -48 -20)"\n')
    load(path, "--crs", "4674")
    query = "SELECT id, area, ST_NPoints(geom) FROM imported.plots"
    assert world.source.rows(query) == [("a", 12, 2)]

    for above in "Exported today\n", "Plots,,\n", "By:,clerk\n":
        path.write_text(f"{above}id,area,wkt\na,12,POINT (-49 -20)\n")
        assert "remove any title" in load(path, "--crs", "4674", code=2)


def test_csv_numbers_that_could_mean_two_things_are_named(world, load):
    path = world.folder / "plots.csv"
    path.write_text("id;area;trees;slope;wkt\na;7,25;1.200;1.5;POINT (-49 -20)\nb;8;3;2.125;\n")

    load(path, "--crs", "4674")

    said = load.errors
    assert "area stays text, as it has '7,25'" in said
    assert "trees stays text, as it has '1.200'" in said
    assert world.source.column("SELECT trees FROM imported.plots ORDER BY id") == ["1.200", "3"]
    assert "slope" not in said
    assert world.source.rows("SELECT area FROM imported.plots ORDER BY id") == [("7,25",), ("8",)]


@pytest.mark.slow
def test_our_own_downloads_come_back_as_they_were(world, load):
    world.themes[0]["formats"] = ["csv", "parquet", "gpkg", "geojson", "shp"]
    world.add_property("p1", owner='=1+"a",\nb')
    world.add_property("p2", owner="-5")
    world.migrate()
    world.export()
    original = world.geo.rows(
        "SELECT id, owner, ST_AsText(geom) FROM dsp.area_of_interest ORDER BY 1"
    )

    for format in "csv", "parquet", "gpkg":
        address = f"s3://{world.bucket}/{format}/level-2/sao-paulo_properties.{format}"
        assert load(address, "--table", format, "--crs", "4674")[0][1:3] == ["id", "2"]

        query = f"SELECT id, owner, ST_AsText(geom) FROM imported.{format} ORDER BY 1"
        assert world.source.rows(query) == original
        assert world.source.value(
            f"SELECT DISTINCT pg_typeof(created_at)::text FROM imported.{format}"
        ).startswith("text" if format == "gpkg" else "timestamp")
        load(address, "--table", format, "--crs", "4674")
        assert "unchanged" in load.errors
    assert "There is no file at" in load(f"s3://{world.bucket}/absent.gpkg", code=1)


@pytest.mark.slow
def test_file_at_an_address_is_fetched_again_only_when_it_has_changed(world, load):
    def zipped(*owners):
        shp = write_shapefile(world.folder / "plots.shp", plots(*owners))
        return zip_up(world.folder / "plots.zip", list(shp.parent.glob("plots.[!z]*"))).read_bytes()

    offered, sent = [Reply(zipped("Ana", "Bia"), 200, {"ETag": '"1"'})], []

    def answer(request):
        reply = offered.pop(0) if len(offered) > 1 else offered[0]
        is_same = request.headers["If-None-Match"] == reply.headers.get("ETag", "")
        sent.append(304 if is_same else reply.status)
        return Reply(b"", 304) if is_same else reply

    with serving(answer) as host:
        address = f"{host}/download?id=7&signature=s3cret-value"
        assert load(address)[0][2:] == ["2", "2", "0", "0"]
        assert load(address.replace("s3cret", "other"))[0][2:] == ["2", "0", "0", "0"]
        assert sent == [200, 304]

        newer = zipped("Ana", "Caio")
        offered[:] = Reply(newer, is_cut=True), Reply(b"", 429), Reply(newer, 200, {"ETag": '"2"'})
        assert load(address)[0][2:] == ["2", "1", "0", "1"]
        offered[:] = [Reply(b"<!DOCTYPE html><p>Down for maintenance")]
        assert "gave a web page" in load(address, code=1)

    assert world.source.column("SELECT DISTINCT import_file FROM imported.plots") == [
        f"{host}/download?id=7&signature=${{DSP_IMPORT_SIGNATURE}}/plots.shp"
    ]


def test_unchanged_file_is_skipped_unless_its_rows_or_the_options_have_changed(world, load):
    path = write_shapefile(world.folder / "plots.shp", plots("Ana", "Bia"))
    load(path)

    os.utime(path)
    for _ in range(2):
        assert load(path)[0][2:] == ["2", "0", "0", "0"] and "unchanged" in load.errors
    world.source.execute("UPDATE imported.plots SET nom = 'by hand' WHERE nom = 'Ana'")
    assert load(path)[0][2:] == ["2", "0", "1", "0"]

    dbf = path.with_suffix(".dbf")
    before = dbf.stat()
    dbf.write_bytes(dbf.read_bytes().replace(b"Bia", b"Bea"))
    os.utime(dbf, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load(path)[0][2:] == ["2", "0", "1", "0"]
    assert load(path, "--where", "nom = 'Ana'", "--replace")[0][2:] == ["1", "0", "0", "1"]
    assert load(path, "--where", "nom = 'Bea'", "--replace")[0][2:] == ["1", "1", "0", "1"]
    assert load(path)[0][2:] == ["2", "1", "0", "0"]


@pytest.mark.slow
def test_file_that_names_other_files_or_addresses_does_not_get_them_read(world, load):
    other = write_shapefile(world.folder / "private/other.shp", plots("Secret"))
    folder, asked = world.folder / "in", []
    gml, *_ = save_as(grid(2), folder, "gml")
    point = {
        "type": "Feature",
        "properties": {"id": 1},
        "geometry": {"type": "Point", "coordinates": [1, 2]},
    }

    with serving(lambda request: asked.append(request.path) or Reply(b"", 404)) as host:
        for suffix in "vrt", "geojson", "gpkg", "fgb", "gml", "tab", "mif", "csv", "kml", "shp":
            for target in other, f"/vsicurl/{host}/other.shp":
                (path := world.folder / f"named.{suffix}").write_text(
                    f'<OGRVRTDataSource><OGRVRTLayer name="other"><SrcDataSource>{target}'
                    "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
                )
                load(path, code=2)
                path.unlink()
        crs = {"type": "link", "properties": {"href": f"{host}/crs"}}
        (path := world.folder / "linked.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": [point], "crs": crs})
        )
        assert "never read" in load(path, code=2)
        (path := world.folder / "view.tab").write_text(f'!table\nOpen Table "{other}" Hide\n')
        assert "never read" in load(path, code=2)

        xsd = gml.with_suffix(".xsd")
        xsd.write_text(xsd.read_text().replace("http://schemas.opengis.net", host))
        described = (
            f"{host}/wfs?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=area_imovel"
        )
        gml.write_text(gml.read_text().replace("area_imovel.xsd", described))
        assert load(gml)[0][2] == "2"

        with zipfile.ZipFile(path := world.folder / "places.kmz", "w") as archive:
            archive.writestr(
                "doc.kml",
                f'<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><NetworkLink><Link><href>{host}/more.kml</href></Link>'
                f"</NetworkLink><Placemark><name>Poço</name><styleUrl>{host}/s.kml#a</styleUrl>"
                "<Point><coordinates> -49, -20,0 </coordinates></Point></Placemark></Folder></kml>",
            )
        load(path)
        assert "links to other files or addresses, which are not read" in load.errors

    assert asked == [] and world.source.value("SELECT to_regclass('imported.other')") is None
    assert world.source.rows("SELECT name, ST_AsText(geom) FROM imported.places") == [
        ("Poço", "POINT(-49 -20)")
    ]


def test_gml_keeps_its_first_geometry_its_links_and_the_collections_crs(world, load):
    (path := world.folder / "parcels.gml").write_text(
        """<FeatureCollection xmlns:gml="http://www.opengis.net/gml/3.2" numberMatched="5"
            xmlns:xlink="http://www.w3.org/1999/xlink">
          <gml:boundedBy><gml:Envelope srsName="urn:ogc:def:crs:EPSG::4674"/></gml:boundedBy>
          <member><Parcel><code>007</code><zone xlink:href="#z1"/>
            <outline>
              <gml:LineString><gml:posList>-20 -49 -21 -48</gml:posList></gml:LineString>
            </outline>
            <seat><gml:Point><gml:pos>-20 -49</gml:pos></gml:Point></seat>
          </Parcel></member>
          <member><Parcel><code>008</code><outline/></Parcel></member>
        </FeatureCollection>"""
    )

    assert "only some of a service's rows" in load(path, code=1)
    assert world.source.value("SELECT to_regclass('imported.parcel')") is None
    path.write_text(path.read_text().replace('numberMatched="5"', ""))
    load(path)

    assert world.source.rows(
        "SELECT code, zone, ST_AsEWKT(geom) FROM imported.parcel ORDER BY 1"
    ) == [
        ("007", "#z1", "SRID=4674;LINESTRING(-49 -20,-48 -21)"),
        ("008", None, None),
    ]
    assert "Left out: seat" in load.errors
    path.write_bytes(b'<?xml version="1.0" encoding="Shift_JIS"?><a/>')
    assert "Save it as UTF-8" in load(path, code=2)


def test_table_beside_a_shapefile_does_not_stop_it(world, load):
    folder = write_shapefile(world.folder / "in/plots.shp", plots("Ana")).parent
    (folder / "attributes.csv").write_text("COD_IMOVEL,Shape_Length\nSP-A,0.04\n")
    (folder / "wells.csv").write_text("id,WKT\n1,POINT (1 2)\n")

    assert [row[0] for row in load(folder)] == ["imported.plots"]
    assert "attributes.csv has no column of WKT" in load.errors
    assert "wells.csv has no CRS" in load.errors


@pytest.mark.slow
def test_addresses_keep_their_queries_and_need_no_optional_part(world, load):
    def answer(request):
        if not request.path.endswith(".csv"):
            return Reply(b"", 403)
        states = [pair[3:] for pair in request.query_text.split("&")]
        return Reply("\n".join(["id,WKT", *(f"{it},POINT (1 2)" for it in states)]).encode())

    with serving(answer) as host:
        load(f"{host}/plots.csv?st=SP&st=RJ", f"{host}/plots.csv?st=MG", "--crs", "4674")

    assert world.source.column("SELECT id FROM imported.plots ORDER BY 1") == ["MG", "RJ", "SP"]


@pytest.mark.slow
def test_drafted_entry_takes_a_part_that_comes_next_month(world, load):
    def zipped(*owners):
        for number, owner in enumerate(owners, 1):
            write_shapefile(world.folder / f"in/imoveis_{number}.shp", plots(owner))
        write_shapefile(world.folder / "in/rios.shp", plots("Rio"))
        return zip_up(world.folder / "all.zip", (world.folder / "in").iterdir()).read_bytes()

    offered = [zipped("Ana", "Bia")]
    with serving(lambda request: Reply(offered[-1])) as host:
        load(f"{host}/all.zip")
        entries = read_entries(world.source.connection)
        offered.append(zipped("Ana", "Bia", "Caio"))
        world.config["pipeline"]["imports"] = [
            it | {"database": world.source.url} for it in entries
        ]
        assert world.call("run", "imports")[0] == 0

    assert {it["table"]: it["layer"] for it in entries} == {
        "imoveis": ["imoveis"],
        "rios": ["rios"],
    }
    assert world.source.column("SELECT nom FROM imported.imoveis ORDER BY 1") == [
        "Ana",
        "Bia",
        "Caio",
    ]


def write_gml(path, *features):
    members = "".join(f"<member><Parcel>{it}</Parcel></member>" for it in features)
    path.write_text(f'<Collection xmlns:gml="http://www.opengis.net/gml">{members}</Collection>')
    return path


def gml_point(crs, position):
    return f'<at><gml:Point srsName="{crs}"><gml:pos>{position}</gml:pos></gml:Point></at>'


def test_gml_in_two_crss_is_refused_and_two_spellings_of_one_are_read(world, load):
    path, first = world.folder / "parcels.gml", gml_point("EPSG:4674", "-49 -20")
    for rows in 1, 200:
        write_gml(path, *[first] * rows, gml_point("EPSG:31982", "500000 7700000"))
        assert "in EPSG:4674 and in EPSG:31982" in load(path, code=2)

    load(write_gml(path, first, gml_point("urn:ogc:def:crs:EPSG::4674", "-20 -49")))

    shapes = world.source.column("SELECT ST_AsEWKT(geom) FROM imported.parcel")
    assert shapes == ["SRID=4674;POINT(-49 -20)"] * 2


def test_nested_gml_values_keep_their_names(world, load):
    nested = "<owner><name>Ann</name><age>5</age><age>6</age></owner><use><code>A</code></use>"

    load(write_gml(world.folder / "parcels.gml", nested + gml_point("EPSG:4674", "-49 -20")))

    assert world.source.rows("SELECT owner::jsonb, use FROM imported.parcel") == [
        ({"name": "Ann", "age": ["5", "6"]}, "A")
    ]


def test_nanoseconds_are_cut_and_counted(world, load):
    times = pandas.to_datetime(["2024-01-02 03:04:05.123456789", "2024-01-02 03:04:05.5"], utc=True)
    grid(2).assign(editado=times).to_parquet(path := world.folder / "plots.parquet")

    load(path)

    assert "1 values of editado are cut to microseconds" in load.errors
    stored = world.source.column("SELECT editado FROM imported.plots ORDER BY 1")
    assert [it.microsecond for it in stored] == [123456, 500000]
