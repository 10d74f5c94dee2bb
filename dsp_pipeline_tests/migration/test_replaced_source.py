"""The source's database is swapped for a copy of itself."""

import psycopg

from dsp_pipeline_tests.database import Database


def test_undated_edit_in_a_template_copy_arrives_after_a_swap_by_rename(world):
    world.add_property("p1", owner="first", created="2021-01-01Z")
    world.add_property("p2", owner="first", created="2022-01-01Z")
    name = world.source.value("SELECT current_database()")
    world.source.connection.close()

    with psycopg.connect(world.postgres.url("postgres"), autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        try:
            copy = Database(world.postgres.url(f"{name}_copy"))
            copy.execute("UPDATE src.property SET owner = 'second' WHERE code = 'p1'")
            copy.connection.close()
            # The edit is older than this scan, so its xmin does not give it away.
            world.migrate()
            assert world.owners() == {"p1": "first", "p2": "first"}
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
            server.execute(f"ALTER DATABASE {name}_copy RENAME TO {name}")
        finally:
            server.execute(f"DROP DATABASE IF EXISTS {name}_copy WITH (FORCE)")
    world.migrate()

    assert world.owners() == {"p1": "second", "p2": "first"}
