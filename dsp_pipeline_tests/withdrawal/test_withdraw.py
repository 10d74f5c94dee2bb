"""`dsp withdraw`: what is taken out is nowhere, and stays out."""

import json
from datetime import UTC, datetime

import pytest

from dsp_pipeline_tests.withdrawal.traces import assert_is_out, holding
from dsp_pipeline_tests.world import square

STATE, TOWN = "level-2/sao-paulo", "level-3/sao-paulo_ribeirao-preto"


def test_property_leaves_everywhere_and_stays_out_until_it_is_undone(published):
    world = published
    assert len(holding(world, "p-court")) == 8

    code, output, _ = world.call("withdraw", "p-court", "--reason", "Order 12/2026")

    assert (code, output.splitlines()[-1]) == (0, "Files: 8 rebuilt, 0 removed.")
    assert_is_out(world)
    [listed] = json.loads(world.call("withdraw", "--list", "--json")[1])
    since = datetime.fromisoformat(listed.pop("since"))
    assert listed == {"kind": "property", "name": "p-court", "reason": "Order 12/2026"}
    assert 0 < (datetime.now(UTC) - since).total_seconds() < 600

    world.edit("property", "p-court", owner="edited since")
    world.add_reserve(3, "p-court")
    world.migrate()
    world.reconcile()
    world.export()
    assert_is_out(world)
    assert (world.verify(bucket=True), world.rejects()) == ([], set())

    assert world.call("withdraw", "--undo", "p-court")[0] == 0

    assert world.owners() == {"p-court": "edited since", "p-other": "João"}
    assert world.served()[f"{TOWN}_reserves"] == ["1", "2", "3"]
    assert world.verify(bucket=True) == []
    assert world.call("withdraw", "--list")[1] == "Nothing is withdrawn.\n"


@pytest.mark.slow
def test_it_does_not_wait_for_the_source(published):
    url = "SPRING_DATASOURCE_SOURCE_URL"
    working = published.environment[url]
    published.environment[url] += "_absent"

    code, _, errors = published.call("withdraw", "p-court")

    assert code == 0 and "Going on without the source" in errors
    assert_is_out(published)
    published.environment[url] = working
    published.migrate()
    assert_is_out(published)
    assert published.reason_to_migrate() is None


@pytest.mark.slow
def test_with_the_bucket_down_it_says_so_and_a_repeat_finishes_it(published):
    published.environment["DSP_OBJECT_STORAGE_BUCKET"] = "absent"
    code, _, errors = published.call("withdraw", "p-court")
    assert code == 1 and "not yet carried out everywhere" in errors

    published.environment["DSP_OBJECT_STORAGE_BUCKET"] = published.bucket
    assert published.call("withdraw", "p-court")[0] == 0

    assert_is_out(published)


@pytest.mark.slow
def test_files_that_cannot_be_rebuilt_during_a_failed_load_are_taken_down(published):
    world = published
    world.add_property("b1", "B1")
    world.migrate()
    world.export()
    world.add_properties(200, "nowhere", created="now")
    assert world.call("run", "migration")[0] == 1

    code, _, errors = world.call("withdraw", "p-court")

    assert code == 0 and "8 files could not be rebuilt now" in errors
    assert holding(world, "p-court") == set()
    assert all("minas-gerais" in key for key in world.keys()) and len(world.keys()) == 4
    assert {
        file["key"] for file in json.loads(world.read("manifest.json"))["files"]
    } == world.keys()

    world.source.execute("DELETE FROM src.property WHERE municipality = 'nowhere'")
    assert world.call("run")[0] == 0
    assert world.served()[f"{STATE}_properties"] == ["p-other"]


@pytest.mark.slow
@pytest.mark.parametrize("side", ["geo", "dsp"])
def test_a_target_that_has_lost_the_record_does_not_bring_the_property_back(published, side):
    published.call("withdraw", "p-court")
    getattr(published, side).execute("DELETE FROM dsp_pipeline.withdrawal")
    if side == "geo":
        row = {"id": "p-court", "territory_level_3_id": "A1", "geom": square(-49.5)}
        published.geo.insert("dsp.area_of_interest", **row, created_at="2021-01-01Z")

    assert published.call("run")[0] == 0

    assert_is_out(published)


