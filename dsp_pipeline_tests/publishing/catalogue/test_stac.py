import hashlib
import json
import re
from pathlib import Path

import pystac
import pytest
from pystac.validation import validate_dict

from dsp_pipeline.config.publisher import (
    PublisherBlock,
    language_codes,
    language_texts,
    theme_title,
)
from dsp_pipeline.publishing.outputs.site.rendering import static_files
from dsp_pipeline.publishing.outputs.stac import boxes
from dsp_pipeline_tests.programs import run_tool
from dsp_pipeline_tests.publishing.catalogue.site import copy_of_bucket, holding, text_of
from dsp_pipeline_tests.world import square


def validate_with_pystac(folder):
    """Gives the documents. pystac lacks two of the schemas, which rashid has and checks."""
    root = pystac.Catalog.from_file(folder / "catalog.json")
    documents = [it for catalog, _, items in root.walk() for it in (catalog, *items)]
    for document in documents:
        written = json.loads(Path(document.self_href).read_text())
        written["stac_extensions"] = [
            uri for uri in written.get("stac_extensions", []) if "portolan" not in uri
        ]
        assert written["stac_version"] == "1.1.0"
        validate_dict(written)
    return documents


def rashid_findings(folder, exit_code=0):
    options = "--json", "--schema", "--extensions"
    report = json.loads(run_tool("rashid", "check", folder, *options, exit_code=exit_code))
    return {finding["rule_id"] for finding in report["findings"]}


@pytest.mark.slow
def test_catalogue_is_valid_and_has_every_file_with_its_checksum(world):
    world.properties_block["srid"] = 31982
    world.migrate()
    world.export()

    folder = copy_of_bucket(world)
    documents = validate_with_pystac(folder)

    assert rashid_findings(folder) == set()
    items = [it for it in documents if isinstance(it, pystac.Item)]
    assets = {Path(a.get_absolute_href()): a for item in items for a in item.assets.values()}
    data = {key for key in world.keys() if key.startswith(("csv/", "gpkg/", "dataset/"))}
    assert {str(path.relative_to(folder)) for path in assets} == data
    for path, asset in assets.items():
        assert asset.ext.file.size == path.stat().st_size
        assert asset.ext.file.checksum == "1220" + hashlib.sha256(path.read_bytes()).hexdigest()
    [frutal] = [it for it in items if it.id == "level-3-B1"]
    assert frutal.bbox == pytest.approx([-47.5, -20.5, -47.49, -20.49], abs=0.001)
    assert frutal.assets["csv"].ext.proj.code == "EPSG:31982"
    collection = frutal.get_collection()
    assert (collection.license, collection.providers[0].name) == (
        "CC-BY-4.0",
        "Ministério da Terra",
    )
    assert "owner" in [column["name"] for column in collection.extra_fields["table:columns"]]


@pytest.mark.slow
def test_boxes_across_180_degrees_are_narrow(world):
    world.edit("property", "p1", shape=square(179.5))
    world.edit("property", "p2", shape=square(-179.5))
    world.edit("property", "p3", shape=square(179))
    world.edit("property", "p4", shape=square(-178))
    world.migrate()
    world.export()

    def item_box(name):
        return json.loads(world.read(f"stac/properties/A/{name}.json"))["bbox"]

    collection = json.loads(world.read("stac/properties/collection.json"))
    assert item_box("level-3-A1") == pytest.approx([179.5, -20.5, -179.49, -20.49])
    assert item_box("level-2-A") == pytest.approx([179, -20.5, -179.49, -20.49])
    assert collection["extent"]["spatial"]["bbox"][0] == pytest.approx(
        [179, -20.5, -177.99, -20.49]
    )
    validate_with_pystac(copy_of_bucket(world))


@pytest.mark.parametrize(
    ("longitudes", "expected"),
    [
        ([(-50, -49), (-48, -47)], (-50, -47)),
        ([(-10, -5), (5, 10)], (-10, 10)),
        ([(177, 179), (-179, -178)], (177, -178)),
        ([(179, 181), (170, 171)], (170, -179)),
        ([(179, -179), (-175, -170)], (179, -170)),
        ([(-180, 180), (0, 1)], (-180, 180)),
    ],
)
def test_union_of_boxes_goes_the_shorter_way_round(longitudes, expected):
    west, _, east, _ = boxes.union([(west, 0, east, 1) for west, east in longitudes])

    assert (west, east) == expected


@pytest.mark.slow
def test_no_licence_or_provider_is_claimed_unless_given(world):
    world.config["pipeline"]["publisher"] = {"language": "pt-BR"}
    world.migrate()
    world.export()

    collection = json.loads(world.read("stac/properties/collection.json"))
    assert (collection["license"], collection.get("providers")) == ("other", None)
    assert "license" not in [link["rel"] for link in collection["links"]]
    assert holding(world, "portolan/v") | holding(world, "Licença</dt>") == set()
    assert "Arquivos para baixar" in text_of(world, "index.html")
    validate_with_pystac(copy_of_bucket(world))


@pytest.mark.parametrize(
    ("given", "spdx", "address"),
    [
        ({"licence": "odbl-1.0"}, "ODbL-1.0", None),
        ({"license": "CC BY-SA 4.0"}, "CC-BY-SA-4.0", None),
        ({"licence": "https://example.org/terms"}, None, "https://example.org/terms"),
        ({"licence": "javascript:alert(1)"}, None, None),
        ({"licence": "CC BY"}, None, None),
        ({}, None, None),
    ],
)
def test_licence_is_an_identifier_only_if_it_is_one(given, spdx, address):
    publisher = PublisherBlock.model_validate(given)

    assert (publisher.spdx_licence, publisher.licence_url) == (spdx, address)


def test_each_language_has_every_text():
    def names(node):
        if isinstance(node, dict):
            return {key: names(it) for key, it in node.items()}
        return len(node) if isinstance(node, list) else None

    # A language may have any number of names.
    found = {it: names(language_texts(it) | {"language_names": ""}) for it in language_codes()}

    assert "pt" in found
    assert found == dict.fromkeys(found, found["en"])


def test_scripts_name_no_host_but_in_a_link_and_in_xml_namespaces():
    hosts = re.findall(rb"https?://([\w.]+)", b"".join(static_files().values()))

    assert sorted(hosts) == [b"www.opengis.net", b"www.openstreetmap.org", b"www.w3.org"]


@pytest.mark.parametrize(
    "address",
    [
        "osm",
        "https://tiles.example.org/{z}/{x}.png",
        "https://{s}.example.org/{z}/{x}/{y}.png",
        "https://me:secret@tiles.example.org/{z}/{x}/{y}.png",
        "https://tiles.example.org;script-src/{z}/{x}/{y}.png",
    ],
)
def test_base_map_that_is_no_address_of_tiles_is_refused(address):
    with pytest.raises(ValueError, match="must be the address of a map's tiles") as refusal:
        PublisherBlock.model_validate({"base-map": address})

    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "english", "portuguese"),
    [
        ("area_imovel", "Rural properties", "Imóveis rurais"),
        ("Legal reserve", "Legal reserve", "Reserva legal"),
        ("water_rights", "Water rights", "Water rights"),
        ("Lotes do INCRA", "Lotes do INCRA", "Lotes do INCRA"),
    ],
)
def test_theme_gets_a_title_and_keeps_one_that_it_has(name, english, portuguese):
    assert [theme_title(name, it) for it in ("en", "pt")] == [english, portuguese]
