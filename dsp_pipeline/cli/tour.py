"""The demo's script."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import psycopg

from dsp_pipeline.cli.exporting import run_export
from dsp_pipeline.cli.jobs import run_jobs
from dsp_pipeline.cli.terminal import say
from dsp_pipeline.config.exporter import load_exporter_settings
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.embedded import registry
from dsp_pipeline.embedded.stack import Stack, scratch_folder
from dsp_pipeline.inference.results import Request
from dsp_pipeline.orchestration.server import serve_ui
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.storage import Bucket

_FOREIGN = (
    *("DSP_", "SPRING_", "DAGSTER_HOME", "PIPELINE_", "EXECUTION_JOBS_", "LAYER_SRS_"),
    *("CONVERTER_", "GEOSERVER_", "BATCH_", "KPIS_"),
)
_KEPT = ("DSP_CACHE_DIR", "DSP_POSTGRES_BIN")


def give_tour(output: Path, ui_port: int | None) -> None:
    # The demo must never reach an installation that this shell is set up for.
    for name in list(os.environ):
        if name.upper().startswith(_FOREIGN) and name not in _KEPT:
            del os.environ[name]
    say("Starting PostGIS and an S3 server on 127.0.0.1 ...")
    with (
        explained(),
        scratch_folder() as folder,
        Stack(folder) as stack,
        psycopg.connect(stack.postgres.url("source"), autocommit=True) as source,
    ):
        environment = stack.environment() | registry.write_config(folder / "config")
        settings = load_settings(environment=environment)
        size = registry.DEMO_SIZE
        registry.generate(source, size)
        registry.add_bad_rows(source)
        say(
            f"\n1. First load: {size.properties:,} properties in {size.municipalities} "
            "municipalities, and a few bad rows\n",
            "bold",
        )
        run_jobs(settings)
        edits = ", ".join(f"{count} {kind}" for kind, count in registry.edit(source).items())
        say(f"2. Properties at the source: {edits}. Only those are touched\n", "bold")
        run_jobs(settings)
        count = _save_files(settings, output)
        say(f"The bucket's {count} files are copied to {output.resolve()}")
        say("\n3. Model results: 1,000 change detections on 4 map sheets\n", "bold")
        registry.generate_inference(source, rows=1000, maps=4)
        environment |= {
            f"SPRING_DATASOURCE_{key}": environment[f"SPRING_DATASOURCE_SOURCE_{key}"]
            for key in ("URL", "USERNAME", "PASSWORD")
        }
        environment["CONVERTER_OUTPUT_BASE_DIR"] = str(output.resolve() / "inference")
        run_export(load_exporter_settings(environment=environment), Request("batch-252", (252,)))
        if ui_port:
            environment |= {"PIPELINE_MIN_EXPORT_INTERVAL_SECONDS": "0"}
            variables = folder / "env"
            variables.touch(0o600)
            variables.write_text(
                "".join(f"export {k}={shlex.quote(v)}\n" for k, v in environment.items())
            )
            say(f"To use other commands on this demo, run in another shell: . {variables}")
            with suppress(KeyboardInterrupt):
                serve_ui(
                    {**os.environ, **environment, "DAGSTER_HOME": str(folder / "dagster")}, ui_port
                )


def _save_files(settings: Settings, folder: Path) -> int:
    assert settings.dsp.object_storage
    bucket = Bucket(settings.dsp.object_storage)
    keys = [key for key, _ in bucket.list("")]
    for key in keys:
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        with (folder / key).open("wb") as file:
            bucket.download(key, file)
    return len(keys)
