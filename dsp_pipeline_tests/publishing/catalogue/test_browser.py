"""The site in headless Chromium, served by `dsp browse`."""

import hashlib
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import requests
import shapely
from playwright.sync_api import expect

from dsp_pipeline_tests.browser import chromium
from dsp_pipeline_tests.processes import free_port, is_listening, running, wait_for
from dsp_pipeline_tests.programs import run_tool
from dsp_pipeline_tests.publishing.catalogue.site import PUBLISHER, copy_of_bucket
from dsp_pipeline_tests.publishing.catalogue.test_dataset import read_as_the_manual_says
from dsp_pipeline_tests.publishing.catalogue.test_stac import rashid_findings, validate_with_pystac
from dsp_pipeline_tests.test_real_data import fill_source
from dsp_pipeline_tests.world import World, square, table_block, theme

pytestmark = pytest.mark.slow
DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 360, "height": 740}


@contextmanager
def browsing(world):
    port = free_port()
    with running(world, "browse", ["dsp", "browse", "--port", str(port)], patience=10):
        wait_for(world, lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}/"


@contextmanager
def visiting(address, viewport=DESKTOP):
    """Fails on any error in the console, and on any request for something outside the site."""
    top, faults = address.rpartition("/")[0], []
    with chromium() as browser:
        page = browser.new_page(viewport=viewport, has_touch=viewport is PHONE)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda it: it.url.startswith(top) or faults.append(it.url))
        page.goto(address)
        yield page
    assert faults == []


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def shown_property(page):
    return page.locator("#property h3")


@pytest.fixture(scope="module")
def brazil(postgres, seaweedfs, data_folder, tmp_path_factory):
    with closing(World(postgres, seaweedfs, tmp_path_factory.mktemp("site"), "site")) as world:
        world.properties, world.features = fill_source(world, data_folder)
        world.properties_block["additional-columns"] = ["num_area"]
        world.config["batch"]["layers"] = [
            table_block("reserva_legal", "id", area_of_interest_id_column="property")
        ]
        world.config["kpis"] = {"area-unit-of-measurement": "ha"}
        world.config["pipeline"] = {"catalogue": True, "statistics": True, "publisher": PUBLISHER}
        world.themes = [theme("imovel", "area-of-interest"), theme("reserva", "reserva_legal")]
        world.migrate()
        world.compute_statistics()
        world.export()
        with browsing(world) as world.address:
            yield world


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_citizen_goes_from_the_front_page_to_a_property_and_a_download(brazil, viewport):
    shapes = {
        id: shapely.make_valid(shapely.from_wkb(row["geom"]))
        for id, row in brazil.properties.items()
        if id.startswith("MG-3135209")
    }
    largest = max(shapes, key=lambda id: shapes[id].area)
    shared = {id: shape & shapes[largest] for id, shape in shapes.items() if id != largest}

    with visiting(brazil.address, viewport) as page:
        expect(page.locator(".totals")).to_contain_text("16,060")
        assert page.locator("svg a").count() == 27 and fits_the_screen(page)
        page.get_by_label("Colour the map by").select_option(label="Registered land")
        expect(page.locator(".ranking li").first).to_contain_text("Minas Gerais")
        page.locator("svg a[href$='/31.html'] path").click()
        expect(page.locator("h1")).to_have_text("Minas Gerais")
        expect(page.locator("svg a")).to_have_count(853)
        assert fits_the_screen(page)

        page.get_by_role("combobox", name="Find a state").fill("JANUARIA")
        page.get_by_role("option", name="Januária").click()
        page.wait_for_selector(f"canvas[data-drawn='{len(shapes)}']")
        page.get_by_label("Find a property").fill(largest.lower())
        page.keyboard.press("Enter")
        expect(shown_property(page)).to_have_text(largest)
        expect(page.locator("#property")).to_contain_text(
            str(brazil.properties[largest]["num_area"])
        )
        expect(page.locator("#property li a").first).to_have_text(
            max(shared, key=lambda id: shared[id].area)
        )
        assert page.url == f"{brazil.address}site/level-3/3135209.html#property={largest}"

        row = page.locator(".files tr", has_text="GeoPackage").first
        with page.expect_download() as download:
            row.get_by_role("link").click()
        digest = hashlib.sha256(Path(download.value.path()).read_bytes()).hexdigest()
        assert row.locator("code").inner_text() == digest and fits_the_screen(page)


