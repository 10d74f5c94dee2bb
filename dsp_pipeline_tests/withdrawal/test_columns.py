"""A column that leaves the settings leaves the portal."""

import pytest

from dsp_pipeline.errors import ConfigError
from dsp_pipeline_tests.withdrawal.traces import holding

WITHDRAW = ("withdraw", "--column", "area_of_interest.owner")


def targets_with(world, column):
    query = "SELECT FROM information_schema.columns WHERE table_schema = 'dsp' AND column_name = %s"
    return [name for name in ("geo", "dsp") if getattr(world, name).rows(query, column)]


def history(world):
    return str(world.geo.rows("TABLE dsp_pipeline.version"))


@pytest.mark.slow
def test_the_next_run_takes_it_off_and_only_a_withdrawal_erases_its_history(published):
    world = published
    world.geo.execute("ALTER TABLE dsp.area_of_interest ADD remark text")
    world.properties_block["additional-columns"] = []
    assert ("dsp-db", "area_of_interest", None, "extra column", ["owner"]) in world.verify()

    world.migrate()
    world.export()

    assert (targets_with(world, "owner"), targets_with(world, "remark")) == ([], ["geo"])
    assert holding(world, "Secreta") == holding(world, "owner") == set()
    assert "Inês Secreta" in history(world)
    assert world.verify(bucket=True) == []

    assert world.call(*WITHDRAW)[0] == 0
    assert "Secreta" not in history(world)

    world.properties_block["additional-columns"] = ["owner"]
    with pytest.raises(ConfigError, match="which is withdrawn"):
        world.migrate()
    assert world.call("withdraw", "--undo", *WITHDRAW[1:])[0] == 0
    world.migrate()
    assert world.owners() == {"p-court": "Inês Secreta", "p-other": "João"}


@pytest.mark.slow
def test_it_leaves_the_change_files_the_site_and_the_files_of_former_themes(published):
    world = published
    world.config["pipeline"] |= {"change-files": True, "catalogue": True}
    world.config["geo-file-generation"] = {"orphan-cleanup-enabled": False}
    world.export()
    world.themes[0]["code"] = "parcels"
    world.export()
    world.edit("property", "p-court", owner="Ana Secreta")
    world.migrate()
    world.export()
    assert {key.split("/")[0] for key in holding(world, "Secreta")} >= {"changes", "site", "csv"}

    world.properties_block["additional-columns"] = []
    world.migrate()
    world.export()

    assert holding(world, "Secreta") == set()
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_a_column_of_the_same_name_that_the_operator_adds_later_is_theirs(published):
    published.properties_block["additional-columns"] = []
    published.migrate()
    published.geo.execute("ALTER TABLE dsp.area_of_interest ADD owner text")

    published.migrate()

    assert targets_with(published, "owner") == ["geo"]


@pytest.mark.slow
def test_column_with_a_view_is_refused_and_one_with_a_default_goes(published):
    world = published
    world.properties_block["additional-columns"] = []
    world.geo.execute(
        "ALTER TABLE dsp.area_of_interest ALTER owner SET DEFAULT '';"
        "CREATE VIEW owners AS SELECT owner FROM dsp.area_of_interest"
    )
    for command in WITHDRAW, ("run",):
        code, _, errors = world.call(*command)
        assert code == 2 and "by view dsp.owners." in errors
    assert world.call("withdraw", "--list")[1] == "Nothing is withdrawn.\n"

    world.geo.execute("DROP VIEW owners")
    assert world.call(*WITHDRAW)[0] == 0

    assert holding(world, "Secreta") == set()
