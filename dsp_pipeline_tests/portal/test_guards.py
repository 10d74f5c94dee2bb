"""The guard's verdicts and its message, from counts alone and with the default limits."""

import pytest

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.errors import ChangeGuardError, DeleteGuardError
from dsp_pipeline.portal import guards
from dsp_pipeline.portal.guards import Tally

DEFAULTS = PipelineSettings()
CHANGES, REJECTS = guards.on_changes(DEFAULTS), guards.on_rejects(DEFAULTS)
DELETES = guards.on_deletes(DEFAULTS, "`dsp run reconciliation --confirm-deletes`")


def limits(**values):
    return DEFAULTS.model_copy(update=values)


@pytest.mark.parametrize(
    ("guard", "most", "total"),
    [
        (CHANGES, 2000, 10_000),
        (DELETES, 1000, 10_000),
        (REJECTS, 500, 10_000),
        # Of a small table, a hundred rows pass whatever their share.
        (CHANGES, 100, 300),
        (DELETES, 100, 150),
        (REJECTS, 100, 150),
        # Drastic changes also stop at half of the rows, unless they are ten or fewer.
        (CHANGES, 30, 60),
        (CHANGES, 10, 11),
    ],
)
def test_one_row_over_the_limit_is_stopped_however_the_rows_are_split(guard, most, total):
    assert not guard.stops(Tally(most, total))
    assert guard.stops(Tally(most + 1, total))
    assert not guard.stops(Tally(1, total, earlier=most - 1))
    assert guard.stops(Tally(1, total, earlier=most))


@pytest.mark.parametrize("guard", [CHANGES, DELETES, REJECTS])
def test_run_that_adds_nothing_to_the_count_passes(guard):
    assert not guard.stops(Tally(0, 1000, earlier=1000))
    assert not guard.stops(Tally(0, 0, empties=True))


def test_emptying_a_table_is_stopped_however_small_it_is():
    assert DELETES.stops(Tally(1, 1, empties=True))


def test_earlier_deletes_are_a_share_of_the_table_as_it_was():
    assert not DELETES.stops(Tally(100, 1900, earlier=100, gone=100))
    assert DELETES.stops(Tally(101, 1900, earlier=100, gone=100))


def test_deleted_rows_that_came_back_count_half():
    assert not DELETES.stops(Tally(100, 2000, earlier=200, returned=200))
    assert DELETES.stops(Tally(101, 2000, earlier=200, returned=200))


def test_a_hundred_percent_lets_everything_pass():
    everything = Tally(5000, 5000, earlier=5000, empties=True)

    assert not guards.on_changes(limits(max_change_percent=100)).stops(everything)
    assert not guards.on_rejects(limits(max_reject_percent=100)).stops(everything)
    assert not guards.on_deletes(limits(max_delete_percent=100), "").stops(everything)


@pytest.mark.parametrize("percent", [0.1, 7, 20, 60, 99])
@pytest.mark.parametrize("rows", [11, 101, 12_345])
def test_counting_may_end_at_the_safe_total(percent, rows):
    guard = guards.on_changes(limits(max_change_percent=percent))

    assert not guard.stops(Tally(rows, guard.safe_total(rows)))


def test_no_total_is_safe_at_zero_percent():
    guard = guards.on_changes(limits(max_change_percent=0))

    assert guard.safe_total(101) is None
    assert guard.stops(Tally(101, 10**9))


@pytest.mark.parametrize(
    ("guard", "error", "message"),
    [
        (
            CHANGES,
            ChangeGuardError,
            "The run would drastically change 1,200 of the 5,000 rows of roads. That is over "
            "pipeline.max-change-percent (20), so it was stopped. An example. Mend the source. "
            "If this is right, run the job again with `--confirm-changes`.",
        ),
        (
            REJECTS,
            ChangeGuardError,
            "The run would reject 1,200 of the 5,000 rows of roads. That is over "
            "pipeline.max-reject-percent (5), so it was stopped. An example. List them with "
            "`dsp rejects`, and mend the source or the settings. "
            "If this is right, run the job again with `--confirm-changes`.",
        ),
        (
            DELETES,
            DeleteGuardError,
            "The run would delete 1,200 of the 5,000 rows of roads. That is over "
            "pipeline.max-delete-percent (10), so it was stopped. An example. If the source is "
            "being reloaded, wait. "
            "If the rows are meant to go, run `dsp run reconciliation --confirm-deletes`.",
        ),
    ],
)
def test_each_message_has_the_counts_the_setting_and_the_remedy(guard, error, message):
    with pytest.raises(error) as stopped:
        guard.check(Tally(1200, 5000), "run", "of roads", "An example.")

    assert str(stopped.value) == message


def test_message_tells_an_estimate_and_the_earlier_rows():
    expected = "about 300 of the 5,000 rows of roads, besides 1,000 in the last 24 hours. That is"

    with pytest.raises(ChangeGuardError, match=expected):
        CHANGES.check(Tally(300, 5000, earlier=1000, is_estimate=True), "run", "of roads")
