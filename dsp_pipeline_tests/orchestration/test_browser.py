"""`dsp serve` in headless Chromium."""

import re
import shutil

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from dsp_pipeline_tests.processes import free_port, is_listening, running, wait_for
from dsp_pipeline_tests.world import PASSWORD

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
expect.set_options(timeout=120_000)


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(120_000)
        # The UI would fetch its makers' news.
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page
        browser.close()


def materialise(page, address, job, partition):
    page.goto(f"{address}/locations/dsp_pipeline.definitions/jobs/{job}")
    page.get_by_role("button", name="Materialize all").click()
    if job == "migration":
        # Dagster remarks that no reconciliation has run yet.
        page.get_by_role("button", name="Confirm").click()
    page.get_by_text("Select a partition").click()
    page.get_by_role("menuitem").get_by_text(partition, exact=True).first.click()
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name="Launch 1 run").click()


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
        page.goto(f"{address}/assets/territory_flags?view=partitions&partition=all")
        picture = page.get_by_alt_text("Changed territories")
        assert wait_for(world, lambda: picture.evaluate("image => image.naturalWidth")) > 100

    assert server.returncode == 130 and not is_listening(port)
    assert world.owners() == {"p1": "Inês", "p2": "João"}
    assert world.served() == {
        "level-2/minas-gerais_properties": ["p2"],
        "level-3/minas-gerais_frutal_properties": ["p2"],
    }
