"""Whatever happens, in whatever order, the installation ends equal to a fresh load.

DSP_TEST_PROFILE=long runs thousands of steps, and DSP_TEST_SEED picks other ones.
"""

import os
from collections import Counter
from contextlib import closing
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from dsp_pipeline_tests.migration.conftest import DATES_ALONE
from dsp_pipeline_tests.migration.installation import Installation, WatchedInstallation
from dsp_pipeline_tests.migration.restored_installation import RestoredInstallation
from dsp_pipeline_tests.world import World

LONG = os.environ.get("DSP_TEST_PROFILE") == "long"
SEED = int(os.environ.get("DSP_TEST_SEED", "1"))
STEPS = 2000 if LONG else 50
#: For each installation that is crashed in turn. Every check reads all of its change files.
MOMENTS = 15


@pytest.fixture
def make_world(postgres, seaweedfs, tmp_path):
    return lambda name: World(postgres, seaweedfs, tmp_path / name, bucket=name)


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{}, DATES_ALONE], ids=["defaults", "dates alone"])
def test_any_history_ends_equal_to_a_fresh_load(make_world, limits):
    def make_limited_world(name):
        world = make_world(name)
        world.config["pipeline"] |= limits
        return world

    wanted = ["crashes", "rewrites", "stamped edits checked", "change files applied"]
    wanted += ["figures computed"]
    run_histories(Installation, make_limited_world, wanted)


@pytest.mark.slow
def test_no_history_of_withdrawals_and_restores_publishes_what_is_withdrawn(make_world):
    wanted = ["withdrawals", "restores of geo", "restores of dsp", "confirmed restores"]
    run_histories(RestoredInstallation, make_world, wanted)


@pytest.mark.slow
def test_scans_alone_end_equal_to_a_fresh_load(make_world):
    wanted = ["crashes", "truncates", "resets", "long transactions", "ticks verified"]
    wanted += ["past exports", "change files applied"]
    run_histories(WatchedInstallation, make_world, wanted)


def run_histories(machine_class, make_world, wanted):
    """Goes on until there have been enough steps, and each wanted thing has happened."""
    tally = Counter()
    options = settings(
        max_examples=4 if LONG else 2,
        stateful_step_count=100 if LONG else STEPS,
        deadline=None,
        database=None,
        # A history takes seconds, so shrinking one would take hours.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for number in range(SEED * 1000, SEED * 1000 + STEPS // 5):
        machine = seed(number)(lambda: machine_class(make_world, tally))
        run_state_machine_as_test(machine, settings=options)
        print(f"seed {number}: {dict(tally)}", flush=True)
        if tally["steps"] >= STEPS and all(tally[kind] for kind in wanted):
            return
    pytest.fail(f"Too little has happened: {tally}")


@pytest.mark.skipif(not LONG, reason="needs DSP_TEST_PROFILE=long")
@pytest.mark.parametrize("job", ["migration", "reconciliation", "export", "scan"])
def test_a_crash_at_each_commit_in_turn_loses_nothing(make_world, job):
    for first in count(0, MOMENTS):
        if (last := crash_at_each(make_world, job, range(first, first + MOMENTS))) is not None:
            print(f"{job}: crashed at {last} moments")
            assert last > 50
            return


def crash_at_each(make_world, job, moments):
    """In one installation. Gives the first moment that the job does not reach, if any."""
    if job == "scan":
        machine = WatchedInstallation(make_world, Counter())
        machine.start(chunk=100)
    else:
        machine = Installation(make_world, Counter())
        machine.start(loaded=True, sweeping=True, chunk=100)
    with closing(machine.world):
        # The first change has nothing to delete, and so takes fewer commits than the others.
        for moment in moments.start - 1, *moments:
            here, there = ("A1", "B1") if moment % 2 else ("B1", "A1")
            dated = "silent" if job in ("reconciliation", "scan") else "stamped"
            machine.move_property("p1", dated, here)
            machine.delete(("property", f"q{moment - 1}"))
            machine.move_property(f"q{moment}", dated, there)
            machine.draw_reserve("4", dated, f"q{moment}", 0.002)
            if job == "export":
                machine.run("migration")
            is_past_the_end = moment in moments and not machine.crash_at(job, moment)
            # The same job alone must mend it, with no other to hide what it lost.
            machine.run(job)
            machine.run("export")
            machine.consumer.forget_older_copies()
            assert machine.world.verify(bucket=True) == [], moment
            if is_past_the_end:
                break
        machine.compare_with_fresh_load()
    return moment if is_past_the_end else None
