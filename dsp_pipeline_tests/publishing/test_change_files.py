"""Change files: a full file, with the change files after it, equals the latest full file."""

import json
import re
import subprocess
import sys
from itertools import count

import pytest

from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.portal import withdrawals
from dsp_pipeline.publishing.outputs.change_files import changed_rows
from dsp_pipeline.publishing.outputs.downloads import Downloads
from dsp_pipeline_tests.consumer import Consumer, index_of, rows_of
from dsp_pipeline_tests.faults import Crash, refusing_uploads
from dsp_pipeline_tests.migration.fuse import Fuse
from dsp_pipeline_tests.processes import PROJECT
from dsp_pipeline_tests.world import square, theme

FULL = "csv/level-2/sao-paulo_properties.csv"


@pytest.fixture
def published(world):
    world.config["pipeline"]["change-files"] = True
    for code, municipality in ("a1", "A1"), ("a2", "A1"), ("a3", "A2"), ("b1", "B1"):
        world.add_property(code, municipality, owner=f"owner of {code}")
    world.add_reserve(1, "a1")
    world.add_reserve(2, "a3")
    publish(world)
    return world


def publish(world):
    world.migrate()
    world.export()


def numbers(world, state="A"):
    index = index_of(world, state)
    return index["oldest_sequence"], index["sequence"]


def kinds(world, state, sequence, code="properties"):
    found = rows_of(world, f"changes/{state}/{sequence:09}/{code}.csv")
    return {id: row["__change__"] for id, row in found.items()}


@pytest.mark.slow
def test_each_kind_of_change_in_each_format(published):
    world, formats = published, ["csv", "gpkg", "geojson", "parquet"]
    world.themes[0] = theme("properties", "area-of-interest", [*formats, "shp"])
    world.export()
    consumer = Consumer(world)
    consumer.take_copies()
    world.add_property("a4", "A2")
    world.edit("property", "a1", municipality="B1")
    world.edit("property", "a3", shape=square(-48.2))
    world.source.execute("DELETE FROM src.property WHERE code = 'a2'")
    world.reconcile()

    world.export()

    assert kinds(world, "A", 3) == {"a1": "delete", "a2": "delete", "a3": "update", "a4": "insert"}
    assert (kinds(world, "B", 3), kinds(world, "A", 3, "reserves")) == (
        {"a1": "insert"},
        {"1": "delete"},
    )
    assert kinds(world, "B", 3, "reserves") == {"1": "insert"}
    files = index_of(world, "A")["files"]
    assert {file["format"] for file in files if file["theme"] == "properties"} == set(formats)
    assert consumer.check_every_copy_catches_up() == 10
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_a_run_that_changes_nothing_adds_no_number_and_off_is_the_default(published):
    world, before = published, published.read("changes/A/index.json")
    world.edit("municipality", "A1", title="Renamed")
    publish(world)
    world.export("A")
    assert world.read("changes/A/index.json") == before

    del world.config["pipeline"]["change-files"]
    world.export()
    assert not any(key.startswith("changes/") for key in world.keys())
    assert b"sequence" not in world.read("manifest.json") and world.verify(bucket=True) == []

    world.config["pipeline"]["change-files"] = True
    world.export()
    assert numbers(world) == (2, 2)


@pytest.mark.slow
def test_a_crash_at_each_write_breaks_no_rule_even_if_the_edit_is_then_undone(published):
    world, consumer = published, Consumer(published)
    world.themes = [theme("properties", "area-of-interest", ["csv"])]
    world.export()
    consumer.take_copies()
    for moment in count():
        world.edit("property", "a1", owner=f"owner {moment}")
        world.add_property("passing", "A2")
        world.migrate()
        try:
            with Fuse(moment).fitted():
                world.export()
            break
        except Crash:
            consumer.take_copies()
        world.source.execute("DELETE FROM src.property WHERE code = 'passing'")
        world.reconcile()
        world.export()
        assert consumer.check_every_copy_catches_up()
        consumer.copies = dict(list(consumer.copies.items())[-4:])

    assert moment > 20 and numbers(world)[0] == 2
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_damage_that_was_published_is_undone_by_a_change_file(published):
    world, consumer = published, Consumer(published)
    consumer.take_copies()
    world.geo.execute("DELETE FROM dsp.area_of_interest WHERE id = 'a2'")
    world.export("A")
    consumer.take_copies()

    world.reconcile()
    world.export()

    assert [kinds(world, "A", number) for number in (2, 3)] == [{"a2": "delete"}, {"a2": "insert"}]
    assert consumer.check_every_copy_catches_up() == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    "cause", ["column", "restore", "age", "count", "size", "lost", "overwritten"]
)
def test_oldest_sequence_moves_up_when_changes_cannot_be_given(published, cause, monkeypatch):
    world, second = published, "changes/A/000000002/properties.csv"
    backup = world.back_up("dsp")
    world.edit("property", "a1", owner="second")
    publish(world)
    assert numbers(world) == (1, 2)
    if cause == "column":
        world.source.execute("ALTER TABLE src.property ADD status text")
        world.properties_block["additional-columns"] = ["owner", "status"]
    elif cause == "restore":
        world.restore(backup)
    elif cause == "age":
        world.config["pipeline"]["journal-retention-days"] = 365
        world.dsp.execute(
            "UPDATE dsp_pipeline.ledger SET generated_at = '2020-01-01Z' WHERE output = 'changes'"
        )
    elif cause == "count":
        world.config["pipeline"]["change-sequences-kept"] = 1
    elif cause == "size":
        monkeypatch.setattr(changed_rows, "MAX_ROWS", 0)
    else:
        act = world.s3.delete_object if cause == "lost" else world.s3.put_object
        act(Bucket=world.bucket, Key=second)
        kind = "missing" if cause == "lost" else "different"
        assert world.verify(bucket=True) == [("bucket", "change files", "A", kind, [second])]

    world.edit("property", "a1", owner="third")
    publish(world)

    assert numbers(world) == (3 if cause in ("column", "restore", "size") else 2, 3)
    assert second not in world.keys() and world.verify(bucket=True) == []


