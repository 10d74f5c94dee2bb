"""A state that is pending as a whole is read once, for its municipalities' files and its own."""

from unittest.mock import patch

import pytest

from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.formats import sorted_rows
from dsp_pipeline.publishing import row_stream, rows
from dsp_pipeline.publishing.session import lock_name, open_session
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import before, before_s3_calls
from dsp_pipeline_tests.world import square

pytestmark = pytest.mark.slow
TOWNS = [f"T{n}" for n in range(6)]
STATE = "csv/level-2/sao-paulo_properties.csv"


@pytest.fixture
def town_of(world):
    """Adds six towns to São Paulo, whose properties and reserves alternate in key order."""
    for town in TOWNS:
        world.source.insert("src.municipality", code=town, title=town, state="A", shape=square(-50))
    town_of = {f"p{n:02}": TOWNS[n * 5 % 6] for n in range(40)}
    for n, (code, town) in enumerate(town_of.items()):
        world.add_property(code, town, owner=f'says "{n}", twice')
        world.add_reserve(100 + n * 7 % 40, code)
    world.migrate()
    return town_of


def ids(world, key):
    return [row["id"] for row, _ in readers.read(world.fetch(key))]


def assert_files_are_right(world, town_of):
    property_of = {str(100 + n * 7 % 40): code for n, code in enumerate(town_of)}
    places = {f"level-3/sao-paulo_{town.lower()}": [town] for town in TOWNS}
    for place, towns in (places | {"level-2/sao-paulo": TOWNS}).items():
        properties = sorted(code for code, town in town_of.items() if town in towns)
        reserves = sorted(id for id, code in property_of.items() if code in properties)
        for format in "csv", "gpkg":
            assert ids(world, f"{format}/{place}_properties.{format}") == properties
            assert ids(world, f"{format}/{place}_reserves.{format}") == reserves
    assert world.verify(bucket=True) == []


@pytest.mark.parametrize("spills", [False, True])
def test_each_theme_is_read_once_and_every_file_is_in_key_order(
    world, town_of, spills, monkeypatch
):
    if spills:
        monkeypatch.setattr(sorted_rows, "SECTION_BYTES", 2000)
        monkeypatch.setattr(row_stream, "MUNICIPALITY_BYTES", 0)
        monkeypatch.setattr(rows, "STATE_BYTES", 10_000)

    with (
        patch.object(Snapshot, "stream", autospec=True, side_effect=Snapshot.stream) as streams,
        patch.object(Snapshot, "arrow", None),
    ):
        world.export()

    assert streams.call_count == 2
    assert_files_are_right(world, town_of)


def test_state_has_the_rows_of_the_municipalities_that_were_not_pending(world, town_of):
    world.export()
    world.source.execute(
        "UPDATE src.property SET owner = 'new', updated = now() WHERE municipality <> 'T2'"
    )
    world.migrate()

    with patch.object(Snapshot, "arrow", None):
        world.export()

    edited = [row["id"] for row in world.read_csv(STATE) if row["owner"] == "new"]
    assert edited == [code for code, town in town_of.items() if town != "T2"]
    assert_files_are_right(world, town_of)


def test_stream_that_is_cut_off_loses_no_row(world, town_of):
    stream = Snapshot.stream

    def cut_off(snapshot, query):
        for batch in stream(snapshot, query):
            yield batch[: len(batch) // 2]
            raise OSError("No space left on device")

    with patch.object(Snapshot, "stream", cut_off):
        world.export()

    assert_files_are_right(world, town_of)


def test_row_that_one_format_fails_on_costs_only_its_own_files(world, town_of):
    world.themes[0]["formats"] = ["csv", "geojson"]
    surface = "SRID=4674;POLYHEDRALSURFACE(((0 0,0 1,1 1,0 0)))"
    world.geo.execute("UPDATE dsp.area_of_interest SET geom = %s WHERE id = 'p00'", surface)

    with pytest.raises(ServiceError, match=r"sao-paulo_t0_properties\.geojson"):
        world.export()

    assert world.flagged() == {"A", "T0"}
    assert [row["id"] for row in world.read_csv(STATE)] == sorted(town_of)


def test_municipalities_are_done_and_unlocked_before_the_states_files_begin(world, town_of):
    seen = {}

    def look():
        with open_session(world.settings(), world.messages, writing=False) as session:
            seen.update({level: session.is_locked(lock_name("A", level)) for level in (2, 3)})
        seen["pending"] = world.flagged().intersection(TOWNS)

    with before(row_stream.RowStream, "of_state", look):
        world.export()

    assert seen == {2: True, 3: False, "pending": set()}


def test_municipalities_do_not_wait_for_a_run_that_builds_their_state(world, town_of):
    world.config["pipeline"]["lock-wait-seconds"] = 1
    sent = []

    with (
        open_session(world.settings(), world.messages) as other,
        other.lock(lock_name("A", 2)),
        before_s3_calls(lambda name, given: name == "PutObject" and sent.append(given["Key"])),
        pytest.raises(ServiceError, match="still holds the lock"),
    ):
        world.export()

    assert "csv/level-3/sao-paulo_t5_properties.csv" in sent and STATE not in sent
