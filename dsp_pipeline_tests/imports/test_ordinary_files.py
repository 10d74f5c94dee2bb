"""A value arrives exactly, or the output names its column and counts the rows."""

import json
import re
import sqlite3
import struct
import zipfile
import zlib
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import geopandas
import inflate64
import numpy
import pyogrio.raw
import pyproj
import pytest
from shapely import box

from dsp_pipeline_tests.faults import file_size_limit
from dsp_pipeline_tests.imports.files import plots, ring, write_geojson, write_shapefile, zip_up

pytestmark = pytest.mark.filterwarnings("error")


def tables(world):
    names = world.source.column("SELECT tablename FROM pg_tables WHERE schemaname = 'imported'")
    return {name: world.source.value(f'SELECT count(*) FROM imported."{name}"') for name in names}


def part(world, name, *owners):
    return write_shapefile(world.folder / "in" / f"{name}.shp", plots(*owners))


def geopackage(path, script=""):
    """Its rows have the codes a and b."""
    frame = geopandas.GeoDataFrame({"code": ["a", "b"]}, geometry=[box(0, 0, 1, 1)] * 2, crs=4326)
    frame.to_file(path, layer_options={"SPATIAL_INDEX": "NO"})
    with closing(sqlite3.connect(path)) as package:
        package.executescript(script)
    return path


@pytest.mark.slow
def test_numbered_parts_make_one_table_however_they_come(world, load):
    first, second = part(world, "AREA_IMOVEL_1", "Ana", "Bia"), part(world, "AREA_IMOVEL_2", "Caio")
    load(first.parent)
    assert tables(world) == {"area_imovel": 3}
    assert load(second)[0][2:] == ["1", "0", "0", "0"]

    load(part(world, "APP_1", "Ana"))
    load(part(world, "APP_2", "Bia"))
    assert tables(world) == {"area_imovel": 3, "app_1": 2}


def test_numbers_that_tell_layers_apart_join_nothing(world, load):
    names = ["level_1", "level_2", "uso_2023", "uso_2024", "uf_31", "uf_35", "mixed_1"]
    for name in names:
        part(world, name, "Ana")
    write_shapefile(world.folder / "in/mixed_2.shp", [{"kind": "lake", "shape": ring(-49)}])

    load(world.folder / "in")

    assert set(tables(world)) == {*names, "mixed_2"}
    assert "mixed_1, mixed_2 look like parts of one layer, but have different" in load.errors


def test_copies_and_months_stay_apart_when_they_come_later(world, load):
    load(
        part(world, "lots", "Ana"),
        part(world, "lots_2024_01", "Ana"),
        part(world, "farms_1", "Ana"),
    )

    load(
        part(world, "lots (1)", "Ana"),
        part(world, "lots_2024_02", "Bia"),
        part(world, "farms_2", "Ana"),
    )

    assert list(tables(world).values()) == [1] * 6
    assert "farms_1, farms_2 look like parts of one layer, but share values of" in load.errors


def test_what_only_looks_like_parts_stays_apart_with_a_warning(world, load):
    pairs = [("lot1", "lot2"), ("plot_0001", "plot_0002"), ("farm_1_of_2", "farm_2_of_2")]
    pairs += [("imovel_2", "imovel_3")]
    for first, second in pairs:
        part(world, first, "Ana"), part(world, second, "Bia")
    for n in 1, 2:
        part(world, f"territory_{n}", "AB"[n - 1])
        write_shapefile(world.folder / f"in/zone_{n}.shp", [{"code": n, "shape": ring(-49)}])
        geopackage(
            world.folder / f"in/parcel_{n}.gpkg", f"UPDATE parcel_{n} SET code = code || {n}"
        )

    load(world.folder / "in")

    assert len(tables(world)) == 14
    for first, second in [*pairs, ("zone_1", "zone_2"), ("parcel_1", "parcel_2")]:
        assert f"{first}, {second} look like parts" in load.errors


def test_layer_in_two_formats_is_imported_once(world, load):
    write_geojson(part(world, "lots", "Ana", "Bia").with_suffix(".geojson"), plots("Ana", "Bia"))
    write_geojson(part(world, "farms", "Ana").with_suffix(".geojson"), plots("Bia", "Caio"))

    load(world.folder / "in")

    assert tables(world) == {"lots": 2, "farms": 3}
    assert "lots.geojson is taken for a copy of" in load.errors


