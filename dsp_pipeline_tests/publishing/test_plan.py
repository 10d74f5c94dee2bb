"""The publisher's decisions, which need no server."""

from dataclasses import replace

import pytest

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.publishing.cleanup import Orphans
from dsp_pipeline.publishing.ledger import DIFFERENT, MISSING, Entry
from dsp_pipeline.publishing.outputs.stac import boxes
from dsp_pipeline.publishing.plan import Kind, Wanted, from_bytes, judge, plan

WANTED = Wanted("a", (2, "A"), "rows", from_bytes(bytes), labels={"sequence": 2})
STORED = Entry("a", "downloads", 2, "A", "rows", etag="e", details={"sequence": 2, "crs": None})


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({}, Kind.RIGHT),
        ({"digest": "", "etag": ""}, Kind.MISSING),
        ({"damage": MISSING}, Kind.MISSING),
        ({"digest": ""}, Kind.DIFFERENT),
        ({"damage": DIFFERENT}, Kind.DIFFERENT),
        ({"digest": "other rows"}, Kind.STALE),
        ({"territory_id": "B"}, Kind.STALE),
        ({"has_headers": False}, Kind.WITHOUT_HEADERS),
        ({"has_headers": False, "digest": "other rows"}, Kind.STALE),
        ({"details": {"sequence": 1}}, Kind.MISLABELLED),
    ],
)
def test_what_an_entry_needs(change, kind):
    assert judge(WANTED, replace(STORED, **change)) == kind


def test_what_is_not_wanted_goes_last_unless_its_output_keeps_it():
    entries = {key: replace(STORED, key=key) for key in ("old", "kept", "a")}

    steps = plan(
        "downloads", [replace(WANTED, key="b"), WANTED], entries, lambda e: e.key == "kept"
    )

    assert [(step.key, step.kind) for step in steps] == [
        ("b", Kind.MISSING),
        ("a", Kind.RIGHT),
        ("old", Kind.EXTRA),
    ]


@pytest.mark.parametrize(
    ("without_territory", "with_territory", "is_refused"),
    [(0, 0, False), (1, 0, True), (5, 1, False), (5000, 5000, False), (5001, 5000, True)],
)
def test_cleanup_refuses_to_delete_most_of_the_bucket(
    without_territory, with_territory, is_refused
):
    objection = Orphans([], without_territory, with_territory).objection(PipelineSettings())
    assert bool(objection) == is_refused


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(-50, -49), (-47, -46)], (-50, -46)),
        ([(177, 179), (-179, -178)], (177, -178)),
        ([(179, 181)], (179, -179)),
        ([(179, -179), (170, 171)], (170, -179)),
        ([(-170, -10), (-20, 170)], (-170, 170)),
    ],
)
def test_a_box_takes_the_short_way_round(spans, expected):
    west, east = expected
    assert boxes.union([(left, -18, right, -16) for left, right in spans]) == [west, -18, east, -16]
