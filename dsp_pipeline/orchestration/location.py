"""Puts the code location together. Loading it needs no database and no secret."""

from typing import Any

import dagster as dg

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.imports.run_records import entries_by_name
from dsp_pipeline.orchestration import jobs
from dsp_pipeline.orchestration.assets.downloads import describe_outputs, download_assets
from dsp_pipeline.orchestration.assets.geoserver import geoserver_layers
from dsp_pipeline.orchestration.assets.health import health_asset, health_checks
from dsp_pipeline.orchestration.assets.imports import import_asset
from dsp_pipeline.orchestration.assets.inference import inference_assets, unused_steps
from dsp_pipeline.orchestration.assets.listings import listing_assets
from dsp_pipeline.orchestration.assets.migration import migration_assets
from dsp_pipeline.orchestration.assets.servers import after_their_servers, external_assets
from dsp_pipeline.orchestration.assets.statistics import statistics_assets
from dsp_pipeline.orchestration.checks import asset_checks
from dsp_pipeline.orchestration.installation import Installation, read_installation
from dsp_pipeline.orchestration.resources import export_resource, pipeline_resource
from dsp_pipeline.orchestration.sensors import pending_work, timetable, upkeep
from dsp_pipeline.orchestration.sensors.downloads import downloads_pending
from dsp_pipeline.orchestration.sensors.failed_runs import failed_runs
from dsp_pipeline.orchestration.sensors.heartbeat import vanished_runs
from dsp_pipeline.orchestration.sensors.servers import servers_answer
from dsp_pipeline.orchestration.sensors.statistics import statistics_pending
from dsp_pipeline.orchestration.withdrawal import confirm_restore, withdrawal
from dsp_pipeline.runtime.progress import Progress

_BY_STATE = ("migration", "reconciliation", "downloads", "statistics")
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
    results: dict[str, object] | None = None,
) -> dg.Definitions:
    """Builds the definitions.

    With no settings, or broken ones, they hold an asset that says what to do.
    """
    installation = read_installation(settings, exporter)
    shared: dict[str, Any] = {
        "resources": {
            "pipeline": pipeline_resource(settings, terminal, {} if results is None else results),
            "export": export_resource(exporter, terminal),
        },
        # One process, so that one lock covers a whole cycle.
        "executor": dg.in_process_executor,
    }
    by_job = _assets_by_job(installation)
    off = installation.jobs_off
    external, health = _external_assets(installation)
    by_name = {job.name: job for job in jobs.ASSET_JOBS}
    if by_job["imports"]:
        by_name[jobs.imports.name] = jobs.imports
    if off:
        # A job that is not in use can still be launched, though its assets are not shown as due.
        everything = dg.Definitions(
            [asset for assets in by_job.values() for asset in assets],
            jobs=[by_name[name] for name in off],
            **shared,
        )
        by_name |= {name: everything.resolve_job_def(name) for name in off}
    return dg.Definitions(
        assets=[
            *_guidance(installation),
            *external,
            *(asset for job, assets in by_job.items() if job not in off for asset in assets),
            *_unused_assets(installation, by_job),
        ],
        asset_checks=health,
        jobs=[*by_name.values(), withdrawal, confirm_restore],
        sensors=_sensors(installation, by_name),
        schedules=_schedules(installation, by_name),
        **shared,
    )


def _assets_by_job(installation: Installation) -> dict[str, list[dg.AssetsDefinition]]:
    """Returns each job's assets. The reconciliation's assets are among the migration's."""
    settings = installation.settings
    is_daily = bool(settings and settings.dsp.migration.repeats and _reconciles_daily(settings))
    by_job = {
        "imports": [import_asset(name, it.table) for name, it in entries_by_name(settings).items()],
        "migration": [
            *migration_assets(installation.layers, installation.steps_off, is_daily),
            *asset_checks(),
        ],
        "downloads": [download_assets(describe_outputs(settings, installation.formats))],
        "statistics": [statistics_assets(bool(settings and settings.pipeline.screens))],
        "geoserver_publish": [geoserver_layers],
        "inference_export": inference_assets(unused_steps(installation.exporter)),
    }
    if settings:
        for job in "migration", "downloads", "geoserver_publish":
            by_job[job] = after_their_servers(settings, by_job[job])
    return by_job


