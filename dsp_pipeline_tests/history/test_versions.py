"""Old versions, as `dsp history`, `dsp export --as-of` and `dsp changes` give them."""

import json
import re

import pytest
import shapely

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.history.counts import KINDS
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.world import square


def now(world):
    return world.geo.value("SELECT now()").isoformat()


def export(world, *arguments, theme="properties", name="out.csv"):
    code, _, errors = world.call("export", "--theme", theme, "--output", name, *arguments)
    assert code == 0, errors
    return {row["id"]: (row, shape) for row, shape in readers.read(world.folder / name)}


def west(shape):
    return round(shape.bounds[0], 6)


@pytest.fixture
def edited(world):
    """Gives the times after the first load, and after each of two later runs."""
    for code, municipality in ("p1", "A1"), ("p2", "A1"), ("p3", "B1"):
        world.add_property(code, municipality, owner="first")
    world.add_reserve(1, "p1", shape=square(-49.5, side=0.008))
    world.migrate()
    assert world.geo.rows("SELECT FROM dsp_pipeline.version") == []
    times = [now(world)]
    world.edit("property", "p1", owner="second")
    world.edit("reserve", 1, shape=square(-49.5, side=0.004))
    world.add_property("p4", "A2")
    world.migrate()
    times.append(now(world))
    world.edit("property", "p1", shape=square(-47.5), municipality="B1")
    world.source.execute("DELETE FROM src.property WHERE code = 'p2'")
    world.reconcile()
    return [*times, now(world)]


def test_history_shows_old_and_new_values_and_writes_each_version(world, edited):
    code, output, _ = world.call("history", "p1", "--json", "--output", "p1.gpkg")

    owner, reserve, move = json.loads(output)["edits"]
    assert (code, owner["values"]["owner"]) == (0, {"old": "first", "new": "second"})
    assert (reserve["table"], reserve["id"], reserve["is_reshaped"]) == ("legal_reserve", "1", True)
    assert reserve["area_before"] / reserve["area_after"] == pytest.approx(4, rel=1e-3)
    assert move["values"]["territory_level_3_id"] == {"old": "A1", "new": "B1"}
    assert re.search(r"outline +73\.\d+ ha +18\.\d+ ha", world.call("history", "p1")[1])
    versions = readers.read(world.folder / "p1.gpkg")
    assert [(row["owner"], west(shape)) for row, shape in versions] == [
        ("first", -49.5),
        ("second", -49.5),
        ("second", -47.5),
    ]
    starts, ends = ([row[key] for row, _ in versions] for key in ("valid_from", "valid_to"))
    assert ends == [*starts[1:], None] and starts[0] < edited[0] < starts[1] < edited[1] < starts[2]


def test_export_of_any_level_at_any_time_in_any_format(world, edited):
    world.edit("municipality", "A2", state="B")
    world.migrate()

    def seen(*arguments, **options):
        found = export(world, *arguments, **options)
        return {id: (row.get("owner") or None, west(shape)) for id, (row, shape) in found.items()}

    first = {"p1": ("first", -49.5), "p2": ("first", -49.5)}
    for extension in "csv", "GPKG", "geojson", "parquet", "zip", "shp":
        path = world.folder / f"then.{extension}"
        arguments = ("--theme", "properties", "--territory", "A", "--as-of", edited[0])
        assert world.call("export", *arguments, "--output", path)[0] == 0
        read = getattr(readers, f"read_{extension.lower()}")
        found = read(path.with_suffix(".shp") if extension == "shp" else path)
        assert {row["id"]: (row["owner"], west(shape)) for row, shape in found} == first
    second = first | {"p1": ("second", -49.5), "p4": (None, -48.5)}
    assert seen("--territory", "sao paulo", "--as-of", edited[1]) == second
    assert set(seen("--territory", "R", "--as-of", edited[1])) == {"p1", "p2", "p3", "p4"}
    assert set(seen("--territory", "B")) == set(seen()) == {"p1", "p3", "p4"}
    [(_, reserve)] = export(
        world, "--territory", "A1", "--as-of", edited[0], theme="reserves"
    ).values()
    assert reserve.equals_exact(shapely.from_wkt(square(-49.5, side=0.008).split(";")[1]), 1e-9)


