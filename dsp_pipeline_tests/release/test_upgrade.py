"""An installation that a release made opens whole. That release's own code makes it."""

import csv
import io
import json
import shutil
import subprocess
import sys
import tarfile

import dagster as dg
import pytest

from dsp_pipeline_tests.consumer import Consumer, index_of, rows_of
from dsp_pipeline_tests.imports.files import write_shapefile, zip_up
from dsp_pipeline_tests.processes import PROJECT
from dsp_pipeline_tests.statistics.test_unknown_figures import plot
from dsp_pipeline_tests.world import BOW_TIE, square, theme

#: One commit for each version of the stored formats.
RELEASES = ["ca6a0f4", "c6e8600"]


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder with that release's code."""
    if not (PROJECT / ".git").exists():
        pytest.skip("needs the project's git history")
    command = ["git", "archive", request.param, "dsp_pipeline", "sql", "dagster.yaml"]
    archive = subprocess.run(command, cwd=PROJECT, capture_output=True)
    assert archive.returncode == 0, "The clone lacks the release. Run `git fetch --unshallow`."
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def run_release(release, world):
    home = world.folder / "dagster"
    home.mkdir()
    shutil.copy(release / "dagster.yaml", home)
    world.environment["DAGSTER_HOME"] = str(home)
    # The first release does not know this key, and its users get scans by default.
    world.config["pipeline"].pop("watch-undated-changes", None)

    def run(*arguments, code=0):
        # `-m` looks in the working folder before it looks at the installed package.
        command = [sys.executable, "-m", "dsp_pipeline", *arguments]
        environment = world.process_environment()
        done = subprocess.run(command, cwd=release, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stderr

    return run


def row_versions(database):
    """Leaves out the rows that have a flag, since the upgrade has each territory checked."""
    tables = database.column("SELECT tablename FROM pg_tables WHERE schemaname = 'dsp'")
    query = (
        "SELECT tableoid::regclass::text, id::text, xmin::text FROM dsp.{} AS t"
        " WHERE to_jsonb(t) ->> 'last_generated_s3_file_at' IS NULL"
    )
    return {row for table in tables for row in database.rows(query.format(table))}


def object_versions(world):
    """A download that is written again gets a new time in its metadata."""
    versions = {}
    for key in world.keys():
        head = world.s3.head_object(Bucket=world.bucket, Key=key)
        metadata = {name.lower(): value for name, value in head["Metadata"].items()}
        versions[key] = head["ETag"], metadata["generated-at"]
    return versions


def without_cache_header(world):
    heads = {key: world.s3.head_object(Bucket=world.bucket, Key=key) for key in world.keys(True)}
    return [key for key, head in heads.items() if head.get("CacheControl") != "no-cache"]


def succeed(world, *arguments):
    code, output, errors = world.call(*arguments)
    assert code == 0, output + errors
    return output


@pytest.mark.slow
def test_next_run_rewrites_nothing_and_every_report_answers(world, run_release):
    formats = ["csv", "gpkg", "shp", "geojson", "parquet"]
    world.themes[0] = theme("properties", "area-of-interest", formats)
    world.source.execute("CREATE UNIQUE INDEX one_each ON src.property (owner)")
    world.add_property("edited", "A1", owner="first")
    world.add_property("located", None, shape=square(-47.5))
    world.add_property("invalid", "A2", shape=BOW_TIE)
    world.add_property("orphan", "nowhere")
    world.add_reserve(1, "edited")
    run_release("run", "migration")
    world.edit("property", "edited", owner="second")
    run_release("run")
    before = row_versions(world.geo), row_versions(world.dsp), object_versions(world)
    assert len(before[2]) == 29

    def read_reports():
        changes = json.loads(succeed(world, "history", "edited", "--json"))["changes"]
        assert [(change["kind"], change["columns"]) for change in changes] == [
            ("load", []),
            ("update", ["updated_at", "owner"]),
        ]
        assert "dated changes are seen" in succeed(world, "check")
        assert "orphan" in succeed(world, "rejects")
        assert "area_of_interest" in succeed(world, "status")
        assert "No differences" in succeed(world, "verify", "--deep")

    for report in ["history", "edited"], ["rejects"], ["status"], ["verify"]:
        code, _, errors = world.call(*report)
        assert code == 1 and "Run `dsp run` once" in " ".join(errors.split())
    for job in ["run"], ["run", "reconciliation"]:
        succeed(world, *job)
        assert (row_versions(world.geo), row_versions(world.dsp), object_versions(world)) == before
    read_reports()
    assert without_cache_header(world) == []

    with dg.DagsterInstance.from_config(world.environment["DAGSTER_HOME"]) as instance:
        runs = instance.get_runs(ascending=True)
        assert [run.job_name for run in runs if run.is_success] == [
            *("migration", "migration", "downloads"),
            *("migration", "downloads", "reconciliation"),
        ]
        assert instance.get_dynamic_partitions("level_2") == ["all", "A", "B"]
        assert "A" in instance.get_materialized_partitions(dg.AssetKey("area_of_interest"))


@pytest.mark.slow
def test_load_that_was_cut_off_goes_on_where_it_stopped(world, run_release):
    world.config["pipeline"] |= {"chunk-rows": 5, "workers": 1}
    run_release("run", "migration")
    ids = world.add_properties(20)
    world.geo.execute(
        "CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN RAISE insufficient_privilege; END';"
        "CREATE TRIGGER cut BEFORE INSERT ON dsp.area_of_interest FOR EACH ROW"
        " WHEN (new.id = 'p00011') EXECUTE FUNCTION cut()"
    )
    run_release("run", "migration", code=1)
    world.geo.execute("DROP FUNCTION cut CASCADE")
    assert len(world.geo.ids()) == 10
    copied = row_versions(world.geo)

    succeed(world, "run")

    assert copied < row_versions(world.geo)
    assert set(world.owners()) == ids
    assert world.served()["level-2/sao-paulo_properties"] == sorted(ids)
    assert "load" in succeed(world, "history", "p00001")
    assert "No differences" in succeed(world, "verify", "--deep")


def listed_downloads(world):
    """Returns the time and the bytes of each file that the manifest lists, by its key."""
    files = json.loads(world.read("manifest.json"))["files"]
    return {file["key"]: (file["generated_at"], world.read(file["key"])) for file in files}


def public_text(world):
    """Returns all that the bucket and the portal's tables hold, to be searched for a value."""
    texts = [world.read(key).decode("latin-1") for key in world.keys(manifest=True)]
    for database in world.geo, world.dsp:
        for table in database.column("SELECT tablename FROM pg_tables WHERE schemaname = 'dsp'"):
            texts += database.column(f"SELECT t::text FROM dsp.{table} AS t")
    return "\n".join(texts)


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES[1:], indirect=True)
def test_versions_withdrawals_change_files_statistics_and_catalogue_go_on(world, run_release):
    world.config["pipeline"] |= {"change-files": True, "statistics": True, "catalogue": True}
    world.source.execute("ALTER TABLE src.property ADD phone text")
    world.properties_block["additional-columns"] = ["owner", "phone"]
    world.add_property("edited", "A1", owner="first", phone="secret-phone")
    world.add_property("twin", "A1", owner="twin")
    world.add_property("removed", "A2", owner="gone")
    world.add_property("secret-id", "A2", owner="secret-owner")
    world.add_property("elsewhere", "B1")
    world.add_reserve(1, "edited")
    world.add_reserve(2, "secret-id")
    run_release("run")
    assert "secret-phone" in public_text(world) and "secret-owner" in public_text(world)
    world.properties_block["additional-columns"] = ["owner"]
    run_release("withdraw", "secret-id", "--column", "area_of_interest.phone", "--reason", "Order")
    consumer = Consumer(world)
    consumer.take_copies()
    oldest = index_of(world, "A")["oldest_sequence"]
    past = world.geo.value("SELECT clock_timestamp()").isoformat()
    world.edit("property", "edited", owner="second")
    world.source.execute("DELETE FROM src.property WHERE code = 'removed'")
    run_release("run")
    consumer.take_copies()
    downloads, keys = listed_downloads(world), world.keys()
    totals = world.read_csv("statistics/level-3.csv")
    rows = row_versions(world.geo), row_versions(world.dsp)
    sequence = index_of(world, "A")["sequence"]
    assert sequence > oldest and {"index.html", "csv/level-2/sao-paulo_properties.csv"} <= keys

    for job in ["run"], ["run", "reconciliation"]:
        succeed(world, *job)
        assert listed_downloads(world) == downloads
        assert (row_versions(world.geo), row_versions(world.dsp)) == rows
    assert keys <= world.keys() and without_cache_header(world) == []
    # The release gave 0 for areas that it had not compared, and for A2, which has no property.
    expected = [row | {"declared_area_differs": ""} for row in totals]
    known = ("id", "name", "parent_id", "territory_area")
    expected[1] = {name: it if name in known else "" for name, it in expected[1].items()}
    upgraded = world.read_csv("statistics/level-3.csv")
    assert [{name: row[name] for name in totals[0]} for row in upgraded] == expected
    assert index_of(world, "A")["sequence"] == sequence
    assert "No differences" in succeed(world, "verify", "--deep")

    world.edit("property", "edited", owner="third")
    world.edit("property", "secret-id", owner="secret-heir")
    world.add_property("added", "A1", owner="new")
    succeed(world, "run")

    assert world.owners() == {"edited": "third", "twin": "twin", "added": "new", "elsewhere": None}
    assert "secret-" not in public_text(world)
    withdrawn = json.loads(succeed(world, "withdraw", "--list", "--json"))
    assert {(it["name"], it["reason"]) for it in withdrawn} == {
        ("secret-id", "Order"),
        ("area_of_interest.phone", "Order"),
    }

    # The consumer's copies are all from the release, and none has to be fetched again.
    index = index_of(world, "A")
    assert (index["oldest_sequence"], index["sequence"]) == (oldest, sequence + 1)
    # In each of two formats, the older copy takes two change files and the newer takes one.
    assert consumer.check_every_copy_catches_up() == 6

    edits = json.loads(succeed(world, "history", "edited", "--json"))["edits"]
    assert all(owner in json.dumps(edits) for owner in ("first", "second", "third"))
    assert "secret-" not in json.dumps(edits)
    succeed(world, "export", "--theme", "properties", "--as-of", past, "--output", "past.csv")
    with (world.folder / "past.csv").open(encoding="utf-8") as file:
        owners = {row["id"]: row["owner"] for row in csv.DictReader(file)}
    assert owners == {"edited": "first", "twin": "twin", "removed": "gone", "elsewhere": ""}

    overlaps = succeed(world, "overlaps", "added", "--json")
    assert '"edited"' in overlaps and '"twin"' in overlaps
    counts = {row["id"]: row["properties"] for row in world.read_csv("statistics/level-3.csv")}
    assert (counts["A1"], counts["B1"]) == ("3", "1")
    assert "added" in rows_of(world, "gpkg/level-2/sao-paulo_properties.gpkg")
    assert "No differences" in succeed(world, "verify", "--deep")

    world.properties_block["additional-columns"] = ["owner", "phone"]
    code, _, errors = world.call("run")
    assert code and "area_of_interest.phone, which is withdrawn" in " ".join(errors.split())


