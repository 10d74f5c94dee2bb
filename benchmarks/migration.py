"""First load, KPIs, a small change, an idle tick and verification."""

import math
import time

from benchmarks import peers
from benchmarks.bench import Bench, Cost, Results, require
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.migration.pending import reason_to_migrate
from dsp_pipeline.migration.targets.cycle import inspect_cycle
from dsp_pipeline.runtime.progress import Progress

_NO_KPIS = {"EXECUTION_JOBS_KPI_JOB": "false"}
_PROPERTIES_ONLY = _NO_KPIS | {"EXECUTION_JOBS_LAYER_JOBS": "false"}
_SHAPES = {"GEO_TARGET": "geom", "TARGET": "boundary_box, centroid_coordinates"}


def create_tables(bench: Bench) -> None:
    """Loads the territories and nothing else."""
    bench.dsp("run", "migration", BATCH_AREA_OF_INTEREST_WHERE_CLAUSE="false", **_PROPERTIES_ONLY)


def _empty_targets(bench: Bench) -> None:
    bench.query("TARGET", "DROP TABLE IF EXISTS dsp.kpi_measure")
    bench.query("GEO_TARGET", f"DROP TABLE IF EXISTS dsp.{', dsp.'.join(peers.LAYERS)}")
    for name in _SHAPES:
        bench.query(name, "TRUNCATE dsp.area_of_interest")
    bench.query("TARGET", "DELETE FROM dsp_pipeline.mark WHERE table_name !~ '^territory'")
    bench.settle()


def _checksums(bench: Bench) -> list[object]:
    """Without the dates, of which ogr2ogr keeps only milliseconds."""
    row = "ROW(id, territory_level_3_id, nom_imovel, num_area)::text"
    total = "SELECT count(*), sum(hashtext({} || {})) FROM dsp.area_of_interest"
    return [
        bench.query(name, total.format(row, f"md5(ST_AsEWKB(ST_Collect(ARRAY[{shapes}])))"))
        for name, shapes in _SHAPES.items()
    ]


def hectares(bench: Bench) -> list[float]:
    rows = bench.query(
        "TARGET",
        "SELECT '' AS name, sum(area) FROM dsp.area_of_interest UNION ALL "
        "SELECT kpi_name, sum(value) FROM dsp.kpi_measure GROUP BY 1 ORDER BY name",
    )
    return [float(total) for _, total in rows]


def agree(first: list[float], second: list[float]) -> bool:
    return all(math.isclose(*pair, rel_tol=1e-6) for pair in zip(first, second, strict=True))


def run_round(bench: Bench, results: Results) -> None:
    loaded = []
    for name, peer in ("psql", peers.load_with_psql), ("ogr2ogr", peers.load_with_ogr2ogr):
        _empty_targets(bench)
        results.add(f"load, {name}", peer(bench))
        loaded.append(_checksums(bench))
    _empty_targets(bench)
    results.add("load", bench.dsp("run", "migration", **_PROPERTIES_ONLY))
    require(loaded == [_checksums(bench)] * 2, "the loads")
    results.add("layers", bench.dsp("run", "migration", **_NO_KPIS))
    bench.settle()
    results.add("kpis", bench.dsp("run", "migration"))
    cost, totals = peers.sum_areas(bench)
    results.add("kpis, sum", cost)
    require(agree(totals, hectares(bench)), "the areas")
    results.add("idle", bench.dsp("run", "migration"))
    results.add("tick", _tick(bench))
    _change_one_in_a_thousand(bench)
    results.add("change", bench.dsp("run", "migration"))
    results.add("verify", bench.dsp("verify", "--rows-only"))


def _tick(bench: Bench) -> Cost:
    """What the sensor `source_changed` does, less Dagster's own bookkeeping."""
    started = time.perf_counter()
    with inspect_cycle(load_settings(environment=bench.environment), Progress()) as cycle:
        require(reason_to_migrate(cycle) is None, "the source is not idle")
    return Cost(time.perf_counter() - started)


def _change_one_in_a_thousand(bench: Bench) -> None:
    """The new dates are spread over a day, as people's edits are."""
    tables = {"imovel": "cod_imovel", **{table: key for table, key, _ in peers.LAYERS.values()}}
    for table, key in tables.items():
        bench.query(
            "SOURCE",
            f"UPDATE registry.{table} SET geometria = ST_Scale(geometria, 1.000001, 1), "
            f"dt_atualizacao = (SELECT max(dt_atualizacao) FROM registry.{table}) "
            f"+ interval '1 second' * (3600 + abs(hashtext({key}::text)) / 1000 % 86400) "
            f"WHERE hashtext({key}::text) % 1000 = 0",
        )
