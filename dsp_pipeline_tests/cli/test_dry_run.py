"""`dsp run --dry-run` writes nothing, and foretells what the run then does."""

import json

import pytest

from dsp_pipeline_tests.world import square


def everything(world):
    """Each row of both targets with its version, and each object with its time."""
    tables = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname <> ALL (%s)"
    rows = {
        (side, table): sorted(target.column(f"SELECT xmin::text || t::text FROM {table} AS t"))
        for side, target in (("geo", world.geo), ("dsp", world.dsp))
        for table in target.column(tables, ["pg_catalog", "information_schema", "public"])
        if not table.startswith("pg_temp")
    }
    return rows, world.s3.list_objects_v2(Bucket=world.bucket).get("Contents")


def forecast(world, *arguments):
    before = everything(world)
    code, output, errors = world.call("run", *arguments, "--dry-run", "--json")
    assert code == 0, errors
    assert everything(world) == before
    found = json.loads(output)
    found["counts"] = {
        table["table"]: counts
        for table in found["tables"]
        if any(counts := tuple(table[key] for key in ("added", "edited", "deleted", "set_aside")))
    }
    return found


def assert_run_does(world, found, *arguments):
    before = {key: world.read(key) for key in world.keys()}
    assert world.call("run", *arguments)[0] == 0
    world.export()
    after = {key: world.read(key) for key in world.keys()}
    assert found["files"] == {
        "rebuilt": sorted(key for key in after if after[key] != before.get(key)),
        "removed": sorted(set(before) - set(after)),
    }


@pytest.fixture
def published(world):
    for code, municipality in ("a1", "A1"), ("a2", "A1"), ("a3", "A2"), ("b1", "B1"):
        world.add_property(code, municipality, owner="first")
    world.add_reserve(1, "a1")
    world.add_reserve(2, "a3")
    world.add_reserve(3, "b1")
    world.migrate()
    world.export()
    return world


@pytest.mark.slow
def test_it_counts_each_kind_of_change_and_names_exactly_the_files(published):
    world = published
    world.add_property("a4", "A1")
    world.add_property("lost", "nowhere")
    world.edit("property", "a1", shape=square(-49.4))
    world.source.execute("UPDATE src.property SET owner = 'no new date' WHERE code = 'a2'")
    world.source.execute("DELETE FROM src.property WHERE code = 'a3'")

    found = forecast(world)

    assert found["counts"] == {"area_of_interest": (1, 2, 1, 1), "legal_reserve": (0, 0, 1, 1)}
    assert found["tables"][3]["columns"] == {"geom": 1, "owner": 1, "updated_at": 1}
    assert (found["guards"], len(found["files"]["removed"])) == ([], 4)
    assert_run_does(world, found)


@pytest.mark.slow
def test_before_the_first_load(world):
    world.add_property("a1")
    world.add_property("lost", "nowhere")
    world.add_reserve(1, "a1")

    found = forecast(world)

    assert found["counts"] == {
        "territory_level_1": (1, 0, 0, 0),
        "territory_level_2": (2, 0, 0, 0),
        "territory_level_3": (3, 0, 0, 0),
        "area_of_interest": (1, 0, 0, 1),
        "legal_reserve": (1, 0, 0, 0),
    }
    assert_run_does(world, found)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "SELECT",
        "UPDATE src.state SET title = 'Paraná' WHERE code = 'B'",
        "UPDATE src.municipality SET state = 'B', updated = now() WHERE code = 'A2'",
        "UPDATE src.property SET municipality = 'B1' WHERE code = 'a1'",
        "UPDATE src.reserve SET property = 'b1' WHERE id = 1",
        "UPDATE src.municipality AS m SET title = o.title FROM src.municipality AS o"
        " WHERE o.state = m.state AND o.code <> m.code",
        "DELETE FROM src.municipality WHERE code = 'A2'",
        "UPDATE src.property SET shape = NULL WHERE code = 'b1'",
    ],
)
@pytest.mark.parametrize("job", ["migration", "reconciliation"])
def test_files_follow_renames_moves_and_lost_parents(published, change, job):
    published.source.execute(change)

    assert_run_does(published, forecast(published, job), job)


@pytest.mark.slow
def test_a_new_column_and_files_that_are_already_due(published):
    world = published
    world.edit("reserve", 3, shape=square(-47.5))
    world.migrate()
    world.s3.delete_object(Bucket=world.bucket, Key="csv/level-2/sao-paulo_reserves.csv")
    assert len(forecast(world, "downloads")["files"]["rebuilt"]) == 5
    world.source.execute("ALTER TABLE src.property ADD status text DEFAULT 'AT'")
    world.properties_block["additional-columns"] = ["owner", "status"]

    found = forecast(world)

    assert (found["tables"][3]["new_columns"], found["tables"][3]["columns"]) == (
        ["status"],
        {"status": 4},
    )
    assert "status (new column)" in world.call("run", "--dry-run")[1]
    assert_run_does(world, found)


@pytest.mark.slow
def test_one_state_by_its_name(published):
    published.source.execute("UPDATE src.property SET owner = 'second'")

    found = forecast(published, "--partition", "minas gerais")

    assert found["counts"] == {"area_of_interest": (0, 1, 0, 0)}
    assert_run_does(published, found, "--partition", "Minas Gerais")


@pytest.mark.slow
def test_it_names_each_guard_that_would_stop_the_run(published):
    world = published
    world.add_properties(400)
    world.migrate()
    world.source.execute(
        "DELETE FROM src.property WHERE code > 'p00250';"
        "UPDATE src.property SET shape = ST_Translate(shape, 0.1, 0), updated = now()"
    )
    world.add_properties(120, "nowhere", prefix="q", created="now")

    rejects, changes, deletes = forecast(world)["guards"]

    assert "would reject 120 of the 374 rows read" in rejects
    assert "would drastically change 254 of the 404 rows" in changes
    assert "would delete 150 of the 404 rows" in deletes
    assert forecast(world, "--confirm-changes", "--confirm-deletes")["guards"] == []


@pytest.mark.slow
def test_a_new_srid_rebuilds_the_files_and_hides_no_shift(published):
    world = published
    world.add_properties(200)
    world.call("run")
    world.properties_block["srid"] = 4326
    unshifted = forecast(world)
    assert (unshifted["guards"], len(unshifted["files"]["rebuilt"])) == ([], 10)

    world.source.execute("UPDATE src.property SET shape = ST_Translate(shape, 0.3, 0)")

    [guard] = forecast(world)["guards"]
    assert "would drastically change 204 of the 204 rows" in guard


@pytest.mark.slow
def test_load_that_failed_on_its_rejects_is_foreseen_to_fail_again(published):
    published.add_properties(200, "nowhere", created="now")
    assert published.call("run", "migration")[0] == 1

    [guard] = forecast(published)["guards"]

    assert "200 of the 20" in guard and published.call("run", "migration")[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("added", "left"), [(0, 1204), (400, 1454)])
def test_delete_guard_is_foreseen_with_the_rows_that_the_run_adds(published, added, left):
    world = published
    world.add_properties(1200)
    world.migrate()
    world.add_properties(added, prefix="new", created="now")
    world.source.execute("DELETE FROM src.property WHERE code BETWEEN 'p00001' AND 'p00150'")

    assert len(forecast(world)["guards"]) == (not added)

    world.migrate()
    assert len(world.owners()) == left
