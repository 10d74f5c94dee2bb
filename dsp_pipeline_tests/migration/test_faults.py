"""Crashes, lost connections, restored backups and runs that meet."""

import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration.load import copier, dsp_db, incremental
from dsp_pipeline_tests.faults import before, crashing, firewall, of_properties
from dsp_pipeline_tests.waiting import wait_for
from dsp_pipeline_tests.world import square


@pytest.mark.slow
def test_interrupted_load_of_rows_with_one_date_resumes(world):
    world.config["pipeline"] |= {"chunk-rows": 1000, "workers": 1}
    ids = world.add_properties(50_000, created="2021-01-01 00:00:00.000001Z")
    # PostGIS takes a minute to ANALYZE so many outlines that all lie in one place.
    world.source.execute("UPDATE src.property SET shape = ST_Translate(shape, random(), random())")
    world.config["execution-jobs"]["kpi-job"] = False
    with crashing(copier.Copier, "copy_chunk", call=21, when=of_properties):
        world.migrate()
    assert (len(world.geo.ids()), world.watermark(), world.flagged()) == (20_000, None, set())

    world.config["pipeline"]["workers"] = 2
    loaded = world.migrate()["area_of_interest"]

    assert (loaded.rows_read, loaded.rows_inserted) == (30_000, 30_000)
    assert world.geo.ids() == world.dsp.ids() == ids
    assert world.watermark().microsecond == 1
    indexes = "SELECT count(*) FROM pg_indexes WHERE tablename = 'area_of_interest'"
    assert (world.geo.value(indexes), world.dsp.value(indexes)) == (5, 6)

    world.clear_flags()
    assert world.migrate()["area_of_interest"].rows_read == 0
    assert world.flagged() == set()


def test_edit_to_a_finished_chunk_survives_the_resume(world):
    world.config["pipeline"] |= {"chunk-rows": 2, "workers": 1}
    world.add_properties(6)
    with crashing(copier.Copier, "copy_chunk", call=2, when=of_properties):
        world.migrate()

    world.edit("property", "p00001", owner="finished chunk")
    world.edit("property", "p00006", owner="waiting chunk")
    world.migrate()

    assert [owner for owner in world.owners().values() if owner] == [
        "finished chunk",
        "waiting chunk",
    ]


def test_crash_between_the_two_targets_keeps_the_watermark_and_the_flag(world):
    world.add_property("p1", "A1")
    world.add_property("p2", "A1")
    world.settle()
    watermark = world.watermark()
    world.edit("property", "p1", owner="Inês", municipality="B1")
    world.add_property("fleeting", "A2")

    with crashing(dsp_db.LightCopy, "upsert", when=of_properties):
        world.migrate()
    assert (world.geo.ids() - world.dsp.ids(), world.watermark()) == ({"fleeting"}, watermark)

    world.source.execute("DELETE FROM src.property WHERE code = 'fleeting'")
    world.config["execution-jobs"]["reconciliation-jobs"] = True
    world.migrate()

    assert world.owners() == {"p1": "Inês", "p2": None}
    assert world.flagged() == {"A", "A1", "A2", "B", "B1"}


@pytest.mark.parametrize("is_scanning", [True, False])
@pytest.mark.slow_after_first
def test_child_that_arrives_before_its_parent_lands_by_the_scan_or_the_next_run(world, is_scanning):
    world.config["pipeline"]["watch-undated-changes"] = is_scanning

    def add_both():
        world.source.insert("src.municipality", code="C1", title="N", state="B", shape=square(-47))
        world.add_property("p1", "C1")

    with before(incremental.Load, "plans", add_both, when=of_properties):
        world.migrate()
    if not is_scanning:
        assert world.rejects() == {("area_of_interest", "p1", "unknown_parent")}
        assert world.reason_to_migrate()
        world.migrate()

    assert (set(world.owners()), world.rejects()) == ({"p1"}, set())


