"""The catalogue follows the flags, links to nothing that is missing, and can be verified."""

import hashlib
import json
from contextlib import suppress
from itertools import count

import pytest

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.publishing.due import find_due
from dsp_pipeline.publishing.outputs.site import search_index
from dsp_pipeline.publishing.ownership import mark
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline_tests.faults import refusing_uploads
from dsp_pipeline_tests.publishing.catalogue.site import (
    broken_links,
    catalogue_keys,
    holding,
    links_of,
    overlaps_of,
    received,
    text_of,
    watching_uploads,
)
from dsp_pipeline_tests.world import square


def publish(world):
    world.migrate()
    world.export()
    if world.config["pipeline"].get("statistics"):
        world.compute_statistics()


def is_due(world):
    with open_session(world.settings(), world.messages, writing=False) as session:
        due = find_due(session, turn=0)
    return bool(due.elsewhere or due.municipalities or due.states)


@pytest.mark.slow
def test_it_is_off_unless_set_and_goes_when_turned_off(world):
    world.s3.put_object(Bucket=world.bucket, Key="site/logo.png", Body=b"theirs")
    del world.config["pipeline"]["catalogue"]
    publish(world)
    assert catalogue_keys(world) == {"site/logo.png"} and not is_due(world)

    world.config["pipeline"]["catalogue"] = True
    assert is_due(world)
    assert not world.export().uploaded
    assert {"index.html", "catalog.json", "site/level-3/A1.outlines.js"} < catalogue_keys(world)
    assert world.verify(bucket=True) == [] and not is_due(world)

    world.config["pipeline"]["catalogue"] = False
    others = [it[3:] for it in world.verify(bucket=True) if it[3] != "extra"]
    assert is_due(world) and others == [("stale", ["manifest.json"])]
    world.export()
    assert catalogue_keys(world) == {"site/logo.png"} and world.verify(bucket=True) == []


@pytest.mark.slow
def test_one_edit_rewrites_what_shows_it_and_an_idle_run_nothing(world):
    world.config["pipeline"]["statistics"] = True
    publish(world)
    with watching_uploads() as uploaded:
        publish(world)
        world.export("A")
    assert uploaded == [] and not is_due(world)

    world.edit("property", "p4", owner="Ana")
    with watching_uploads() as uploaded:
        publish(world)

    assert set(uploaded) == {
        *("site/level-3/B1.outlines.js", "site/level-3/B1.html", "site/level-2/B.html"),
        *("stac/properties/B/level-3-B1.json", "stac/properties/B/level-2-B.json"),
        *("dataset/properties/level_2=B/data.parquet", "index.html"),
        # Until the statistics have taken in the edit, the report says that they lag.
        "site/level-3/B1.overlaps-0.js",
    }
    details = received(world, "site/level-3/B1.outlines.js")["details"]
    assert details["properties"]["p4"]["values"][details["columns"].index("owner")] == "Ana"
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_no_object_links_to_one_that_is_not_there_yet(world):
    world.config["pipeline"] |= {"statistics": True, "change-files": True}
    early = []

    def look(key, content):
        early.extend((key, to) for to in links_of(key, content) - {key, *world.keys(True)})

    with watching_uploads(look) as uploaded:
        world.migrate()
        world.export("B", municipalities_only=True)
        world.export()
        world.compute_statistics()

    assert early == [] and broken_links(world) == set()
    assert set(uploaded) == catalogue_keys(world)
    assert "changes/A/index.json" in links_of(
        "site/level-2/A.html", world.read("site/level-2/A.html")
    )


@pytest.mark.slow
def test_recent_changes_count_a_move_once_for_the_country(world):
    publish(world)
    world.edit("property", "p3", municipality="B1")
    world.edit("property", "p1", owner="Ana")
    world.add_property("p5", "A1")
    world.source.execute("DELETE FROM src.property WHERE code = 'p2'")
    world.config["execution-jobs"]["reconciliation-jobs"] = True
    publish(world)

    def counts(page):
        return text_of(world, page).partition("Removed")[2].split()[3:7]

    assert counts("site/level-3/A1.html") == ["Properties", "1", "1", "1"]
    assert counts("site/level-3/A2.html") == ["Properties", "0", "0", "1"]
    assert counts("site/level-2/A.html") == ["Properties", "1", "1", "2"]
    assert counts("site/level-2/B.html") == ["Properties", "1", "0", "0"]
    assert counts("index.html") == ["Properties", "1", "2", "1"]


