"""Puts the code location together. Loading it needs no database and no secret."""

from contextlib import suppress

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings, load_exporter_settings
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.config.themes import load_themes
from dsp_pipeline.downloads.offers import known_formats
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.selection import selected_layers
from dsp_pipeline.migration.table import LEVELS, PROPERTIES
from dsp_pipeline.orchestration import jobs, schedules, sensors, upkeep
from dsp_pipeline.orchestration.checks import asset_checks
from dsp_pipeline.orchestration.download_assets import download_assets
from dsp_pipeline.orchestration.heartbeat import vanished_runs
from dsp_pipeline.orchestration.inference_assets import INFERENCE_ASSETS
from dsp_pipeline.orchestration.layer_assets import geoserver_layers
from dsp_pipeline.orchestration.migration_assets import derived_assets, table_asset
from dsp_pipeline.orchestration.resources import export_resource, pipeline_resource
from dsp_pipeline.services.progress import Progress

_JOBS = [
    *(jobs.migration, jobs.reconciliation, jobs.downloads),
    *(jobs.geoserver_publish, jobs.inference_export),
]
_GUIDANCE = """**The migration has no usable settings**, so its runs and sensors can only say so.

```
{problem}
```

1. Try it first with `dsp demo --ui`, or draft settings for your database with `dsp init`.
2. Start Dagster in the folder of `application.yaml`, or name that file in `DSP_CONFIG`.
3. Run `dsp check`, and reload this code location."""


def build_definitions(
    settings: Settings | None = None,
    terminal: Progress | None = None,
    exporter: ExporterSettings | None = None,
) -> dg.Definitions:
    """With no settings, or broken ones, it still loads, with an asset that says what to do."""
    resources = {
        "pipeline": pipeline_resource(settings, terminal),
        "export": export_resource(exporter, terminal),
    }
    layers, formats, guidance = [], ["csv", "gpkg"], []
    if not (settings or exporter):
        with suppress(ConfigError):
            exporter = load_exporter_settings(with_database=False)
    exporter = exporter or ExporterSettings()
    try:
        settings = settings or load_settings()
        layers = [layer.name for layer in selected_layers(settings)]
        if settings.publishes_downloads:
            themes = load_themes(settings.themes_file)
            formats = sorted({name for theme in themes for name in known_formats(theme)}) or formats
    except ConfigError as error:
        text = _GUIDANCE.format(problem=str(error).replace("```", ""))
        guidance = [dg.AssetSpec("settings_needed", description=text, group_name="start_here")]
    # An installation that only exports model results has no migration settings.
    shared = settings or exporter
    options, times, tables = shared.pipeline, shared.dsp, [PROPERTIES, *layers]
    interval = options.sensor_interval_seconds
    return dg.Definitions(
        assets=[
            *guidance,
            *map(table_asset, [*LEVELS, *tables]),
            *derived_assets(tables),
            download_assets(formats),
            geoserver_layers,
            *INFERENCE_ASSETS,
        ],
        asset_checks=asset_checks(),
        jobs=_JOBS,
        sensors=[
            sensors.source_changed(layers, interval, not times.migration.execution_mode),
            sensors.downloads_pending(interval, not times.geo_file_generation.mode),
            sensors.layers_changed(interval, shared.geoserver.portal.enabled),
            sensors.batches_settled(interval, exporter.converter.sensor.enabled),
            *schedules.single_runs(times, interval),
            vanished_runs([job.name for job in _JOBS], options.heartbeat_timeout_seconds),
            upkeep.failure_webhook(options),
        ],
        schedules=[
            *schedules.schedules(times, options.reconciliation_cron),
            upkeep.purge_history(options),
        ],
        resources=resources,
        # One process, so that one lock covers a whole cycle.
        executor=dg.in_process_executor,
    )
