"""What change files cost."""

import time
from typing import Any
from unittest.mock import patch

from benchmarks.bench import Bench, Cost, Results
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


def change_files(bench: Bench, results: Results) -> None:
    """Times only the finding and writing of the changes, within whole downloads runs."""
    bench.environment["PIPELINE_CHANGE_FILES"] = "true"
    bench.dsp("run", "migration", **_NO_KPIS)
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
