"""What people's own programs write arrives exactly, or is refused with its cause."""

import time
import zipfile
from datetime import UTC, date, datetime

import numpy
import pandas
import pyogrio.raw
import pyproj
import pytest
import shapely

from dsp_pipeline_tests.imports.files import grid
from dsp_pipeline_tests.imports.test_ordinary_files import tables

SQUARE = "POLYGON((0 0,0 9,9 9,9 0,0 0))"
POINT = "<Point><coordinates>1,2,0</coordinates></Point>"


def ring(points):
    return f"<LinearRing><coordinates>{points}</coordinates></LinearRing>"


OUTLINE = ring("0,0 0,9 9,9 9,0 0,0")
HOLES = ring("1,1 1,2 2,2 1,1") + ring("3,3 3,4 4,4 3,3")


def polygon(outer, inner=""):
    holes = f"<innerBoundaryIs>{inner}</innerBoundaryIs>" if inner else ""
    return f"<Polygon><outerBoundaryIs>{outer}</outerBoundaryIs>{holes}</Polygon>"


def mark(name, body=POINT):
    return f"<Placemark><name>{name}</name>{body}</Placemark>"


def folder(name, *contents):
    return f"<Folder><name>{name}</name>{''.join(contents)}</Folder>"


def write_kml(world, *contents):
    path = world.folder / "plots.kml"
    document = f"<Document><name>Map</name>{''.join(contents)}</Document>"
    path.write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2">{document}</kml>')
    return path


def write_csv(world, *lines):
    path = world.folder / "plots.csv"
    path.write_text("\n".join(lines))
    path.with_suffix(".prj").write_text(pyproj.CRS(4674).to_wkt("WKT1_ESRI"))
    return path


def stored(world, columns):
    return world.source.rows(f"SELECT {columns} FROM imported.plots ORDER BY 1")


def test_kml_folders_are_layers_even_if_their_subfolders_share_a_name(world, load):
    farms = folder("Farms", folder("North", mark("a"), mark("b")))
    woods = folder("Woods", folder("North", mark("c")), mark("d"))

    load(write_kml(world, farms, woods, mark("e")))

    assert tables(world) == {"farms_north": 2, "woods_north": 1, "woods": 1, "plots": 1}


def test_kml_keeps_every_ring_and_a_height_that_means_something(world, load):
    bodies = [
        polygon(OUTLINE, HOLES),
        OUTLINE,
        f"<MultiGeometry>{OUTLINE}{polygon(ring('1,1 1,2 2,2'))}</MultiGeometry>",
        "<Point><coordinates>-47.123456789012344, 2 ,30</coordinates></Point>",
        "",
    ]

    load(write_kml(world, folder("All", *(mark(*it) for it in enumerate(bodies)))))

    assert [shape for _, shape in stored(world, "name, ST_AsText(geom)")] == [
        "POLYGON((0 0,0 9,9 9,9 0,0 0),(1 1,1 2,2 2,1 1),(3 3,3 4,4 4,3 3))",
        SQUARE,
        "MULTIPOLYGON(((0 0,0 9,9 9,9 0,0 0)),((1 1,1 2,2 2,1 1)))",
        "POINT Z (-47.123456789012344 2 30)",
        None,
    ]


def test_kml_that_would_lose_or_move_a_corner_is_refused(world, load):
    for body, cause in [
        (polygon(ring("0,0,0,9 9,9,9,0 0,0")), "Spaces must separate the points"),
        (polygon(ring("0,0 0,9 x,9 0,0")), "'x'"),
        (polygon(OUTLINE + HOLES), "two outer rings"),
        (POINT + polygon(OUTLINE), "no MultiGeometry"),
        ("<Track><coord>1 2 3</coord></Track>", "a track or a model"),
    ]:
        said = load(write_kml(world, mark("good"), mark("odd", body)), code=2)

        assert "'odd' cannot be read exactly" in said and cause in said
    assert "add xmlns:xsi=" in load(write_kml(world, '<a xsi:type="b"/>'), code=2)
    assert tables(world) == {}


def test_csv_takes_the_outline_and_not_the_centre_however_late_it_comes(world, load):
    undrawn = [f"b{n};POINT(1 1);" for n in range(150)]

    load(write_csv(world, "id;geom;edge (a, b, c)", *undrawn, f"a;POINT(4 4);{SQUARE}"))

    first = stored(world, "id, geom_2, ST_AsEWKT(geom)")[0]
    assert first == ("a", "POINT(4 4)", f"SRID=4674;{SQUARE}")
    assert "CRS" not in load.errors
    assert "column 3 too" in load(write_csv(world, "id;old;new", f"a;{SQUARE};{SQUARE}"), code=2)


def test_csv_value_that_can_be_read_in_two_ways_stays_text(world, load):
    whole = [f"b{n},1,1,1,1," for n in range(150)]
    last = ["a1,3.1,1.200,2.125,2.50,", "a2,3.10,7,0.5,3,POINT(1 2)"]

    load(write_csv(world, "id,lot,area,slope,area_2,wkt", *whole[:50], *last, *whole[50:]))

    assert stored(world, "id, lot, area, slope, area_2")[:2] == [
        ("a1", "3.1", "1.200", 2.125, 2.5),
        ("a2", "3.10", "7", 0.5, 3),
    ]
    assert "lot stays text" in load.errors and "area stays text" in load.errors


