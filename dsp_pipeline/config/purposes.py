"""An installation may migrate, export model results, or do both."""

import os

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.settings_files import read_settings


def configured_work(config: str | None) -> tuple[bool, bool]:
    """Tells whether the installation migrates, and whether it exports.

    With no settings at all, it migrates.
    """
    pipeline = read_settings(Settings, config, os.environ).tree
    exporter = read_settings(ExporterSettings, config, os.environ, default_profile="prod").tree
    exporting = "converter" in exporter or "datasource" in exporter.get("spring", {})
    return not exporting or "batch" in pipeline or bool(pipeline.get("spring")), exporting
