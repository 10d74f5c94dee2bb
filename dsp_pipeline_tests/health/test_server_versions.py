"""`dsp check` refuses servers that are too old, and the oldest source that it accepts works."""

import json
from contextlib import closing

import pytest

from dsp_pipeline.embedded import programs
from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.stack import scratch_folder
from dsp_pipeline.health.server_versions import version_problems
from dsp_pipeline_tests.database import Database
from dsp_pipeline_tests.processes import PROJECT


@pytest.mark.parametrize(
    ("datasource", "postgres", "postgis", "expected"),
    [
        ("target", "15.0", "3.3.0", []),
        ("target", "19beta1", "3.10.0dev", []),
        ("geo-target", "14.12", "3.4.2", ["PostgreSQL 14.12 is too old. Upgrade the server to 15"]),
        ("geo-target", "16.1", "3.2.7", ["PostGIS 3.2.7 is too old. Install 3.3 or later"]),
        ("source", "9.6.24", "2.5.5", ["server to 12 or later", "Install 3.0 or later"]),
        ("source", "17.2", None, ["Run CREATE EXTENSION postgis"]),
    ],
)
def test_versions_are_compared_as_numbers(datasource, postgres, postgis, expected):
    problems = version_problems(datasource, postgres, postgis)

    for problem, words in zip(problems, expected, strict=True):
        assert problem.startswith(f"spring.datasource.{datasource}: ") and words in problem


@pytest.mark.slow
def test_postgresql_12_serves_as_the_source_and_is_refused_as_a_target(world, monkeypatch):
    old_programs = programs.installed(("postgresql 12.*", "postgis 3.0.*", "tzdata"))
    monkeypatch.setattr(programs, "installed", lambda specs: old_programs)
    monkeypatch.delenv("DSP_POSTGRES_BIN", raising=False)

    def use(datasource, server):
        server.create_database(datasource)
        world.environment |= {
            f"SPRING_DATASOURCE_{datasource}_URL": server.url(datasource),
            f"SPRING_DATASOURCE_{datasource}_USERNAME": server.user,
            f"SPRING_DATASOURCE_{datasource}_PASSWORD": server.password,
        }

    with scratch_folder() as folder, Postgres(folder) as server:
        use("SOURCE", server)
        world.source = Database(server.url("SOURCE"))
        with closing(world.source.connection):
            world.source.execute("CREATE ROLE reader")
            world.source.execute((PROJECT / "dsp_pipeline_tests/world.sql").read_text())
            for code in "kept", "undated", "gone":
                world.add_property(code, owner="first")
            world.add_reserve(1, "kept")
            code, output, _ = world.call("check")
            assert code == 0 and "PostgreSQL 12." in output
            world.migrate()
            world.edit("property", "kept", owner="second")
            world.source.execute("UPDATE src.property SET owner = 'third' WHERE code = 'undated'")
            world.source.execute("DELETE FROM src.property WHERE code = 'gone'")

            assert world.call("run")[0] == 0
            assert world.owners() == {"kept": "second", "undated": "third"}
            assert world.verify(bucket=True) == []

        use("GEO_TARGET", server)
        code, output, _ = world.call("check", "--json")

    checks = json.loads(output)["checks"]
    postgres, postgis = (it for it in checks if it["subject"] == "geo-target")
    assert (code, postgres["status"], postgis["status"]) == (1, "failed", "failed")
    assert "PostgreSQL 12." in postgres["detail"] and "PostGIS 3.0." in postgis["detail"]
