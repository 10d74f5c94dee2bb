"""What changes a file rebuilds it, and nothing else does."""

import hashlib
import json

import pytest

from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline_tests.world import theme

FIVE = ["csv", "gpkg", "shp", "geojson", "parquet"]
JAU = "csv/level-3/sao-paulo_jau_properties.csv"


def test_last_property_moves_to_another_state_with_its_features(migrated):
    migrated.themes.append(theme("reserves", "legal-reserve", ["csv"]))
    migrated.export()

    migrated.edit("property", "a1", municipality="B1")
    migrated.migrate()
    migrated.export()

    assert migrated.served() == {
        "level-2/sao-paulo_properties": ["a2"],
        "level-3/sao-paulo_jau_properties": ["a2"],
        "level-2/minas-gerais_properties": ["a1", "b1"],
        "level-3/minas-gerais_frutal_properties": ["a1", "b1"],
        "level-2/minas-gerais_reserves": ["1"],
        "level-3/minas-gerais_frutal_reserves": ["1"],
    }


def test_renamed_state_and_moved_municipality(migrated):
    migrated.export()

    migrated.edit("state", "A", title="Paraná")
    migrated.edit("municipality", "A2", state="B")
    migrated.migrate()
    migrated.export()

    assert migrated.served() == {
        "level-2/parana_properties": ["a1"],
        "level-3/parana_ribeirao-preto_properties": ["a1"],
        "level-2/minas-gerais_properties": ["a2", "b1"],
        "level-3/minas-gerais_jau_properties": ["a2"],
        "level-3/minas-gerais_frutal_properties": ["b1"],
    }


def test_same_rows_give_the_same_bytes_and_no_upload(migrated):
    migrated.themes = [theme("properties", "area-of-interest", FIVE)]
    migrated.export()
    before = {key: migrated.read(key) for key in migrated.keys()}

    # New places on disk, and so another order for a query that asks for none.
    migrated.geo.execute("UPDATE dsp.area_of_interest SET id = id WHERE id = 'a1'")
    migrated.dsp.execute("UPDATE dsp_pipeline.ledger SET digest = 'forgotten'")
    migrated.dsp.execute("UPDATE dsp.territory_level_2 SET requires_s3_file_regeneration = true")
    tally = migrated.export()

    assert (tally.uploaded.total(), tally.unchanged.total()) == (0, 10)
    assert {key: migrated.read(key) for key in migrated.keys()} == before


def test_catalogue_changes_need_no_flag(migrated):
    migrated.export()

    migrated.themes = [theme("properties", "area-of-interest", ["gpkg", "kml"])]
    migrated.themes.append(theme("reserves", "legal-reserve", ["csv"]))
    migrated.export()
    assert set(migrated.served()) == {
        "level-2/sao-paulo_reserves",
        "level-3/sao-paulo_ribeirao-preto_reserves",
    }
    assert sum(key.startswith("gpkg/") for key in migrated.keys()) == 5
    assert migrated.messages.warnings == [
        "Theme properties: format 'kml' is not exported. "
        "Known: csv, gpkg, shp, zip, geojson, parquet."
    ]

    migrated.geo.execute("ALTER TABLE dsp.legal_reserve ADD seat text DEFAULT 'B1'")
    migrated.export()
    assert migrated.read_csv("csv/level-2/sao-paulo_reserves.csv")[0]["seat"] == "B1"

    migrated.themes[1]["territoryFilter"] = {"strategy": "direct", "level3Field": "seat"}
    migrated.export()
    assert set(migrated.served()) == {
        "level-2/minas-gerais_reserves",
        "level-3/minas-gerais_frutal_reserves",
    }


def test_no_enabled_theme_fails_and_keeps_flags_and_files(migrated):
    migrated.export("A")
    migrated.themes[0]["enabled"] = False

    with pytest.raises(ConfigError, match="has no enabled theme"):
        migrated.export()

    assert (migrated.flagged(), len(migrated.keys())) == ({"B", "B1"}, 3)


def test_theme_with_no_table_holds_the_flags_but_not_the_other_themes(migrated):
    migrated.themes.insert(0, theme("springs", "springs"))

    with pytest.raises(ConfigError, match=r"Theme springs: geo-target has no table dsp\.springs"):
        migrated.export()

    assert (len(migrated.served()), len(migrated.flagged())) == (5, 5)


