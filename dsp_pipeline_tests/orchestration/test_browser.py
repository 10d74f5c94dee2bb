"""`dsp serve` in headless Chromium."""

import re

import dagster as dg
import pytest
from playwright.sync_api import expect

from dsp_pipeline_tests.browser import chromium
from dsp_pipeline_tests.processes import free_port, is_listening, running, wait_for
from dsp_pipeline_tests.world import PASSWORD

DOTS = """() => [...document.querySelectorAll("foreignObject:has([data-tooltip])")].map(group => [
    group.querySelector("[data-tooltip]").dataset.tooltip,
    [...group.querySelectorAll("[aria-label=dot_filled]")].map(dot => dot.getAttribute("style")),
])"""


@pytest.fixture
def page():
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1900, "height": 1100})
        page.set_default_timeout(120_000)
        # The UI would fetch its makers' news.
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page


def materialise(page, address, job, partition):
    page.goto(f"{address}/locations/dsp_pipeline.definitions/jobs/{job}")
    page.get_by_role("button", name="Materialize all").click()
    choose_and_launch(page, partition)


def choose_and_launch(page, partition):
    """A false "Are you sure?" would keep this dialogue from opening."""
    page.get_by_text("Select a partition").click()
    page.get_by_role("menuitem").get_by_text(partition, exact=True).first.click()
    page.get_by_text("Launch runs to materialize").click()
    page.wait_for_load_state("networkidle")
    assert not page.get_by_text("cannot be materialized").count()
    page.get_by_role("button", name="Launch 1 run").click()


def group_colours(page):
    """By group in the lineage, the colours of its dots: green, yellow or red."""
    page.reload()
    page.locator("[aria-label=dot_filled]").first.wait_for()
    page.wait_for_load_state("networkidle")
    # The page asks for the groups' states in turn, with pauses in which the network is idle.
    for _ in range(60):
        found = page.evaluate(DOTS)
        if all(any("color-accent" in dot for dot in dots) for _, dots in found):
            break
        page.wait_for_timeout(500)
    return {name: set(re.findall(r"color-accent-(\w+)", " ".join(dots))) for name, dots in found}


@pytest.mark.slow
def test_operator_materialises_the_migration_and_a_state(world, page):
    port = free_port()
    address, command = f"http://127.0.0.1:{port}", ["dsp", "serve", "--port", str(port)]
    world.environment |= {
        "DAGSTER_HOME": str(world.folder / "home"),
        # So that only the browser starts runs.
        "DSP_MIGRATION_EXECUTION_MODE": "scheduled-once",
        "DSP_MIGRATION_SCHEDULED_AT": "2999-01-01 00:00:00",
        "DSP_GEO_FILE_GENERATION_EXECUTION_MODE": "wait-for-first-load",
    }
    world.add_property("p1", "A1", owner="Inês")
    world.add_property("p2", "B1", owner="João")
    world.add_property("lost", "nowhere")

    with running(world, "serve", command, patience=60) as server:
        wait_for(world, lambda: is_listening(port))
        instance = dg.DagsterInstance.from_config(world.environment["DAGSTER_HOME"])

        def results():
            return [run.status.value for run in instance.get_runs() if run.is_finished]

        wait_for(world, lambda: instance.get_dynamic_partitions("level_2"))
        materialise(page, address, "migration", "all")
        assert wait_for(world, results) == ["SUCCESS"]
        materialise(page, address, "downloads", "B")
        wait_for(world, lambda: len(results()) == 2)

        page.goto(f"{address}/assets/area_of_interest?view=partitions&partition=all")
        expect(page.get_by_text("unknown_parent").first).to_be_visible()
        assert PASSWORD not in page.content()
        page.goto(f"{address}/assets/pipeline/rejects")
        expect(page.get_by_text("nowhere is not in territory_level_3")).to_be_visible()
        link = page.get_by_role("link", name="rejects/csv").get_attribute("href")
        assert "area_of_interest,lost,set aside" in page.request.get(address + link).text()
        page.goto(f"{address}/locations/dsp_pipeline.definitions/jobs/withdrawal/playground")
        expect(page.locator(".CodeMirror").first).to_contain_text("reason")
        page.goto(f"{address}/assets/territory_flags?view=partitions&partition=all")
        # Dagster puts Markdown of over 1,000 characters behind a link.
        page.get_by_text("[Show Markdown]").first.click()
        picture = page.get_by_alt_text("Changed territories")
        assert wait_for(world, lambda: picture.evaluate("image => image.naturalWidth")) > 100

    assert server.returncode == 130 and not is_listening(port)
    assert world.owners() == {"p1": "Inês", "p2": "João"}
    assert world.served() == {
        "level-2/minas-gerais_properties": ["p2"],
        "level-3/minas-gerais_frutal_properties": ["p2"],
    }


