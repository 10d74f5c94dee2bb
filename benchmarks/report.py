"""The table of docs/performance.md."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from benchmarks.bench import Results


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    against: str
    theirs: float
    #: The largest share of `theirs` that meets the target.
    limit: float
    #: Whether the ratio reads as "times as fast", and not as a share.
    speed: bool = False
    unit: str = "s"

    def shown(self, share: float) -> str:
        return f"{1 / share:.3g}× as fast" if self.speed else f"{share:.3g}×"

    @property
    def margin(self) -> float:
        """Above 1, the target is met."""
        return self.limit * self.theirs / self.ours


def rows(results: Results) -> Iterator[Row]:
    """Yields those for which the parts have been run."""
    s, peak = results.seconds, results.peak_mb

    def net(name: str) -> float:
        return s(name) - s("idle")

    def first() -> float:
        return net("load") + net("layers") + net("kpis")

    def figures(name: str = "statistics") -> float:
        return s(name) - s("statistics, idle")

    def screening() -> float:
        return s("screening") - s("screening, idle")

    def against(work: str, ours: str, peer: str, theirs: str, limit: float) -> Callable[[], Row]:
        return lambda: Row(work, s(ours), peer, s(theirs), limit, speed=limit < 1)

    def within(work: str, name: str, seconds: float) -> Callable[[], Row]:
        return lambda: Row(work, s(name), "limit", seconds, 1)

    def memory(work: str, name: str, megabytes: int = 400) -> Callable[[], Row]:
        return lambda: Row(f"Memory, {work}", peak(name), "limit", megabytes, 1, unit="MB")

    def flat(work: str, name: str) -> Callable[[], Row]:
        def row() -> Row:
            ours, tenth = peak(f"{name} full"), peak(f"{name} tenth")
            return Row(f"Memory, {work}", ours, "a tenth of the rows", tenth, 1.15, unit="MB")

        return row

    def file(name: str, format: str, times: float) -> Callable[[], Row]:
        def row() -> Row:
            ours, theirs = s(format) - s(f"{format}, idle"), s(f"{format}, ogr2ogr")
            return Row(f"One large {name}", ours, "ogr2ogr", theirs, 1 / times, speed=True)

        return row

    def latency(change: str) -> Callable[[], Row]:
        def row() -> Row:
            longest = max(cost.seconds for cost in results.costs[f"latency of {change}"])
            return Row(f"From commit to bucket, {change}", longest, "limit", 45, 1)

        return row

    def whole_job() -> Row:
        script = sum(
            map(s, ("load, ogr2ogr", "layers, ogr2ogr", "kpis, psql", "downloads, script"))
        )
        return Row("Whole job", first() + s("downloads"), "ogr2ogr script", script, 1 / 6, True)

    def growth() -> Row:
        ours, tenth = s("everything full"), s("everything tenth")
        return Row("Whole job, everything on", ours, "10 × a tenth", 10 * tenth, 1)

    def change_files() -> Row:
        ours, fewer = s("change files, one row in 1000"), s("change files, one row in 10000")
        return Row("Change files of 0.1% of rows", ours, "10 × those of 0.01%", 10 * fewer, 1)

    whole = "first load with KPIs"
    makers: list[Callable[[], Row]] = [
        whole_job,
        against(
            "Whole job with the catalogue",
            "job with catalogue",
            "without",
            "job without catalogue",
            1.25,
        ),
        growth,
        against(
            "First publication", "publication", "DuckDB script", "publication, DuckDB", 1 / 1.25
        ),
        against("First publication", "publication", "uploads alone", "publication, uploads", 1.5),
        file("CSV", "csv", 10),
        file("GeoJSON", "geojson", 8),
        file("GeoPackage", "gpkg", 1.5),
        file("shapefile", "shp", 1.2),
        lambda: Row("First load", net("load"), "two psql pipes", s("load, psql"), 1.3),
        lambda: Row("First load", net("load"), "two ogr2ogr", s("load, ogr2ogr"), 1 / 1.5, True),
        lambda: Row("First KPI run", net("kpis"), "serial ST_Area", s("kpis, sum"), 1),
        lambda: Row("Run after 0.1% change", net("change"), whole, first(), 0.03),
        lambda: Row("`verify --rows-only`", s("verify"), whole, first(), 0.5),
        lambda: Row("Scan for 20 changes", s("scan"), "reconciliation", s("reconciliation"), 0.03),
        *map(latency, ("edit", "undated edit", "delete")),
        within("Idle tick of `source_changed`", "tick", 0.5),
        within("Idle tick of `downloads_pending`", "downloads tick", 0.5),
        against(
            "One municipality in a large state",
            "municipality in a large state",
            "in a small one",
            "municipality in a small state",
            1.5,
        ),
        change_files,
        lambda: Row("First statistics", figures(), "serial ST_Union", s("statistics, unions"), 1.2),
        lambda: Row(
            "Statistics after 0.1% change", figures("statistics, change"), "first", figures(), 0.03
        ),
        lambda: Row("First screening", screening(), "DuckDB's join", s("screening, DuckDB"), 1),
        lambda: Row(
            "Screening after 0.1% change", s("screening, change"), "first", screening(), 0.02
        ),
        within("Screening after one feature changes", "screening, one feature", 2),
        within("`dsp screen`, 10,000 ids", "screening, 10,000 ids", 2),
        within("`dsp screen`, one point", "screening, one point", 0.1),
        against("1,000 piled outlines", "pile of 1000", "250", "pile of 250", 5),
        against(
            "Edit under a giant outline", "edit under a giant", "elsewhere", "edit elsewhere", 1.5
        ),
        against("First import of a GeoPackage", "import", "ogr2ogr", "import, ogr2ogr", 1.5),
        within("Import of an unchanged file", "import, unchanged", 2),
        against("Exporter", "exporter full", "ogr2ogr", "exporter, ogr2ogr", 1 / 5),
        within("From the front page to a report, on 4G", "everything full, visit", 3),
        lambda: Row(
            "The same, besides the map",
            peak("everything full, visit, size"),
            "limit",
            1,
            1,
            unit="MB",
        ),
        within("`dsp status`", "dsp status", 1),
        within("`dsp stats`", "dsp stats", 1),
        memory("downloads", "downloads"),
        memory("everything on", "everything full"),
        flat("everything on", "everything"),
        memory("five formats", "state full"),
        flat("five formats", "state"),
        memory("screening", "screening"),
        memory("import", "import"),
        memory("exporter", "exporter full", 200),
        flat("exporter", "exporter"),
    ]
    for make in makers:
        with suppress(KeyError):
            yield make()


def table(measured: list[Row]) -> str:
    def amount(value: float, unit: str) -> str:
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

    lines = ["| Work | Ours | Against | Ratio | Target | |", "|---|--:|---|---|---|---|"]
    for row in measured:
        cells = (
            *(row.work, amount(row.ours, row.unit)),
            f"{row.against}, {amount(row.theirs, row.unit)}",
            *(row.shown(row.ours / row.theirs), row.shown(row.limit)),
            "met" if row.margin >= 1 else "**missed**",
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
