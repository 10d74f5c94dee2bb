"""Puts the code location together. Loading it needs no database and no secret."""

from contextlib import suppress

import dagster as dg

from dsp_pipeline.config.settings import Pipeline, Settings, load_settings
from dsp_pipeline.config.themes import load_themes
from dsp_pipeline.downloads.offers import known_formats
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.selection import selected_layers
from dsp_pipeline.migration.table import LEVELS, PROPERTIES
from dsp_pipeline.orchestration import jobs, sensors
from dsp_pipeline.orchestration.checks import asset_checks
from dsp_pipeline.orchestration.download_assets import download_assets
from dsp_pipeline.orchestration.migration_assets import derived_assets, table_asset
from dsp_pipeline.orchestration.resources import pipeline_resource
from dsp_pipeline.services.progress import Progress


def build_definitions(
    settings: Settings | None = None, terminal: Progress | None = None
) -> dg.Definitions:
    """With no settings, or broken ones, it still loads; runs and ticks then say what is wrong."""
    resource = pipeline_resource(settings, terminal)
    layers, formats, options = [], ["csv", "gpkg"], Pipeline()
    with suppress(ConfigError):
        settings = settings or load_settings()
        layers, options = [layer.name for layer in selected_layers(settings)], settings.pipeline
        themes = load_themes(settings.themes_file)
        formats = sorted({name for theme in themes for name in known_formats(theme)}) or formats
    tables = [PROPERTIES, *layers]
    return dg.Definitions(
        assets=[
            *map(table_asset, [*LEVELS, *tables]),
            *derived_assets(tables),
            download_assets(formats),
        ],
        asset_checks=asset_checks(),
        jobs=[jobs.migration, jobs.reconciliation, jobs.downloads],
        sensors=[
            sensors.source_changed(layers, options.sensor_interval_seconds),
            sensors.downloads_pending(options.sensor_interval_seconds),
        ],
        schedules=[sensors.daily_reconciliation(options.reconciliation_cron)],
        resources={"pipeline": resource},
        # One process, so that one lock covers a whole cycle.
        executor=dg.in_process_executor,
    )
