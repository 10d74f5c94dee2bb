"""`dsp run` and `dsp serve`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from dsp_pipeline.cli.options import Config


class Job(StrEnum):
    migration = "migration"
    downloads = "downloads"
    reconciliation = "reconciliation"
    geoserver_publish = "geoserver_publish"
    inference_export = "inference_export"


Port = Annotated[int, typer.Option(help="The UI's port, on 127.0.0.1.")]


def run(
    job: Annotated[
        Job | None, typer.Argument(help="Default: migration, then downloads if storage is set.")
    ] = None,
    partition: Annotated[
        str,
        typer.Option(
            metavar="KEY", help="A level 2 id: make that state right. Or an inference id."
        ),
    ] = "all",
    confirm_deletes: Annotated[
        bool, typer.Option("--confirm-deletes", help="Delete even more than the safety limits.")
    ] = False,
    batch_id: Annotated[
        list[int] | None, typer.Option(metavar="N", help="For inference_export; may be repeated.")
    ] = None,
    config: Config = None,
) -> None:
    """Run a job to its end, with no daemon. Creates missing tables."""
    from dsp_pipeline.cli.jobs import run_inference_job, run_jobs
    from dsp_pipeline.config.settings import load_settings

    if job == Job.inference_export:
        run_inference_job(config, None if partition == "all" else partition, batch_id or [])
    elif batch_id:
        raise typer.BadParameter("--batch-id is for the job inference_export")
    else:
        run_jobs(load_settings(config), job and job.value, partition, confirm_deletes)


def serve(config: Config = None, port: Port = 3000) -> None:
    """Serve Dagster's UI, with the sensors and the daily reconciliation on."""
    from platformdirs import user_data_path

    from dsp_pipeline.cli.terminal import err, say
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.errors import ConfigError
    from dsp_pipeline.orchestration.server import serve_ui

    try:
        load_settings(config)
    except ConfigError as error:
        # The exporter may still be set up, and the UI explains the rest.
        say(f"Warning: {error}", "yellow", err)
    home = user_data_path("dsp-pipeline") / "dagster"
    environment = {"DAGSTER_HOME": str(home), **os.environ} | (
        {"DSP_CONFIG": config} if config else {}
    )
    serve_ui(environment, port)
