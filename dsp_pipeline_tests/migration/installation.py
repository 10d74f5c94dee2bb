"""A state machine of what can happen to an installation."""

import re
from contextlib import closing, nullcontext, suppress
from itertools import count
from unittest.mock import patch

import psycopg
import pytest
import shapely
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from psycopg import sql

from dsp_pipeline.errors import ConfigError, NotLoadedError, PipelineError
from dsp_pipeline.health.bucket_differences import verify_bucket
from dsp_pipeline.history.theme_export import export_theme
from dsp_pipeline.migration.load import staging
from dsp_pipeline.portal.differences import Differences
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline_tests.consumer import Consumer
from dsp_pipeline_tests.faults import Crash, committed_once_awaited, reload_of
from dsp_pipeline_tests.migration.fuse import Fuse
from dsp_pipeline_tests.readers import read_csv, rings
from dsp_pipeline_tests.screening.references import add_reference, put_feature
from dsp_pipeline_tests.world import BOW_TIE, square, theme

TABLES = {
    "state": "territory_level_2",
    "municipality": "territory_level_3",
    "property": "area_of_interest",
    "reserve": "legal_reserve",
}
#: For each source table, its columns that are compared after a migration, and the target's.
COMPARED = {
    "state": ("title, region", "name, parent_id"),
    "municipality": ("title, state", "name, parent_id"),
    "property": ("owner, municipality", "owner, territory_level_3_id"),
    "reserve": ("NULL, property", "NULL, area_of_interest_id"),
}
PARENTS = {"state": "territory_level_1"} | dict(
    zip(list(TABLES)[1:], TABLES.values(), strict=False)
)

one_of = st.sampled_from
states = one_of(["A", "B"])
municipalities = one_of(["A1", "A2", "B1", "C1"])
properties = one_of(["p1", "p2", "p3", "p4", "p5"])
reserves = one_of(["1", "2", "3", "4"])
# Inside each municipality, across two borders, and outside them all.
places = one_of([-49.5, -48.5, -47.5, -49.004, -48.007, -46.5])
dating = one_of(["stamped", "stamped", "silent", "backdated"])
names = one_of(["Jaú", "Jau", "Frutal", "Olímpia", "서울"])
jobs = one_of(["migration", "reconciliation", "A", "B", "export"])


def contents(world):
    """All that the portal and its users can see, less the times of the runs themselves."""
    # These tell of the installation's own past. `verify` makes them again, and compares them.
    dated = ("changes/", "stac/")
    keys = [key for key in world.keys() if not (key.startswith(dated) or key.endswith(".html"))]
    # So do the days on which a report says that an outline changed, and that its records begin.
    days = re.compile(rb'\\"(changed|history_since)\\":\\"[0-9-]*\\"')
    seen = {key: days.sub(b"", world.read(key)) for key in keys}
    for side, database in ("geo-target", world.geo), ("dsp-db", world.dsp):
        for table in database.column("SELECT tablename FROM pg_tables WHERE schemaname = 'dsp'"):
            own = "id" if table == "kpi_measure" else "last_generated_s3_file_at"
            shapes = "geom" if side == "geo-target" else "boundary_box, centroid_coordinates"
            exact = "''" if table == "kpi_measure" else f"ROW({shapes})"
            seen[side, table] = sorted(
                database.rows(
                    f"SELECT (to_jsonb(t) - %s)::text, {exact}::text FROM dsp.{table} t", own
                )
            )
    figures = "SELECT to_jsonb(t) - 'geom' FROM dsp_statistics.{} AS t ORDER BY 1"
    for view in "property", "property_theme", "overlap":
        seen[view] = world.geo.column(figures.format(view))
    if "references" in world.config["pipeline"]:
        for view in "screening", "touched_feature", "screening_total":
            seen[view] = world.geo.column(figures.format(view))
    return seen | {"rejects": world.rejects(), "suspects": world.suspects()}


