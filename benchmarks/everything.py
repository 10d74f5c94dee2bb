"""The whole job with every feature on, to see how its time and memory grow with the rows."""

from benchmarks import visit
from benchmarks.bench import Results, open_bench, require
from dsp_pipeline.embedded.registry import Size

_ON = {f"PIPELINE_{name}": "true" for name in ("CATALOGUE", "CHANGE_FILES", "STATISTICS")}


def whole_job(size: Size, results: Results, name: str) -> None:
    with open_bench(size, storage=True, wal="4GB") as bench:
        costs = {}
        for job in "migration", "downloads", "statistics":
            costs[job] = bench.dsp("run", job, **_ON)
            results.add(f"{name}, {job}", costs[job])
        results.add(name, costs["migration"] + costs["downloads"] + costs["statistics"])
        published = (
            "SELECT DISTINCT sum(rows) FROM dsp_pipeline.ledger "
            "WHERE theme = 'area_of_interest' AND output IN ('downloads', 'dataset') "
            "GROUP BY output, level, details ->> 'format'"
        )
        counted = "SELECT properties FROM dsp_statistics.territory WHERE level = 0"
        counts = bench.query("TARGET", published), bench.query("GEO_TARGET", counted)
        require(counts == ([(size.properties,)],) * 2, f"the row counts, {counts}")
        visit.to_a_report(bench, results, f"{name}, visit")
