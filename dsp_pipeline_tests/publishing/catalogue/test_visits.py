"""What a visitor meets on a small site: odd texts, changes, failures and other languages."""

import base64
import hashlib
import io
import re
from datetime import UTC, datetime
from math import asinh, pi, radians, tan

import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from dsp_pipeline_tests.processes import free_port
from dsp_pipeline_tests.publishing.catalogue.site import copy_of_bucket
from dsp_pipeline_tests.publishing.catalogue.visitor import (
    PHONE,
    behind_nginx,
    browsing,
    fact,
    fits_the_screen,
    search,
    serious_findings,
    shown_property,
    visiting,
)
from dsp_pipeline_tests.screening.references import add_reference, put_feature
from dsp_pipeline_tests.world import square

pytestmark = pytest.mark.slow


def run(world):
    world.migrate()
    world.export()
    if world.config["pipeline"].get("statistics"):
        world.compute_statistics()


def picture(page):
    """Gives the map once it has come to rest."""
    page.wait_for_selector("canvas[data-drawn]")
    pictures = [None, page.locator("canvas").screenshot()]
    while pictures[-1] != pictures[-2]:
        page.wait_for_timeout(300)
        pictures.append(page.locator("canvas").screenshot())
    return pictures[-1]


def test_site_works_from_a_folder_by_keyboard_and_keeps_text_as_text(world):
    markup = "</script></template><img src=x onerror=alert(1)>{{7*7}}\u2028\"'"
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
        expect(page.locator("#found li")).to_contain_text([markup, "agua"])
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(f"Água {markup}")
        page.wait_for_selector("canvas[data-drawn]").focus()
        page.keyboard.press("+")
        page.keyboard.press("ArrowUp")
        page.keyboard.press("Enter")
        expect(shown_property(page)).to_have_text("__proto__")
        expect(shown_property(page)).to_be_in_viewport()
        expect(page.locator("#property dl").first).to_contain_text(markup * 2)
        assert fits_the_screen(page)

        page.locator("#property li a", has_text="onerror").press("Enter")
        expect(shown_property(page)).to_have_text(f"{markup}&#")
        assert "/A1.html#property=" in page.url
        search(page, "__PROTO__")
        expect(shown_property(page)).to_have_text("__proto__")


def test_returning_visitor_sees_an_edit_a_move_and_a_withdrawal(world):
    world.config["pipeline"]["statistics"] = True
    run(world)

    with behind_nginx(world) as address, visiting(address, PHONE) as page:

        def find(id):
            page.goto(address)
            search(page, id)

        find("P1")
        expect(fact(page, "Last change of the outline")).to_contain_text("None since")
        # A square of 0.01° has 115.5 ha here, and p2 covers half of p1.
        expect(fact(page, "Not shared with any other")).to_contain_text("57.7")

        world.edit("property", "p1", owner="Ana", shape=square(-49.5, side=0.02), municipality="A2")
        world.migrate()
        world.export()
        find("p1")
        today = datetime.now(UTC)
        expect(fact(page, "Owner")).to_have_text("Ana")
        day = f"{today.day} {today:%B %Y}"
        expect(fact(page, "Last change of the outline")).to_contain_text(day)
        expect(page.locator("#property")).to_contain_text("being computed again after a change")
        expect(fact(page, "Measured area")).to_have_count(0)
        assert "/A2.html" in page.url

        world.compute_statistics()
        page.reload()
        expect(fact(page, "Measured area")).to_contain_text("461.")
        link = page.url

        assert world.call("withdraw", "p1")[0] == 0
        find("p1")
        expect(page.locator(".search p")).to_contain_text("No property or place has that")
        page.goto(link)
        expect(page.locator("#property")).to_contain_text("has no published property with that")
        world.compute_statistics()
        find("p2")
        expect(page.locator("#property")).to_contain_text("No other property overlaps it")