@pytest.mark.slow
def test_pages_follow_the_statistics_also_across_a_border(world):
    world.config["pipeline"]["statistics"] = True
    world.migrate()
    world.export()
    assert "Registered land" not in text_of(world, "index.html")

    world.compute_statistics()

    # A square of 0.01° has 115.5 ha here, and p2 adds half of one to p1.
    assert "Registered land 173 ha" in text_of(world, "site/level-3/A1.html")
    [(other, area, share, elsewhere)] = overlaps_of(world, "A1", "p1")
    assert (other, round(float(area)), float(share), elsewhere) == ("p2", 58, 0.5, None)

    world.edit("property", "p4", shape=square(-49.505))
    publish(world)

    overlaps = overlaps_of(world, "A1", "p1")
    assert {(id, place) for id, _, _, place in overlaps} == {("p2", None), ("p4", "B1")}
    assert world.verify(bucket=True) == []

    world.config["pipeline"]["statistics"] = False
    publish(world)

    assert not holding(world, "Registered land") and broken_links(world) == set()
    assert not [key for key in world.keys() if ".overlaps" in key]


@pytest.mark.slow
def test_what_is_deleted_or_withdrawn_leaves_every_object(world):
    world.config["pipeline"]["statistics"] = True
    world.config["execution-jobs"]["reconciliation-jobs"] = True
    world.add_property("gone-0001", "A1", shape=square(-49.5))
    world.add_property("court-0002", "B1", shape=square(-49.5))
    world.add_reserve(2, "court-0002")
    publish(world)
    assert "site/level-3/A1.overlaps-0.js" in holding(world, "court-0002")

    world.source.execute("DELETE FROM src.property WHERE code = 'gone-0001'")
    world.migrate()
    world.export()
    assert holding(world, "gone-0001") == set()

    assert world.call("withdraw", "court-0002")[0] == 0
    assert holding(world, "court-0002") == set()
    world.properties_block["additional-columns"] = []
    assert world.call("withdraw", "--column", "area_of_interest.owner")[0] == 0
    assert holding(world, "Inês") | holding(world, "owner") == set()
    assert broken_links(world) == set()


@pytest.mark.slow
def test_withdrawal_takes_the_catalogue_down_when_it_cannot_be_rebuilt(world):
    publish(world)
    world.config["execution-jobs"]["geo-file-generation-job"] = False

    assert world.call("withdraw", "p1")[0] == 0

    assert holding(world, "Inês") == set() and broken_links(world) == set()
    world.config["execution-jobs"]["geo-file-generation-job"] = True
    world.export()
    assert "site/level-3/A1.outlines.js" in holding(world, "João")
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_withdrawn_id_leaves_a_neighbours_overlaps_although_nothing_can_be_uploaded(world):
    world.config["pipeline"]["statistics"] = True
    world.add_property("p-court", "A2", shape=square(-48.002))
    world.add_property("neighbour", "B1", shape=square(-48.005))
    publish(world)
    assert "site/level-3/B1.overlaps-0.js" in holding(world, "p-court")

    with refusing_uploads("site/"):
        assert world.call("withdraw", "p-court")[0] == 1

    assert holding(world, "p-court") == set()
    publish(world)
    assert "site/level-3/B1.overlaps-0.js" in world.keys() and world.verify(bucket=True) == []


