"""A table that is rewritten while it is being read must not look empty."""

import pytest

from dsp_pipeline.exporter import steps
from dsp_pipeline.migration.derive import kpis
from dsp_pipeline.migration.load import copier, dsp_db
from dsp_pipeline.migration.reconcile import compare
from dsp_pipeline.publishing.session import Session
from dsp_pipeline_tests.faults import of_properties, reload_of, rewriting

pytestmark = pytest.mark.usefixtures("dates_alone")

RELOAD = reload_of("src.property")
VIEW = "CREATE VIEW src.shown AS TABLE src.property"
#: What prepares the source, the settings' changes, and the rewrite.
CASES = {
    "table": ("", {}, RELOAD),
    "retyped column": ("", {}, "ALTER TABLE src.property ALTER owner TYPE varchar(50)"),
    "view": (VIEW, {"source-table": "src.shown"}, RELOAD),
    "subquery": ("", {"source-table": "(SELECT * FROM src.property) AS p"}, RELOAD),
    "table in the filter": (
        "CREATE TABLE src.allowed AS SELECT code FROM src.property",
        {"where-clause": "code IN (TABLE src.allowed)"},
        reload_of("src.allowed"),
    ),
    "table in a function": (
        "CREATE FUNCTION src.rows() RETURNS SETOF src.property STABLE LANGUAGE plpgsql "
        "AS 'BEGIN RETURN QUERY TABLE src.property; END';"
        "CREATE VIEW src.shown AS SELECT * FROM src.rows()",
        {"source-table": "src.shown"},
        RELOAD,
    ),
    "partition": (
        "CREATE TABLE src.parted (LIKE src.property) PARTITION BY LIST (municipality);"
        "CREATE TABLE src.part PARTITION OF src.parted DEFAULT;"
        "INSERT INTO src.parted TABLE src.property",
        {"source-table": "src.parted"},
        reload_of("src.part"),
    ),
    "swap by rename": (
        "",
        {},
        "CREATE TABLE src.next AS TABLE src.property; DROP TABLE src.property;"
        "ALTER TABLE src.next RENAME TO property",
    ),
    "replaced view": (
        f"{VIEW}; CREATE TABLE src.next (LIKE src.property)",
        {"source-table": "src.shown"},
        "INSERT INTO src.next TABLE src.property;"
        "CREATE OR REPLACE VIEW src.shown AS TABLE src.next",
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow_after_first
def test_load_and_sweep_wait_for_a_rewrite_and_see_its_rows(world, case):
    preparation, settings, rewrite = CASES[case]
    ids = world.add_properties(10)
    world.source.execute(preparation or "SELECT")
    world.properties_block.update(settings)
    world.config["pipeline"] |= {"chunk-rows": 2, "workers": 1}

    with rewriting(world.source, rewrite, copier.Copier, "copy_chunk", call=3, when=of_properties):
        world.migrate()
    assert set(world.owners()) == ids

    if case != "replaced view":
        with rewriting(
            world.source, rewrite, compare, "source_ids_against_geo", when=of_properties
        ):
            assert world.reconcile(confirm_deletes=True).deleted == {}
        assert set(world.owners()) == ids


def test_row_that_the_sweep_reads_again_is_not_taken_for_deleted(world):
    ids = world.add_properties(3)
    world.migrate()
    world.source.execute("CREATE TABLE src.away AS TABLE src.property; DELETE FROM src.property")
    refill = "TRUNCATE src.property; INSERT INTO src.property TABLE src.away"

    with rewriting(world.source, refill, copier.Copier, "copy_ids", when=of_properties):
        world.reconcile(confirm_deletes=True)

    assert set(world.owners()) == ids


@pytest.mark.parametrize(
    ("owner", "step"),
    [(dsp_db.LightCopy, "upsert"), (kpis, "measures"), (Session, "snapshot")],
)
@pytest.mark.slow_after_first
def test_rewrite_on_geo_target_costs_no_later_step_a_row(world, owner, step):
    world.add_property("p1")
    world.add_reserve(1, "p1")
    world.migrate()
    world.export()
    world.add_property("p2", owner="new")
    rewrite = reload_of("dsp.area_of_interest")

    with rewriting(world.geo, rewrite, owner, step):
        world.migrate()
        world.export(confirm_deletes=True)

    assert world.areas()["p2"] == world.areas()["p1"]
    assert world.served()["level-2/sao-paulo_properties"] == ["p1", "p2"]
    assert world.verify(bucket=True) == []


def test_exporter_waits_for_a_rewrite_and_sees_its_rows(model):
    model.add(1)

    with rewriting(model.database, reload_of("inference_results_testing"), steps, "open_snapshot"):
        model.export()

    assert model.numbers("merge/run1.shp") == [1]