@pytest.mark.parametrize(
    "lines",
    [
        ["id,geom", "a,0101000020421200000000000000C048C000000000008034C0"],
        ["id;Latitude;Longitude", "a;-20,5;-49,5"],
    ],
)
def test_csv_of_wkb_or_of_degrees_is_read(world, load, lines):
    load(write_csv(world, *lines))

    assert stored(world, "id, ST_AsEWKT(geom)") == [("a", "SRID=4674;POINT(-49.5 -20.5)")]


def test_csv_whose_first_line_is_no_header_is_told_so(world, load):
    table = ["id;wkt", f"a;{SQUARE}"]
    for lines in (
        ["Plots;", "May;", *table],
        ["Plots;May", *table],
        ["Plots", *table],
        table[1:] * 2,
    ):
        said = load(write_csv(world, *lines), code=2)

        assert "remove any title" in said and "Mend" not in said


def test_excel_sheet_keeps_its_own_types(world, load):
    columns = {"id": ["007"], "lot": ["3.10"], "size": [1.234], "day": [date(2020, 3, 1)]}
    frame = pandas.DataFrame(columns | {"lon": [-49.5], "lat": [0]})
    frame["day"] = pandas.to_datetime(frame["day"])
    pyogrio.write_dataframe(frame, path := world.folder / "plots.xlsx")

    load(path, "--crs", "4674")

    assert stored(world, "id, lot, size, day::date, ST_AsText(geom)") == [
        ("007", "3.10", 1.234, date(2020, 3, 1), "POINT(-49.5 0)")
    ]
    path.write_bytes(path.read_bytes()[:-50])
    assert "plots.xlsx cannot be" in load(path, "--crs", "4674", code=2)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("fgb", {}), ("gdb", {"TARGET_ARCGIS_VERSION": "ARCGIS_PRO_3_2_OR_LATER"})],
)
def test_each_time_keeps_its_own_zone(world, load, suffix, options):
    clocks = numpy.array(["2023-07-09T23:15"] * 2, "datetime64[ms]")
    pyogrio.raw.write(
        path := world.folder / f"plots.{suffix}",
        shapely.to_wkb([shapely.Point(1, 2)] * 2),
        [clocks] * 3,
        ["zoned", "local", "mixed"],
        driver={"fgb": "FlatGeobuf", "gdb": "OpenFileGDB"}[suffix],
        geometry_type="Point",
        crs="EPSG:4674",
        # GDAL counts quarters of an hour from 100, so these are +05:30 and -03:00.
        gdal_tz_offsets={"zoned": numpy.array([122, 88]), "mixed": numpy.array([0, 88])},
        layer_options=options,
    )

    load(path)

    zoned, local = zip(*stored(world, "zoned, local"), strict=True)
    assert zoned == (
        datetime(2023, 7, 9, 17, 45, tzinfo=UTC),
        datetime(2023, 7, 10, 2, 15, tzinfo=UTC),
    )
    # A geodatabase gives every time a zone.
    if suffix == "fgb":
        assert stored(world, "mixed") == [("2023-07-09T23:15:00",), ("2023-07-09T23:15:00-03:00",)]
        assert local == (datetime.fromisoformat("2023-07-09T23:15"),) * 2


def test_geodatabase_keeps_its_objectid(world, load):
    frame = grid(2).assign(OBJECTID=numpy.array([8, 31], "int32"))
    frame.to_file(path := world.folder / "plots.gdb", driver="OpenFileGDB", promote_to_multi=True)

    load(path, "--key", "OBJECTID")

    assert stored(world, "objectid, num_area") == [(8, 0.25), (31, 1.25)]


def test_parquet_keeps_the_column_that_names_its_folders(world, load):
    for n, name in enumerate(["S%C3%A3o%20Paulo", "__HIVE_DEFAULT_PARTITION__"]):
        (place := world.folder / f"in/state={name}").mkdir(parents=True)
        grid(2)[n : n + 1].to_parquet(place / "plots.parquet")

    load(world.folder / "in")

    assert stored(world, "num_area, state") == [(0.25, "São Paulo"), (1.25, None)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("plots.csv", b"id,wkt\na,POINT(1 2)\nb,", "a line of over 100 MB"),
        ("plots.kml", b"<kml><Placemark><name>", "a value of over 100 MB"),
        ("plots.gml", b"<a><member><b><c>", "a value of over 100 MB"),
        ("plots.geojson", b'{"type": "FeatureCollection", "features": [{"a": "', "Too many char"),
    ],
    ids=["csv", "kml", "gml", "geojson"],
)
def test_small_zip_with_a_huge_line_gets_a_quick_error(world, load, name, start, cause):
    path = world.folder / "small.zip"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as member,
    ):
        member.write(start)
        for _ in range(600):
            member.write(b"x" * 1_000_000)
    began = time.process_time()

    said = load(path, "--crs", "4674", code=2)

    assert name in said and cause in said
    assert time.process_time() - began < 10