class Installation(RuleBasedStateMachine):
    def __init__(self, make_world, tally):
        super().__init__()
        self.make_world, self.tally = make_world, tally
        self.world, self.serial = make_world("machine"), count(1)
        #: By the property that each has locked.
        self.transactions = {}
        #: Rows whose last change was stamped and committed, and which nothing has damaged since.
        self.owed = set()
        self.damaged = self.interrupted = self.was_ever_damaged = False
        self.consumer = Consumer(self.world)

    def step(self):
        self.tally["steps"] += 1

    @initialize(loaded=one_of([True, True, False]), sweeping=st.booleans(), chunk=one_of([100, 2]))
    def start(self, loaded, sweeping, chunk):
        world = self.world
        world.config["pipeline"] |= {"chunk-rows": chunk, "max-delete-percent": 100}
        world.config["pipeline"] |= {"change-files": True, "statistics": True}
        add_reference(
            world, "park", {1: square(-49.505), 2: square(-48.6, -20.6, 0.2)}, public=True
        )
        bare = "park_share > 0 AND legal_reserve_share < 0.2"
        if world.config["pipeline"].get("watch-undated-changes", True):
            world.config["pipeline"]["rules"] = [{"name": "bare", "when": bare, "public": True}]
        else:
            # Only scans see a reference's changes, so the settings refuse one without them.
            del world.config["pipeline"]["references"]
        world.config["execution-jobs"]["reconciliation-jobs"] = sweeping
        world.themes[0] = theme(
            "properties", "area-of-interest", ["csv", "gpkg", "geojson", "parquet"]
        )
        world.themes[1] = theme("reserves", "legal-reserve", ["csv"])
        for code, municipality in {"p1": "A1", "p2": "A2", "p3": "B1", "p4": None}.items():
            world.add_property(code, municipality)
        for id, property in {1: "p1", 2: "p1", 3: "p3"}.items():
            world.add_reserve(id, property)
        self.owed = {("property", id) for id in ("p1", "p2", "p3", "p4")}
        if loaded:
            self.rewrite_during_a_run("migration", "property", read=1, retype=sweeping)
            self.run("export")

    # The source

    def write(self, table, key, dated, connection=None, **values):
        """Edits a row, or adds it if it is not there."""
        if not connection and table == "property" and key in self.transactions:
            return
        date = {"stamped": sql.SQL("now()"), "backdated": "2001-01-01Z"}.get(dated)
        edited = values | ({"updated": date} if date else {})
        defaults = {
            "state": {"title": key, "region": "R", "shape": square(-48, -21, 1)},
            "municipality": {"title": key, "state": "B", "shape": square(-47, -21, 1)},
        }.get(table, {"shape": square(-48.5)})
        key_column = "id" if table == "reserve" else "code"
        added = {key_column: key, "created": date or "2002-01-01Z"} | defaults | edited
        query = sql.SQL("INSERT INTO {} ({}) VALUES ({}) ON CONFLICT ({}) DO UPDATE SET {}").format(
            sql.Identifier("src", table),
            sql.SQL(", ").join(map(sql.Identifier, added)),
            sql.SQL(", ").join(sql.SQL("{}").format(value) for value in added.values()),
            sql.Identifier(key_column),
            sql.SQL(", ").join(
                sql.SQL("{} = {}").format(sql.Identifier(name), value)
                for name, value in edited.items()
            ),
        )
        (connection or self.world.source).execute(query)
        if not connection:
            (self.owed.add if dated == "stamped" else self.owed.discard)((table, key))

    @rule(id=properties, dated=dating, x=places, side=one_of([0.01, 0.02]))
    def draw_property(self, id, dated, x, side):
        self.step()
        shape, owner = square(x, side=side), f"owner {next(self.serial)}"
        self.write("property", id, dated, shape=shape, owner=owner, created="2003-01-01Z")

    @rule(id=properties, dated=dating, to=st.none() | municipalities)
    def move_property(self, id, dated, to):
        self.step()
        self.write("property", id, dated, municipality=to)

    @rule(id=reserves, dated=dating, property=properties, side=one_of([0.002, 0.004, 0.05]))
    def draw_reserve(self, id, dated, property, side):
        self.step()
        self.write("reserve", id, dated, property=property, shape=square(-49.5, side=side))

    @rule(id=one_of([1, 2, 3]), x=st.none() | places, side=one_of([0.005, 0.015, 1.5]))
    def draw_or_delete_reference(self, id, x, side):
        self.step()
        put_feature(self.world, "park", id, x and square(x - 0.002, side=side))
        # The guard stops a sweep that would empty a table.
        put_feature(self.world, "park", 9, square(-40))

    @rule(id=states | municipalities, dated=dating, name=names)
    def rename(self, id, dated, name):
        self.step()
        self.write("state" if len(id) == 1 else "municipality", id, dated, title=name)

    @rule(id=municipalities, dated=dating, state=states, west=st.none() | one_of([-50, -49, -47]))
    def redistrict(self, id, dated, state, west):
        self.step()
        border = {"shape": square(west, -21, 1)} if west else {}
        self.write("municipality", id, dated, state=state, **border)

    rows = st.one_of(
        st.tuples(st.just("property"), properties),
        st.tuples(st.just("reserve"), reserves),
        st.tuples(st.just("municipality"), municipalities),
    )

    @rule(row=rows | st.just(("state", "B")))
    def delete(self, row):
        self.step()
        table, key = row
        if key not in self.transactions:
            column = "id::text" if table == "reserve" else "code"
            self.world.source.execute(f"DELETE FROM src.{table} WHERE {column} = %s", key)
            self.owed.discard(row)

    @rule(
        row=rows,
        dated=dating,
        fault=one_of(
            [
                {"shape": None},
                {"created": None},
                {"shape": square(500_000)},
                {"shape": BOW_TIE},
            ]
        ),
    )
    def spoil(self, row, dated, fault):
        self.step()
        self.write(*row, dated, **fault)

    @rule(id=properties, to=municipalities)
    def begin_or_commit(self, id, to):
        self.step()
        if id in self.transactions:
            self.commit(id)
        else:
            connection = self.transactions[id] = self.world.source.connect()
            owner = f"late {next(self.serial)}"
            self.write("property", id, "stamped", connection, municipality=to, owner=owner)

    def commit(self, id):
        with self.transactions.pop(id):
            self.owed.add(("property", id))

    # The targets

    def damage(self, database, row, *statements):
        self.step()
        if self.has_tables:
            self.damaged = self.was_ever_damaged = True
            self.owed.discard(row)
            for statement in statements:
                # The targets' own keys keep some damage out.
                with suppress(psycopg.IntegrityError):
                    database.execute(statement.format(table=f"dsp.{TABLES[row[0]]}", id=row[1]))

    @rule(row=rows, how=one_of(["shift", "lose", "copy"]))
    def damage_geo_target(self, row, how):
        world, table = self.world, row[0]
        link = {"municipality": "name, parent_id"}.get(table) or COMPARED[table][1].split()[1]
        self.damage(
            world.geo,
            row,
            {
                "shift": "UPDATE {table} SET geom = ST_Translate(geom, 0, 0.001) WHERE id = '{id}'",
                "lose": "DELETE FROM {table} WHERE id = '{id}'",
                "copy": f"INSERT INTO {{table}} (id, {link}, geom) "
                f"SELECT '9' || id, {link}, geom FROM {{table}} WHERE id = '{{id}}'",
            }[how],
        )
        if how == "lose" and self.damaged:
            # Nothing records where a row deleted by hand was, so whoever does it flags by hand.
            for level in 2, 3:
                world.dsp.execute(
                    f"UPDATE dsp.territory_level_{level} SET requires_s3_file_regeneration = true"
                )

    @rule(id=properties | municipalities, how=one_of(["shift", "lose", "copy", "measures"]))
    def damage_dsp_db(self, id, how):
        table = "property" if id.startswith("p") else "municipality"
        link = "territory_level_3_id" if table == "property" else "name, parent_id"
        forget = "DELETE FROM dsp.kpi_measure WHERE area_of_interest_id = '{id}'"
        statements = {
            "shift": ["UPDATE {table} SET centroid_coordinates = NULL WHERE id = '{id}'"],
            "lose": [forget, "DELETE FROM {table} WHERE id = '{id}'"],
            "copy": [
                f"INSERT INTO {{table}} (id, {link}) "
                f"SELECT '8' || id, {link} FROM {{table}} WHERE id = '{{id}}'"
            ],
            "measures": [forget, "UPDATE dsp.area_of_interest SET area = 7 WHERE id = '{id}'"],
        }
        self.damage(self.world.dsp, (table, id), *statements[how])

    # Runs

    def launch(self, job):
        """Says whether the job had anything to work on."""
        world = self.world
        if job == "migration":
            world.migrate()
        elif job == "reconciliation":
            world.reconcile()
        elif job == "export" and self.has_tables:
            world.export(confirm_deletes=True)
            self.update_statistics()
        elif not self.has_tables or world.geo.rows("SELECT FROM dsp_pipeline.load"):
            # No state's run raises flags while a load is incomplete.
            return False
        else:
            try:
                world.reconcile(job)
            except ConfigError:
                assert job not in world.geo.ids("territory_level_2")
                self.interrupted = True
                return False
        return True

    def update_statistics(self):
        with suppress(NotLoadedError):
            done = self.world.compute_statistics()
            self.tally["figures computed"] += done.properties
            # Only damage to geo-target is unknown to the journal, and so in need of repair.
            assert self.was_ever_damaged or not done.rows_repaired

    @property
    def has_tables(self):
        return bool(self.world.dsp.value("SELECT to_regclass('dsp.kpi_measure')"))

    @rule()
    def migrate(self):
        self.run("migration")

    @rule(moment=one_of(range(90)))
    def publish(self, moment):
        """So that there are many sequences, and crashes in the midst of them."""
        self.run("migration")
        self.crash_at("export", moment)

    @rule(job=jobs)
    def run(self, job):
        self.step()
        if self.launch(job):
            self.finished(job)

    @rule(job=jobs, table=one_of(list(TABLES)), read=one_of(range(1, 5)), retype=st.booleans())
    def rewrite_during_a_run(self, job, table, read, retype):
        """The rewrite begins before one of the run's reads of that table, and changes no value."""
        if self.transactions and table == "property":
            return
        self.step()
        statements = f"ALTER TABLE src.{table} ALTER created TYPE timestamptz USING created + '0s'"
        reads, pipe = count(1), staging.pipe

        def interrupted_pipe(source, query, *into):
            if f'"src"."{table}"' not in query.as_string() or next(reads) != read:
                return pipe(source, query, *into)
            self.tally["rewrites"] += 1
            rewrite = statements if retype else reload_of(f"src.{table}")
            with committed_once_awaited(self.world.source, rewrite):
                return pipe(source, query, *into)

        with patch.object(staging, "pipe", interrupted_pipe):
            self.run(job)

    @rule(id=properties, retype=st.booleans())
    def rewrite_under_an_edit(self, id, retype):
        self.draw_property(id, "stamped", -49.5, 0.01)
        self.rewrite_during_a_run("migration", "property", 1, retype)

    @rule(job=jobs, moment=one_of(range(130)))
    def crash(self, job, moment):
        self.step()
        # An export, or a run with little to do, has far fewer writes than a first load.
        self.crash_at(job, moment % 30 if job == "export" else moment)

    @rule(job=jobs, moment=one_of(range(40)))
    def crash_early(self, job, moment):
        self.crash(job, moment)

    def crash_at(self, job, moment):
        try:
            with Fuse(moment).fitted():
                launched = self.launch(job)
        except Crash:
            self.tally["crashes"] += 1
            self.interrupted |= job != "export"
            self.consumer.take_copies()
            return True
        if launched:
            self.finished(job)
        return False

    def finished(self, job):
        self.tally["runs"] += 1
        self.interrupted &= job == "export"
        self.damaged &= job != "reconciliation"
        if job == "migration":
            self.check_stamped_edits_arrived()
        if job == "export" and not self.world.flagged():
            self.tally["change files applied"] += self.consumer.check_every_copy_catches_up()
        if not self.damaged and not self.interrupted:
            self.check_no_file_is_stale_without_its_flag()

    def check_stamped_edits_arrived(self):
        world = self.world
        for table, key in sorted(self.owed):
            theirs, ours = COMPARED[table]
            sound = world.source.rows(
                f"SELECT {theirs}, ST_Multi(shape)::text FROM src.{table} "
                f"WHERE {'id::text' if table == 'reserve' else 'code'} = %s "
                "AND created IS NOT NULL AND ST_XMax(shape) < 180",
                key,
            )
            for text, parent, shape in sound:
                if parent is None or parent in world.geo.ids(PARENTS[table]):
                    rest = f"FROM dsp.{TABLES[table]} WHERE id = %s"
                    [stored] = world.geo.rows(f"SELECT {ours}, ST_Multi(geom)::text {rest}", key)
                    assert stored == (text, parent or stored[1], shape), (table, key)
                    if table != "reserve":
                        assert world.dsp.rows(f"SELECT {ours} {rest}", key) == [stored[:2]]
                    self.tally["stamped edits checked"] += 1

    def check_no_file_is_stale_without_its_flag(self):
        found = Differences()
        with open_session(self.world.settings(), self.world.messages, writing=False) as session:
            verify_bucket(session, found, deep=False)
        # What belongs to no theme is the manifest and the orphans, which any export sees to.
        assert [d for d in found.groups() if d.table and "pending" not in d.kind] == []

    def converge(self):
        for id in list(self.transactions):
            self.commit(id)
        for job in "migration", "reconciliation", "export":
            assert self.launch(job)
            self.finished(job)

    def compare_with_fresh_load(self):
        world = self.world
        with closing(self.make_world("fresh")) as fresh:
            fresh.config, fresh.themes = world.config, world.themes
            url = "SPRING_DATASOURCE_SOURCE_URL"
            fresh.environment[url] = world.environment[url]
            self.load_afresh(fresh)
            fresh.export()
            fresh.compute_statistics()
            assert contents(world) == contents(fresh)
        assert world.verify(bucket=True) == []

    def load_afresh(self, fresh):
        fresh.migrate()

    def teardown(self):
        with closing(self.world):
            self.converge()
            self.compare_with_fresh_load()


