"""A first publication of CSV and GeoPackage, against a DuckDB script and against uploads alone."""

import subprocess
import sys
from pathlib import Path

from benchmarks.bench import Bench, Cost, Results, open_bench, require
from benchmarks.files import features_in
from dsp_pipeline.embedded.registry import Size
from dsp_pipeline.publishing.steps import publish_downloads
from dsp_pipeline.runtime.progress import Progress


def run_round(size: Size, results: Results) -> None:
    """Each round has servers of its own, so that nobody finds an earlier round's files."""
    with open_bench(size, storage=True) as bench:
        bench.dsp("run", "migration", EXECUTION_JOBS_KPI_JOB="false")
        bench.query("GEO_TARGET", "VACUUM ANALYZE")
        bench.settle()
        folder = bench.folder / "peer"
        folder.mkdir()
        address = bench.address("GEO_TARGET")
        peer = _script(bench, "publish", folder, address, "area_of_interest")
        results.add("publication, DuckDB", peer)
        with results.timing("publication"):
            publish_downloads(bench.settings(), Progress())
        results.add("publication, uploads", _script(bench, "upload", folder))
        require(_ours(bench) == _theirs(folder), "the territories' files")


def _script(bench: Bench, *arguments: str | Path) -> Cost:
    command = [sys.executable, "-m", "benchmarks.duckdb_script", *map(str, arguments)]
    return Cost(float(subprocess.check_output(command, env=bench.environment)))


def _ours(bench: Bench) -> dict[tuple[str, str], int]:
    query = (
        "SELECT territory_id, details ->> 'format', rows FROM dsp_pipeline.ledger "
        "WHERE output = 'downloads'"
    )
    return {(id, format): rows for id, format, rows in bench.query("TARGET", query)}


def _theirs(folder: Path) -> dict[tuple[str, str], int]:
    return {
        (path.parent.name.partition("=")[2], path.suffix[1:]): features_in(path)
        for path in folder.rglob("data*")
    }
