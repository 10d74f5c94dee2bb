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


Port = Annotated[int, typer.Option(help="The UI's port, on 127.0.0.1.")]


def run(
    job: Annotated[
        Job | None, typer.Argument(help="Default: migration, then downloads if storage is set.")
    ] = None,
    partition: Annotated[
        str, typer.Option(metavar="KEY", help="A level 2 id: make that state right.")
    ] = "all",
    confirm_deletes: Annotated[
        bool, typer.Option("--confirm-deletes", help="Delete even more than the safety limits.")
    ] = False,
    config: Config = None,
) -> None:
    """Run a job to its end, with no daemon. Creates missing tables."""
    from dsp_pipeline.cli.jobs import run_jobs
    from dsp_pipeline.config.settings import load_settings

    run_jobs(load_settings(config), job and job.value, partition, confirm_deletes)


def serve(config: Config = None, port: Port = 3000) -> None:
    """Serve Dagster's UI, with the sensors and the daily reconciliation on."""
    from platformdirs import user_data_path

    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.orchestration.server import serve_ui

    load_settings(config)
    home = user_data_path("dsp-pipeline") / "dagster"
    environment = {"DAGSTER_HOME": str(home), **os.environ} | (
        {"DSP_CONFIG": config} if config else {}
    )
    serve_ui(environment, port)
