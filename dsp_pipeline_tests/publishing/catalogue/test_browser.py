"""The site of real data in headless Chromium, behind nginx."""

import hashlib
import io
import re
from contextlib import closing
from pathlib import Path

import duckdb
import pyogrio
import pytest
import shapely
from duckdb_extensions import import_extension
from playwright.sync_api import expect
from pypdf import PdfReader

from dsp_pipeline_tests.onboarding.test_screening_page import square_metres
from dsp_pipeline_tests.programs import run_tool
from dsp_pipeline_tests.publishing.catalogue.site import PUBLISHER, copy_of_bucket
from dsp_pipeline_tests.publishing.catalogue.test_dataset import read_as_the_manual_says
from dsp_pipeline_tests.publishing.catalogue.test_stac import rashid_findings, validate_with_pystac
from dsp_pipeline_tests.publishing.catalogue.visitor import (
    DESKTOP,
    PHONE,
    behind_nginx,
    fact,
    fits_the_screen,
    search,
    serious_findings,
    shown_property,
    visiting,
)
from dsp_pipeline_tests.test_real_data import fill_source
from dsp_pipeline_tests.world import World, table_block, theme

pytestmark = pytest.mark.slow
JANUARIA = "3135209"


@pytest.fixture(scope="module")
def brazil(postgres, seaweedfs, data_folder, tmp_path_factory):
    with closing(World(postgres, seaweedfs, tmp_path_factory.mktemp("site"), "site")) as world:
        world.properties, world.features = fill_source(world, data_folder)
        # A few properties of Januária's file have the code of another municipality in their id.
        file = data_folder / f"car_{JANUARIA}_januaria.gpkg"
        delivered = pyogrio.read_dataframe(file, layer="area_imovel")
        world.shapes = dict(zip(delivered.cod_imovel, delivered.geometry, strict=True))
        world.source.execute(
            "UPDATE src.property SET municipality = %s WHERE code = ANY (%s)",
            JANUARIA,
            list(world.shapes),
        )
        world.properties_block["additional-columns"] = ["num_area"]
        world.config["batch"]["layers"] = [
            table_block("reserva_legal", "id", area_of_interest_id_column="property")
        ]
        world.config["kpis"] = {"area-unit-of-measurement": "ha"}
        world.config["pipeline"] = {"catalogue": True, "statistics": True, "publisher": PUBLISHER}
        world.themes = [
            theme("area_imovel", "area-of-interest") | {"name": "area_imovel"},
            theme("reserva_legal", "reserva_legal"),
        ]
        world.migrate()
        world.compute_statistics()
        world.export()
        with behind_nginx(world) as world.address:
            yield world


def hectares(shape):
    return square_metres(shape) / 10_000


def number(locator):
    return float(locator.inner_text().split()[0].replace(",", ""))


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_citizen_goes_by_the_maps_to_a_municipality_and_a_download(brazil, viewport):
    with visiting(brazil.address, viewport) as page:
        expect(page.locator(".totals div").first).to_have_text("Rural properties16,060")
        assert page.locator("svg a").count() == 27
        page.get_by_label("Colour the map by").select_option(label="Registered land")
        expect(page.locator(".ranking li").first).to_contain_text("Minas Gerais")
        assert fits_the_screen(page) and serious_findings(page) == []
        page.locator("svg a[href$='/31.html'] path").click()
        expect(page.locator("h1")).to_have_text("Minas Gerais")
        expect(page.locator("svg a")).to_have_count(853)
        assert fits_the_screen(page) and serious_findings(page) == []

        page.locator(".ranking a", has_text="Januária").click()
        page.wait_for_selector(f"canvas[data-drawn='{len(brazil.shapes)}']")
        row = page.locator(".files tr", has_text="GeoPackage").first
        _, content = downloaded(page, row.get_by_role("link"))
        assert row.locator("code").inner_text() == hashlib.sha256(content).hexdigest()
        page.get_by_text("Columns", exact=True).first.click()
        assert fits_the_screen(page) and serious_findings(page) == []