@pytest.mark.slow
def test_territories_that_go_move_or_are_renamed(world):
    world.config["execution-jobs"]["reconciliation-jobs"] = True
    publish(world)
    world.source.execute("DELETE FROM src.property WHERE code = 'p4'")
    world.source.execute("DELETE FROM src.municipality WHERE code = 'B1'")
    world.source.execute("DELETE FROM src.state WHERE code = 'B'")
    world.source.execute(
        "INSERT INTO src.state (code, title, region, shape)"
        " SELECT '../C %ã', 'Ceará <b>', region, shape FROM src.state"
    )
    world.edit("municipality", "A2", state="../C %ã", title="Crato")
    world.source.execute("UPDATE src.state SET updated = now()")
    publish(world)

    odd = "~2e~2e~2fC~20~25~c3~a3"
    assert {key for key in world.keys() if key.endswith((".html", ".parquet"))} == {
        *("index.html", "site/level-2/A.html", f"site/level-2/{odd}.html"),
        *("site/level-3/A1.html", "site/level-3/A2.html"),
        *("dataset/properties/level_2=A/data.parquet", "dataset/reserves/level_2=A/data.parquet"),
        "dataset/properties/level_2=..%2FC%20%25%C3%A3/data.parquet",
    }
    assert not [key for key in world.keys() if "B1" in key or "/B/" in key or "A/level-3-A2" in key]
    assert "Whole country Ceará <b> Crato" in text_of(world, "site/level-3/A2.html")
    assert broken_links(world) == set() and world.verify(bucket=True) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "key",
    [
        "index.html",
        "site/level-3/A1.outlines.js",
        "stac/reserves/A/level-3-A1.json",
        "dataset/properties/level_2=B/data.parquet",
    ],
)
def test_damage_is_reported_noticed_and_mended(world, key):
    publish(world)
    right = world.read(key)

    for kind, harm in (
        ("missing", world.s3.delete_object),
        ("different", lambda **at: world.s3.put_object(Body=b"x", Metadata=mark(key), **at)),
    ):
        harm(Bucket=world.bucket, Key=key)

        assert [found[3:] for found in world.verify(bucket=True)] == [(kind, [key])]
        assert is_due(world)
        world.export()
        assert world.read(key) == right and not is_due(world)
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_verify_finds_stale_and_stray_objects(world):
    publish(world)
    stray = "site/level-3/Z9.html"
    world.s3.put_object(Bucket=world.bucket, Key=stray, Body=b"x", Metadata=mark(stray))
    world.geo.execute("UPDATE dsp.area_of_interest SET owner = 'by hand' WHERE id = 'p4'")
    world.config["pipeline"]["publisher"]["contact"] = "new@example.org"

    found = {(kind, key) for where, *_, kind, keys in world.verify(bucket=True) for key in keys}

    assert found > {
        ("forgotten", stray),
        ("stale", "site/level-3/B1.outlines.js"),
        ("stale", "dataset/properties/level_2=B/data.parquet"),
        ("stale", "site/level-3/A1.html"),
    }
    world.reconcile()
    world.export(deep=True)
    assert world.verify(bucket=True) == []


class KilledError(BaseException):
    pass


@pytest.mark.slow
def test_run_that_stops_at_any_upload_is_mended_even_if_the_edit_is_taken_back(world):
    publish(world)
    for moment in count():
        world.edit("property", "p4", owner="Mistake")
        world.migrate()
        seen = count()

        def stop(key, content, moment=moment, seen=seen):
            if next(seen) >= moment:
                raise KilledError

        with watching_uploads(stop), suppress(KilledError):
            world.export()
            break
        world.edit("property", "p4", owner=None, updated=None)
        world.reconcile()
        world.export()

        assert holding(world, "Mistake") == set() and world.verify(bucket=True) == []
    assert moment > 10


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_withdrawal_reaches_the_state_that_a_municipality_has_left(world, fate):
    world.config["execution-jobs"]["reconciliation-jobs"] = True
    publish(world)
    if fate == "moved":
        world.edit("municipality", "A1", state="B")
    else:
        world.source.execute("DELETE FROM src.property WHERE municipality = 'A1'")
        world.source.execute("DELETE FROM src.municipality WHERE code = 'A1'")
        world.config["pipeline"]["max-delete-percent"] = 100
    world.migrate()
    world.config["execution-jobs"]["geo-file-generation-job"] = False

    assert world.call("withdraw", "p1")[0] == 0

    assert holding(world, "Inês") == set()


