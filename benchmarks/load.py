"""The first load of the properties into both targets, beside two parallel ogr2ogr runs.

python -m benchmarks.load [--properties N] [--repeats N]
"""

import argparse
from statistics import median

from benchmarks.bench import DSP, Bench, Cost, measure, ogr2ogr, open_bench
from dsp_pipeline.embedded.registry import Size

_FIELDS = (
    "cod_imovel AS id, dt_criacao AS created_at, dt_atualizacao AS updated_at, "
    "cd_mun AS territory_level_3_id, nom_imovel, ind_status, num_area"
)
_SHAPES = {
    "GEO_TARGET": "geometria AS geom",
    "TARGET": "ST_Envelope(geometria) AS boundary_box, "
    "ST_Centroid(geometria) AS centroid_coordinates",
}
_CHECKSUMS = {
    "GEO_TARGET": "geom",
    "TARGET": "boundary_box, centroid_coordinates",
}


def empty_targets(bench: Bench) -> None:
    for name in _SHAPES:
        bench.query(name, "TRUNCATE dsp.area_of_interest")
    bench.query("TARGET", "DELETE FROM dsp_pipeline.mark WHERE table_name = 'area_of_interest'")
    for name in bench.servers:
        bench.query(name, "CHECKPOINT")


def checksums(bench: Bench) -> list[object]:
    """Without the dates, of which ogr2ogr keeps only milliseconds."""
    return [
        bench.query(
            name,
            "SELECT count(*), sum(hashtext(ROW(id, territory_level_3_id, nom_imovel, num_area, "
            f"{shapes})::text)) FROM dsp.area_of_interest",
        )
        for name, shapes in _CHECKSUMS.items()
    ]


def peer(bench: Bench) -> Cost:
    """With its best fair settings: COPY, one transaction, one process per target."""
    commands = [
        [
            *(ogr2ogr(), "--config", "PG_USE_COPY", "YES", "-append", "-gt", "unlimited"),
            *(bench.ogr_source(name), bench.ogr_source("SOURCE"), "-nln", "dsp.area_of_interest"),
            *("-sql", f"SELECT {_FIELDS}, {shapes} FROM registry.imovel"),
        ]
        for name, shapes in _SHAPES.items()
    ]
    return measure(
        bench.environment | {"PROJ_DATA": str(ogr2ogr().parents[1] / "share/proj")}, *commands
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--properties", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with open_bench(Size(27, 5570, options.properties, layers=False)) as bench:
        environment = bench.environment | {"EXECUTION_JOBS_KPI_JOB": "false"}
        migrate = [*DSP, "run", "migration"]
        measure(environment, migrate)
        costs: dict[str, list[Cost]] = {"ogr2ogr": [], "dsp run": [], "dsp run, idle": []}
        for _ in range(options.repeats):
            empty_targets(bench)
            costs["ogr2ogr"].append(peer(bench))
            theirs = checksums(bench)
            empty_targets(bench)
            costs["dsp run"].append(measure(environment, migrate))
            if checksums(bench) != theirs:
                raise SystemExit("The two loads differ.")
            costs["dsp run, idle"].append(measure(environment, migrate))
    seconds = {name: median(cost.seconds for cost in runs) for name, runs in costs.items()}
    for name, runs in costs.items():
        each = ", ".join(f"{cost.seconds:.1f}" for cost in runs)
        print(f"{name:14} {seconds[name]:6.1f} s ({each})  {max(c.peak_mb for c in runs):4.0f} MB")
    copying = seconds["dsp run"] - seconds["dsp run, idle"]
    print(
        f"Speed against ogr2ogr: {seconds['ogr2ogr'] / seconds['dsp run']:.2f}x for the whole "
        f"command, {seconds['ogr2ogr'] / copying:.2f}x without an idle run's time"
    )


if __name__ == "__main__":
    main()
