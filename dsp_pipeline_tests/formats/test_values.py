"""Awkward types and values come back from every format, or their loss is reported."""

import math
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dsp_pipeline.formats import parallel_read

INSTANT = datetime(2024, 3, 2, 2, 30, tzinfo=UTC)
NAIVE = datetime(2024, 3, 1, 10, 0, 0, 250_000, tzinfo=UTC)
BIG, UUID = 9_223_372_036_854_775_807, "0e37df36-f698-11e6-8dd4-cb9ced3df976"
QUOTED = 'São João, "서울"\r\nsecond line'
FORMATS = ("csv", "gpkg", "shp", "geojson", "parquet")
# Column, type, value in SQL; then what each of the formats gives back.
VALUES = [
    ("words", "text", QUOTED, *[QUOTED] * 5),
    ("code", "varchar(5)", "007", *["007"] * 5),
    ("small", "int2", -7, "-7", -7, -7, -7, -7),
    ("whole", "int4", -(2**31), str(-(2**31)), *[-(2**31)] * 4),
    ("big", "int8", BIG, str(BIG), BIG, str(BIG), BIG, BIG),
    (
        *("exact", "numeric(13, 4)", "123456789.1234", "123456789.1234"),
        *[123456789.1234] * 3,
        Decimal("123456789.1234"),
    ),
    ("padded", "numeric(6, 3)", "12.5", "12.500", 12.5, 12.5, 12.5, Decimal("12.5")),
    ("round", "float8", 100, "100", 100, 100, 100, 100),
    ("tiny", "float8", 1e-5, "1e-05", *[1e-5] * 4),
    ("single", "float4", 0.1, "0.1", 0.1, 0.1, 0.1, pytest.approx(0.1)),
    ("flag", "bool", False, "f", 0, False, False, False),
    (
        *("day", "date", "2024-03-01", "2024-03-01", "2024-03-01"),
        *(date(2024, 3, 1), "2024-03-01", date(2024, 3, 1)),
    ),
    ("clock", "time", "10:00", *["10:00:00"] * 5),
    ("instant", "timestamptz", "2024-03-01 23:30-03", *["2024-03-02T02:30:00Z"] * 4, INSTANT),
    (
        *("naive", "timestamp", "2024-03-01 10:00:00.25"),
        *["2024-03-01T10:00:00Z"] * 2,
        *["2024-03-01T10:00:00.25Z"] * 2,
        NAIVE,
    ),
    ("bytes", "bytea", b"\x01\xff", r"\x01ff", b"\x01\xff", r"\x01ff", r"\x01ff", b"\x01\xff"),
    ("list", "int4[]", "{1,2}", "{1,2}", "{1,2}", "{1,2}", [1, 2], "{1,2}"),
    ("doc", "jsonb", '{"a":1}', *['{"a": 1}'] * 3, {"a": 1}, '{"a": 1}'),
    ("uid", "uuid", UUID, *[UUID] * 5),
]


def test_every_type_and_its_null_in_every_format(sample, monkeypatch):
    monkeypatch.setenv("TZ", "America/Sao_Paulo")
    time.tzset()
    name = sample.world.geo.value("SELECT current_database()")
    sample.world.geo.execute(f"ALTER DATABASE {name} SET TimeZone = 'Asia/Seoul'")
    sample.world.geo.execute(f"ALTER DATABASE {name} SET DateStyle = 'German'")
    sample.create(", ".join(f"{name} {kind}" for name, kind, *_ in VALUES))
    # The row of NULLs comes first: types must come from the table.
    sample.add(id="a null")
    sample.add(id="full", **{name: value for name, _, value, *_ in VALUES})

    sample.publish()
    monkeypatch.undo()
    time.tzset()

    for index, format in enumerate(FORMATS):
        rows = sample.rows(format)
        expected = {name: back[index] for name, _, _, *back in VALUES}
        assert {name: rows["full"][name] for name in expected} == expected, format
        assert type(rows["full"]["whole"]) is (str if format == "csv" else int)
        # Neither CSV nor dBase can tell NULL from empty text.
        absent = {None, ""} if format in ("csv", "shp") else {None}
        assert {rows["a null"][name] for name in expected} <= absent, format
        assert sample.entry(format)["notes"] == []


