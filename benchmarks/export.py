"""One state's export in each format: time and peak memory.

python -m benchmarks.export [--properties N]
"""

import argparse
import json
from pathlib import Path

from benchmarks.bench import DSP, measure, open_bench
from dsp_pipeline.embedded.registry import Size

FORMATS = ["csv", "gpkg", "shp", "geojson", "parquet"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--properties", type=int, default=1_000_000)
    parser.add_argument("--each", action="store_true", help="also measure each format alone")
    options = parser.parse_args()
    with open_bench(Size(1, 20, options.properties, layers=False), storage=True) as bench:
        cost = measure(bench.environment, [*DSP, "run", "migration"])
        print(f"{'migration':10} {cost.seconds:6.1f} s  {cost.peak_mb:4.0f} MB", flush=True)
        themes_file = Path(bench.environment["DSP_DOWNLOAD_THEMES_FILE"])
        catalogue = json.loads(themes_file.read_text())
        for formats in [FORMATS, *([[name] for name in FORMATS] if options.each else [])]:
            catalogue["themes"][0]["formats"] = formats
            themes_file.write_text(json.dumps(catalogue))
            bench.query("TARGET", "TRUNCATE dsp_pipeline.published_file")
            cost = measure(bench.environment, [*DSP, "run", "downloads"])
            files = bench.query(
                "TARGET",
                "SELECT format, rows, bytes FROM dsp_pipeline.published_file WHERE level = 2",
            )
            if sorted((f, rows) for f, rows, _ in files) != [
                (f, options.properties) for f in sorted(formats)
            ]:
                raise SystemExit(f"The state's files are incomplete: {files}")
            sizes = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, _, size in sorted(files))
            label = formats[0] if len(formats) == 1 else "all five"
            print(
                f"{label:10} {cost.seconds:6.1f} s  {cost.peak_mb:4.0f} MB  ({sizes})", flush=True
            )


if __name__ == "__main__":
    main()