def _external_assets(
    installation: Installation,
) -> tuple[list[dg.AssetSpec], list[dg.AssetsDefinition]]:
    """Returns the assets that no job makes, and their checks."""
    if not installation.is_migrating:
        return [], []
    settings, tables = installation.settings, installation.tables
    servers = external_assets(settings, tables)
    pages = [health_asset(servers), *listing_assets()] if settings else []
    return [*servers, *pages], [health_checks(settings, servers, tables)]


def _reconciles_daily(settings: Settings) -> bool:
    return settings.pipeline.reconciliation_cron.split()[-3:] == ["*"] * 3


def _guidance(installation: Installation) -> list[dg.AssetSpec]:
    if not installation.problem:
        return []
    text = _GUIDANCE.format(problem=installation.problem.replace("```", ""))
    return [dg.AssetSpec("settings_needed", description=text, group_name="start_here")]


def _unused_assets(
    installation: Installation, by_job: dict[str, list[dg.AssetsDefinition]]
) -> list[dg.AssetSpec]:
    """Returns the assets that are off.

    They keep their names, but Dagster has nothing to run for them, and gives them no colour.
    """
    remedies = {
        dg.AssetKey(name): "Turn its job on in execution-jobs" for name in installation.steps_off
    }
    remedies |= {
        dg.AssetKey(f"inference_{n}"): it for n, it in unused_steps(installation.exporter).items()
    }
    for job, remedy in installation.jobs_off.items():
        remedies |= {key: remedy for asset in by_job.get(job, ()) for key in asset.keys}
    return [
        dg.AssetSpec(
            key,
            description=f"Not in use. {remedy}, and reload the code location.",
            group_name="not_in_use",
        )
        for key, remedy in remedies.items()
    ]


def _sensors(installation: Installation, by_name: dict[str, Any]) -> list[dg.SensorDefinition]:
    shared = installation.settings or installation.exporter
    options = shared.pipeline
    times = shared.dsp
    is_set = installation.settings is not None
    interval, is_exporting = (
        options.sensor_interval_seconds,
        installation.exporter.converter.sensor.enabled,
    )
    is_watching = installation.is_migrating and not times.migration.execution_mode
    is_publishing = installation.is_migrating and not times.geo_file_generation.mode
    by_state = {name: by_name[name] for name in _BY_STATE}
    return [
        pending_work.source_changed(
            by_name["migration"], list(installation.tables), interval, is_watching
        ),
        downloads_pending(by_name["downloads"], interval, is_publishing),
        pending_work.layers_changed(
            by_name["geoserver_publish"], interval, shared.geoserver.portal.enabled
        ),
        statistics_pending(by_name["statistics"], interval, is_set and options.statistics),
        pending_work.batches_settled(by_name["inference_export"], interval, is_exporting),
        *timetable.single_runs(by_name, times, interval),
        servers_answer(installation.tables, interval, is_set),
        failed_runs(by_state, interval, is_set and times.migration.repeats),
        vanished_runs([*by_name, withdrawal.name], options.heartbeat_timeout_seconds),
        upkeep.failure_webhook(options),
    ]


def _schedules(installation: Installation, by_name: dict[str, Any]) -> list[dg.ScheduleDefinition]:
    shared = installation.settings or installation.exporter
    cron = shared.pipeline.reconciliation_cron
    return [
        *timetable.schedules(by_name, shared.dsp, cron, installation.is_migrating),
        *timetable.import_schedules(by_name, installation.settings),
        upkeep.purge_history(shared.pipeline),
    ]