def test_parts_that_were_imported_apart_stay_so_with_a_warning(world, load):
    for number, owner in enumerate(["Ana", "Bia"], 1):
        load(part(world, f"AREA_IMOVEL_{number}", owner), "--table", f"area_imovel_{number}")

    load(world.folder / "in")

    assert tables(world) == {"area_imovel_1": 1, "area_imovel_2": 1}
    assert "were imported apart before, and so stay apart" in load.errors


@pytest.mark.parametrize("zipped", [False, True])
def test_each_file_is_imported_or_named(world, load, zipped):
    folder = part(world, "plots", "Ana").parent
    write_geojson(folder / "lakes.json", plots("Ana", "Bia"))
    others = ["about.json", "roads.kml", "lone.dbf", "base.gdb/a01.gdbtable", ".old/plots.shp"]
    for name in [*others, "plots.shp.xml", "plots.qix"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("{}")
    if zipped:
        with zipfile.ZipFile(world.folder / "all {1}!.zip", "w") as archive:
            for file in folder.rglob("*"):
                archive.write(file, file.relative_to(folder))

    load(world.folder / "all {1}!.zip" if zipped else folder)

    assert tables(world) == {"plots": 1, "lakes": 2}
    assert all(name.partition("/")[0] in load.errors for name in others)
    assert "qix" not in load.errors and "xml" not in load.errors


def with_raw_field(world, kind, texts, decimals=0):
    """A shapefile whose field `raw` is of this dBase kind, and holds these very characters."""
    rows = [{"code": f"p{n}", "raw": text, "shape": ring(-49)} for n, text in enumerate(texts)]
    shp = write_shapefile(world.folder / "plots.shp", rows)
    table = shp.with_suffix(".dbf").read_bytes()
    start, width = int.from_bytes(table[8:10], "little"), max(map(len, texts))
    header, at = bytearray(table[:start]), table.index(b"raw\0")
    header[10:12] = (81 + width).to_bytes(2, "little")
    header[at + 11], header[at + 16], header[at + 17] = ord(kind), width, decimals
    records = (f" {row['code']:80}{row['raw']:>{width}}".encode() for row in rows)
    shp.with_suffix(".dbf").write_bytes(header + b"".join(records))
    return shp


@pytest.mark.parametrize(
    ("kind", "decimals", "expected", "lost"),
    [
        (
            *("D", 0),
            {"20240229": date(2024, 2, 29), "20230229": None, "20230000": None}
            | {"01032024": None, "00000000": None, "": None},
            3,
        ),
        ("N", 0, {"12.75": Decimal("12.75"), "0,9": Decimal("0.9"), "3": 3, "*****": None}, 0),
        ("N", 0, {"12.0": 12, "n/a": None, "7 ha": None, "1,234": None}, 3),
        ("N", 0, {"35434020001234567891": 35434020001234567891, "5": 5}, 0),
        (
            "N",
            2,
            {"12,75": 12.75, "0.10": 0.1, "1234.559999999999945": 1234.56, "1.234,56": None},
            1,
        ),
        ("L", 0, {"T": True, "n": False, "?": None, "S": None}, 1),
    ],
)
def test_value_in_a_shapefile_is_kept_or_counted(world, load, kind, decimals, expected, lost):
    load(with_raw_field(world, kind, list(expected), decimals))

    stored = world.source.column("SELECT raw FROM imported.plots ORDER BY code")
    assert stored == list(expected.values())
    _database, *warnings, _delivery = load.errors.splitlines()
    assert f"{lost} values of raw" in load.errors if lost else warnings == []


@pytest.mark.parametrize(
    ("decimals", "kept", "rounded", "exact"),
    [(0, "3", "12", "12.75"), (2, "0.30000000000000004", "1000000000000000", "999999999999999.99")],
)
def test_column_that_held_rounded_values_is_widened(world, load, decimals, kept, rounded, exact):
    load(with_raw_field(world, "N", [kept, rounded], decimals))

    assert load(with_raw_field(world, "N", [kept, exact], decimals))[0][2:] == ["2", "0", "1", "0"]

    stored = world.source.column("SELECT raw::text FROM imported.plots ORDER BY code")
    assert stored == [kept, exact]


def test_value_in_a_geopackage_is_kept_or_counted(world, load):
    path = geopackage(
        world.folder / "plots.gpkg",
        "ALTER TABLE plots ADD n INTEGER; ALTER TABLE plots ADD x REAL;"
        "ALTER TABLE plots ADD day DATE; ALTER TABLE plots ADD moment DATETIME;"
        "UPDATE plots SET n = 12.75, x = 0.1 + 0.2, day = '2023-02-30',"
        " moment = '2024-03-01T10:00:00.123456Z' WHERE code = 'a';"
        "UPDATE plots SET n = 3, x = 'none', day = '2024-03-01' WHERE code = 'b'",
    )

    load(path)

    assert world.source.rows("SELECT n, x, day, moment FROM imported.plots ORDER BY code") == [
        (Decimal("12.75"), 0.1 + 0.2, None, datetime(2024, 3, 1, 10, 0, 0, 123456, UTC)),
        (3, None, date(2024, 3, 1), None),
    ]
    assert "1 values of x " in load.errors and "1 values of day " in load.errors


def test_geopackage_column_of_any_declared_type_is_kept_or_counted(world, load):
    columns = {
        "small SMALLINT": ("70000", 70000),
        "medium MEDIUMINT": ("5000000000", 5_000_000_000),
        "single FLOAT": ("1234567.891", 1234567.891),
        "word VARCHAR(3)": ("''", ""),
        "price DECIMAL(10,2)": ("2.25", Decimal("2.25")),
        "big BIGINT": ("9007199254740993", 2**53 + 1),
        "stamp TIMESTAMP": ("'2020-01-02 03:04:05Z'", datetime(2020, 1, 2, 3, 4, 5, 0, UTC)),
        "late DATETIME": ("'2023-05-01T24:30:00Z'", None),
        "cut TEXT": ("'ab' || char(0) || 'cd'", "ab\ufffdcd"),
    }
    names = [column.split()[0] for column in columns]
    script = "".join(
        f"ALTER TABLE plots ADD {column}; UPDATE plots SET {name} = {value} WHERE code = 'b';"
        for name, (column, (value, _)) in zip(names, columns.items(), strict=True)
    )

    load(geopackage(world.folder / "plots.gpkg", script))

    rows = world.source.rows(f"SELECT {', '.join(names)} FROM imported.plots ORDER BY code")
    assert rows == [(None,) * 9, tuple(value for _, value in columns.values())]
    assert "1 values of late " in load.errors and "1 values of cut " in load.errors
    assert load.errors.count("Warning") == 2


def test_geojson_value_that_gdal_would_alter_stops_the_import(world, load):
    first = {"deed": 10**22 + 1, "note": 1.1, "size": True, "tags": 3, "cut": "ab\0cd"}
    second = {"small": 2**62 + 1, "note": "n/a", "size": 5, "tags": [0.5, 10**22 + 1], "cut": ""}
    rows = [first | {"shape": ring(-49)}, second | {"shape": [*ring(-49), (1, None)]}]
    path = write_geojson(world.folder / "plots.geojson", rows)
    collection = json.loads(path.read_text())
    collection["features"][0]["id"], collection["features"][1]["id"] = 5, "x7"
    path.write_text(json.dumps(collection))

    found = re.findall(r"(\d) values of (\w+)", load(path, code=2))

    counted = dict.fromkeys(["deed", "note", "size", "cut", "geometry"], "1") | {"tags": "2"}
    assert {name: count for count, name in found} == counted
    assert tables(world) == {}

    one, other = collection["features"]
    one["properties"] = {"deed": str(10**22 + 1)}
    other |= {"properties": {"small": 2**62 + 1}, "geometry": one["geometry"]}
    path.write_text(json.dumps(collection))
    load(path)
    assert world.source.rows("SELECT ogc_fid, deed FROM imported.plots WHERE small IS NULL") == [
        (5, "10000000000000000000001")
    ]
    assert world.source.value("SELECT max(small) FROM imported.plots") == 2**62 + 1
    assert "1 values of the features' id are lost" in load.errors


@pytest.mark.parametrize(
    ("language", "encoding", "text"), [(0x57, "cp1252", "d\u2019Água"), (0x4E, "cp949", "산강")]
)
def test_dbf_is_read_by_its_language_byte(world, load, language, encoding, text):
    rows = [{"town": text, "shape": ring(-49)}]
    shp = write_shapefile(world.folder / "plots.shp", rows, encoding=encoding)
    table = bytearray(shp.with_suffix(".dbf").read_bytes())
    table[29] = language
    shp.with_suffix(".dbf").write_bytes(table)

    load(shp)

    assert world.source.column("SELECT town FROM imported.plots") == [text]


def test_field_that_gdal_would_misread_is_refused(world, load):
    assert "raw is a binary field" in load(with_raw_field(world, "I", ["A\1\1\1"]), code=2)

    rows = [{"note": "", "size": 12, "shape": ring(-49)}]
    shp = write_shapefile(world.folder / "plots.shp", rows)
    table = bytearray(shp.with_suffix(".dbf").read_bytes())
    table[table.index(b"note\0") + 17] = 1
    table[10:12] = (1 + 336 + 9).to_bytes(2, "little")
    table[97 + 1 : 97 + 81] = b"x" * 336
    shp.with_suffix(".dbf").write_bytes(table)

    assert "note is a binary field, a memo or a text of over 255" in load(shp, code=2)
    assert tables(world) == {}


def test_characters_that_are_not_in_the_declared_encoding_are_reported(world, load):
    shp = write_shapefile(world.folder / "plots.shp", plots("Ana", "Bênção"))
    shp.with_suffix(".cpg").write_text("1252")

    load(shp)

    assert "1 values of NOM have a damaged character" in load.errors
    load(shp, "--encoding", "utf-8")
    assert world.source.column("SELECT nom FROM imported.plots ORDER BY 1") == ["Ana", "Bênção"]


@pytest.mark.parametrize(
    ("crs", "options"),
    [
        ("ESRI:102033", []),
        ("ESRI:102033", ["--crs", "EPSG:4674"]),
        ("+proj=aea +lat_0=-12 +lon_0=-54.5 +lat_1=-2 +lat_2=-22 +ellps=GRS80", []),
        ("+proj=aea +lat_0=-12 +lon_0=-54.5 +lat_1=-2 +lat_2=-22 +ellps=GRS80", ["--crs", "4674"]),
    ],
)
@pytest.mark.slow_after_first
def test_crs_with_no_epsg_code_lands_in_the_right_place(world, load, crs, options):
    x, y = pyproj.Transformer.from_crs(4674, crs, always_xy=True).transform(-48, -21)
    rows = [{"id": 1, "shape": ring(x, y, 10)}]

    load(write_shapefile(world.folder / "plots.shp", rows, crs), *options)

    corner = "SELECT ST_X(p), ST_Y(p) FROM imported.plots, ST_PointN(ST_ExteriorRing(ST_Transform"
    [place] = world.source.rows(corner + "(geom, 4674)), 1) AS p")
    assert place == pytest.approx((-48, -21), abs=1e-3)


def test_metres_are_not_stored_as_degrees(world, load):
    rows = [{"id": 1, "shape": ring(200_000, 7_600_000, 10)}]
    path = write_shapefile(world.folder / "plots.shp", rows, crs=None)

    assert "4674" not in load(path, code=2)
    assert "EPSG:4674 is in degrees, but" in load(path, "--crs", "4674", code=2)


def test_two_fields_of_one_name_are_both_kept(world, load):
    rows = [{"DATE_A": "first", "DATE_B": "second", "shape": ring(-49)}]
    table = write_shapefile(world.folder / "plots.shp", rows).with_suffix(".dbf")
    table.write_bytes(table.read_bytes().replace(b"DATE_B", b"DATE_A"))

    load(table.with_suffix(".shp"))

    assert world.source.rows("SELECT date_a, date_a_2 FROM imported.plots") == [("first", "second")]


def test_arcs_with_no_key_are_kept(world, load):
    arc = "CURVEPOLYGON(CIRCULARSTRING(0 0,1 0,0 0))"
    shapes = numpy.array([world.source.value("SELECT ST_AsBinary(%s::geometry)", arc)], object)
    path, kinds = world.folder / "plots.gpkg", [numpy.array(["pivot"], object)]
    pyogrio.raw.write(path, shapes, kinds, ["kind"], geometry_type="Unknown", crs="EPSG:4326")

    load(path)

    assert world.source.value("SELECT ST_AsText(geom) FROM imported.plots") == arc


def test_key_made_of_a_rows_contents_is_that_of_the_first_release(world, load):
    rows = [{"kind": "wood", "size": 1.5, "note": None, "shape": ring(-49)}]

    load(write_geojson(world.folder / "cover.geojson", rows))

    assert world.source.value("SELECT import_id FROM imported.cover") == "8cd1b30873a8670"


def write_zip(path, members, deflate64=False):
    """Takes each member's name as bytes, and its extra field and content."""
    body, directory = b"", b""
    for name, (extra, content) in members.items():
        deflater = inflate64.Deflater()
        data = deflater.deflate(content) + deflater.flush() if deflate64 else content
        sizes = zlib.crc32(content), len(data), len(content), len(name), len(extra)
        entry = struct.pack("<5H3I2H", 21, 0, 9 * deflate64, 0, 33, *sizes)
        directory += b"PK\1\2\25\0" + entry + struct.pack("<10xI", len(body)) + name + extra
        body += b"PK\3\4" + entry + name + extra + data
    end = struct.pack("<4x2H2I2x", len(members), len(members), len(directory), len(body))
    path.write_bytes(body + directory + b"PK\5\6" + end)
    return path


@pytest.mark.parametrize("declared_in", ["cpg", "extra field", None])
def test_layers_in_a_windows_zip_stay_apart(world, load, declared_in):
    shp, members = part(world, "any", "Ana"), {}
    if declared_in == "cpg":
        shp.with_suffix(".cpg").write_text("949")
    for name in (
        f"{title}{f.suffix}" for title in ("지적도", "도로망") for f in shp.parent.iterdir()
    ):
        stored = f"자료\\{name}".encode("cp949")
        field = b"\1" + struct.pack("<I", zlib.crc32(stored)) + f"자료/{name}".encode()
        extra = struct.pack("<2H", 0x7075, len(field)) + field
        content = shp.with_suffix(name[-4:]).read_bytes()
        members[stored] = extra if declared_in == "extra field" else b"", content
    archive = write_zip(world.folder / "layers.zip", members)

    load(archive)
    load(archive)

    assert list(tables(world).values()) == [1, 1]
    assert declared_in != "extra field" or set(tables(world)) == {"지적도", "도로망"}


@pytest.mark.parametrize("deflate64", [False, True])
def test_zip_is_read_in_place_and_its_checksums_are_checked(world, load, deflate64):
    rows = [plots("Ana")[0] | {"COD_IMOVEL": str(n)} for n in range(500)]
    folder = write_shapefile(world.folder / "in/plots.shp", rows).parent
    members = {file.name.encode(): (b"", file.read_bytes()) for file in folder.iterdir()}
    archive = write_zip(world.folder / "plots.zip", members, deflate64)

    with file_size_limit(30_000):
        assert load(archive)[0][2] == "500"

    checksum = struct.pack("<I", zlib.crc32(members[b"plots.shp"][1]))
    archive.write_bytes(archive.read_bytes().replace(checksum, b"\1\2\3\4"))
    assert "plots.shp cannot be" in load(archive, code=2)


def test_zipped_geopackage_keeps_the_edits_in_its_wal_file(world, load):
    path = geopackage(world.folder / "plots.gpkg", "PRAGMA journal_mode = WAL")
    with closing(sqlite3.connect(path, isolation_level=None)) as package:
        package.execute("INSERT INTO plots (code, geom) SELECT 'c', geom FROM plots LIMIT 1")
        archive = zip_up(world.folder / "plots.zip", world.folder.glob("plots.gpkg*"))

    load(archive)

    assert world.source.column("SELECT code FROM imported.plots ORDER BY 1") == ["a", "b", "c"]


def test_members_that_gdal_cannot_read_in_place_are_imported(world, load):
    members = [("a", zipfile.ZIP_BZIP2, "Ana"), ("b", zipfile.ZIP_LZMA, "Bia")]
    members += [("/data/c", 0, "Caio"), ("../d", 0, "Davi"), ("e", 0, "Old"), ("e", 0, "Eva")]
    with zipfile.ZipFile(world.folder / "all.zip", "w") as archive, pytest.warns(match="Duplicate"):
        for name, method, owner in members:
            for file in part(world, "any", owner).parent.iterdir():
                archive.writestr(name + file.suffix, file.read_bytes(), method)

    load(world.folder / "all.zip")

    owners = [world.source.value(f"SELECT nom FROM imported.{name}") for name in "abcde"]
    assert owners == ["Ana", "Bia", "Caio", "Davi", "Eva"]
    assert "all but the last of 2 members named e.shp" in load.errors


@pytest.mark.parametrize("name", ["junk.bin", "junk.shp", "junk.gpkg", "junk.geojson", "junk.zip"])
def test_zip_of_junk_is_refused_without_being_unpacked(world, load, name):
    (world.folder / name).write_bytes(bytes(1 << 20))
    archive = zip_up(world.folder / "download.zip", [world.folder / name])

    with file_size_limit(30_000):
        assert name in load(archive, code=2)
