"""A command loads only the large libraries that it needs."""

import re
from datetime import UTC, datetime

import pytest

LARGE = {"dagster", "pyogrio", "pandas", "sqlalchemy"}


@pytest.mark.slow
def test_reports_load_neither_dagster_nor_gdal(world):
    world.config["pipeline"]["statistics"] = True
    world.config["pipeline"]["rules"] = [{"name": "large", "when": "area > 100"}]
    world.add_property("p1")
    world.migrate()
    world.export()
    world.compute_statistics()
    world.environment["PYTHONPROFILEIMPORTTIME"] = "1"

    for command in (
        ["--help"],
        ["status"],
        ["status", "--prometheus"],
        ["stats"],
        ["rejects"],
        ["history", "p1"],
        ["changes", "--since", datetime.now(UTC).isoformat()],
        ["overlaps", "p1"],
        ["withdraw", "--list"],
        ["screen", "p1"],
        ["verify"],
    ):
        ended = world.command(*command)

        loaded = set(re.findall(r"(?m)^import time:.*\| +(\w+)$", ended.stderr))
        assert (command, ended.returncode, "typer" in loaded) == (command, 0, True)
        assert (command, loaded & LARGE) == (command, set())