def test_report_draws_themes_neighbours_and_public_references_each_with_a_switch(world):
    world.edit("reserve", 1, shape=square(-49.499, -20.499, side=0.002))
    world.edit("property", "p4", shape=square(-49.508, -20.492))
    add_reference(world, "park", {1: square(-49.494, -20.494)}, title="Parks", public=True)
    add_reference(world, "embargo", {1: square(-49.5)})
    run(world)

    with browsing(world) as address, visiting(f"{address}site/level-3/A1.html#property=p1") as page:
        switches = ["Properties", "Overlapping properties", "Reserves", "Parks (the overlap)"]
        expect(page.locator(".legend label")).to_have_text(switches)
        expect(fact(page, "Parks")).to_contain_text("16.0%")
        pictures = [picture(page)]
        for name in switches:
            page.get_by_role("checkbox", name=name, exact=True).uncheck()
            pictures.append(picture(page))
        assert len(set(pictures)) == 5 and serious_findings(page) == []

        put_feature(world, "park", 1, square(-49.495, -20.495))
        run(world)
        page.reload()
        expect(fact(page, "Parks")).to_contain_text("25.0%")


def test_printed_map_shows_the_property_wherever_the_screen_is(world):
    run(world)

    with browsing(world) as address, visiting(f"{address}site/level-3/A1.html#property=p1") as page:
        page.wait_for_selector("canvas[data-drawn]")
        page.get_by_role("button", name="Show the whole municipality").click()
        on_screen = picture(page)
        keep = "() => { window.printed = document.querySelector('canvas').toDataURL(); }"
        page.evaluate(f"addEventListener('beforeprint', {keep})")
        page.pdf()
        assert picture(page) == on_screen
        drawn = base64.b64decode(page.evaluate("window.printed").partition(",")[2])

    printed = Image.open(io.BytesIO(drawn)).convert("RGB")
    pixels = printed.width * printed.height
    yellow = sum(n for n, (red, _, blue) in printed.getcolors(pixels) if red > 230 and blue < 170)
    assert yellow / pixels > 0.1


def test_report_warns_of_what_it_does_not_know(world):
    world.config["pipeline"] |= {"statistics": True, "statistics-filter": "id <> 'p1'"}
    run(world)
    rough = {"latitude": -20.495, "longitude": -49.4975, "accuracy": 900}

    with (
        browsing(world) as address,
        visiting(address, geolocation=rough, permissions=["geolocation"]) as page,
    ):
        page.get_by_role("button", name="where I am").click()
        page.get_by_role("option", name="only to within 900 m").click()

        expect(page.locator("#property .warning")).to_contain_text("overlaps were not computed")
        expect(page.locator("#property h3")).to_have_text(["In the registry"])