@pytest.mark.slow
def test_page_keeps_its_figures_while_its_territory_waits_for_an_export(world):
    world.config["geo-file-generation"] = {"orphan-cleanup-enabled": False}
    publish(world)
    world.edit("municipality", "A1", title="Outra")
    world.migrate()
    world.export("B")

    page = text_of(world, "site/level-3/A1.html")
    assert "Outra" in page and "Properties 2 " in page and "GeoPackage" in page
    assert "Properties 4 " in text_of(world, "index.html") and broken_links(world) == set()


@pytest.mark.slow
def test_theme_with_a_mistake_keeps_its_objects_and_an_empty_one_has_none(world):
    publish(world)
    before = catalogue_keys(world)
    for theme in world.themes:
        right = theme["typeName"]
        theme["typeName"] = "dsp:typo"
        with pytest.raises(ConfigError):
            world.export()
        theme["typeName"] = right
        assert catalogue_keys(world) == before and broken_links(world) == set()

    world.source.execute("DELETE FROM src.reserve")
    world.reconcile(confirm_deletes=True)
    world.export()

    assert not [key for key in world.keys() if "reserves" in key]
    assert broken_links(world) == set() and world.verify(bucket=True) == []


@pytest.mark.slow
def test_map_that_stays_for_a_mistake_is_still_found_by_the_search(world):
    publish(world)
    before = received(world, "site/index/0-of-1.js")["entries"]
    assert {page for _, page in before} == {"A1", "A2", "B1"}

    world.themes[0]["typeName"] = "dsp:typo"
    with pytest.raises(ConfigError):
        world.export()

    assert received(world, "site/index/0-of-1.js")["entries"] == before


@pytest.mark.slow
def test_date_of_the_data_stays_at_a_delete_that_is_no_longer_recent(world):
    world.source.execute("UPDATE src.property SET created = '2021-01-01Z', updated = NULL")
    world.source.execute("UPDATE src.reserve SET created = '2021-01-01Z', updated = NULL")
    world.add_reserve(2, "p4", created="2021-01-01Z")
    publish(world)
    world.source.execute("DELETE FROM src.property WHERE code = 'p1'")
    world.reconcile()
    world.export()
    assert "Reserves 0 0 1" in text_of(world, "site/level-3/A1.html")

    world.geo.execute("UPDATE dsp_pipeline.journal SET changed_at = changed_at - interval '40 d'")
    world.export("A")

    for page in "site/level-3/A1.html", "index.html":
        assert "No recent changes" in text_of(world, page) and "2021" not in text_of(world, page)


@pytest.mark.slow
def test_all_of_a_pile_are_listed_for_each_and_stored_once(world):
    world.config["pipeline"]["statistics"] = True
    world.add_properties(30, "B1", prefix="pile")
    publish(world)

    pile = world.geo.ids("area_of_interest") - {"p1", "p2", "p3"}
    for id in pile:
        assert {it[0] for it in overlaps_of(world, "B1", id)} == pile - {id}
    lists = received(world, "site/level-3/B1.overlaps-0.js")["overlaps"]["lists"]
    assert (len(pile), len(lists)) == (31, 1)


@pytest.mark.slow
def test_figures_say_when_they_lag_and_do_not_contradict_the_rows(world):
    world.config["pipeline"]["statistics"] = True
    world.config["execution-jobs"]["reconciliation-jobs"] = True
    publish(world)
    assert "Properties that overlap 2 " in text_of(world, "site/level-3/A1.html")

    world.source.execute("DELETE FROM src.property WHERE code = 'p2'")
    world.migrate()
    world.export()

    page = text_of(world, "site/level-3/A1.html")
    assert "Properties 1 " in page and "Properties that overlap 2 " not in page
    assert "computed from 2 properties, while the map and the downloads have 1" in page
    pages = "index.html", "site/level-2/A.html", "site/level-3/A1.html", "site/level-3/B1.html"
    assert ["computed again" in text_of(world, it) for it in pages] == [True, True, True, False]
    assert [it[0] for it in world.verify(bucket=True)] == ["statistics"]

    world.compute_statistics()

    assert not [it for it in pages if "The areas and overlaps are" in text_of(world, it)]