@pytest.mark.slow
def test_changes_are_counted_for_the_country_and_a_territory(world, edited):
    def counts(since, *arguments):
        tables = json.loads(world.call("changes", "--since", since, "--json", *arguments)[1])[
            "tables"
        ]
        return [{key: n for key, n in table.items() if key in KINDS and n} for table in tables]

    everything = {"added": 1, "reshaped": 1, "edited": 1, "moved": 1, "removed": 1}
    assert counts(edited[0]) == [everything, {"reshaped": 1}]
    assert counts(edited[1], "--territory", "B") == [{"reshaped": 1, "moved": 1}, {}]
    assert counts(edited[0], "--territory", "A2") == [{"added": 1}, {}]
    assert counts(edited[2]) == [{}, {}]


@pytest.mark.slow
def test_versions_outlive_new_dropped_and_retyped_columns_and_a_new_srid(world):
    world.source.execute("ALTER TABLE src.property ADD size text, ADD rank integer, ADD gone text")
    world.properties_block["additional-columns"] = ["size", "rank", "gone"]
    world.add_property("p1", size="large", rank=7, gone="once here")
    world.migrate()
    before = now(world)
    world.edit("property", "p1", size="12", rank=8, shape=square(-49.4))
    world.migrate()
    retype = "ALTER size TYPE integer USING size::integer, ALTER rank TYPE numeric(5, 1), DROP gone"
    world.source.execute(f"ALTER TABLE src.property {retype}")
    for target in world.geo, world.dsp:
        target.execute(f"ALTER TABLE dsp.area_of_interest {retype}")
    world.properties_block.update({"additional-columns": ["size", "rank", "owner"], "srid": 31982})
    world.edit("property", "p1", owner="new")
    world.migrate()

    [(row, shape)] = export(world, "--as-of", before, name="then.geojson").values()

    assert (row["size"], row["rank"], row["owner"], west(shape)) == ("large", 7, None, -49.5)
    world.call("history", "p1", "--output", "p1.gpkg")
    versions = readers.read(world.folder / "p1.gpkg")
    assert [(row["size"], row["gone"]) for row, _ in versions] == [
        ("large", "once here"),
        ("12", None),
        ("12", None),
    ]
    assert all(shape.bounds[0] > 100_000 for _, shape in versions)
    assert world.call("withdraw", "--column", "area_of_interest.gone")[0] == 0
    assert "once here" not in str(world.geo.rows("TABLE dsp_pipeline.version"))


@pytest.mark.slow
def test_a_time_before_the_kept_history_is_refused_with_the_earliest_that_works(world, edited):
    def earliest(time):
        code, _, errors = world.call(
            "export", "--theme", "properties", "--as-of", time, "--output", "x.csv"
        )
        assert code == 2 and not (world.folder / "x.csv").exists()
        return re.search(r"earliest time that works is (\S+)\.$", errors)[1]

    assert set(export(world, "--as-of", earliest("2020-01-01"))) == {"p1", "p2", "p3"}
    world.geo.execute(
        "UPDATE dsp_pipeline.history_start SET since = since - interval '400 days';"
        "UPDATE dsp_pipeline.journal SET changed_at = changed_at - interval '400 days'"
        f" WHERE changed_at < '{edited[1]}'"
    )
    world.migrate()

    assert len(world.geo.rows("SELECT FROM dsp_pipeline.version")) == 4
    found = export(world, "--as-of", earliest("2020-01-01"))
    assert (set(found), found["p1"][0]["owner"]) == ({"p1", "p2", "p3"}, "first")
    assert world.call("history", "unknown")[2].endswith("Check the id and `dsp rejects`.\n")

    world.config["pipeline"]["journal-retention-days"] = 365
    world.migrate()

    assert len(world.geo.rows("SELECT FROM dsp_pipeline.version")) == 2
    found = export(world, "--as-of", earliest("2020-01-01"))
    assert (set(found), found["p1"][0]["owner"]) == ({"p1", "p2", "p3", "p4"}, "second")