def test_base_map_is_asked_for_the_tiles_under_the_property(world):
    tiles, asked, red = f"http://127.0.0.1:{free_port()}/tiles/", set(), io.BytesIO()
    world.config["pipeline"]["publisher"] |= {
        "base-map": tiles + "{z}/{x}/{y}.png",
        "base-map-credit": "The mapping agency",
    }
    Image.new("RGB", (256, 256), "red").save(red, "png")
    run(world)

    def answer(route):
        asked.add(tuple(map(int, re.findall(r"\d+", route.request.url.removeprefix(tiles)))))
        route.fulfill(body=red.getvalue(), content_type="image/png")

    with browsing(world) as address, visiting(address, allowed=(tiles,)) as page:
        page.route(f"{tiles}**", answer)
        search(page, "p2")
        expect(page.locator(".credit")).to_contain_text("The mapping agency")
        shown = Image.open(io.BytesIO(picture(page))).convert("RGB")

    z = max(asked)[0]
    x, y = (180 - 49.49) / 360, (1 - asinh(tan(radians(-20.495))) / pi) / 2
    assert (z, int(x * 2**z), int(y * 2**z)) in asked and z > 12 and len(asked) < 40
    assert shown.getpixel((shown.width // 2, 20)) == (255, 0, 0)


def test_visitor_starts_in_their_browsers_language_and_keeps_the_one_they_choose(world):
    world.source.execute("ALTER TABLE src.property ADD num_modulo numeric, ADD situacao text")
    world.source.execute("UPDATE src.property SET num_modulo = 1.695, situacao = 'AT'")
    world.properties_block["additional-columns"] = ["num_modulo", "situacao"]
    world.themes[0]["name"] = "area_imovel"
    run(world)

    with browsing(world) as address, visiting(address, PHONE, locale="pt-BR") as page:
        expect(page.locator(".totals dt").first).to_have_text("Imóveis rurais")
        expect(page.locator(".ranking li b")).to_have_text(["3", "1"])
        assert serious_findings(page) == []
        search(page, "p1")
        expect(fact(page, "Módulos fiscais")).to_have_text("1,695")
        expect(fact(page, "Situação")).to_have_text("Ativo (AT)")
        assert fits_the_screen(page)

        page.get_by_role("link", name="Ir para os arquivos").click()
        search(page, "p1")
        expect(shown_property(page)).to_be_in_viewport()

        page.get_by_role("link", name="English").click()
        expect(fact(page, "Fiscal modules")).to_have_text("1.695")
        page.goto(address)
        expect(page.locator(".totals dt").first).to_have_text("Rural properties")


def test_coordinates_are_read_as_people_and_maps_write_them(world):
    ways = [
        "-20.495, -49.4975",
        "-20.495 -49.4975",
        "(−20.495;−49.4975)",
        "-20,495, -49,4975",
        "-20,495 -49,4975",
        "20°29'42\"S 49°29'51.0\"W",
        "20º29’42”S 49º29’51,0”O",
        "20.495° S, 49.4975° W",
        "20,495° S, 49,4975° O",
        "Lat: –20.495, Long: –49.4975",
        "https://maps.google.com/?q=-20.495,%20-49.4975",
        "geo:-20.495,-49.4975?z=17",
        "https://www.google.com/maps/@-20.495,-49.4975,17z",
        "https://www.google.com/maps/place/x/@-20.1,-49.1,17z/data=!3d-20.495!4d-49.4975",
        "https://maps.apple.com/?ll=-20.495%2C-49.4975",
        "https://www.openstreetmap.org/#map=17/-20.495/-49.4975",
    ]
    run(world)

    with visiting((copy_of_bucket(world) / "index.html").as_uri()) as page:
        for typed in ways:
            page.locator(".search input").fill("")
            expect(page.locator("#found li")).to_have_count(0)
            page.locator(".search input").fill(typed)
            expect(page.locator("#found li").first, typed).to_contain_text(
                "-20.49500, -49.49750", timeout=10_000
            )
        search(page, "https://maps.app.goo.gl/abc")
        expect(page.locator(".search p")).to_contain_text("That link has no coordinate")
        search(page, ways[0])
        expect(shown_property(page)).to_have_text("p1")


def test_large_page_keeps_a_search_made_while_it_loads_and_reports_what_fails(world):
    world.source.execute(
        "INSERT INTO src.property (code, municipality, owner, shape)"
        " SELECT 'MG-3127107-' || upper(md5(n::text)), 'B1', repeat(md5(n::text), 4), ST_Buffer("
        "ST_Point(-48 + n % 141 / 141.0, -21 + n / 141 / 141.0, 4674), 0.003, 30)"
        " FROM generate_series(1, 20000) AS n"
    )
    run(world)
    wanted, held, sizes = hashlib.md5(b"7").hexdigest(), [], []

    with browsing(world) as address, visiting(address, allowed=("Failed to load",)) as page:
        page.on("response", lambda answer: sizes.append(int(answer.headers["content-length"])))
        page.route("**/*.outlines.js*", lambda route: held.append(route))
        page.goto(f"{address}site/level-3/B1.html", wait_until="domcontentloaded")
        search(page, wanted[:14])
        expect(page.locator(".search p")).to_have_text("Searching…")
        while not held:
            page.wait_for_timeout(50)
        held.pop().continue_()
        expect(page.locator("#property")).to_contain_text(wanted * 4)
        page.wait_for_selector("canvas[data-drawn='20001']")
        assert 1_000_000 < sum(sizes) < 5_000_000
        page.go_back()
        expect(shown_property(page)).to_have_count(0)
        # The map is still centred on it.
        page.locator("canvas").click()
        expect(shown_property(page)).to_have_text(f"MG-3127107-{wanted.upper()}")

        page.unroute_all()
        for part, where, message in (
            ("*.outlines.js*", ".map-status", "The map of the municipality could not be loaded"),
            ("*.details-*", "#property", "The property could not be loaded"),
        ):
            page.route(f"**/{part}", lambda route: route.abort())
            page.reload()
            expect(page.locator(where)).to_contain_text(message)
        page.route("**/index.js", lambda route: route.abort())
        search(page, "p1")
        expect(page.locator(".search p")).to_contain_text("The search could not be loaded")
        page.unroute_all()
        search(page, "p1")
        expect(shown_property(page)).to_have_text("p1")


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
