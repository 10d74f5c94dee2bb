"""The guard against drastic changes and mass rejects, with no limit set in the settings."""

import json

import pytest

from dsp_pipeline.errors import ChangeGuardError

#: Thirty kilometres to the north.
SHIFT = "shape = ST_Translate(shape, 0, 0.271)"
LATITUDES = "SELECT DISTINCT round(ST_YMin(geom)::numeric, 2)::float8 FROM dsp.area_of_interest"


@pytest.fixture
def loaded(world):
    """The municipality A1 has 1,200 properties, each with an owner."""
    world.add_properties(1200)
    world.source.execute("UPDATE src.property SET owner = 'known'")
    # This moves the watermark far past the other rows, so that only a scan sees an undated edit.
    world.edit("property", "p01200", updated="2022-02-02 12:34:56.789Z")
    world.settle()
    return world


def resize(width, height=1):
    corner = "ST_Point(ST_XMin(shape), ST_YMin(shape), 4674)"
    return f"shape = ST_Scale(shape, ST_Point({width}, {height}, 4674), {corner})"


def edit(world, change, first=1, last=1200, dated=True, prefix="p"):
    stamp = ", updated = now()" if dated else ""
    world.source.execute(
        f"UPDATE src.property SET {change}{stamp} WHERE code BETWEEN %s AND %s",
        *(f"{prefix}{first:05}", f"{prefix}{last:05}"),
    )


def portal(world):
    """Returns every row of schema `dsp` on both targets, the flags and the KPIs included."""
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'dsp'"
    return {
        (side, table): sorted(target.column(f"SELECT t::text FROM dsp.{table} AS t"))
        for side, target in (("geo-target", world.geo), ("dsp-db", world.dsp))
        for table in target.column(tables)
    }


def stopped(world):
    """Returns the message of a migration that is stopped, as foretold, and changes no table."""
    before, foretold = portal(world), forecast(world)
    with pytest.raises(ChangeGuardError) as error:
        world.migrate()
    assert portal(world) == before
    assert [first_sentence(message) for message in foretold] == [first_sentence(str(error.value))]
    return str(error.value)


def forecast(world, *arguments):
    code, output, errors = world.call("run", "migration", "--dry-run", "--json", *arguments)
    assert code == 0, errors
    return json.loads(output)["guards"]


def first_sentence(message):
    return message.partition(". ")[0]


def blanked(world):
    return list(world.owners().values()).count(None)


def age_the_counts(world, hours):
    world.geo.execute(
        f"UPDATE dsp_pipeline.drastic_change SET changed_at = changed_at - interval '{hours} h';"
        f"UPDATE dsp_pipeline.finding SET accepted_at = accepted_at - interval '{hours} h'"
    )


@pytest.mark.slow
def test_moved_and_blanked_table_is_not_published_until_it_is_confirmed(loaded):
    edit(loaded, f"{SHIFT}, owner = ' '")

    message = stopped(loaded)

    assert "would drastically change 1,200 of the 1,200 rows of area_of_interest." in message
    assert "p00001 moves 30.1 km and loses owner" in message
    assert loaded.call("run")[0] == 1
    assert loaded.keys() == set()
    assert forecast(loaded, "--confirm-changes") == []
    assert loaded.call("run", "migration", "--confirm-changes")[0] == 0
    assert loaded.geo.column(LATITUDES) == [-20.23]
    assert set(loaded.owners().values()) == {" "}


@pytest.mark.slow
def test_load_in_many_chunks_is_stopped_before_the_first(loaded):
    loaded.config["pipeline"]["chunk-rows"] = 50
    edit(loaded, SHIFT)

    assert "1,200 of the 1,200 rows" in stopped(loaded)


@pytest.mark.slow
@pytest.mark.parametrize("job", [["migration"], ["reconciliation"], ["--partition", "A"]])
def test_undated_changes_are_stopped_on_every_way_in(loaded, job):
    loaded.config["pipeline"]["chunk-rows"] = 100
    before = portal(loaded)
    edit(loaded, "owner = NULL", last=241, dated=False)

    code, _, errors = loaded.call("run", *job)

    assert code == 1 and "241 of the 1,200 rows" in errors
    assert portal(loaded) == before
    assert loaded.call("run", *job, "--confirm-changes")[0] == 0
    assert blanked(loaded) == 241


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("change", "example"),
    [
        (resize(0.1, 0.1), "has 1% of its area"),
        (resize(0.5), "has 50% of its area"),
        (resize(2), "has 200% of its area"),
    ],
    ids=["shrunk", "halved", "doubled"],
)
def test_resized_outlines_of_one_small_municipality_are_stopped(loaded, change, example):
    loaded.add_properties(40, "B1", prefix="b", created="now")
    loaded.settle()
    edit(loaded, change, prefix="b")

    message = stopped(loaded)

    assert "40 of the 40 rows of area_of_interest in B1." in message
    assert f"b00001 {example}" in message


