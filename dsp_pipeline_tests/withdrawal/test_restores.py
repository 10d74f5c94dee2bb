"""A restore is noticed before any job writes, and undoes no withdrawal."""

import json

import pytest

from dsp_pipeline.errors import NotLoadedError, RestoreError
from dsp_pipeline.portal import marker
from dsp_pipeline_tests.consumer import Consumer, index_of
from dsp_pipeline_tests.withdrawal.traces import assert_is_out, holding


def publish(world):
    world.migrate()
    world.export()


@pytest.mark.parametrize("lost", ["restored", "replaced"])
@pytest.mark.slow_after_first
def test_with_both_targets_lost_nothing_is_published_until_it_is_confirmed(published, lost):
    world, backup = published, published.back_up("geo", "dsp")
    assert world.call("withdraw", "p-court")[0] == 0
    if lost == "restored":
        world.restore(backup)
        with pytest.raises(RestoreError):
            world.export()
        assert ("installation", "lost withdrawals") in [(d[0], d[3]) for d in world.verify(True)]
    else:
        world.replace_targets()

    code, _, errors = world.call("run")

    assert code == 1 and "--confirm-restore" in errors
    assert holding(world, "p-court") == set()

    code, _, errors = world.call("withdraw", "p-court")
    assert code == 1 and "The decision is recorded" in errors
    assert world.call("run", "--confirm-restore")[0] == 0
    assert_is_out(world)
    assert world.verify(bucket=True) == []


@pytest.mark.parametrize(("side", "column"), [("geo", False), ("geo", True), ("dsp", True)])
@pytest.mark.slow_after_first
def test_downloads_alone_publish_nothing_from_a_restored_target(published, side, column):
    world, backup = published, published.back_up(side)
    if column:
        world.properties_block["additional-columns"] = []
    named = ["--column", "area_of_interest.owner"] if column else ["p-court"]
    assert world.call("withdraw", *named)[0] == 0
    world.restore(backup)

    for state in None, "A":
        with pytest.raises(NotLoadedError, match="run `dsp run`"):
            world.export(state)
        assert holding(world, "Secreta") == set()
    assert world.reason_to_migrate()

    publish(world)

    assert holding(world, "Secreta") == set() and holding(world, "p-other")
    for target in world.geo, world.dsp:
        assert "Secreta" not in str(target.rows("TABLE dsp.area_of_interest"))
    assert (world.verify(bucket=True), world.reason_to_migrate()) == ([], None)


@pytest.mark.slow
def test_a_restored_bucket_loses_the_property_again(published):
    world = published
    objects = {key: world.read(key) for key in world.keys(manifest=True) | {marker.KEY}}
    assert world.call("withdraw", "p-court")[0] == 0
    for key, body in objects.items():
        world.s3.put_object(Bucket=world.bucket, Key=key, Body=body)

    world.export(only_pending=True)

    assert_is_out(world)
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_the_marker_looks_the_same_with_and_without_a_withdrawal(published):
    world, seen = published, [json.loads(published.read(marker.KEY))]
    world.edit("property", "p-other", owner="Maria")
    publish(world)
    seen.append(json.loads(world.read(marker.KEY)))
    world.call("withdraw", "p-court")
    seen.append(json.loads(world.read(marker.KEY)))

    assert all(set(it) == {"moment", "highest_sequence", "salt", "proof"} for it in seen)
    assert len({it["proof"] for it in seen}) == 3 and "p-court" not in str(seen)


@pytest.mark.slow
def test_no_sequence_is_used_twice_although_change_files_were_off_after_the_restore(published):
    world, consumer = published, Consumer(published)
    world.config["pipeline"]["change-files"] = True
    world.export()
    backup = world.back_up("dsp")
    world.edit("property", "p-other", owner="second")
    publish(world)
    consumer.take_copies()
    before = index_of(world, "A")

    world.restore(backup)
    world.config["pipeline"]["change-files"] = False
    world.edit("property", "p-other", owner="third")
    publish(world)
    assert not any(key.startswith("changes/") for key in world.keys())
    world.config["pipeline"]["change-files"] = True
    world.export()

    after = index_of(world, "A")
    assert (before["sequence"], after["oldest_sequence"], after["sequence"]) == (2, 3, 3)
    assert before["series"] != after["series"]
    consumer.check_every_copy_catches_up()
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_a_time_that_a_restore_has_lost_is_refused_and_withdrawn_properties_are_counted(published):
    world = published

    def export_as_of(time):
        path = world.folder / "past.csv"
        path.unlink(missing_ok=True)
        arguments = ("--theme", "properties", "--as-of", time.isoformat(), "--output", path)
        code, _, errors = world.call("export", *arguments)
        return code, " ".join(errors.split())

    def now():
        return world.geo.value("SELECT clock_timestamp()")

    kept = now()
    world.edit("property", "p-other", owner="second")
    publish(world)
    backup = world.back_up("geo")
    world.edit("property", "p-other", owner="third")
    publish(world)
    lost = now()
    world.restore(backup)
    assert export_as_of(lost)[0] == 1

    publish(world)
    world.call("withdraw", "p-court")

    code, errors = export_as_of(lost)
    assert code == 2 and "was restored, which lost its history" in errors
    for time, owner in (kept, "João"), (now(), "third"):
        code, errors = export_as_of(time)
        assert code == 0 and "withdrawn, which is 1 property" in errors
        assert owner in (world.folder / "past.csv").read_text(encoding="utf-8")