def imported_rows(world):
    query = "SELECT cod_imovel, xmin::text FROM imported.{}"
    return {row for it in ("area_imovel", "reserva") for row in world.source.rows(query.format(it))}


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES[1:], indirect=True)
def test_imported_files_become_deliveries_that_next_months_files_replace(world, run_release):
    def send(name, town, numbers, first_id=1, status="AT"):
        rows = [plot(n, -49.9 + n / 50, town, ind_status=status) for n in numbers]
        reserves = [
            {"idf": first_id + n // 2, "cod_imovel": row["cod_imovel"], "shape": row["shape"]}
            for n, row in enumerate(rows)
        ]
        write_shapefile(world.folder / name / "AREA_IMOVEL.shp", rows)
        return write_shapefile(world.folder / name / "RESERVA.shp", reserves).parent

    def published(theme, column):
        rows = world.read_csv(f"csv/level-2/sp_{theme}.csv")
        return sorted(int(row[column].removeprefix("SP-")) for row in rows)

    database = "--database", world.source.url
    alfa = zip_up(world.folder / "alfa_2026-01.zip", send("in", "Alfa", range(12)).iterdir())
    run_release("import", alfa, send("beta", "Beta", range(20, 32), status="PE"), *database)
    run_release("init", "--output", world.folder / "drafted", "--schema", "imported")
    world.environment["DSP_CONFIG"] = str(world.folder / "drafted/application.yaml")
    del world.environment["DSP_DOWNLOAD_THEMES_FILE"]
    run_release("run")
    run_release("import", beta := send("beta", "Beta", range(20, 32)), *database)
    run_release("run")
    stored = imported_rows(world)
    since = world.geo.value("SELECT clock_timestamp()").isoformat()

    assert "alfa" in succeed(world, "import", "--list", *database)
    succeed(world, "run")

    assert imported_rows(world) == stored
    assert published("area_of_interest", "id") == [*range(12), *range(20, 32)]
    changes = json.loads(succeed(world, "changes", "--since", since, "--json"))["tables"]
    assert {it[kind] for it in changes for kind in ("added", "changed", "removed")} == {0}
    assert world.geo.value("SELECT count(updated_at) FROM dsp.area_of_interest") == 0
    assert "PE" in succeed(world, "history", "SP-00020")
    assert "No differences" in succeed(world, "verify", "--deep")

    # The release had Alfa as a zip and Beta as loose files. Both now come as zips of a new name.
    for town, numbers in ("Alfa", range(1, 13)), ("Beta", range(20, 31)):
        newer = zip_up(world.folder / f"{town} 2.zip", send("in", town, numbers, 500).iterdir())
        succeed(world, "import", newer, "--as-of", "2026-02-28", *database)
    succeed(world, "run")

    expected = [*range(1, 13), *range(20, 31)]
    assert published("area_of_interest", "id") == expected
    assert published("reserva", "area_of_interest_id") == expected
    assert world.source.value("SELECT count(*) FROM dsp_import.delivery") == 2
    for old in alfa, beta:
        code, _, errors = world.call("import", old, *database)
        assert code == 2 and "already been superseded" in errors
    assert "No differences" in succeed(world, "verify", "--deep")
