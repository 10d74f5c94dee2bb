"""Only the references and rules that are public reach the bucket."""

import pytest
from playwright.sync_api import expect
from pyarrow import parquet

from dsp_pipeline.publishing.outputs.site.rendering import static_files
from dsp_pipeline_tests.browser import chromium
from dsp_pipeline_tests.screening.references import put_feature
from dsp_pipeline_tests.statistics.test_statistics import box, compute

pytestmark = pytest.mark.slow
FILE, DATASET = "screening/level-2/A.csv", "dataset/screening/level_2=A/results.parquet"
NOTICE = "An overlap is a fact about two drawings, and no finding of illegality."


def publish(world):
    world.config["pipeline"]["catalogue"] = True
    world.migrate()
    world.export()
    compute(world)


def objects_with(world, *words):
    """The site's own scripts are the same whatever the settings are."""
    keys = world.keys(manifest=True) - static_files().keys()
    return {key for key in keys if any(it.encode() in world.read(key) for it in words)}


def test_results_are_private_until_each_is_made_public_and_go_when_it_is_not(world):
    publish(world)
    assert objects_with(world, "park", "Parks", "embargo", "barred") == set()

    park = world.config["pipeline"]["references"][0]
    park["public"] = world.config["pipeline"]["rules"][1]["public"] = True
    world.export()

    rows = world.read_csv(FILE)
    assert list(rows[0]) == [
        "id",
        "territory_level_3_id",
        "area",
        "park_area",
        "park_share",
        "ana",
        "notice",
    ]
    assert [
        (it["id"], round(float(it["park_share"]), 3), it["ana"], it["notice"]) for it in rows
    ] == [
        ("half", 0.5, "true", NOTICE),
        ("within", 1, "", NOTICE),
    ]
    assert [it["notice"] for it in world.read_csv("screening/level-2/B.csv")] == [""]
    table = parquet.read_table(world.fetch(DATASET)).to_pydict()
    assert (table["ana"], table["park_share"]) == ([True, None], pytest.approx([0.5, 1], abs=1e-5))
    assert {"index.html", "site/level-3/A1.html", "screening/README.md"} <= objects_with(
        world, NOTICE
    )
    assert objects_with(world, "embargo", "barred") == set()
    assert world.verify(bucket=True) == []

    park["public"] = False
    world.export()

    assert objects_with(world, "park", "Parks") == set()
    assert world.verify(bucket=True) == []


def test_edits_deletes_and_withdrawals_reach_the_files_and_the_site(world):
    world.config["pipeline"]["references"][0]["public"] = True
    world.config["pipeline"]["rules"][1]["public"] = True
    world.add_property("secret-id", "A1", shape=box(-49.53, 1))
    publish(world)
    assert FILE in objects_with(world, "secret-id")

    world.edit("property", "within", owner="Ana")
    put_feature(world, "park", 2, None)
    publish(world)
    assert world.call("withdraw", "secret-id")[0] == 0

    assert objects_with(world, "secret-id") == set()
    assert parquet.read_table(world.fetch(DATASET))["id"].to_pylist() == ["half", "within"]
    found = [(round(float(it["park_share"]), 3), it["ana"]) for it in world.read_csv(FILE)]
    assert found == [(0.333, "true"), (1, "true")]
    compute(world)
    assert world.verify(bucket=True) == []

    for key in world.keys():
        (path := world.folder / "copy" / key).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(world.read(key))
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{(world.folder / 'copy/site/level-3/A1.html').as_uri()}#property=half")
        for text in "Parks", "33.3", NOTICE:
            expect(page.locator("#property")).to_contain_text(text)


@pytest.mark.parametrize("catalogue", [False, True])
def test_files_follow_results_that_no_territorys_totals_show(world, catalogue):
    def run():
        world.migrate()
        world.export()
        compute(world)

    world.config["pipeline"]["catalogue"] = catalogue
    world.config["pipeline"]["rules"][1]["public"] = True
    run()

    world.edit("property", "half", owner="Bia")
    world.edit("property", "within", owner="Ana")
    world.add_property("nowhere", None, shape=box(-30, 1), owner="Ana")
    run()

    files = (key for key in world.keys() if key.startswith("screening/level-2/"))
    found = {row["id"]: row["ana"] for key in files for row in world.read_csv(key)}
    assert found == {"half": "false", "within": "true", "clear": "false", "nowhere": "true"}
    assert world.verify(bucket=True) == []
