"""`dsp demo`."""

import json
import os
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dsp_pipeline.cli.exporter import print_report
from dsp_pipeline.cli.history import print_history
from dsp_pipeline.cli.options import Port
from dsp_pipeline.cli.run import run_jobs
from dsp_pipeline.cli.screen import of_properties, print_answer
from dsp_pipeline.cli.terminal import Messages, print_table, say, working

if TYPE_CHECKING:
    from dsp_pipeline.config.settings import Settings

_FOREIGN = (
    "DSP_",
    "SPRING_",
    "DAGSTER_HOME",
    "PIPELINE_",
    "EXECUTION_JOBS_",
    "LAYER_SRS_",
    "CONVERTER_",
    "GEOSERVER_",
    "BATCH_",
    "KPIS_",
)
_KEPT = ("DSP_CACHE_DIR", "DSP_POSTGRES_BIN")


def demo(
    ui: Annotated[bool, typer.Option("--ui", help="Then serve Dagster, sensors on.")] = False,
    port: Port = 3000,
    output: Annotated[Path, typer.Option(help="Where to leave the files.")] = Path("dsp-demo"),
) -> None:
    """Run the whole job on an invented registry, with local PostGIS and S3 servers."""
    import psycopg

    from dsp_pipeline.config.exporter import load_exporter_settings
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.embedded import landscape, registry
    from dsp_pipeline.embedded.stack import Stack, scratch_folder
    from dsp_pipeline.orchestration.assets.health import health_address
    from dsp_pipeline.orchestration.runner import run_inference
    from dsp_pipeline.orchestration.server import prepare_home, serve_ui
    from dsp_pipeline.storage.bucket import Bucket

    # The demo must never reach an installation that this shell is set up for.
    for name in list(os.environ):
        if name.upper().startswith(_FOREIGN) and name not in _KEPT:
            del os.environ[name]
    say("Starting PostGIS and an S3 server on 127.0.0.1 ...")
    with (
        working(),
        scratch_folder() as folder,
        Stack(folder) as stack,
        psycopg.connect(stack.postgres.url("source"), autocommit=True) as source,
    ):
        environment = stack.environment() | registry.write_config(folder / "config")
        environment |= {
            f"PIPELINE_{it}": "true" for it in ("CHANGE_FILES", "STATISTICS", "CATALOGUE")
        }
        if ui:
            # So that the UI has the runs that follow.
            prepare_home(folder / "dagster")
            environment["DAGSTER_HOME"] = os.environ["DAGSTER_HOME"] = str(folder / "dagster")
        size = registry.DEMO_SIZE
        registry.generate(source, size)
        landscape.lay_out(source)
        registry.add_bad_rows(source)
        environment["DSP_CONFIG"] += f",{registry.add_references(source, folder / 'config')}"
        settings = load_settings(environment=environment)
        say(
            f"\n1. First load: {size.properties:,} properties in {size.municipalities} "
            "municipalities, and a few bad rows\n",
            "bold",
        )
        run_jobs(settings)
        edited_since = datetime.now(UTC)
        edits = ", ".join(f"{count} {kind}" for kind, count in registry.edit(source).items())
        registry.leave_embargo(source)
        say(f"2. Properties at the source: {edits}, 1 redrawn. Only those are touched\n", "bold")
        run_jobs(settings)
        _show_history(settings)
        assert settings.dsp.object_storage
        count = Bucket(settings.dsp.object_storage).download_all(output)
        say(f"The bucket's {count} files are copied to {output.resolve()}")
        _show_change_files(output)
        say("\n3. Model results: 1,000 change detections on 4 map sheets\n", "bold")
        registry.generate_inference(source, rows=1000, maps=4)
        environment |= {
            f"SPRING_DATASOURCE_{key}": environment[f"SPRING_DATASOURCE_SOURCE_{key}"]
            for key in ("URL", "USERNAME", "PASSWORD")
        }
        environment["CONVERTER_OUTPUT_BASE_DIR"] = str(output.resolve() / "inference")
        exporter = load_exporter_settings(environment=environment)
        run_inference(exporter, Messages(), "batch-252", [252])
        print_report(exporter, "batch-252")
        _show_redrawn(settings, edited_since)
        front_page = (output / "index.html").resolve().as_uri()
        say(f"\nTo see the registry's site, open this in a browser: {front_page}", "bold green")
        if ui:
            environment |= {"PIPELINE_MIN_EXPORT_INTERVAL_SECONDS": "0"}
            variables = folder / "env"
            variables.touch(0o600)
            variables.write_text(
                "".join(f"export {k}={shlex.quote(v)}\n" for k, v in environment.items())
            )
            say(f"To use other commands on this demo, run in another shell: . {variables}")
            say(f"The pipeline's health, at a glance, will be at {health_address(port)}")
            with suppress(KeyboardInterrupt):
                serve_ui({**os.environ, **environment}, port)


def _show_history(settings: "Settings") -> None:
    from dsp_pipeline.db.postgres import value
    from dsp_pipeline.db.sql import statement
    from dsp_pipeline.history.property import edits_of
    from dsp_pipeline.portal.databases import Databases
    from dsp_pipeline.portal.gate import migrated_geo_target

    with migrated_geo_target(Databases(settings)) as geo:
        id = value(geo, statement("history/select_last_reshaped"))
        say(f"Old versions are kept. `dsp history {id}` shows:")
        print_history([], edits_of(settings, geo, id), settings.kpis.area_unit_of_measurement)
    say("")


def _show_redrawn(settings: "Settings", since: datetime) -> None:
    from dsp_pipeline.screening import answers, redrawn

    say("\n4. Screening: who redrew their way out of an embargo or a protected area?\n", "bold")
    with answers.open_screening(settings) as geo:
        edits = list(redrawn.redrawn(settings, geo, since))
        say(f"`dsp screen --redrawn --since {since:%Y-%m-%d}` shows:")
        print_table(redrawn.COLUMNS, (list(edit.values()) for edit in edits))
        say(f"\n`dsp screen {edits[0]['id']}` shows it as it is now:")
        answer = of_properties(settings, geo, [edits[0]["id"]])
        print_answer(settings, geo, answer, as_csv=False, as_json=False)


def _show_change_files(bucket: Path) -> None:
    def properties(listing: Path) -> list[dict[str, Any]]:
        files = json.loads(listing.read_text(encoding="utf-8"))["files"]
        return [f for f in files if (f["theme"], f["format"]) == ("area_of_interest", "csv")]

    for full in (file for file in properties(bucket / "manifest.json") if file["level"] == 2):
        for change in properties(bucket / "changes" / full["territory_id"] / "index.json"):
            say(
                f"To catch up with {full['territory_name']}, a consumer fetches a change file of "
                f"{change['bytes'] / 1000:,.1f} kB. "
                f"The full file has {full['bytes'] / 1000:,.0f} kB."
            )