@pytest.mark.slow
def test_mistyped_request_changes_nothing(published):
    refusals = {
        ("p-court", "P-other"): "There is no property 'P-other'",
        ("--undo", "p-other"): "Never withdrawn: 'p-other'",
        ("--column", "owner"): "with its table",
        ("--column", "area_of_interest.owner"): "The settings still copy",
        ("--column", "area_of_interest.geom"): "has no column 'geom'",
        ("--column", "parcels.owner"): "the settings copy no table 'parcels'",
        (): "Name what to withdraw",
    }
    for arguments, cause in refusals.items():
        code, _, errors = published.call("withdraw", *arguments)
        assert (code, cause in errors) == (2, True), errors

    assert set(published.owners()) == {"p-court", "p-other"}
    assert published.call("withdraw", "--list")[1] == "Nothing is withdrawn.\n"


@pytest.mark.slow
def test_a_theme_with_a_filter_of_its_own_loses_the_property_too(published):
    world = published
    world.source.execute("ALTER TABLE src.property ADD office text DEFAULT 'B1'")
    world.properties_block["additional-columns"] = ["owner", "office"]
    world.themes[0]["territoryFilter"] = {"strategy": "direct", "level3Field": "office"}
    world.call("run")
    assert "csv/level-2/minas-gerais_properties.csv" in holding(world, "p-court")

    assert world.call("withdraw", "p-court")[0] == 0

    assert_is_out(world)


@pytest.mark.slow
def test_with_the_downloads_job_off_the_files_are_taken_down(published):
    published.config["execution-jobs"]["geo-file-generation-job"] = False

    assert published.call("withdraw", "p-court")[0] == 0

    assert_is_out(published)


@pytest.mark.slow
def test_features_come_back_although_their_job_was_off_during_the_undo(published):
    world, jobs = published, published.config["execution-jobs"]
    world.add_reserve(9, "p-other", created="2030-01-01Z")
    world.call("withdraw", "p-court")
    jobs["layer-jobs"] = False
    assert world.call("withdraw", "--undo", "p-court")[0] == 0

    jobs["layer-jobs"] = True
    world.migrate()

    assert world.geo.ids("legal_reserve") == {"1", "2", "9"}


def change_key(world):
    world.source.execute(
        "ALTER TABLE src.property ADD deed text GENERATED ALWAYS AS ('d' || length(owner)) STORED"
    )
    world.source.execute(
        "UPDATE src.reserve SET property = deed FROM src.property WHERE code = property"
    )
    world.properties_block["primary-key"] = "deed"
    world.migrate()
    world.reconcile(confirm_deletes=True)
    world.export()


@pytest.mark.slow
def test_withdrawn_property_stays_out_under_a_new_key(published):
    world = published
    assert world.call("withdraw", "p-court", "--reason", "Order 12")[0] == 0

    change_key(world)

    assert (world.owners(), world.geo.ids("legal_reserve")) == ({"d4": "João"}, {"2"})
    assert holding(world, "Secreta") == set()
    listed = json.loads(world.call("withdraw", "--list", "--json")[1])
    assert {it["name"]: it["reason"] for it in listed} == {"p-court": "Order 12", "d12": "Order 12"}


@pytest.mark.slow
def test_withdrawal_erases_the_versions_under_a_former_key(published):
    world = published
    change_key(world)
    assert "Secreta" in str(world.geo.rows("TABLE dsp_pipeline.version"))

    assert world.call("withdraw", "d12")[0] == 0

    assert "Secreta" not in str(world.geo.rows("TABLE dsp_pipeline.version"))
    assert world.call("withdraw", "--undo", "d12")[0] == 0
    assert world.owners() == {"d4": "João", "d12": "Inês Secreta"}
    assert json.loads(world.call("withdraw", "--list", "--json")[1]) == []
