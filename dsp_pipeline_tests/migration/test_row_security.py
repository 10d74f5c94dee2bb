"""A row that a policy hides is not deleted without a word."""

import pytest

from dsp_pipeline.errors import GuardError

HIDE = (
    "ALTER TABLE src.property ENABLE ROW LEVEL SECURITY;"
    "CREATE POLICY shown ON src.property USING (code > 'p00002')"
)


@pytest.mark.parametrize("view", [None, "TABLE src.property", "SELECT * FROM src.rows()"])
@pytest.mark.slow_after_first
def test_new_policy_is_named_and_deletes_nothing_until_confirmed(world, view):
    ids = world.add_properties(5)
    if view:
        world.source.execute(
            "CREATE FUNCTION src.rows() RETURNS SETOF src.property STABLE LANGUAGE plpgsql "
            "AS 'BEGIN RETURN QUERY TABLE src.property; END';"
            f"CREATE VIEW src.shown AS {view}; ALTER VIEW src.shown OWNER TO reader"
        )
        world.properties_block["source-table"] = "src.shown"
    world.migrate()
    assert world.messages.warnings == []
    world.source.execute(HIDE)

    assert "row security at the source may hide rows" in world.call("check")[1]
    for state in None, "A":
        with pytest.raises(GuardError, match=r"2 rows .* row security .*--confirm-deletes"):
            world.reconcile(state)
    assert set(world.owners()) == ids

    world.reconcile(confirm_deletes=True)
    assert set(world.owners()) == {"p00003", "p00004", "p00005"}


def test_policy_of_the_first_load_needs_no_confirming_until_it_changes(world):
    world.add_properties(6)
    world.source.execute(HIDE)
    world.migrate()
    assert "area_of_interest: row security" in world.messages.warnings[0]
    world.source.execute("DELETE FROM src.property WHERE code = 'p00006'")
    assert world.reconcile().deleted == {"area_of_interest": 1}

    world.source.execute("ALTER POLICY shown ON src.property USING (code > 'p00003')")

    with pytest.raises(GuardError, match="row security at the source has changed"):
        world.reconcile()


def test_policy_that_is_lifted_and_comes_back_needs_confirming(world):
    ids = world.add_properties(5)
    world.source.execute(HIDE)
    world.migrate()
    world.source.execute("ALTER TABLE src.property DISABLE ROW LEVEL SECURITY")
    world.reconcile()
    world.source.execute("ALTER TABLE src.property ENABLE ROW LEVEL SECURITY")

    with pytest.raises(GuardError, match="row security at the source has changed"):
        world.reconcile()
    assert set(world.owners()) == ids
