"""The statistics: against a serial union, on a pile of outlines, and under a giant one."""

from benchmarks.bench import Bench, Results, require
from benchmarks.changes import reshape
from dsp_pipeline.embedded import registry
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics.update import update_statistics

_SETTINGS = {"EXECUTION_JOBS_KPI_JOB": "false", "PIPELINE_STATISTICS": "true"}
_UNIONS = (
    "SET max_parallel_workers_per_gather = 0; SET jit = off;"
    "CREATE TEMP TABLE united AS SELECT ST_Area(ST_Union(geom)::geography) AS area"
    " FROM dsp.area_of_interest GROUP BY territory_level_3_id"
)


def run_round(bench: Bench, results: Results) -> None:
    with bench.connect("SOURCE") as source:
        registry.add_overlaps(source, one_in=1, factor=3.35)
    bench.dsp("run", "migration", **_SETTINGS)
    bench.settle()
    results.add("statistics", bench.dsp("run", "statistics", **_SETTINGS))
    pairs = "SELECT count(*) FROM dsp_statistics.overlap"
    country = f"SELECT properties, ({pairs}), summed_area, net_area FROM dsp_statistics.territory"
    [(properties, listed, summed, net)] = bench.query("GEO_TARGET", f"{country} WHERE level = 0")
    print(f"{listed / properties:.2f} pairs for each property; the sum is {summed / net:.2f} nets.")
    results.add("statistics, idle", bench.dsp("run", "statistics", **_SETTINGS))
    reshape(bench, one_in=1000)
    bench.dsp("run", "migration", **_SETTINGS)
    results.add("statistics, change", bench.dsp("run", "statistics", **_SETTINGS))
    with bench.connect("GEO_TARGET") as geo:
        with results.timing("statistics, unions"):
            geo.execute(_UNIONS)
        [(united,)] = geo.execute("SELECT sum(area) / 10000 FROM united")
    # Each municipality's union also holds what its neighbours' properties share with it.
    require(abs(float(net) / united - 1) < 0.01, "the net areas")


def _timed_update(bench: Bench, results: Results, name: str) -> None:
    bench.dsp("run", "migration", "--confirm-changes", **_SETTINGS)
    with results.timing(name):
        update_statistics(bench.settings(**_SETTINGS), Progress())


def piles(bench: Bench, results: Results) -> None:
    """Gives 250 properties one outline, and then 1,000 others another."""
    bench.dsp("run", **_SETTINGS)
    for start, count in (0, 250), (250, 1000):
        piled = f"SELECT cod_imovel FROM registry.imovel ORDER BY 1 OFFSET {start} LIMIT {count}"
        bench.query(
            "SOURCE",
            f"WITH pile AS ({piled}) UPDATE registry.imovel SET dt_atualizacao = now(), geometria ="
            " (SELECT geometria FROM registry.imovel JOIN pile USING (cod_imovel) LIMIT 1)"
            " WHERE cod_imovel IN (TABLE pile)",
        )
        _timed_update(bench, results, f"pile of {count}")
    identical = "SELECT identical_outlines FROM dsp_statistics.territory WHERE level = 0"
    require(bench.query("GEO_TARGET", identical) == [(1250,)], "the identical outlines")


def giant(bench: Bench, results: Results, repeats: int) -> None:
    """Moves one property at a time, before and after another is redrawn to cover all."""
    move = (
        "UPDATE registry.imovel SET geometria = ST_Translate(geometria, 0.001, 0), "
        "dt_atualizacao = now() WHERE cod_imovel = "
        "(SELECT cod_imovel FROM registry.imovel ORDER BY 1 OFFSET {} LIMIT 1)"
    )
    cover = (
        "UPDATE registry.imovel SET dt_atualizacao = now(), geometria = "
        "(SELECT ST_Multi(ST_SetSRID(ST_Extent(geometria)::geometry, 4674)) FROM registry.imovel) "
        "WHERE cod_imovel = (SELECT min(cod_imovel) FROM registry.imovel)"
    )
    for name in "edit elsewhere", "edit under a giant":
        bench.dsp("run", **_SETTINGS)
        for turn in range(1, repeats + 1):
            bench.query("SOURCE", move.format(997 * turn))
            _timed_update(bench, results, name)
        bench.query("SOURCE", cover)
    bench.dsp("run", **_SETTINGS)
    bench.dsp("verify", **_SETTINGS)
