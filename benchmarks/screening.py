"""Screening against three references, and DuckDB's spatial join that gives the same areas."""

import math

import duckdb
import yaml
from duckdb_extensions import import_extension

from benchmarks.bench import Bench, Results, require
from benchmarks.changes import reshape
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.screening import answers
from dsp_pipeline.statistics.update import update_statistics

_SETTINGS = {"EXECUTION_JOBS_KPI_JOB": "false", "PIPELINE_STATISTICS": "true"}
#: Small polygons on a tenth as many properties, 300 parks, and one polygon over half the country.
_REFERENCES = {
    "embargo": "SELECT ST_Buffer(ST_PointN(ST_ExteriorRing(ST_GeometryN(geometria, 1)), 1), 0.002)"
    " FROM registry.imovel WHERE hashtext(cod_imovel) % 10 = 0",
    "park": "SELECT ST_Buffer(ST_Centroid(geometria), sqrt(ST_Area(geometria)) / 3, 250)"
    " FROM registry.municipio ORDER BY hashtext(cd_mun::text) LIMIT 300",
    "biome": "SELECT ST_Buffer(ST_Centroid(box), sqrt(ST_Area(box) / 2 / pi()), 10000)"
    " FROM (SELECT ST_SetSRID(ST_Extent(geometria), 4674) FROM registry.municipio) AS t (box)",
}
_JOIN = """
    SELECT sum(ST_Area_Spheroid(ST_FlipCoordinates(ground))) / 10000
    FROM (
        SELECT ST_Union_Agg(ground) AS ground
        FROM (
            SELECT property.id, CASE WHEN ST_Covers(feature.geom, property.geom) THEN property.geom
                                     ELSE ST_Intersection(property.geom, feature.geom) END AS ground
            FROM property JOIN feature ON ST_Intersects(property.geom, feature.geom)
        )
        GROUP BY id
    )
"""


def _add_references(bench: Bench) -> None:
    blocks = []
    for name, shapes in _REFERENCES.items():
        bench.query(
            "SOURCE",
            f"CREATE TABLE registry.{name} AS SELECT row_number() OVER () AS id, geom"
            f" FROM ({shapes}) AS shapes (geom); ALTER TABLE registry.{name} ADD PRIMARY KEY (id)",
        )
        table = {"source-table": f"registry.{name}", "primary-key": "id", "geometry-column": "geom"}
        blocks.append({"name": name, **table})
    path = bench.folder / "references.yaml"
    path.write_text(yaml.safe_dump({"pipeline": {"references": blocks}}))
    bench.environment["DSP_CONFIG"] += f",{path}"


def _duckdb_hectares(bench: Bench, results: Results) -> list[float]:
    """It is given the references in pieces, which makes its join with the large polygon quick."""
    database, totals = duckdb.connect(), []
    for name in "spatial", "postgres_scanner":
        import_extension(name, con=database)
        database.load_extension(name)
    database.execute(f"ATTACH '{bench.servers['GEO_TARGET'].url('bench')}' AS geo (TYPE postgres)")
    read = (
        "CREATE OR REPLACE TABLE {} AS SELECT id, ST_GeomFromWKB(wkb) AS geom"
        " FROM postgres_query('geo', 'SELECT id, ST_AsBinary({}) AS wkb FROM {}')"
    )
    with results.timing("screening, DuckDB"):
        database.execute(read.format("property", "geom", "dsp.area_of_interest"))
        for name in _REFERENCES:
            database.execute(
                read.format("feature", "ST_Subdivide(geom, 128)", f"dsp_reference.{name}")
            )
            totals.append(database.execute(_JOIN).fetchall()[0][0])
    return totals


def _timed_update(bench: Bench, results: Results, name: str) -> None:
    bench.dsp("run", "migration", **_SETTINGS)
    with results.timing(name):
        update_statistics(bench.settings(**_SETTINGS), Progress())


def run_round(bench: Bench, results: Results) -> None:
    """The statistics are there already, as they are where references are added later."""
    bench.dsp("run", **_SETTINGS)
    _add_references(bench)
    bench.dsp("run", "migration", **_SETTINGS)
    bench.settle()
    results.add("screening", bench.dsp("run", "statistics", **_SETTINGS))
    results.add("screening, idle", bench.dsp("run", "statistics", **_SETTINGS))
    total = (
        "SELECT summed_area::float FROM dsp_statistics.screening_total"
        " WHERE level = 0 AND name = '{}'"
    )
    ours = [bench.query("GEO_TARGET", total.format(name))[0][0] for name in _REFERENCES]
    theirs = _duckdb_hectares(bench, results)
    agreed = (math.isclose(*pair, rel_tol=1e-3) for pair in zip(ours, theirs, strict=True))
    require(all(agreed), f"the screened areas, {ours} and {theirs}")

    reshape(bench, one_in=1000)
    _timed_update(bench, results, "screening, change")
    bench.query("SOURCE", "UPDATE registry.embargo SET geom = ST_Buffer(geom, 0.0005) WHERE id = 7")
    _timed_update(bench, results, "screening, one feature")

    settings = bench.settings(**_SETTINGS)
    some = (
        "SELECT id, ST_Y(point), ST_X(point) FROM (SELECT * FROM dsp.area_of_interest"
        " ORDER BY md5(id) LIMIT 10000) AS t, ST_PointOnSurface(geom) AS point"
    )
    rows = bench.query("GEO_TARGET", some)
    with answers.open_screening(settings) as geo:
        with results.timing("screening, 10,000 ids"):
            found = list(answers.of_ids(settings, geo, [id for id, *_ in rows]))
        with results.timing("screening, one point"):
            at_point = list(answers.of_ids(settings, geo, answers.ids_at(geo, *rows[0][1:])))
    require(all(row["found"] for row in found) and found[0] in at_point, "the answers")