def test_what_a_format_cannot_hold_is_reported(sample):
    sample.create("name text, amount numeric, wide numeric(30, 2), odd float8, day date")
    wide = "1234567890123456789012.34"
    sample.add(id="1", name="ã" * 200, amount="0.12345678901234567890", wide=wide)
    sample.add(id="2", odd="NaN", day="infinity")

    sample.publish()

    rows = {format: sample.rows(format) for format in FORMATS}
    assert [rows[format]["1"]["name"] for format in FORMATS] == [
        "ã" * (127 if format == "shp" else 200) for format in FORMATS
    ]
    assert rows["csv"]["1"]["wide"] == rows["shp"]["1"]["wide"] == wide
    assert rows["parquet"]["1"]["wide"] == Decimal(wide)
    assert math.isnan(rows["parquet"]["2"]["odd"])
    out_of_range = "out of the format's range, written as NULL (1 row)"
    rounded = "rounded to the nearest double (1 row)"
    assert {format: sample.entry(format)["notes"] for format in FORMATS} == {
        "csv": [],
        "gpkg": [f"amount: {rounded}", f"wide: {rounded}", f"odd: {out_of_range}"],
        "shp": [
            "name: cut at 254 bytes (1 row)",
            f"amount: {rounded}",
            "amount: rounded to 15 decimals (1 row)",
            f"odd: {out_of_range}",
            f"day: {out_of_range}",
        ],
        "geojson": [],
        "parquet": [f"amount: {rounded}", f"day: {out_of_range}"],
    }
    assert any("name: cut at 254 bytes" in line for line in sample.world.messages.warnings)


def test_names_that_a_format_reserves_or_shortens_keep_their_values(sample):
    names = [
        "fid",
        "THE_GEOM",
        "geometry",
        "bbox",
        "area_total_ha",
        "area_total_m2",
        "토지면적합계",
    ]
    names += ["Name", "name", 'a "b", c']
    sample.create(", ".join('"{}" text'.format(name.replace('"', '""')) for name in names))
    for id in "12":
        sample.add(id=id, **{name: f"of {name}" for name in names})

    sample.publish()

    renamed = {
        "gpkg": {"fid": "fid_attr", "THE_GEOM": "THE_GEOM_attr", "name": "name_2"},
        "parquet": {"geometry": "geometry_attr", "bbox": "bbox_attr", "name": "name_2"},
    }
    for format in FORMATS:
        row = sample.rows(format)["2"]
        found = [row[renamed.get(format, {}).get(name, name)] for name in names]
        assert found == [f"of {name}" for name in names], format
    fields = (sample.path("shp").with_suffix("") / "fields.csv").read_text(encoding="utf-8")
    assert [line.partition(",")[0] for line in fields.splitlines()[7:10]] == [
        "area_total",
        "area_tot_2",
        "토지면",
    ]


def test_csv_bytes_are_the_contract(sample):
    sample.create("part int, note text", key="id, part")
    sample.add(id="a", part=1, note="", geom="POINT(1 2)")
    sample.add(id="a", part=2, note='say "hi"\nbye', geom="POLYGON((0 0,1 0,1 1,0 0))")
    sample.add(id="b", part=1, note=" padded ", geom=None)

    sample.publish(["csv"])

    assert sample.path("csv").read_bytes() == (
        b"FID,id,place,part,note,geom\r\n"
        b"sample.a.1,a,A1,1,,POINT(1 2)\r\n"
        b'sample.a.2,a,A1,2,"say ""hi""\nbye","POLYGON((0 0,1 0,1 1,0 0))"\r\n'
        b"sample.b.1,b,A1,1, padded ,\r\n"
    )


def test_formulas_are_made_inert_in_csv_alone_unless_turned_off(sample):
    formulas, plain = ["=1+1", "+a", "-2+3", "@x", "\tx"], ["-12.5", "+1e3", "a=b"]
    sample.create("note text, amount int")
    for number, text in enumerate(formulas + plain):
        sample.add(id=str(number), note=text, amount=-1)

    def notes(format):
        return [row["note"] for row in sample.rows(format).values()]

    sample.publish(["csv", "gpkg"])
    assert notes("csv") == [f"'{text}" for text in formulas] + plain
    assert notes("gpkg") == formulas + plain
    assert sample.rows("csv")["0"]["amount"] == "-1"

    sample.world.config["pipeline"]["escape-csv-formulas"] = False
    sample.world.export()
    assert notes("csv") == formulas + plain


def test_file_written_in_halves_has_the_same_bytes(sample, monkeypatch):
    sample.create("part int, note json", key="part, id")
    for part, id in (10, "a"), (9, "b"), (9, "a"), (-1, "ç'"), (10, "Z"):
        sample.add(id=id, part=part, note='{"a":\n1}')
    sample.publish(["csv", "geojson"])
    whole = [sample.path(format).read_bytes() for format in ("csv", "geojson")]
    sample.world.dsp.execute("DELETE FROM dsp_pipeline.ledger WHERE output = 'downloads'")
    monkeypatch.setattr(parallel_read, "LARGE_ROWS", 2)

    sample.publish(["csv", "geojson"])

    assert [sample.path(format).read_bytes() for format in ("csv", "geojson")] == whole
    rows = sample.world.read_csv(sample.key("csv"))
    assert [row["part"] + row["id"] for row in rows] == ["-1ç'", "9a", "9b", "10Z", "10a"]