@pytest.mark.slow
def test_shrunk_features_of_one_municipality_are_stopped(loaded):
    loaded.add_properties(40, "B1", prefix="b", created="now")
    loaded.source.execute(
        "INSERT INTO src.reserve (id, property, shape) "
        "SELECT row_number() OVER (), code, shape FROM src.property"
    )
    loaded.settle()
    loaded.source.execute(f"UPDATE src.reserve SET {resize(0.1, 0.1)} WHERE property LIKE 'b%%'")

    assert "40 of the 40 rows of legal_reserve in B1." in stopped(loaded)


@pytest.mark.slow
def test_shortened_lines_are_stopped(loaded):
    loaded.source.execute(
        "INSERT INTO src.reserve (id, property, shape) "
        "SELECT row_number() OVER (), code, ST_Boundary(shape) FROM src.property"
    )
    loaded.settle()
    loaded.source.execute("UPDATE src.reserve SET shape = ST_LineSubstring(shape, 0, 0.1)")

    assert "1 has 10% of its length" in stopped(loaded)


@pytest.mark.slow
def test_stated_area_in_another_unit_is_stopped(loaded):
    loaded.source.execute("ALTER TABLE src.property ADD declared numeric DEFAULT 115")
    loaded.properties_block["total-area-column"] = "declared"
    assert forecast(loaded) == []
    loaded.settle()
    edit(loaded, "declared = 120")
    loaded.settle()
    edit(loaded, "declared = 1.2")

    assert "p00001 has 1% of its stated area" in stopped(loaded)


@pytest.mark.slow
def test_a_tenth_in_each_of_five_runs_is_stopped_at_the_third(loaded):
    for first in 1, 121:
        edit(loaded, "owner = NULL", first, first + 119)
        loaded.migrate()

    for first, waiting in (241, 120), (361, 240), (481, 360):
        edit(loaded, "owner = NULL", first, first + 119)
        counts = f"{waiting} of the 1,200 rows of area_of_interest, besides 240 in the last 24"
        assert counts in stopped(loaded)

    assert blanked(loaded) == 240


def test_confirming_starts_the_count_anew_and_so_does_a_day(loaded):
    edit(loaded, "owner = NULL", 1, 240)
    loaded.migrate()
    edit(loaded, "owner = NULL", 241, 480)
    loaded.migrate(confirm_changes=True)
    edit(loaded, "owner = NULL", 481, 720)
    loaded.migrate()
    assert blanked(loaded) == 720

    edit(loaded, "owner = NULL", 721, 960)
    age_the_counts(loaded, hours=23)
    assert "besides 240 in" in stopped(loaded)
    age_the_counts(loaded, hours=1)
    loaded.migrate()
    assert blanked(loaded) == 960


@pytest.mark.slow
def test_confirming_one_state_leaves_the_count_of_another(loaded):
    edit(loaded, "owner = NULL", 1, 240)
    loaded.migrate()
    assert loaded.call("run", "migration", "--partition", "B", "--confirm-changes")[0] == 0
    edit(loaded, "owner = NULL", 241, 241)

    assert "besides 240 in" in stopped(loaded)


def test_dated_and_undated_changes_count_together_until_the_source_is_mended(loaded):
    edit(loaded, SHIFT, 1, 150)
    edit(loaded, "owner = NULL", 151, 300, dated=False)
    assert "300 of the 1,200 rows" in forecast(loaded)[0]

    for _ in range(2):
        with pytest.raises(ChangeGuardError, match=r"150 of the 1,200 rows .* besides 150 in"):
            loaded.migrate()
        assert (blanked(loaded), loaded.flagged()) == (0, set())

    edit(loaded, "shape = ST_Translate(shape, 0, -0.271)", 1, 150)
    edit(loaded, "owner = 'known'", dated=False)
    loaded.migrate()
    assert (blanked(loaded), loaded.geo.column(LATITUDES)) == (0, [-20.5])


