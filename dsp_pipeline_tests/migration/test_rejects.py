"""A row that cannot land is set aside with its reason, and the rest go on."""

import pytest

from dsp_pipeline.errors import GuardError
from dsp_pipeline_tests.world import square


def reasons(world, table="area_of_interest"):
    return {id: reason for name, id, reason in world.rejects() if name == table}


@pytest.mark.parametrize("first_load", [True, False])
@pytest.mark.slow_after_first
def test_each_bad_row_is_set_aside_and_the_rest_land(world, first_load):
    world.source.execute("ALTER TABLE src.property DROP CONSTRAINT property_pkey")
    world.source.execute("ALTER TABLE src.property ALTER code DROP NOT NULL")
    world.add_property("good", created="2021-01-01Z")
    if not first_load:
        world.migrate()
    world.add_property("only created")
    world.add_property("only updated", created=None, updated="2030-01-01Z")
    world.add_property("orphan", "nowhere")
    world.add_property("x" * 3000)
    world.add_property("no shape", shape=None)
    world.add_property("empty", shape="SRID=4674;POLYGON EMPTY")
    world.add_property("metres", shape=square(500_000, 7_000_000, 100))
    world.add_property("no CRS known", shape=square(1, srid=998_999))
    world.add_property(None)
    world.add_reserve(1, "good")
    world.add_reserve(2, "orphan")
    world.source.insert("src.municipality", code="A3", state="A", shape=square(-50))
    world.source.insert("src.municipality", code="A4", title="Dot", state="A", shape="POINT(1 1)")

    world.migrate()

    assert set(world.owners()) == {"good", "only created"}
    assert reasons(world) == {
        "only updated": "no_creation_date",
        "orphan": "unknown_parent",
        "x" * 3000: "too_long",
        "no shape": "no_geometry",
        "empty": "no_geometry",
        "metres": "out_of_range",
        "no CRS known": "refused",
        "": "no_key",
    }
    assert reasons(world, "legal_reserve") == {"2": "unknown_parent"}
    assert reasons(world, "territory_level_3") == {
        "A3": "missing_value",
        "A4": "wrong_geometry_type",
    }
    assert set(world.measures()) == {"good"}
    assert world.verify() == []


def test_row_with_no_date_at_all_is_found_by_the_first_load_or_by_reconciliation(world):
    world.add_property("p1")
    world.add_property("first", created=None)
    world.migrate()
    world.add_property("second", created=None)

    world.reconcile()

    assert reasons(world) == {"first": "no_creation_date", "second": "no_creation_date"}


def test_reject_lands_by_itself_behind_the_watermark(world):
    world.add_property("early", "C1", created="2001-01-01Z")
    world.add_reserve(1, "early", created="2001-01-01Z")
    world.add_property("p1")
    world.add_reserve(2, "p1")
    world.settle()

    world.source.insert("src.municipality", code="C1", title="Nova", state="B", shape=square(-47))
    world.migrate()

    assert set(world.owners()) == set(world.measures()) == {"early", "p1"}
    assert world.rejects() == set()
    assert world.flagged() == {"B", "C1"}


def test_reject_that_leaves_the_source_leaves_the_list(world):
    world.add_property("orphan", "nowhere")
    world.migrate()
    world.source.execute("DELETE FROM src.property")

    world.migrate()

    assert world.rejects() == set()


def test_latest_of_rows_that_share_a_key_wins_on_both_targets(world):
    world.source.execute("ALTER TABLE src.property DROP CONSTRAINT property_pkey")
    world.config["pipeline"]["chunk-rows"] = 1
    world.add_property("p1", owner="active", created="2020-01-01Z", updated="2023-01-01Z")
    world.add_property("p1", owner="cancelled", created="2022-01-01Z")
    world.add_property("p2", created="2024-01-01Z")
    world.migrate()

    assert world.owners() == {"p1": "active", "p2": None}
    assert reasons(world) == {"p1": "repeated_key"}
    assert world.verify() == []

    world.add_property("p2", owner="twin")
    world.source.execute("DELETE FROM src.property WHERE owner = 'active'")
    world.migrate()

    assert world.owners() == {"p1": "cancelled", "p2": "twin"}
    assert reasons(world) == {"p2": "repeated_key"}


@pytest.mark.parametrize("is_scanning", [True, False])
@pytest.mark.slow_after_first
def test_row_that_meets_a_copied_unique_index_lands_after_the_sweep(world, is_scanning):
    world.config["pipeline"]["watch-undated-changes"] = is_scanning
    world.source.execute("CREATE UNIQUE INDEX one_each ON src.property (owner)")
    world.add_property("old", owner="Inês")
    world.add_property("other", owner="João")
    world.migrate()
    world.source.execute("DELETE FROM src.property WHERE code = 'old'")
    world.add_property("new", owner="Inês")
    world.add_property("innocent")

    world.migrate()
    if not is_scanning:
        assert set(world.owners()) == {"old", "other", "innocent"}
        assert reasons(world) == {"new": "refused"}
        world.reconcile()

    assert set(world.owners()) == {"new", "other", "innocent"}
    assert world.rejects() == set()


def test_row_that_only_dsp_db_refuses_blocks_no_state(world):
    world.add_property("p0")
    world.settle()
    world.dsp.execute("ALTER TABLE dsp.area_of_interest ADD CONSTRAINT picky CHECK (owner <> 'x')")
    world.add_property("refused", owner="x")
    world.add_property("fine")

    world.migrate()
    world.export()

    assert world.dsp.ids() == {"p0", "fine"}
    assert reasons(world) == {"refused": "refused"}
    assert world.flagged() == set()

    world.dsp.execute("ALTER TABLE dsp.area_of_interest DROP CONSTRAINT picky")
    world.migrate()

    assert world.rejects() == set()
    assert world.areas()["refused"] == world.areas()["fine"] > 0


def test_too_many_rejects_fail_the_load_and_keep_the_watermark(world):
    world.add_property("p0", created="2020-06-01Z")
    world.settle()
    watermark = world.watermark()
    good = world.add_properties(1000)
    bad = world.add_properties(101, "C1", "bad")

    for _ in range(2):
        with pytest.raises(
            GuardError, match=r"reject 101 of the 1,101 rows read .* 101 for unknown_parent"
        ):
            world.migrate()
    assert (world.watermark(), world.flagged()) == (watermark, set())

    world.source.insert("src.municipality", code="C1", title="Nova", state="B", shape=square(-47))
    world.migrate()

    assert set(world.owners()) == {"p0"} | good | bad
    assert world.flagged() == {"A", "A1", "B", "C1"}


@pytest.mark.parametrize(("good", "bad"), [(1, 100), (3000, 150)])
def test_rejects_under_either_limit_pass(world, good, bad):
    world.add_properties(good)
    world.add_properties(bad, "nowhere", "bad")

    loaded = world.migrate()["area_of_interest"]

    assert (loaded.rows_inserted, loaded.rejects) == (good, bad)
