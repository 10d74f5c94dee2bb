"""`dsp serve`."""

import os

from platformdirs import user_data_path

from dsp_pipeline.cli.options import Config, Port
from dsp_pipeline.cli.terminal import err, say
from dsp_pipeline.errors import ConfigError


def serve(config: Config = None, port: Port = 3000) -> None:
    """Serve Dagster's UI, with the sensors and the daily reconciliation on."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.orchestration.assets.health import health_address
    from dsp_pipeline.orchestration.server import serve_ui

    try:
        load_settings(config)
    except ConfigError as error:
        # The exporter may still be set up, and the UI explains the rest.
        say(f"Warning: {error}", "yellow", err)
    home = user_data_path("dsp-pipeline") / "dagster"
    environment = {"DAGSTER_HOME": str(home), **os.environ}
    if config:
        environment["DSP_CONFIG"] = config
    say(f"The pipeline's health, at a glance, will be at {health_address(port)}")
    serve_ui(environment, port)