@pytest.mark.slow
def test_a_lost_index_comes_back_and_a_deleted_state_loses_its_folder(published):
    world, before = published, published.read("changes/A/index.json")
    world.s3.delete_object(Bucket=world.bucket, Key="changes/A/index.json")
    assert [found[3] for found in world.verify(bucket=True)] == ["missing"]
    world.source.execute("DELETE FROM src.state WHERE code = 'B'")
    world.reconcile()

    world.export()

    assert {key for key in world.keys() if "changes" in key} == {"changes/A/index.json"}
    assert world.read("changes/A/index.json") == before and world.verify(bucket=True) == []


@pytest.mark.slow
def test_withdrawal_reaches_the_change_files_of_a_former_state_and_no_later_ones(published):
    world = published
    world.edit("property", "a1", owner="Secreta")
    publish(world)
    world.edit("property", "a1", municipality="B1")
    publish(world)
    world.edit("property", "a2", owner="innocent")
    publish(world)
    # The journal has forgotten where it was.
    world.geo.execute("DELETE FROM dsp_pipeline.journal")

    assert world.call("withdraw", "a1")[0] == 0

    texts = [world.read(key) for key in world.keys()]
    assert not any(b"Secreta" in text or b".a1," in text for text in texts)
    assert (numbers(world, "A"), numbers(world, "B")) == ((3, 4), (3, 3))
    assert world.verify(bucket=True) == []

    world.properties_block["additional-columns"] = []
    assert world.call("withdraw", "--column", "area_of_interest.owner")[0] == 0
    assert not any(b"innocent" in world.read(key) for key in world.keys())


@pytest.mark.slow
def test_the_script_in_the_manual_follows_a_state(published):
    world, copy = published, published.folder / "mine.csv"
    [script] = re.findall(
        r"```python\n(.*?)```", (PROJECT / "docs/change-files.md").read_text(), re.S
    )

    def run_script():
        for key in world.keys(manifest=True):
            world.fetch(key)
        address = (world.folder / "fetched").as_uri()
        command = [sys.executable, "-I", "-c", script, address, "A", "properties", copy]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def follow():
        said = run_script()
        assert sorted(copy.read_bytes().splitlines()) == sorted(world.read(FULL).splitlines())
        return said

    assert follow() == "Fetched the full file, at sequence 1.\n"
    world.edit("property", "a1", owner='Inês "Nê", \nde Sá')
    publish(world)
    world.edit("property", "a2", municipality="B1")
    world.add_property("a4")
    publish(world)
    assert follow() == "Applied 2 change files, up to sequence 3.\n"
    copy.with_name("mine.csv.sequence").write_text("70")
    assert follow() == "Fetched the full file, at sequence 3.\n"
    # Another installation has reached the same number.
    copy.with_name("mine.csv.sequence").write_text("3 another")
    assert follow() == "Fetched the full file, at sequence 3.\n"
    world.call("withdraw", "a4")
    assert follow() == "Fetched the full file, at sequence 4.\n"
    assert json.loads(world.read("changes/A/index.json"))["files"] == []
    kept = copy.read_bytes()
    world.add_property("a5")
    publish(world)
    with refusing_uploads(FULL):
        world.call("withdraw", "a5")
        with pytest.raises(ServiceError):
            world.export()
    with pytest.raises(subprocess.CalledProcessError) as refused:
        run_script()
    assert "try again later" in refused.value.stderr and copy.read_bytes() == kept
    world.call("withdraw", *world.geo.column("SELECT id FROM dsp.area_of_interest"))
    assert run_script() == "The state has no rows of this theme.\n" and copy.read_text() == ""


@pytest.mark.slow
def test_index_that_leaves_out_a_withdrawn_property_says_to_refetch(published, monkeypatch):
    world, wanted = published, Downloads.wanted
    world.edit("property", "a2", municipality="B1")
    publish(world)
    world.add_property("a4")

    def withdraw_meanwhile(self, territory, entries):
        if territory.owner == (2, "A"):
            withdrawals.decide(self.session.geo, self.session.dsp, "property", ["a2"], True, None)
        return wanted(self, territory, entries)

    monkeypatch.setattr(Downloads, "wanted", withdraw_meanwhile)
    publish(world)

    index = json.loads(world.read("changes/A/index.json"))
    listed = {file["sequence"] for file in index["files"]}
    assert (index["oldest_sequence"], index["sequence"], listed) == (2, 3, {3})


@pytest.mark.slow
def test_the_rule_holds_for_the_sound_themes_while_another_is_broken(published):
    world, consumer = published, Consumer(published)
    consumer.take_copies()
    world.themes.append(theme("wetlands", "wetland"))
    world.edit("property", "a1", owner="new")

    with pytest.raises(ConfigError, match="wetland"):
        publish(world)

    assert kinds(world, "A", 2) == {"a1": "update"}
    assert consumer.check_every_copy_catches_up() == 2
