"""The table of docs/performance.md. Each part of the benchmarks has a function for its rows."""

from collections.abc import Iterator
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

    @property
    def is_met(self) -> bool:
        return self.ours <= self.limit * self.theirs

    def cells(self) -> list[str]:
        """Gives our figure, what it is compared with, and the target."""
        ours, theirs = self._amount(self.ours), self._amount(self.theirs)
        if not self.against:
            return [ours, "", theirs]
        ratio = self._ratio(self.ours / self.theirs)
        return [ours, f"{ratio} {self.against} ({theirs})", self._ratio(self.limit)]

    def _ratio(self, share: float) -> str:
        return f"{1 / share:.3g}× as fast" if self.speed else f"{share:.3g}×"

    def _amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def _faster(work: str, ours: float, peer: str, theirs: float, times: float) -> Row:
    return Row(work, ours, f"as {peer}", theirs, 1 / times, speed=True)


def _within(work: str, ours: float, limit: float, unit: str = "s") -> Row:
    return Row(work, ours, "", limit, 1, unit=unit)


def _memory(results: Results, work: str, name: str, megabytes: int = 400) -> Row:
    return _within(f"Memory, {work}", results.peak_mb(name), megabytes, "MB")


def _flat_memory(results: Results, work: str, name: str) -> Row:
    ours, tenth = results.peak_mb(f"{name} full"), results.peak_mb(f"{name} tenth")
    return Row(f"Memory, {work}", ours, "a tenth of the rows", tenth, 1.15, unit="MB")