@pytest.mark.slow
def test_municipality_has_objects_only_while_it_has_something_to_show(world):
    def objects():
        return {key for key in world.keys() if "A2" in key}

    world.source.execute("DELETE FROM src.property WHERE code = 'p3'")
    publish(world)
    assert objects() == set() and broken_links(world) == set()

    world.add_property("p5", "A2")
    publish(world)
    assert "site/level-3/A2.html" in objects()

    world.source.execute("DELETE FROM src.property WHERE code = 'p5'")
    world.reconcile()
    world.geo.execute("UPDATE dsp_pipeline.journal SET changed_at = changed_at - interval '40 d'")
    world.export()
    assert objects() == set() and broken_links(world) == set()
    assert world.verify(bucket=True) == []


@pytest.mark.slow
def test_search_index_grows_in_parts_and_an_edit_rewrites_only_its_own(world, monkeypatch):
    def indexed():
        parts = [key for key in world.keys() if key.startswith("site/index/")]
        return len(parts), {tuple(it) for key in parts for it in received(world, key)["entries"]}

    def rewritten():
        with watching_uploads() as uploaded:
            publish(world)
        return [key for key in uploaded if key.startswith("site/index")]

    monkeypatch.setattr(search_index, "MAX_PART_FINGERPRINTS", 16)
    monkeypatch.setattr(search_index, "_PARTS_AT_ONCE", 3)
    publish(world)
    assert indexed()[0] == 1
    world.add_properties(100, "B1", prefix="many")
    publish(world)
    parts, before = indexed()
    assert parts == 8 and broken_links(world) == set()

    world.edit("property", "p4", owner="Ana")
    assert rewritten() == []
    world.add_property("new", "B1")
    assert len(rewritten()) == 1 and [page for _, page in indexed()[1] - before] == ["B1"]

    with watching_uploads() as uploaded:
        assert world.call("withdraw", "new")[0] == 0
    assert len([key for key in uploaded if key.startswith("site/index")]) == 1
    assert indexed() == (8, before) and world.verify(bucket=True) == []


@pytest.mark.slow
def test_manifest_lists_the_dataset(world):
    publish(world)

    listed = json.loads(world.read("manifest.json"))["dataset"]

    stored = {key for key in world.keys() if key.startswith("dataset/")}
    assert {(it["key"], it["sha256"]) for it in listed} == {
        (key, hashlib.sha256(world.read(key)).hexdigest()) for key in stored
    }
    assert sorted((it["theme"], it["territory_id"], it["rows"]) for it in listed) == [
        ("properties", "A", 3),
        ("properties", "B", 1),
        ("reserves", "A", 1),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("stays_on", [False, True])
def test_what_new_targets_know_nothing_of_is_reported_and_removed(world, stays_on):
    features = ("catalogue", "change-files", "statistics")
    world.config["pipeline"] |= dict.fromkeys(features, True)
    assert world.call("run")[0] == 0
    world.edit("property", "p4", owner="Secreta")
    assert world.call("run")[0] == 0
    theirs = {"changes/notes/index.json", "site/about.html"}
    for key in theirs:
        world.s3.put_object(Bucket=world.bucket, Key=key, Body=b"{}")
    world.source.execute(
        "DELETE FROM src.property WHERE code = 'p4'; DELETE FROM src.municipality"
        " WHERE state = 'B'; DELETE FROM src.state WHERE code = 'B'"
    )
    world.replace_targets()
    world.config["pipeline"] |= dict.fromkeys(features, stays_on)
    world.migrate()
    world.export("A")
    before, found = world.keys(), json.loads(world.call("verify", "--json")[1])["differences"]

    assert world.call("run")[0] == 0

    assert holding(world, "Secreta") == set() and world.call("verify", "--deep")[0] == 0
    assert sum(it["count"] for it in found if it["kind"] == "extra") == len(before - world.keys())
    left = {key for key in world.keys() if not key.startswith(("csv/", "gpkg/"))}
    assert theirs < left if stays_on else theirs == left