@pytest.mark.parametrize("side", ["TARGET", "GEO_TARGET"])
@pytest.mark.parametrize("job_off_meanwhile", [False, True])
@pytest.mark.slow_after_first
def test_target_restored_from_a_backup_is_filled_again(world, side, job_off_meanwhile):
    world.add_property("p1", owner="old")
    world.migrate()
    database = world.dsp if side == "TARGET" else world.geo
    name = database.value("SELECT current_database()")

    def administer(*statements):
        database.connection.close()
        for statement in statements:
            world.source.execute(statement)
        database.connection = database.connect(autocommit=True)

    administer(f"CREATE DATABASE backup_{name} TEMPLATE {name} OWNER writer")
    world.edit("property", "p1", owner="new", shape=square(-49.5, side=0.02))
    world.migrate()
    world.add_property("p2", "B1")
    world.settle()
    administer(f"DROP DATABASE {name} (FORCE)", f"ALTER DATABASE backup_{name} RENAME TO {name}")
    assert world.reason_to_migrate() == "one of the targets was restored"
    if job_off_meanwhile:
        world.config["execution-jobs"]["area-of-interest-geoserver-job"] = False
        world.migrate()
        assert world.reason_to_migrate() is None
        world.config["execution-jobs"]["area-of-interest-geoserver-job"] = True

    world.migrate()

    assert world.owners() == {"p1": "new", "p2": None}
    assert world.flagged() >= {"A", "A1", "B", "B1"}
    assert world.verify() == []


@pytest.mark.parametrize("side", ["dsp", "geo"])
@pytest.mark.slow_after_first
def test_emptied_target_table_is_filled_again(world, side):
    world.add_property("p1", created="2021-01-01Z")
    world.add_property("p2")
    world.migrate()
    getattr(world, side).execute("TRUNCATE dsp.area_of_interest CASCADE")

    world.migrate()

    assert set(world.owners()) == {"p1", "p2"}
    assert world.verify() == []


@pytest.mark.skipif(sys.platform != "linux", reason="the firewall is a Linux socket filter")
@pytest.mark.slow
def test_connection_that_falls_silent_fails_the_run_and_frees_its_lock(world, postgres):
    world.config["pipeline"] |= {"network-timeout-seconds": 2, "lock-wait-seconds": 60}
    world.add_property("p1", owner="cut here")
    name = "SPRING_DATASOURCE_GEO_TARGET_URL"
    direct = world.environment[name]
    with firewall(postgres.port, cut_at=b"cut here") as port:
        world.environment[name] = direct.replace(f":{postgres.port}/", f":{port}/")
        with pytest.raises(psycopg.OperationalError):
            world.migrate()

        world.environment[name] = direct
        world.migrate()

    assert world.owners() == {"p1": "cut here"}


def test_second_run_waits_or_stops_and_writes_nothing_meanwhile(world):
    world.add_property("p1")
    world.config["pipeline"]["lock-wait-seconds"] = 0
    with ThreadPoolExecutor() as pool, world.cycle():
        for job in world.migrate, world.reconcile:
            with pytest.raises(GuardError, match="Another run still holds the lock on the migr"):
                job()

        world.messages.infos.clear()
        world.config["pipeline"]["lock-wait-seconds"] = 120
        second = pool.submit(world.migrate)
        wait_for(lambda: world.messages.infos)
        assert world.geo.ids("territory_level_1") == set()

    assert second.result()["area_of_interest"].rows_inserted == 1


def test_resumed_load_weighs_its_rejects_against_the_rows_of_all_attempts(world):
    good = world.add_properties(100)
    world.add_properties(3, "nowhere", prefix="bad")
    world.config["pipeline"]["max-reject-rows"] = 2
    with crashing(dsp_db, "catch_up", when=lambda _: good <= world.geo.ids()):
        world.migrate()

    assert world.migrate()["area_of_interest"].rejects == 3
    assert world.dsp.ids() == good


@pytest.mark.parametrize("first_load", [False, True])
@pytest.mark.slow_after_first
def test_job_switched_off_after_a_crash_leaves_no_work_that_never_ends(world, first_load):
    if not first_load:
        world.add_property("p0")
        world.migrate()
    world.add_property("p1", owner="Inês")
    with crashing(dsp_db, "catch_up", when=lambda _: "p1" in world.geo.ids()):
        world.migrate()
    world.config["execution-jobs"]["area-of-interest-geoserver-job"] = False

    world.migrate()
    world.export()

    assert world.reason_to_migrate() is None
    assert (world.owners()["p1"], world.flagged()) == ("Inês", set())
    assert "p1" in world.served()["level-2/sao-paulo_properties"]
