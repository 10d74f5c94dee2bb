"""What old versions and change files cost, against a checkout of code that has neither."""

import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.bench import DSP, Bench, Cost, Results, measure, require
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.publishing.outputs.change_files.numbering import NextSequence
from dsp_pipeline.publishing.steps import publish_downloads
from dsp_pipeline.runtime.progress import Progress

_NO_KPIS = {"EXECUTION_JOBS_KPI_JOB": "false"}


def reshape(bench: Bench, one_in: int) -> None:
    bench.query(
        "SOURCE",
        "UPDATE registry.imovel SET geometria = ST_Scale(geometria, 1.000001, 1), "
        f"dt_atualizacao = now() WHERE hashtext(cod_imovel) % {one_in} = 0",
    )


def versions(bench: Bench, results: Results, repeats: int, baseline: Path) -> None:
    """The two take turns, and ours is last."""
    sides = {"baseline": {"PYTHONPATH": str(baseline), "PYTHONSAFEPATH": "1"}, "ours": {}}
    for _ in range(repeats):
        for side, variables in sides.items():
            for name in "TARGET", "GEO_TARGET":
                bench.query(name, "DROP SCHEMA IF EXISTS dsp, dsp_pipeline, data_migration CASCADE")
            bench.settle()
            run = bench.environment | _NO_KPIS | variables, [*DSP, "run", "migration"]
            results.add(f"versions, load, {side}", measure(*run))
            for _ in range(3):
                bench.settle()
                reshape(bench, 1000)
                results.add(f"versions, change, {side}", measure(*run))
    [(kept,)] = bench.query("GEO_TARGET", "SELECT count(*) FROM dsp_pipeline.version")
    require(kept, "no version was kept")


def change_files(bench: Bench, results: Results) -> None:
    """Times only the finding and writing of the changes, within whole downloads runs."""
    bench.environment["PIPELINE_CHANGE_FILES"] = "true"
    results.add("change files, first publication", bench.dsp("run", "downloads"))
    settings, advance = load_settings(environment=bench.environment), NextSequence.advance
    seconds: list[float] = []

    def timed(*arguments: Any) -> int:
        started = time.perf_counter()
        sequence = advance(*arguments)
        seconds.append(time.perf_counter() - started)
        return sequence

    for one_in in 10_000, 1000:
        reshape(bench, one_in)
        bench.dsp("run", "migration", **_NO_KPIS)
        seconds.clear()
        with patch.object(NextSequence, "advance", timed):
            publish_downloads(settings, Progress())
        results.add(f"change files, one row in {one_in}", Cost(sum(seconds)))