def _job(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    load, layers, kpis, change = (
        seconds(name) - seconds("idle") for name in ("load", "layers", "kpis", "change")
    )
    migration = load + layers + kpis
    scripted = "load, ogr2ogr", "layers, ogr2ogr", "kpis, psql", "downloads, script"
    script = sum(map(seconds, scripted))
    yield _faster("Whole job", migration + seconds("downloads"), "an ogr2ogr script", script, 6)
    yield Row("First load", load, "two psql pipes", seconds("load, psql"), 1.3)
    yield _faster("First load", load, "two ogr2ogr", seconds("load, ogr2ogr"), 1.5)
    yield Row("First KPI run", kpis, "serial ST_Area", seconds("kpis, sum"), 1)
    yield Row("Run after 0.1% change", change, "the first migration", migration, 0.03)
    yield Row("`verify --rows-only`", seconds("verify"), "the first migration", migration, 0.5)
    reconciliation = seconds("reconciliation")
    yield Row("Scan for 20 changes", seconds("scan"), "a reconciliation", reconciliation, 0.03)
    for name, format, times in (
        ("CSV", "csv", 10),
        ("GeoJSON", "geojson", 8),
        ("GeoPackage", "gpkg", 1.5),
        ("shapefile", "shp", 1.2),
    ):
        ours = seconds(format) - seconds(f"{format}, idle")
        yield _faster(f"One large {name}", ours, "ogr2ogr", seconds(f"{format}, ogr2ogr"), times)
    for kind in "edit", "undated edit", "delete":
        longest = max(cost.seconds for cost in results.costs[f"latency of {kind}"])
        yield _within(f"From commit to bucket, {kind}", longest, 45)
    yield _within("Idle tick of `source_changed`", seconds("tick"), 0.5)
    yield _within("Idle tick of `downloads_pending`", seconds("downloads tick"), 0.5)
    yield _memory(results, "downloads", "downloads")


def _publication(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    ours = seconds("publication")
    yield _faster("First publication", ours, "DuckDB", seconds("publication, DuckDB"), 1.25)
    yield Row("First publication", ours, "its uploads alone", seconds("publication, uploads"), 1.5)


def _catalogue(results: Results) -> Iterator[Row]:
    ours, without = (results.seconds(f"job {how} catalogue") for how in ("with", "without"))
    yield Row("Whole job with the catalogue", ours, "the job without", without, 1.25)


def _everything(results: Results) -> Iterator[Row]:
    ours, tenth = results.seconds("everything full"), results.seconds("everything tenth")
    yield Row("Whole job, everything on", ours, "a tenth of the rows", tenth, 10)
    yield _flat_memory(results, "everything on", "everything")
    yield _memory(results, "everything on", "everything full")
    visit = "everything full, visit"
    yield _within("From the front page to a report, on 4G", results.seconds(visit), 3)
    yield _within("Its download, besides the map", results.peak_mb(f"{visit}, size"), 1, "MB")


def _statistics(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    first = seconds("statistics") - seconds("statistics, idle")
    change = seconds("statistics, change") - seconds("statistics, idle")
    yield Row("First statistics", first, "serial ST_Union", seconds("statistics, unions"), 1.2)
    yield Row("Statistics after 0.1% change", change, "the first", first, 0.03)


def _piles(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    yield Row("1,000 piled outlines", seconds("pile of 1000"), "250", seconds("pile of 250"), 5)


def _giant(results: Results) -> Iterator[Row]:
    ours, elsewhere = results.seconds("edit under a giant"), results.seconds("edit elsewhere")
    yield Row("Edit under a giant outline", ours, "one elsewhere", elsewhere, 1.5)


def _screening(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    first = seconds("screening") - seconds("screening, idle")
    yield Row("First screening", first, "DuckDB's join", seconds("screening, DuckDB"), 1)
    yield Row("Screening after 0.1% change", seconds("screening, change"), "the first", first, 0.02)
    yield _within("Screening after one feature changes", seconds("screening, one feature"), 2)
    yield _within("`dsp screen`, 10,000 ids", seconds("screening, 10,000 ids"), 2)
    yield _within("`dsp screen`, one point", seconds("screening, one point"), 0.1)
    yield _memory(results, "screening", "screening")


def _imports(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    yield Row(
        "Import of a GeoPackage", seconds("import"), "ogr2ogr", seconds("import, ogr2ogr"), 1.5
    )
    yield _within("Import of an unchanged file", seconds("import, unchanged"), 2)
    yield _memory(results, "import", "import")


def _exporter(results: Results) -> Iterator[Row]:
    seconds = results.seconds
    yield _faster("Exporter", seconds("exporter full"), "ogr2ogr", seconds("exporter, ogr2ogr"), 5)
    yield _memory(results, "exporter", "exporter full", 200)
    yield _flat_memory(results, "exporter", "exporter")


def _state(results: Results) -> Iterator[Row]:
    yield _memory(results, "one state in five formats", "state full")
    yield _flat_memory(results, "one state in five formats", "state")


def _municipality(results: Results) -> Iterator[Row]:
    large, small = (results.seconds(f"municipality in a {it} state") for it in ("large", "small"))
    yield Row("One municipality of a large state", large, "one of a small state", small, 1.5)


def _changes(results: Results) -> Iterator[Row]:
    ours, fewer = (results.seconds(f"change files, one row in {it}") for it in (1000, 10_000))
    yield Row("Change files of 0.1% of rows", ours, "those of 0.01%", fewer, 10)


def _commands(results: Results) -> Iterator[Row]:
    for command in "dsp status", "dsp stats":
        yield _within(f"`{command}`", results.seconds(command), 1)


_ROWS_OF_PART = {
    "job": _job,
    "publication": _publication,
    "catalogue": _catalogue,
    "everything": _everything,
    "state": _state,
    "municipality": _municipality,
    "changes": _changes,
    "statistics": _statistics,
    "piles": _piles,
    "giant": _giant,
    "screening": _screening,
    "imports": _imports,
    "exporter": _exporter,
    "commands": _commands,
}


def table(results: Results) -> str:
    """Has the rows of the parts that have been run."""
    lines = ["| Work | Properties | Ours | That is | Target | |", "|---|--:|--:|---|---|---|"]
    for part, rows in _ROWS_OF_PART.items():
        if part not in results.sizes:
            continue
        for row in rows(results):
            verdict = "met" if row.is_met else "**missed**"
            cells = row.work, f"{results.sizes[part]:,}", *row.cells(), verdict
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
