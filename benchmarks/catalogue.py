"""The whole job with the catalogue, against the same job without it."""

from benchmarks.bench import Results, open_bench, require
from benchmarks.changes import reshape
from dsp_pipeline.embedded.registry import Size


def whole_job(size: Size, results: Results, name: str, is_on: bool) -> None:
    """On servers of its own, so that neither side finds the other's files."""
    setting = {"PIPELINE_CATALOGUE": str(is_on)}
    with open_bench(size, storage=True) as bench:
        bench.settle()
        migration = bench.dsp("run", "migration", **setting)
        results.add(f"{name}, downloads", downloads := bench.dsp("run", "downloads", **setting))
        results.add(name, migration + downloads)
        reshape(bench, one_in=size.properties // 3)
        bench.dsp("run", "migration", **setting)
        results.add(f"{name}, a few edits", bench.dsp("run", "downloads", **setting))
        query = "SELECT sum(rows) FROM dsp_pipeline.ledger WHERE key LIKE 'dataset/area%'"
        require(bench.query("TARGET", query) == [(size.properties if is_on else None,)], name)