@pytest.mark.slow
def test_rejects_among_rows_that_tie_with_the_watermark_are_foretold(world):
    world.add_properties(3000)
    world.settle()
    edit(world, "shape = NULL", last=110, dated=False)

    assert "110 of the 110 rows read" in stopped(world)


def test_what_a_scan_rejects_counts_toward_the_reject_limit(loaded):
    edit(loaded, "shape = NULL", last=110, dated=False)

    for _ in range(2):
        message = stopped(loaded)
        assert "would reject 110 of the 110 rows read from area_of_interest." in message
        assert "110 for no_geometry (p00001" in message
    assert loaded.geo.rows("SELECT FROM dsp_pipeline.load") == []

    loaded.migrate(confirm_changes=True)
    assert len(loaded.owners()) == 1090
    edit(loaded, "municipality = 'nowhere'", 111, 111)
    loaded.migrate()
    assert len(loaded.owners()) == 1089


@pytest.mark.slow
def test_rejects_count_over_a_day_whether_dated_or_not(loaded):
    edit(loaded, "shape = NULL", 1, 55)
    loaded.migrate()
    edit(loaded, "shape = NULL", 56, 110, dated=False)

    assert "55 of the 1,145 rows of area_of_interest, besides 55 in" in stopped(loaded)

    age_the_counts(loaded, hours=24)
    loaded.migrate()
    assert len(loaded.owners()) == 1090


@pytest.mark.slow
def test_features_that_went_with_their_property_are_no_new_rejects(loaded):
    loaded.source.execute(
        "INSERT INTO src.reserve (id, property, shape) "
        "SELECT row_number() OVER (), code, shape FROM src.property"
    )
    loaded.migrate()
    loaded.source.execute("DELETE FROM src.property WHERE code <= 'p00110'")

    for _ in range(2):
        assert forecast(loaded) == []
        loaded.migrate()
        assert len(loaded.geo.ids("legal_reserve")) == 1090


def test_ordinary_edits_of_every_row_pass(loaded):
    redrawn = resize(0.6, 1).replace("ST_Scale(shape", "ST_Scale(ST_Translate(shape, 0.005, 0)")
    edit(loaded, f"owner = 'another', {redrawn}")

    assert forecast(loaded) == []
    loaded.migrate()

    assert set(loaded.owners().values()) == {"another"}
    [west] = loaded.geo.column("SELECT DISTINCT ST_XMin(geom) FROM dsp.area_of_interest")
    assert west == pytest.approx(-49.497)
    assert loaded.messages.warnings == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ("owner = owner", 1200),
        ("shape = ST_Translate(shape, 0.01001, 0)", 1200),
        (resize(1.9), 1200),
        (SHIFT, 240),
    ],
    ids=["stamped", "moved by its width", "enlarged", "a fifth moved far"],
)
def test_edits_just_inside_the_limits_pass(loaded, change, rows):
    edit(loaded, change, last=rows)

    loaded.migrate()

    copied = loaded.geo.rows("SELECT id, geom::text FROM dsp.area_of_interest ORDER BY 1")
    assert copied == loaded.source.rows("SELECT code, shape::text FROM src.property ORDER BY 1")
    assert loaded.messages.warnings == []


@pytest.mark.slow
@pytest.mark.parametrize("dated", [True, False])
def test_status_shows_a_stopped_table_and_why(loaded, dated):
    edit(loaded, SHIFT, last=1000, dated=dated)
    loaded.await_counters()
    assert loaded.call("run", "migration")[0] == 1

    status = json.loads(loaded.call("status", "--json")[1])

    behind = [table["table"] for table in status["tables"] if table["state"] != "current"]
    assert behind == ["area_of_interest"]
    assert "would drastically change 1,000 of the 1,200 rows" in status["runs"][0]["error"]


@pytest.mark.slow
def test_run_whose_deletes_are_held_back_publishes_the_rest_and_then_fails(loaded):
    loaded.source.execute("DELETE FROM src.property WHERE code <= 'p00600'")
    loaded.edit("property", "p00601", owner="another")

    code, _, errors = loaded.call("run")

    assert code == 1 and "would delete 600 of the 1,200 rows of area_of_interest" in errors
    rows = loaded.read_csv("csv/level-2/sao-paulo_properties.csv")
    assert len(rows) == 1200 and {row["owner"] for row in rows} == {"known", "another"}

    assert loaded.call("run", "migration", "--confirm-deletes")[0] == 0
    assert len(loaded.owners()) == 600