def test_real_catalogue_and_dataset_pass_their_validators(brazil):
    folder = copy_of_bucket(brazil)

    assert len(validate_with_pystac(folder)) > 20 and rashid_findings(folder) == set()
    run_tool("geoparquet-validator", "check", folder / "dataset")
    expected = sorted((id, id.split("-")[1], id[3:5]) for id in brazil.properties)
    assert read_as_the_manual_says(folder, "imovel") == [expected] * 2
    assert brazil.verify(bucket=True) == []


def test_site_works_from_a_folder_by_keyboard_and_keeps_text_as_text(world):
    markup = "</script><img src=x onerror=alert(1)>{{7*7}}\u2028\"'"
    world.config["pipeline"]["statistics"] = True
    world.config["pipeline"]["publisher"] |= {"title": markup, "columns": {"owner": markup}}
    world.edit("municipality", "A2", title=f"Água {markup}")
    world.add_property("__proto__", "A2", owner=markup, shape=square(-48.6, -20.6, side=0.2))
    world.add_property(f"{markup}&#", "A1", shape=square(-48.58, -20.58))
    assert world.call("run")[0] == 0

    with visiting((copy_of_bucket(world) / "index.html").as_uri(), PHONE) as page:
        for _ in range(3):
            page.keyboard.press("Tab")
        page.keyboard.type("agua")
        expect(page.get_by_role("option")).to_contain_text([markup])
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(f"Água {markup}")
        page.wait_for_selector("canvas[data-drawn]").focus()
        page.keyboard.press("+")
        page.keyboard.press("ArrowUp")
        page.keyboard.press("Enter")
        expect(shown_property(page)).to_have_text("__proto__")
        expect(page.locator("#property dl").first).to_contain_text(markup * 2)
        assert fits_the_screen(page)

        page.locator("#property li a", has_text="onerror").press("Enter")
        expect(shown_property(page)).to_have_text(f"{markup}&#")
        assert "/A1.html#property=" in page.url


def test_page_of_20000_detailed_properties_loads_under_5_mb(world):
    world.source.execute(
        "INSERT INTO src.property (code, municipality, owner, shape)"
        " SELECT 'MG-3127107-' || upper(md5(n::text)), 'B1', repeat(md5(n::text), 4), ST_Buffer("
        "ST_Point(-48 + n % 141 / 141.0, -21 + n / 141 / 141.0, 4674), 0.003, 30)"
        " FROM generate_series(1, 20000) AS n"
    )
    world.migrate()
    world.export()

    with browsing(world) as address, visiting(address) as page:
        sizes = []
        page.on("response", lambda answer: sizes.append(int(answer.headers["content-length"])))
        page.goto(f"{address}site/level-3/B1.html")
        page.wait_for_selector("canvas[data-drawn='20001']")
        wanted = hashlib.md5(b"7").hexdigest()
        page.get_by_label("Find a property").fill(wanted[:12])
        page.keyboard.press("Enter")
        expect(page.locator("#property")).to_contain_text(wanted * 4)
        page.get_by_label("Find a property").fill("no such")
        page.keyboard.press("Enter")
        expect(page.locator("#property")).to_contain_text("No property")
        # The map is still centred on it.
        page.locator("canvas").click()
        expect(shown_property(page)).to_have_text(f"MG-3127107-{wanted.upper()}")

    assert 1_000_000 < sum(sizes) < 5_000_000


def test_browse_serves_ranges_and_only_the_bucket(world):
    code, _, error = world.call("browse")
    assert (code, "has no site yet. Run `dsp run`" in error) == (1, True)
    world.migrate()
    world.export()

    with browsing(world) as address:
        key = "dataset/properties/level_2=A/data.parquet"
        end = requests.get(address + key, headers={"Range": "bytes=-4"})
        assert (end.status_code, end.content) == (206, b"PAR1")
        assert requests.head(address + key).headers["Content-Length"] == str(len(world.read(key)))
        assert requests.get(address).headers["Cache-Control"] == "no-cache"
        world.s3.put_object(Bucket=world.bucket, Key="theirs.txt", Body=b"a")
        assert "Cache-Control" not in requests.get(address + "theirs.txt").headers
        assert requests.get(address + "nothing").status_code == 404
        assert requests.get(address + "site/..%2Findex.html").status_code == 404
        assert requests.get(address, headers={"Host": "example.org"}).status_code == 403
        code, _, error = world.call("browse", "--port", address.split(":")[2].strip("/"))
        assert (code, "Use --port" in error) == (1, True)
