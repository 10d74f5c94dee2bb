"""Runs the pipeline and its peers on a generated registry, and prints the ratios."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from benchmarks import (
    catalogue,
    changes,
    everything,
    files,
    freshness,
    imports,
    inference,
    migration,
    publication,
    report,
    statistics,
)
from benchmarks.bench import Results, open_bench
from dsp_pipeline.embedded.registry import Size

_STATES, _MUNICIPALITIES = 27, 5570
#: These parts have so many properties, whatever `--properties` says.
_FIXED_SIZES = {"piles": 2000, "giant": 10_000, "commands": 1300}


def _country(properties: int, layers: bool = True) -> Size:
    """Has about 180 properties in each municipality, until it has as many of those as Brazil."""
    municipalities = min(_MUNICIPALITIES, _MUNICIPALITIES * properties // 1_000_000)
    return Size(_STATES, max(_STATES, municipalities), properties, layers=layers)


@dataclass
class Parts:
    """Each public method is a part that `--only` can name."""

    results: Results
    properties: int
    repeats: int

    @property
    def _sizes(self) -> dict[str, int]:
        return {"tenth": self.properties // 10, "full": self.properties}

    def job(self) -> None:
        """Migrates, writes large files, publishes, and follows changes, beside the scripts."""
        results, repeats = self.results, self.repeats
        with open_bench(_country(self.properties), storage=True) as bench:
            migration.create_tables(bench)
            for _ in range(repeats):
                migration.run_round(bench, results)
                files.large_files(bench, results, self.properties)
            results.add("downloads", bench.dsp("run", "downloads"))
            freshness.idle_downloads_ticks(bench, results)
            freshness.under_the_daemon(bench, results, repeats)
            freshness.scan_and_reconcile(bench, results, max(repeats, 3))
            bench.dsp("run", "downloads")
            files.whole_job(bench, results)

    def publication(self) -> None:
        towns = _country(self.properties).municipalities
        for _ in range(self.repeats):
            publication.run_round(Size(2, towns, self.properties, layers=False), self.results)

    def catalogue(self) -> None:
        size = _country(self.properties)
        for _ in range(self.repeats):
            catalogue.whole_job(size, self.results, "job without catalogue", is_on=False)
            catalogue.whole_job(size, self.results, "job with catalogue", is_on=True)

    def statistics(self) -> None:
        # Each municipality has as many properties as the average one in Brazil.
        towns = max(_STATES, self.properties // 1400)
        with open_bench(Size(_STATES, towns, self.properties, layers=False)) as bench:
            statistics.run_round(bench, self.results)

    def screening(self) -> None:
        # It needs DuckDB, which no other part loads into this process.
        from benchmarks import screening

        with open_bench(_country(self.properties, layers=False)) as bench:
            screening.run_round(bench, self.results)

    def piles(self) -> None:
        with open_bench(Size(1, 1, self.properties, layers=False)) as bench:
            statistics.piles(bench, self.results)

    def giant(self) -> None:
        with open_bench(Size(1, 1, self.properties, layers=False)) as bench:
            statistics.giant(bench, self.results, max(self.repeats, 5))

    def commands(self) -> None:
        with open_bench(Size(2, 8, self.properties), storage=True) as bench:
            freshness.reports(bench, self.results, max(self.repeats, 3))

    def everything(self) -> None:
        for at, rows in self._sizes.items():
            everything.whole_job(_country(rows, layers=False), self.results, f"everything {at}")

    def imports(self) -> None:
        with open_bench(Size(_STATES, _STATES, self.properties, layers=False)) as bench:
            imports.run_rounds(bench, self.results, self.properties, self.repeats)

    def exporter(self) -> None:
        with open_bench(Size(1, 1, 0)) as bench:
            for at, rows in self._sizes.items():
                inference.generate(bench, rows)
                for _ in range(self.repeats):
                    inference.run_round(bench, self.results, at, with_peer=at == "full")

    def state(self) -> None:
        for at, rows in self._sizes.items():
            with open_bench(Size(1, 20, rows, layers=False), storage=True) as bench:
                files.large_state(bench, self.results, rows, at)

    def municipality(self) -> None:
        rows = self.properties // 4 * 101 // 100
        with open_bench(Size(2, -(-rows // 200), rows, layers=False), storage=True) as bench:
            freshness.one_municipality(bench, self.results, self.repeats)

    def changes(self) -> None:
        with open_bench(_country(self.properties, layers=False), storage=True) as bench:
            changes.change_files(bench, self.results)


def main() -> None:
    names = [name for name in vars(Parts) if not name.startswith("_")]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--properties", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--only", nargs="*", choices=names, default=names, help="with no part, it only reports"
    )
    parser.add_argument("--results", type=Path, default=Path("benchmark-results.json"))
    options = parser.parse_args()
    results = Results(options.results)
    for name in options.only:
        properties = _FIXED_SIZES.get(name, options.properties)
        getattr(Parts(results, properties, options.repeats), name)()
        results.save(name, properties)
    print(report.table(results))


if __name__ == "__main__":
    main()
