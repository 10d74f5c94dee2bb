"""A source's column must never be taken for one of the queries' own."""

import re

import pytest

from dsp_pipeline_tests import readers
from dsp_pipeline_tests.processes import PROJECT
from dsp_pipeline_tests.world import square

#: The test's source tables or the portal's have these already.
TAKEN = {"id", "code", "municipality", "property", "owner", "shape", "created", "updated", "geom"}
TAKEN |= {"area", "label", "created_at", "updated_at", "boundary_box", "centroid_coordinates"}
TAKEN |= {"territory_level_3_id", "area_of_interest_id", "fid", "the_geom", "xmin", "xmax", "ctid"}


def words_of_the_queries(*folders):
    paths = [path for folder in folders for path in (PROJECT / "sql" / folder).rglob("*.sql")]
    code = re.sub(r"--.*|{\w+}|'[^']*'", "", "\n".join(path.read_text() for path in paths))
    words = set(re.findall(r"\b[a-z][a-z0-9_]*\b(?![(.])", code))
    return sorted(word for word in words - TAKEN if not word.startswith("dsp_pipeline"))


@pytest.mark.slow
def test_a_column_may_have_any_name_that_the_queries_use(world):
    names = words_of_the_queries("migration", "downloads", "formats", "history", "statistics", "db")
    for table, block in ("property", world.properties_block), ("reserve", world.layer_block):
        added = ", ".join(f"ADD \"{name}\" text DEFAULT 'old'" for name in names)
        world.source.execute(f"ALTER TABLE src.{table} {added}")
        block["additional-columns"] = names
    world.config["pipeline"] |= {"change-files": True, "statistics": True}
    world.config["kpis"]["themes"][0]["method"] = "union"
    for number, code in enumerate(["p1", "p2", "p3", "p4"]):
        world.add_property(code, shape=square(-49.5 + number / 200))
        world.add_reserve(number, code)

    def succeed(*command):
        code, *said = world.call(*command)
        assert code == 0, said

    succeed("run")
    before = world.geo.value("SELECT now()").isoformat()
    edits = ", ".join(f"\"{name}\" = 'new'" for name in names)
    world.source.execute(
        f"UPDATE src.property SET {edits}, updated = now() WHERE code = 'p1';"
        f"UPDATE src.reserve SET {edits} WHERE id = 0;"
        "DELETE FROM src.reserve WHERE id = 1; DELETE FROM src.property WHERE code = 'p2'"
    )
    world.edit("property", "p3", municipality=None)

    succeed("run", "--dry-run")
    succeed("run")
    succeed("verify")
    succeed("changes", "--since", before, "--territory", "A")
    succeed("history", "p1", "--output", "p1.gpkg")
    for theme in "properties", "reserves":
        arguments = "--theme", theme, "--as-of", before, "--territory", "A"
        succeed("export", *arguments, "--output", "then.csv")
        then = readers.read(world.folder / "then.csv")
        change = world.read_csv(f"changes/A/000000002/{theme}.csv")[0]
        assert len(then) == 4 and {(then[0][0][n], change[n]) for n in names} == {("old", "new")}
    succeed("withdraw", "p4")
    succeed("run", "reconciliation")
    succeed("verify")
    assert world.dsp.ids() == {"p1", "p3"}
