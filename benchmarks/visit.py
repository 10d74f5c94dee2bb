"""A phone on a 4G network goes from the site's front page to a property's report."""

import shutil
from threading import Thread

from playwright.sync_api import sync_playwright

from benchmarks.bench import Bench, Cost, Results
from dsp_pipeline.storage.bucket import open_bucket
from dsp_pipeline.storage.preview import open_preview

#: This is what Chrome's developer tools call Fast 4G, in milliseconds and bytes per second.
_NETWORK = {"latency": 165, "downloadThroughput": 1_012_500, "uploadThroughput": 168_750}
_CPU_SLOWDOWN = 4
_OF_LARGEST_MUNICIPALITY = (
    "SELECT min(id) FROM dsp.area_of_interest GROUP BY territory_level_3_id "
    "ORDER BY count(*) DESC LIMIT 1"
)


def to_a_report(bench: Bench, results: Results, name: str) -> None:
    """Nothing is compressed or cached. The megabytes are those besides the municipality's map."""
    [(id,)] = bench.query("GEO_TARGET", _OF_LARGEST_MUNICIPALITY)
    with open_preview(open_bucket(bench.settings()), 0) as server, sync_playwright() as playwright:
        Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page(viewport={"width": 360, "height": 740}, is_mobile=True)
            tools = page.context.new_cdp_session(page)
            tools.send("Network.enable")
            tools.send("Network.emulateNetworkConditions", {"offline": False, **_NETWORK})
            tools.send("Emulation.setCPUThrottlingRate", {"rate": _CPU_SLOWDOWN})
            answers = []
            page.on("response", lambda answer, answers=answers: answers.append(answer))
            with results.timing(name):
                page.goto(f"http://127.0.0.1:{server.server_port}/", wait_until="commit")
                page.locator(".search input").fill(id)
                page.keyboard.press("Enter")
                page.wait_for_selector("#property h2")
            besides_map = [it for it in answers if ".outlines.js" not in it.url]
            size = sum(int(it.headers["content-length"]) for it in besides_map)
            results.add(f"{name}, size", Cost(0, size / 1e6))
            page.close()
        server.shutdown()