@pytest.mark.slow
@pytest.mark.parametrize("refill", ["migrate", "reconcile"])
def test_only_a_table_that_was_emptied_by_hand_loses_its_past(world, refill):
    world.add_property("p1")
    world.migrate()
    world.add_reserve(1, "p1")
    world.migrate()
    [added] = json.loads(world.call("history", "p1", "--json")[1])["edits"]
    assert (added["table"], added["kind"]) == ("legal_reserve", "insert")
    then = now(world)
    world.source.execute("DELETE FROM src.reserve")
    world.reconcile(confirm_deletes=True)
    for id in 2, 3:
        world.add_reserve(id, "p1")
    world.migrate()
    assert set(export(world, "--as-of", then, theme="reserves")) == {"1"}

    world.source.execute("DELETE FROM src.reserve WHERE id = 3")
    world.reconcile()
    world.geo.execute("TRUNCATE dsp.legal_reserve")
    getattr(world, refill)()

    arguments = "--theme", "reserves", "--as-of", then, "--output", "x.csv"
    code, _, errors = world.call("export", *arguments)
    assert code == 2 and "does not reach back" in errors
    _, output, errors = world.call("changes", "--since", then)
    assert "legal_reserve is left out" in errors and "legal_reserve" not in output
    assert set(export(world, "--as-of", now(world), theme="reserves")) == {"2"}


@pytest.mark.slow
def test_a_new_srid_reshapes_nothing(world):
    world.properties_block["srid"] = 31982
    for code in "p1", "p2":
        world.add_property(code)
    world.migrate()
    then = now(world)
    world.properties_block["srid"] = 4674
    world.edit("property", "p2", shape=square(-49.5, side=0.0100001))

    world.migrate()

    tables = json.loads(world.call("changes", "--since", then, "--json")[1])["tables"]
    assert tables[0]["reshaped"] == 1


@pytest.mark.slow
def test_withdrawal_erases_the_versions_of_a_property_and_its_features(world, edited):
    assert world.call("withdraw", "p1")[0] == 0

    assert world.geo.column("SELECT attributes ->> 'id' FROM dsp_pipeline.version") == ["p2"]
    assert set(export(world, "--as-of", edited[0])) == {"p2", "p3"}
    output = world.call("history", "p1")[1]
    assert "delete" in output and not re.search(r"first|second|\d\.\d{3}", output)


@pytest.mark.slow
def test_bad_arguments_are_named(world, edited):
    for arguments, cause in {
        ("--theme", "propertys"): "Did you mean 'properties'?",
        ("--output", "x.xlsx"): "names no format",
        ("--output", "absent/x.csv"): "cannot be written",
        ("--territory", "Atlantis"): "none has the id or name 'Atlantis'",
        ("--as-of", "01/03/2026"): "is not a time",
    }.items():
        code, _, errors = world.call(
            "export", "--theme", "properties", "--output", "x.csv", *arguments
        )
        assert (code, cause in errors) == (2, True), errors


@pytest.mark.slow
def test_split_shapefile_is_named_and_leaves_no_earlier_export_in_its_place(world):
    world.add_property("p1")
    world.add_reserve(1, "p1")
    world.migrate()
    arguments = "export", "--theme", "reserves", "--output", "march.shp"
    assert "to march.shp." in world.call(*arguments)[1]
    world.add_reserve(2, "p1", shape="SRID=4674;POINT(-49.5 -20.5)")
    world.migrate()

    assert "2 rows to march_points.shp, march_polygons.shp." in world.call(*arguments)[1]

    assert list(world.folder.glob("march.*")) == []


@pytest.mark.slow
def test_advised_type_keeps_old_values_and_a_narrower_one_is_named(world):
    world.source.execute("ALTER TABLE src.property ADD size numeric(10, 3)")
    world.properties_block["additional-columns"] = ["size"]
    world.add_property("p1", size=1.234)
    world.migrate()
    before = now(world)
    world.source.execute("ALTER TABLE src.property ALTER size TYPE numeric(10, 1)")

    def retyped(type):
        for target in world.geo, world.dsp:
            target.execute(f"ALTER TABLE dsp.area_of_interest ALTER size TYPE {type}")
        world.reconcile()
        return world.call("export", "--theme", "properties", "--as-of", before, "--output", "x.csv")

    with pytest.raises(ConfigError, match="ALTER TABLE to numeric, which keeps"):
        world.migrate()
    assert "by hand" not in retyped("numeric")[2]
    assert export(world, "--as-of", before)["p1"][0]["size"] == "1.234"
    assert export(world)["p1"][0]["size"] == "1.2"
    assert "size was changed from numeric(10,3) to numeric(10,1)" in retyped("numeric(10, 1)")[2]