def test_downloads_of_a_state_are_a_few_keys_away(brazil):
    with visiting(f"{brazil.address}site/level-2/31.html") as page:
        for _ in range(7):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")

        expect(page.locator(".files a").first).to_be_focused()


def test_only_municipalities_with_properties_have_objects(brazil):
    owners = {key.split("/")[2][:7] for key in brazil.keys() if key.startswith("site/level-3/")}

    assert owners == {it for (it,) in brazil.source.rows("SELECT municipality FROM src.property")}


def test_landowner_finds_an_id_from_the_front_page_with_two_small_requests(brazil):
    id = min(id for id in brazil.shapes if JANUARIA not in id)

    with visiting(brazil.address, PHONE) as page:
        sizes = {}
        page.on("response", lambda it: sizes.update({it.url: int(it.headers["content-length"])}))
        search(page, f" {id.lower()} ")

        expect(shown_property(page)).to_have_text(id)
        expect(shown_property(page)).to_be_in_viewport()
        assert page.url == f"{brazil.address}site/level-3/{JANUARIA}.html#property={id}"
        asked = list(sizes)
        to_find = [it for it in asked[: asked.index(page.url.partition("#")[0])] if ".js" in it]
        assert len(to_find) == 2 and max(map(sizes.get, to_find)) < 130_000
        assert sum(size for url, size in sizes.items() if ".outlines.js" not in url) < 1_000_000
        assert fits_the_screen(page) and serious_findings(page) == []


def test_report_of_the_most_overlapped_property_agrees_with_shapely_and_prints_on_a_page(brazil):
    shapes = {id: shapely.make_valid(shape) for id, shape in brazil.shapes.items()}
    tree, ids = shapely.STRtree(list(shapes.values())), list(shapes)
    id = max(shapes, key=lambda it: len(tree.query(shapes[it], "intersects")))
    near = {ids[i] for i in tree.query(shapes[id], "intersects")} - {id}
    shared = {other: hectares(shapes[other] & shapes[id]) for other in near}
    covered = hectares(shapely.union_all([shapes[other] for other in near]) & shapes[id])

    with visiting(f"{brazil.address}site/level-3/{JANUARIA}.html#property={id}") as page:
        whole = hectares(shapes[id])
        names = "Measured area", "Shared with other properties", "Not shared with any other"
        shown = [number(fact(page, name)) for name in names]
        assert shown == pytest.approx([whole, covered, whole - covered], abs=whole / 10_000)
        latitude, longitude = map(float, fact(page, "Latitude, longitude").inner_text().split(","))
        assert shapely.contains_xy(shapes[id], longitude, latitude)

        page.get_by_role("button", name="Show all").click()
        listed = page.locator("#property li a").all_inner_texts()
        assert listed[0] == max(shared, key=shared.get) and len(listed) > 1600
        assert {it for it in near if shared[it] > 0.0101} <= set(listed) <= near

        page.wait_for_selector("canvas[data-drawn]")
        for paper in "A4", "Letter":
            [sheet] = PdfReader(io.BytesIO(page.pdf(format=paper))).pages
            text = sheet.extract_text()
            assert id in text and f"lists all {len(listed):,}" in text and "Downloads" not in text
            assert len(sheet.images) == 1


def test_geojson_and_kml_have_the_exact_outline(brazil):
    with_holes = (id for id, it in brazil.shapes.items() if it.boundary.geom_type != "LineString")
    id = max(with_holes, key=lambda it: shapely.get_num_coordinates(brazil.shapes[it]))

    with visiting(f"{brazil.address}site/level-3/{JANUARIA}.html#property={id}") as page:
        for format in "GeoJSON", "KML":
            name, content = downloaded(page, page.locator("#property").get_by_text(format))
            (brazil.folder / name).write_bytes(content)
            [row] = pyogrio.read_dataframe(brazil.folder / name).itertuples()

            assert name == f"{id}.{format.lower()}"
            assert float(row.num_area) == brazil.properties[id]["num_area"]
            rings = [it.normalize() for it in shapely.get_parts(row.geometry)]
            assert rings == [it.normalize() for it in shapely.get_parts(brazil.shapes[id])]


