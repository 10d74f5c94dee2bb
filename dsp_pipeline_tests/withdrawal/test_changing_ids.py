"""A withdrawn property is not published again under another id."""

import pytest

from dsp_pipeline.errors import GuardError
from dsp_pipeline_tests.imports.files import ring, write_shapefile


def withdraw(world, *arguments):
    code, _, errors = world.call("withdraw", *arguments)
    assert code == 0, errors


def owners(world):
    return sorted(world.owners().values())


def deliver(world, west=-49.9, **areas):
    """Imports a file that has no key, with one property for each owner. `west` moves the first."""
    rows = [
        {"owner": owner, "size": area, "shape": ring(-49.9 + n / 10 if n else west)}
        for n, (owner, area) in enumerate(areas.items())
    ]
    path = write_shapefile(world.folder / "plots.shp", rows)
    code, _, errors = world.call("import", path, "--database", world.source.url)
    assert code == 0, errors
    return dict(world.source.rows("SELECT owner, import_id FROM imported.plots"))


@pytest.mark.slow
def test_redrawing_a_withdrawn_row_that_is_keyed_by_its_contents_stops_the_copy(world):
    before = deliver(world, Ana=1, Bia=1, Caio=1)
    world.config["batch"]["area-of-interest"] = {
        "source-table": "imported.plots",
        "primary-key": "import_id",
        "geometry-column": "geom",
        "creation-date-column": "import_created_at",
        "updated-at-column": "import_updated_at",
        "srid": 4674,
        "additional-columns": ["owner"],
    }
    world.migrate()
    withdraw(world, before["Ana"])
    assert deliver(world, Ana=2, Bia=2, Caio=1) == before, "the same outline keeps its id"
    world.migrate()
    assert world.owners() == {before["Bia"]: "Bia", before["Caio"]: "Caio"}

    after = deliver(world, west=-49.91, Ana=2, Bia=2, Caio=1, Davi=1)

    for run in world.migrate, world.reconcile:
        with pytest.raises(GuardError, match=f"edited or deleted at the source: {before['Ana']}"):
            run()
        assert owners(world) == ["Bia", "Caio"]
    withdraw(world, after["Ana"])
    withdraw(world, "--undo", before["Ana"])
    world.migrate()
    assert owners(world) == ["Bia", "Caio", "Davi"]


@pytest.fixture
def deeds(world):
    """Ana's and Bia's properties are published by their codes, and also have deeds."""
    world.source.execute("ALTER TABLE src.property ADD deed text")
    world.add_property("p1", owner="Ana", deed="d1")
    world.add_property("p2", owner="Bia", deed="d2")
    world.migrate()
    return world


@pytest.mark.slow
def test_new_key_stops_the_copy_until_the_new_id_is_withdrawn(deeds):
    world = deeds
    withdraw(world, "p1")
    world.source.execute("ALTER TABLE src.property DROP code")
    world.properties_block["primary-key"] = "deed"

    for run in world.migrate, world.migrate, lambda: world.reconcile(confirm_deletes=True):
        with pytest.raises(GuardError, match="which deed these withdrawn properties have: p1"):
            run()
        assert world.owners() == {"p2": "Bia"}

    withdraw(world, "d1")
    withdraw(world, "--undo", "p1")
    world.reconcile(confirm_deletes=True)
    assert world.owners() == {"d2": "Bia"}


@pytest.mark.slow
def test_renamed_key_goes_on_once_the_same_id_is_withdrawn_again(deeds):
    world = deeds
    withdraw(world, "p1")
    world.source.execute("ALTER TABLE src.property RENAME code TO number")
    world.properties_block["primary-key"] = "number"
    world.add_reserve(1, "p2")
    with pytest.raises(GuardError, match="even if it is the same"):
        world.migrate()

    withdraw(world, "p1")
    world.migrate()

    assert (world.owners(), world.geo.ids("legal_reserve")) == ({"p2": "Bia"}, {"1"})


@pytest.mark.slow
def test_stop_ends_when_the_key_is_set_back_or_the_source_tells_the_new_id(deeds):
    world = deeds
    withdraw(world, "p1")
    world.source.execute("UPDATE src.property SET deed = NULL WHERE code = 'p1'")
    for key in "deed", "code", "deed":
        world.properties_block["primary-key"] = key
        if key == "code":
            world.migrate()
        else:
            with pytest.raises(GuardError, match="Set the key back to code"):
                world.migrate()

    world.edit("property", "p1", deed="d1")
    world.reconcile(confirm_deletes=True)
    assert world.owners() == {"d2": "Bia"}

    world.source.execute(
        "ALTER TABLE src.property ADD lot text; UPDATE src.property SET lot = owner"
    )
    world.properties_block["primary-key"] = "lot"
    world.reconcile(confirm_deletes=True)
    assert world.owners() == {"Bia": "Bia"}


def test_every_row_that_shared_a_withdrawn_id_stays_out(deeds):
    world = deeds
    withdraw(world, "p1")
    world.source.execute("ALTER TABLE src.property DROP CONSTRAINT property_pkey")
    world.add_property("p1", owner="Ana", deed="d3")
    world.properties_block["primary-key"] = "deed"

    world.reconcile(confirm_deletes=True)

    assert world.owners() == {"d2": "Bia"}


def test_id_that_the_portal_still_shows_is_followed_to_the_new_key(deeds):
    world = deeds
    world.properties_block["primary-key"] = "deed"

    withdraw(world, "p1")
    world.reconcile(confirm_deletes=True)

    assert world.owners() == {"d2": "Bia"}
