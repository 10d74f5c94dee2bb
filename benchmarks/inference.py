"""`shp-exporter --batch` beside ogr2ogr writing the same files."""

import shutil
import sys
from pathlib import Path

from benchmarks import peers
from benchmarks.bench import DATABASE, Bench, Results, measure, require
from benchmarks.files import features_in
from dsp_pipeline.config.exporter import Converter
from dsp_pipeline.embedded import registry

_MAPS = 1000


def generate(bench: Bench, rows: int) -> None:
    with bench.connect("SOURCE") as source:
        source.execute("DROP TABLE IF EXISTS inference_results_testing")
        registry.generate_inference(source, rows, _MAPS)
        source.execute("VACUUM (FREEZE, ANALYZE) inference_results_testing")
    bench.settle()


def _counts(folder: Path) -> dict[str, int]:
    files = [*folder.glob("*/*.shp"), *folder.glob("*/*.geojson")]
    return {file.name: features_in(file) for file in files}


def run_round(bench: Bench, results: Results, at: str, with_peer: bool) -> None:
    folder = bench.folder / "exports/run"
    command = [
        *(Path(sys.executable).with_name("shp-exporter"), "--batch"),
        *("--converter.inference-id=run", "--converter.batch-ids[0]=252"),
        f"--converter.output-base-dir={folder.parent}",
    ]
    database = {"SPRING_DATASOURCE_URL": bench.servers["SOURCE"].url(DATABASE)}
    results.add(f"exporter {at}", measure(bench.environment | database, command))
    if with_peer and results.wants("exporter, ogr2ogr"):
        ours = _counts(folder)
        shutil.rmtree(folder)
        results.add("exporter, ogr2ogr", peers.two_at_a_time(bench, _script(bench, folder)))
        require(_counts(folder) == ours, "the exporter's files")
    shutil.rmtree(folder)


def _script(bench: Bench, folder: Path) -> list[peers.Command]:
    fields = ", ".join(f'{field.column} AS "{field.name}"' for field in Converter().fields)
    query = f"SELECT {fields}, geometry FROM inference_results_testing "
    query += "WHERE batch_id = 252 AND ST_IsValid(geometry, 0)"
    maps = bench.query("SOURCE", "SELECT DISTINCT map_id FROM inference_results_testing")
    cuts = {"merge/run": query, **{f"{id}/{id}": f"{query} AND map_id = '{id}'" for (id,) in maps}}
    commands: list[peers.Command] = []
    for stem, cut in cuts.items():
        (folder / stem).parent.mkdir(parents=True)
        geojson = peers.export(bench, "SOURCE", cut, folder / f"{stem}.geojson")
        commands.append([*geojson, "-t_srs", "EPSG:4326"])
        commands.append(peers.export(bench, "SOURCE", cut, folder / f"{stem}.shp"))
    # It follows the merged shapefile, and compresses as ours does.
    zipping = (
        "import sys, pathlib; from dsp_pipeline.exporter.writers import zip_quickly;"
        "merge = pathlib.Path(sys.argv[1]);"
        "files = [f for f in merge.iterdir() if f.suffix != '.geojson'];"
        "zip_quickly(files, merge / 'run.zip')"
    )
    commands.insert(len(commands) // 2, [sys.executable, "-c", zipping, folder / "merge"])
    return commands