def test_coordinate_and_the_visitors_location_open_the_properties_there(brazil):
    inner = (shape.buffer(-0.001) for shape in brazil.shapes.values())
    for spot in (it.representative_point() for it in inner if not it.is_empty):
        there = [id for id, it in brazil.shapes.items() if it.contains(spot)]
        if len(there) == 3:
            break

    def expect_them(page):
        expect(page.locator("#property")).to_contain_text("Also at this spot (2)")
        others = page.locator("#property section", has_text="Also at").locator("a")
        assert {shown_property(page).inner_text(), *others.all_inner_texts()} == set(there)

    located = {"latitude": spot.y, "longitude": spot.x}
    with visiting(brazil.address, PHONE, geolocation=located, permissions=["geolocation"]) as page:
        search(page, f"{spot.y:.6f}, {spot.x:.6f}")
        expect_them(page)

        page.goto(f"{brazil.address}site/level-2/35.html")
        search(page, "-3.1, -60.0")
        expect(page.locator(".search p")).to_contain_text("No published property lies at -3.1")
        page.get_by_role("button", name="where I am").tap()
        expect_them(page)


def test_names_are_found_as_people_type_them(brazil):
    januaria, barbara = "Januária Minas Gerais", "Santa Bárbara d'Oeste São Paulo"
    firsts = {
        **dict.fromkeys(("januaria mg", "Januária - MG", "Januária/MG", JANUARIA), januaria),
        **dict.fromkeys(("JANUARIA", "januaria, minas gerais", "januar"), januaria),
        **dict.fromkeys(("santa barbara d oeste", "santa barbara doeste (sp)"), barbara),
        "sp": "São Paulo 35",
        "mt": "Mato Grosso 51",
        "bom jesus pb": "Bom Jesus Paraíba",
        "bom jesus pi": "Bom Jesus Piauí",
        "rio branco ac": "Rio Branco Acre",
    }

    with visiting(brazil.address) as page:
        for typed, first in firsts.items():
            page.locator(".search input").fill(typed)
            expect(page.locator("#found li").last).to_contain_text(typed)
            expect(page.locator("#found li").first).to_contain_text(first, timeout=1000)
        page.keyboard.press("Enter")
        expect(page.locator(".search p")).to_contain_text("no data on the properties of Rio Branco")
        search(page, "januaria mg")
        expect(page.locator("h1")).to_have_text("Januária")


def test_researchers_query_runs_as_pasted_and_files_are_named_for_their_state(brazil):
    with visiting(brazil.address) as page:
        page.locator(".theme summary").first.click()
        query = page.locator(".query code").first.inner_text()
        name, _ = downloaded(page, page.locator(".files a", has_text="Minas Gerais").first)
        listed = page.locator(".columns").first.locator("code").all_text_contents()

    with duckdb.connect(config={"extension_directory": str(brazil.folder / "duckdb")}) as database:
        import_extension("httpfs", con=database)
        rows = database.sql(query)
        assert set(rows.columns) == {*listed, "bbox", "level_2"}
        found = sorted(rows.select("id, level_2").fetchall())
    states = brazil.source.rows("SELECT code, left(municipality, 2) FROM src.property")
    assert found == sorted(map(tuple, states)) and name == "area_imovel_minas-gerais.parquet"
    assert re.findall("'http[^']*/dataset/", query) == [f"'{brazil.address}dataset/"] * 3


def test_real_catalogue_and_dataset_pass_their_validators(brazil):
    folder = copy_of_bucket(brazil)

    assert len(validate_with_pystac(folder)) > 15 and rashid_findings(folder) == set()
    run_tool("geoparquet-validator", "check", folder / "dataset")
    rows = brazil.source.rows("SELECT code, municipality, left(municipality, 2) FROM src.property")
    assert read_as_the_manual_says(folder, "area_imovel") == [sorted(map(tuple, rows))] * 2
    assert brazil.verify(bucket=True) == []