@pytest.mark.slow
def test_colours_follow_health_and_materialize_all_works(world, page):
    port = free_port()
    address, command = f"http://127.0.0.1:{port}", ["dsp", "serve", "--port", str(port)]
    world.environment["DAGSTER_HOME"] = str(world.folder / "home")
    world.config["pipeline"] |= {"sensor-interval-seconds": 2, "watch-undated-changes": True}
    world.add_property("p1", "A1")
    groups = ["source", "servers", "territories", "registry", "portal", "downloads", "health"]
    healthy, server_errors = {name: {"green"} for name in groups}, []
    page.on("response", lambda answer: answer.status >= 500 and server_errors.append(answer.url))

    def shown():
        found = group_colours(page)
        (world.folder / "colours.log").write_text(str(found))
        return {name: found.get(name) for name in groups}

    with running(world, "serve", command, patience=60):
        wait_for(world, lambda: is_listening(port) and "manifest.json" in world.keys(manifest=True))
        page.goto(f"{address}/asset-groups/")
        wait_for(world, lambda: shown() == healthy)

        world.source.execute("ALTER TABLE src.property RENAME owner TO holder")
        wait_for(world, lambda: shown()["source"] == {"green", "red"})
        page.goto(re.search(r"at a glance.*(http\S+)", (world.folder / "serve.log").read_text())[1])
        expect(page.get_by_text(re.compile(r"source_is_up\s*Failed")).first).to_be_visible()
        expect(page.get_by_text(re.compile(r"bucket_is_up\s*Succeeded")).first).to_be_visible()
        page.goto(f"{address}/asset-groups/")
        world.source.execute("ALTER TABLE src.property RENAME holder TO owner")
        wait_for(world, lambda: shown() == healthy)

        page.get_by_role("button", name="Materialize all").click()
        choose_and_launch(page, "A")
        instance = dg.DagsterInstance.from_config(world.environment["DAGSTER_HOME"])
        by_hand = dg.RunsFilter(job_name="__ASSET_JOB")
        [run] = wait_for(world, lambda: [r for r in instance.get_runs(by_hand) if r.is_finished])

    assert (run.is_success, run.tags["state"], server_errors) == (True, "São Paulo", [])


@pytest.mark.slow
def test_demo_shows_its_own_runs_and_materializes_all_with_the_exporter(world, page):
    port = free_port()
    address, command = f"http://127.0.0.1:{port}", ["dsp", "demo", "--ui", "--port", str(port)]

    with running(world, "demo", command, patience=60):
        wait_for(world, lambda: is_listening(port))
        page.goto(f"{address}/runs")
        expect(page.get_by_text("Success", exact=True)).to_have_count(7)
        page.goto(f"{address}/assets/area_of_interest?view=partitions&partition=all")
        expect(page.get_by_text("XX-NO-GEOMETRY").first).to_be_visible()
        page.goto(f"{address}/asset-groups/")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="Launch backfill").click()
        expect(page.get_by_text("Created backfill")).to_be_visible()
        page.goto(f"{address}/runs")
        expect(page.get_by_text("Manually launched")).to_have_count(8)

    assert "DEBUG" not in (world.folder / "demo.log").read_text()
