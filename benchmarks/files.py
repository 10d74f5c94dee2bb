"""One large file per format, one large state, and the whole job."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pyogrio

from benchmarks import migration, peers
from benchmarks.bench import Bench, Cost, Results, measure, require
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.storage.bucket import Bucket

#: The peer exports one in so many territories of each level, and its time is scaled up.
_SAMPLE = {2: 9, 3: 40}


def features_in(path: Path) -> int:
    if path.suffix in (".gpkg", ".shp"):
        return int(pyogrio.read_info(path)["features"])
    with path.open("rb") as file:
        if path.suffix == ".csv":
            return sum(1 for _ in file) - 1
        return sum(b'"Feature"' in line[:30] for line in file)


def large_files(bench: Bench, results: Results, rows: int) -> None:
    for format in peers.FORMAT_OPTIONS:
        with TemporaryDirectory(dir=bench.folder) as name:
            path = Path(name, f"area_of_interest.{format}")
            ours = [sys.executable, "-m", "benchmarks.write", path]
            theirs = peers.export(bench, "GEO_TARGET", "SELECT * FROM dsp.area_of_interest", path)
            commands = {f"{format}, idle": [*ours, "0"], format: [*ours, str(rows)]}
            if results.wants(f"{format}, ogr2ogr"):
                commands[f"{format}, ogr2ogr"] = theirs
            for label, command in commands.items():
                results.add(label, measure(bench.environment, command))
                require("idle" in label or features_in(path) == rows, label)
                for file in path.parent.iterdir():
                    file.unlink()


def large_state(bench: Bench, results: Results, rows: int, at: str) -> None:
    """All five formats, written and uploaded by one run."""
    formats = ["csv", "geojson", "gpkg", "parquet", "shp"]
    themes_file = Path(bench.environment["DSP_DOWNLOAD_THEMES_FILE"])
    catalogue = json.loads(themes_file.read_text())
    catalogue["themes"][0]["formats"] = formats
    themes_file.write_text(json.dumps(catalogue))
    bench.dsp("run", "migration", EXECUTION_JOBS_KPI_JOB="false")
    results.add(f"state {at}", bench.dsp("run", "downloads"))
    query = (
        "SELECT details ->> 'format', rows FROM dsp_pipeline.ledger "
        "WHERE output = 'downloads' AND level = 2 ORDER BY 1"
    )
    require(bench.query("TARGET", query) == [(format, rows) for format in formats], "the state")


def whole_job(bench: Bench, results: Results) -> None:
    """The script's steps that the migration's rounds have not timed. Needs published files."""
    results.add("downloads, script", _export_sample(bench, 2) + _export_sample(bench, 3))
    ours = migration.hectares(bench)
    bench.query("GEO_TARGET", f"TRUNCATE dsp.{', dsp.'.join(peers.LAYERS)}")
    bench.query("TARGET", "TRUNCATE dsp.kpi_measure; UPDATE dsp.area_of_interest SET area = NULL")
    bench.query("TARGET", "VACUUM dsp.area_of_interest")
    bench.settle()
    results.add("layers, ogr2ogr", peers.load_layers(bench))
    results.add("kpis, psql", peers.measure_with_psql(bench))
    require(migration.agree(ours, migration.hectares(bench)), "the scripted KPIs")


def _export_sample(bench: Bench, level: int) -> Cost:
    published = bench.query(
        "TARGET",
        "SELECT territory_id, theme, details ->> 'format', rows FROM dsp_pipeline.ledger "
        f"WHERE output = 'downloads' AND level = {level}",
    )
    chosen = set(sorted({id for id, *_ in published})[:: _SAMPLE[level]])
    storage = load_settings(environment=bench.environment).dsp.object_storage
    assert storage
    bucket, commands, expected = Bucket(storage), [], {}
    with TemporaryDirectory(dir=bench.folder) as folder:
        for id, theme, format, rows in published:
            if id in chosen:
                path = Path(folder, f"{id}_{theme}.{format}")
                commands.append(peers.export(bench, "GEO_TARGET", _cut(level, id, theme), path))
                expected[path] = rows
        cost, started = peers.two_at_a_time(bench, commands), time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda p: bucket.upload(p, f"peer/{p.name}", "text/plain", {}), expected))
        seconds = cost.seconds + time.perf_counter() - started
        require(
            {path: features_in(path) for path in expected} == expected, "the territories' files"
        )
    # A state's time goes with its rows, and a municipality's mostly with the number of files.
    share = len(expected) / len(published)
    if level == 2:
        share = sum(expected.values()) / sum(rows for *_, rows in published)
    return Cost(seconds / share)


def _cut(level: int, id: str, theme: str) -> str:
    members = f"SELECT id FROM dsp.territory_level_3 WHERE parent_id = '{id}'"
    within = f"territory_level_3_id IN ({members if level == 2 else repr(id)})"
    if theme != "area_of_interest":
        within = f"area_of_interest_id IN (SELECT id FROM dsp.area_of_interest WHERE {within})"
    return f"SELECT * FROM dsp.{theme} WHERE {within}"