@pytest.mark.parametrize("damage", ["missing", "different", "stale"])
@pytest.mark.slow_after_first
def test_damage_is_found_by_verify_and_mended(migrated, damage):
    migrated.export()
    if damage == "missing":
        migrated.s3.delete_object(Bucket=migrated.bucket, Key=JAU)
    elif damage == "different":
        migrated.s3.put_object(Bucket=migrated.bucket, Key=JAU, Body=migrated.read(JAU).upper())
    else:
        for database, table in (
            (migrated.source, "src.property"),
            *((target, "dsp.area_of_interest") for target in (migrated.geo, migrated.dsp)),
        ):
            database.execute(
                f"UPDATE {table} AS t SET owner = 'by hand' WHERE t::text LIKE '(a2,%'"
            )

    [(*found, keys)] = migrated.verify(bucket=True)
    assert (found, JAU in keys) == (["bucket", "properties", "A", damage], True)

    migrated.export("A" if damage == "stale" else None)

    assert migrated.verify(bucket=True) == []
    assert migrated.read_csv(JAU)[0]["owner"] == ("by hand" if damage == "stale" else "first")


def test_emptied_table_deletes_no_file_until_confirmed(migrated):
    migrated.export()
    migrated.geo.execute("TRUNCATE dsp.area_of_interest")

    with pytest.raises(ServiceError, match="is empty, and not by the pipeline's doing"):
        migrated.export("A")
    assert len(migrated.keys()) == 5

    migrated.export("A", confirm_deletes=True)
    assert len(migrated.keys()) == 2


def test_manifest_describes_every_file_and_lets_a_mirror_fetch_only_changes(migrated):
    migrated.themes[0] |= {"name": "Imóveis", "formats": ["csv", "shp"]}
    migrated.edit("property", "a2", created="2020-01-01Z", updated="2024-03-01 23:30-03")
    migrated.reconcile()
    migrated.export()

    manifest = json.loads(migrated.read("manifest.json"))

    files = {file["key"]: file for file in manifest["files"]}
    assert {key: (file["bytes"], file["sha256"]) for key, file in files.items()} == {
        key: (len(migrated.read(key)), hashlib.sha256(migrated.read(key)).hexdigest())
        for key in migrated.keys()
    }
    assert files[JAU] == files[JAU] | {
        "territory_id": "A2",
        "territory_name": "Jaú",
        "level": 3,
        "theme": "properties",
        "format": "csv",
        "rows": 1,
        "crs": "EPSG:4674",
        "extent": [-48.5, -20.5, -48.49, -20.49],
        "data_date": "2024-03-02T02:30:00Z",
    }
    assert manifest["themes"]["properties"]["name"] == "Imóveis"
    assert manifest["themes"]["properties"]["fields"][3] == {
        "name": "territory_level_3_id",
        "type": "character varying(64)",
        "shapefile_name": "territory_",
    }

    migrated.edit("property", "b1", owner="second")
    migrated.migrate()
    migrated.export()

    later = json.loads(migrated.read("manifest.json"))["files"]
    assert {file["territory_id"] for file in later if file != files[file["key"]]} == {"B", "B1"}

    migrated.s3.put_object(Bucket=migrated.bucket, Key="manifest.json", Body=b"{}")
    assert migrated.verify(bucket=True) == [("bucket", "", None, "different", ["manifest.json"])]
    migrated.export()
    assert json.loads(migrated.read("manifest.json"))["files"] == later


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("own", "first", "second"),
    [
        ({"strategy": "direct", "level3Field": "seat"}, "B1", "A2"),
        ({"strategy": "aoi_linked", "aoiLinkField": "seat"}, "in B1", "in A2"),
    ],
)
def test_flags_follow_a_theme_that_has_a_filter_of_its_own(world, own, first, second):
    for municipality in "A1", "A2", "B1":
        world.add_property(f"in {municipality}", municipality)
    world.source.execute("ALTER TABLE src.reserve ADD seat text")
    world.layer_block["additional-columns"] = ["seat"]
    world.themes = [theme("reserves", "legal-reserve", ["csv"]) | {"territoryFilter": own}]
    world.add_reserve(1, "in A1", seat=first)
    world.add_reserve(2, "in A1", seat=first)

    def municipalities():
        world.reconcile()
        world.export()
        assert world.verify(bucket=True) == []
        return {key.split("_")[1]: ids for key, ids in world.served().items() if "level-3" in key}

    assert municipalities() == {"frutal": ["1", "2"]}
    world.edit("reserve", 1, seat=second)
    assert municipalities() == {"frutal": ["2"], "jau": ["1"]}
    world.source.execute("DELETE FROM src.reserve WHERE id = 2")
    assert municipalities() == {"jau": ["1"]}