class WatchedInstallation(Installation):
    """Scans alone must keep it right: it is never reconciled, and nothing damages its targets."""

    damage_geo_target = damage_dsp_db = None

    @initialize(chunk=one_of([100, 2]))
    def start(self, chunk):
        self.world.migrate()
        #: What the source had, by the time at which a cycle had just copied it.
        self.records = {}
        super().start(loaded=True, sweeping=False, chunk=chunk)
        # A short history may draw none of these by itself.
        self.begin_or_commit_undated("p2")
        self.truncate_and_refill("reserve", drops=True)
        self.reset_counters(of_one_table=chunk == 2)

    def launch(self, job):
        """Every job but the export becomes a tick of the sensor."""
        if job == "export":
            return super().launch(job)
        self.world.tick()
        return True

    def finished(self, job):
        super().finished(job if job == "export" else "migration")
        if job != "export":
            self.update_statistics()
            assert self.world.verify() == []
            self.tally["ticks verified"] += 1
            self.record_the_source()

    def record_the_source(self):
        world, record = self.world, {}
        for theme_code, table, columns in (
            ("properties", "property", "code, coalesce(owner, '')"),
            ("reserves", "reserve", "id::text, property"),
        ):
            set_aside = {id for name, id, _ in world.rejects() if name == TABLES[table]}
            rows = world.source.rows(f"SELECT {columns}, ST_AsBinary(shape) FROM src.{table}")
            record[theme_code, None] = {
                id: (text, rings(shapely.from_wkb(shape)))
                for id, text, shape in rows
                if id not in set_aside
            }
        in_a = world.geo.column(
            "SELECT p.id FROM dsp.area_of_interest p JOIN dsp.territory_level_3 m"
            " ON m.id = territory_level_3_id WHERE m.parent_id = 'A'"
        )
        record["reserves", "A"] = {
            id: row for id, row in record["reserves", None].items() if row[0] in in_a
        }
        if record != next(reversed(self.records.values()), None):
            self.records[world.geo.value("SELECT now()")] = record

    def compare_with_fresh_load(self):
        super().compare_with_fresh_load()
        world, path = self.world, self.world.folder / "past.csv"
        for time, record in self.records.items():
            for (code, state), expected in record.items():
                found = []
                with nullcontext() if expected else pytest.raises(PipelineError, match="no rows"):
                    export_theme(world.settings(), world.messages, code, path, state, 2, time)
                    found = read_csv(path)
                text = "owner" if code == "properties" else "area_of_interest_id"
                assert {row["id"]: (row[text], rings(shape)) for row, shape in found} == expected
                self.tally["past exports"] += 1

    @rule(table=one_of(["municipality", "property", "reserve"]), drops=st.booleans())
    def truncate_and_refill(self, table, drops):
        if self.transactions and table == "property":
            return
        self.step()
        self.tally["truncates"] += 1
        reload = reload_of(f"src.{table}") + " OFFSET 1" * drops
        self.world.source.execute(reload)

    @rule(of_one_table=st.booleans())
    def reset_counters(self, of_one_table):
        self.step()
        self.tally["resets"] += 1
        one = "pg_stat_reset_single_table_counters('src.property'::regclass)"
        self.world.await_counters()
        self.world.source.execute(f"SELECT {one if of_one_table else 'pg_stat_reset()'}")

    @rule(id=properties)
    def begin_or_commit_undated(self, id):
        self.step()
        if id in self.transactions:
            self.commit(id)
        else:
            connection = self.transactions[id] = self.world.source.connect()
            self.write("property", id, "silent", connection, owner=f"late {next(self.serial)}")

    def commit(self, id):
        self.tally["long transactions"] += 1
        with self.transactions.pop(id) as connection:
            connection.commit()
            connection.autocommit = True
            connection.execute("SELECT pg_stat_force_next_flush()")
