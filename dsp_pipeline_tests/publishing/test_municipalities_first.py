"""A municipality's files cost what it holds, and do not wait for its state's."""

from unittest.mock import patch

import pytest

from dsp_pipeline.publishing.due import find_due
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.publishing.state_export import StateExport
from dsp_pipeline.publishing.themes import ThemeTable
from dsp_pipeline_tests.faults import before, before_s3_calls
from dsp_pipeline_tests.world import theme

STATE = "csv/level-2/sao-paulo_properties.csv"
TOWN = "csv/level-3/sao-paulo_ribeirao-preto_properties.csv"


def owners(world, key):
    return [row["owner"] for row in world.read_csv(key)]


def digests_read(world, *arguments, **options):
    """Exports, and gives the theme and the municipalities of each query for digests."""
    with patch.object(ThemeTable, "contents", autospec=True, side_effect=ThemeTable.contents) as it:
        world.export(*arguments, **options)
    return [(call.args[0].theme.code, *sorted(call.args[2])) for call in it.call_args_list]


def test_municipality_alone_is_published_with_a_true_manifest(migrated):
    migrated.export()
    migrated.edit("property", "a1", owner="second")
    migrated.migrate()
    calls = []

    with before_s3_calls(lambda name, given: calls.append((name, given.get("Key")))):
        read = digests_read(migrated, "A", only_pending=True, municipalities_only=True)

    assert read == [("properties", "A1")]
    assert [name for name, key in calls if key == TOWN] == ["PutObject"]
    assert (owners(migrated, TOWN), owners(migrated, STATE)) == (["second"], ["first", "first"])
    assert migrated.flagged() == {"A"}
    assert migrated.verify(bucket=True) == [
        ("bucket", "properties", "A", "stale (pending)", [STATE])
    ]


def test_state_reads_only_the_themes_that_changed_unless_it_is_named(migrated):
    migrated.themes.append(theme("reserves", "legal-reserve", ["csv"]))
    migrated.export()
    migrated.add_reserve(2, "a1")
    migrated.migrate()

    assert digests_read(migrated) == [
        *(("properties", "A1"), ("reserves", "A1")),
        ("reserves", "A1", "A2"),
    ]
    assert migrated.served()["level-2/sao-paulo_reserves"] == ["1", "2"]
    assert digests_read(migrated, "A").count(("properties", "A1", "A2")) == 2


def test_kept_digest_is_not_trusted_once_another_program_has_lowered_the_flag(migrated):
    migrated.export()
    migrated.edit("property", "a1", owner="second")
    migrated.migrate()
    migrated.dsp.execute("UPDATE dsp.territory_level_3 SET requires_s3_file_regeneration = false")

    migrated.export()

    assert owners(migrated, STATE) == ["second", "first"]


def test_damage_that_a_state_file_took_in_is_gone_after_the_repair(migrated):
    migrated.export()
    migrated.geo.execute("UPDATE dsp.area_of_interest SET owner = 'damaged' WHERE id = 'a2'")
    migrated.edit("property", "a1", owner="second")
    migrated.migrate()
    migrated.export()
    assert owners(migrated, STATE) == ["second", "damaged"]

    migrated.reconcile()
    migrated.export()

    assert (owners(migrated, STATE), migrated.verify(bucket=True)) == (["second", "first"], [])


def test_municipality_is_published_while_its_state_is_being_built(migrated):
    migrated.config["pipeline"]["lock-wait-seconds"] = 0

    def meanwhile():
        assert TOWN.encode() in migrated.read("manifest.json")
        migrated.edit("property", "a1", owner="second")
        migrated.migrate()
        with open_session(migrated.settings(), migrated.messages, writing=False) as session:
            due = find_due(session, 0)
        assert (due.municipalities, due.building) == (["A"], ["A"])
        migrated.export("A", only_pending=True, municipalities_only=True)
        assert owners(migrated, TOWN) == ["second"]

    with before(StateExport, "run", meanwhile, when=lambda _, level: level == 2):
        migrated.export()

    assert (owners(migrated, STATE), migrated.flagged()) == (["first", "first"], {"A"})
    migrated.export()
    assert (owners(migrated, STATE), migrated.verify(bucket=True)) == (["second", "first"], [])


@pytest.mark.slow
def test_audit_goes_over_every_territory_in_turn(world):
    world.source.execute(
        "INSERT INTO src.municipality SELECT 'm' || n, 'Vila ' || n, created, NULL, shape, state"
        " FROM src.municipality, generate_series(1, 60) AS n WHERE code = 'B1';"
        "INSERT INTO src.property (code, municipality, shape)"
        " SELECT code, code, shape FROM src.municipality"
    )
    world.themes = [theme("properties", "area-of-interest", ["csv"])]
    world.migrate()
    world.export()

    def audits():
        with open_session(world.settings(), world.messages, writing=False) as session:
            return [list(find_due(session, turn).states) for turn in range(3)]

    assert audits() == [[], [], []]
    for number in 1, 40, 9:
        key = f"csv/level-3/minas-gerais_vila-{number}_properties.csv"
        world.s3.delete_object(Bucket=world.bucket, Key=key)
    assert audits() == [["B"], ["B"], ["B"]]
