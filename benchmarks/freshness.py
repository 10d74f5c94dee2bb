"""How soon a change is published, and whether the work follows its size."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import Bench, Results, require
from dsp_pipeline.migration import steps
from dsp_pipeline.migration.targets.cycle import open_cycle
from dsp_pipeline.publishing.due import find_due
from dsp_pipeline.publishing.session import open_session
from dsp_pipeline.publishing.steps import publish_downloads
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.storage.bucket import Bucket

_PROJECT = Path(__file__).parents[1]
_DELETE = (
    "DELETE FROM registry.reserva_legal WHERE cod_imovel IN ({0});"
    "DELETE FROM registry.vegetacao_nativa WHERE cod_imovel IN ({0});"
    "DELETE FROM registry.imovel WHERE cod_imovel IN ({0})"
)
_EDIT = "UPDATE registry.imovel SET nom_imovel = md5(random()::text){1} WHERE cod_imovel IN ({0})"
_STAMP = ", dt_atualizacao = now()"


def _some_properties(bench: Bench, count: int) -> str:
    query = f"SELECT cod_imovel FROM registry.imovel ORDER BY random() LIMIT {count}"
    return ", ".join(f"'{id}'" for (id,) in bench.query("SOURCE", query))


def idle_downloads_ticks(bench: Bench, results: Results) -> None:
    """What the sensor `downloads_pending` does, less Dagster's own bookkeeping."""
    for turn in range(0, 100, 11):
        with (
            results.timing("downloads tick"),
            open_session(bench.settings(), Progress(), writing=False) as session,
        ):
            due = find_due(session, turn)
        require(not (due.states or due.municipalities or due.elsewhere), "the bucket is not idle")


def reports(bench: Bench, results: Results, repeats: int) -> None:
    """Times whole commands that have next to nothing to do."""
    statistics = {"PIPELINE_STATISTICS": "true"}
    bench.dsp("run", **statistics)
    for _ in range(repeats):
        for command in "status", "stats", "run":
            results.add(f"dsp {command}", bench.dsp(command, **statistics))


def scan_and_reconcile(bench: Bench, results: Results, repeats: int) -> None:
    """Each finds 10 deleted properties with their features, and 10 undated edits."""

    def find(name: str, step: Callable[..., object], expected: Callable[..., bool]) -> None:
        bench.query("SOURCE", _DELETE.format(_some_properties(bench, 10)))
        bench.query("SOURCE", _EDIT.format(_some_properties(bench, 10), ""))
        with open_cycle(bench.settings(), Progress()) as cycle:
            with results.timing(name):
                found = step(cycle, steps.RunOptions())
            require(expected(found), f"{name} gave {found}")
            steps.measure(cycle, steps.RunOptions())
            steps.flag(cycle, steps.RunOptions())

    for _ in range(repeats):
        find("scan", steps.sweep, lambda it: it.undated_rows == 10 and it.rows_deleted >= 10)
    find("reconciliation", steps.reconcile, lambda it: it.deleted["area_of_interest"] == 10)


def under_the_daemon(bench: Bench, results: Results, repeats: int) -> None:
    """From a commit at the source to the new file in the bucket, with the default settings."""
    storage, home = bench.settings().dsp.object_storage, bench.folder / "dagster"
    assert storage
    bucket = Bucket(storage)
    home.mkdir()
    for name in "dagster.yaml", "workspace.yaml":
        shutil.copy(_PROJECT / name, home)
    command = [Path(sys.executable).with_name("dagster-daemon"), "run"]
    environment = bench.environment | {"DAGSTER_HOME": str(home)}
    changes = {"edit": _EDIT, "undated edit": _EDIT, "delete": _DELETE}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env=environment, cwd=home, stdout=log, stderr=log) as daemon,
    ):
        try:
            time.sleep(45)
            for name in list(changes) * repeats:
                id = _some_properties(bench, 1)
                key = _key_of_file_with(bench, id)
                before = bucket.head(key)
                bench.query("SOURCE", changes[name].format(id, _STAMP * (name == "edit")))
                with results.timing(f"latency of {name}"):
                    deadline = time.monotonic() + 600
                    while bucket.head(key) == before:
                        require(time.monotonic() < deadline, f"the {name} never arrived")
                        time.sleep(0.5)
        finally:
            daemon.terminate()


def _key_of_file_with(bench: Bench, id: str) -> str:
    [(town,)] = bench.query("SOURCE", f"SELECT cd_mun FROM registry.imovel WHERE cod_imovel = {id}")
    query = (
        f"SELECT key FROM dsp_pipeline.ledger WHERE level = 3 AND territory_id = '{town}' "
        "AND theme = 'area_of_interest' AND details ->> 'format' = 'csv'"
    )
    return str(bench.query("TARGET", query)[0][0])


def one_municipality(bench: Bench, results: Results, repeats: int) -> None:
    """Takes two states. Each municipality gets 200 properties, and one state a hundredth."""
    bench.query(
        "SOURCE",
        """
        CREATE TEMP TABLE town AS
        SELECT cd_mun, row_number() OVER (ORDER BY cd_mun) - 1 AS number, count(*) OVER () AS towns
        FROM registry.municipio;
        UPDATE registry.municipio AS m
        SET cd_uf = (SELECT CASE WHEN number < towns / 101.0 THEN max(cd_uf) ELSE min(cd_uf) END
                     FROM registry.estado)
        FROM town WHERE town.cd_mun = m.cd_mun;
        UPDATE registry.imovel AS i SET cd_mun = town.cd_mun
        FROM (SELECT cod_imovel, row_number() OVER (ORDER BY cod_imovel) - 1 AS place
              FROM registry.imovel) AS placed
        JOIN town ON town.number = place / 200
        WHERE placed.cod_imovel = i.cod_imovel
        """,
    )
    bench.dsp("run", EXECUTION_JOBS_KPI_JOB="false")
    sizes = (
        "SELECT cd_uf::text, min(cod_imovel), count(*) FROM registry.imovel "
        "JOIN registry.municipio USING (cd_mun) GROUP BY 1 ORDER BY 3"
    )
    states, settings = bench.query("SOURCE", sizes), bench.settings()
    print("Properties in the two states:", [rows for *_, rows in states])
    for _ in range(repeats + 2):
        for size, (state, id, _) in zip(("small", "large"), states, strict=True):
            bench.query("SOURCE", _EDIT.format(f"'{id}'", _STAMP))
            bench.dsp("run", "migration", EXECUTION_JOBS_KPI_JOB="false")
            with results.timing(f"municipality in a {size} state"):
                exported = publish_downloads(
                    settings, Progress(), state, only_pending=True, municipalities_only=True
                )
            require(exported.uploaded.total() == 2, "the municipality's files")
