"""Keys are those that the portal's API builds, and no territory takes another's."""

import re

import pytest

from dsp_pipeline.publishing.keys import slug
from dsp_pipeline_tests.world import square, theme


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "São Paulo": "sao-paulo",
        "Santa Bárbara d'Oeste": "santa-barbara-d-oeste",
        "Olho d’Água": "olho-d-agua",
        "Foz do Iguaçu": "foz-do-iguacu",
        "Mogi -- Mirim_2": "mogi-mirim-2",
        "1º de Maio": "1-de-maio",
        "Gießen": "gie-en",
        "Ørsta": "rsta",
        "Łódź": "odz",
        "Đà Nẵng": "a-nang",
        "İstanbul": "istanbul",
        "Diyarbakır": "diyarbak-r",
        "Cœur": "c-ur",
        "Ｔｏｋｙｏ 23": "23",
        "Район 5": "5",
        "서울": "",
        "---": "",
    }.items(),
)
def test_slug(name, expected):
    assert slug(name) == expected


def test_keys_content_types_and_metadata(migrated):
    migrated.themes = [
        theme("reserves", "legal-reserve", [" CSV", "gpkg", "shp", "geojson", "parquet"])
    ]

    migrated.export()

    types = {
        "csv/{}.csv": "text/csv;charset=UTF-8",
        "gpkg/{}.gpkg": "application/geopackage+sqlite3",
        "shp/{}.zip": "application/zip",
        "geojson/{}.geojson": "application/geo+json",
        "parquet/{}.parquet": "application/vnd.apache.parquet",
    }
    heads = {
        key: migrated.s3.head_object(Bucket=migrated.bucket, Key=key) for key in migrated.keys()
    }
    assert {key: head["ContentType"] for key, head in heads.items()} == {
        pattern.format(key_prefix): kind
        for pattern, kind in types.items()
        for key_prefix in (
            "level-2/sao-paulo_reserves",
            "level-3/sao-paulo_ribeirao-preto_reserves",
        )
    }
    for head in heads.values():
        metadata = {name.lower(): value for name, value in head["Metadata"].items()}
        value = metadata.pop("generated-at")
        assert sorted(metadata) == ["written-by", "written-for"]
        assert (metadata["written-by"], head["CacheControl"]) == ("dsp-pipeline", "no-cache")
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", value)
    assert migrated.flagged() == set()
    assert (
        migrated.dsp.value("SELECT count(last_generated_s3_file_at) FROM dsp.territory_level_3")
        == 3
    )


@pytest.mark.slow
def test_shared_or_empty_slug_goes_by_id_and_leaves_the_key_vacant(migrated):
    migrated.edit("municipality", "A1", title="Santa Inês")
    migrated.migrate()
    migrated.export()
    assert migrated.served()["level-3/sao-paulo_santa-ines_properties"] == ["a1"]

    migrated.edit("municipality", "A2", title="Santa Ines")
    migrated.edit("state", "B", title="Москва")
    migrated.source.insert("src.municipality", code="../x_y", title="Sem pai", shape=square(-47))
    migrated.add_property("x", "../x_y")
    migrated.migrate()
    migrated.export()

    assert migrated.served() == {
        "level-2/sao-paulo_properties": ["a1", "a2"],
        "by-id/level-3/A1_properties": ["a1"],
        "by-id/level-3/A2_properties": ["a2"],
        "by-id/level-2/B_properties": ["b1"],
        "by-id/level-3/B1_properties": ["b1"],
        "by-id/level-3/..%2Fx%5Fy_properties": ["x"],
    }
    assert all(
        f"({id}) has an empty or shared" in migrated.messages.warnings[-1] for id in ("A1", "A2")
    )
    assert (migrated.flagged(), migrated.verify(bucket=True)) == (set(), [])

    migrated.edit("municipality", "A2", title="Jaú")
    migrated.migrate()
    migrated.export()

    assert migrated.served()["level-3/sao-paulo_santa-ines_properties"] == ["a1"]
    assert "by-id/level-3/A1_properties" not in migrated.served()


@pytest.mark.slow
def test_territories_that_swap_names_swap_files(migrated):
    migrated.export()
    migrated.edit("municipality", "A1", title="Jaú")
    migrated.edit("municipality", "A2", title="Ribeirão Preto")
    migrated.migrate()

    migrated.export()

    assert migrated.served()["level-3/sao-paulo_jau_properties"] == ["a1"]
    assert migrated.served()["level-3/sao-paulo_ribeirao-preto_properties"] == ["a2"]
    assert migrated.verify(bucket=True) == []


def test_id_that_is_too_long_for_a_file_name_still_gets_its_files(world):
    ids = [f"{'Ж' * 50} {number}" for number in (1, 2)]
    for id in ids:
        world.source.execute(
            "INSERT INTO src.municipality (code, title, state, shape)"
            f" SELECT '{id}', 'Ж', 'B', shape FROM src.municipality WHERE code = 'B1'"
        )
        world.add_property(id[-1], id)
    world.migrate()
    world.export()

    assert sorted(ids for key, ids in world.served().items() if "by-id" in key) == [["1"], ["2"]]
    assert world.verify(bucket=True) == []
