"""`dsp run`."""

import time
from dataclasses import astuple
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from dsp_pipeline.cli.exporter import print_report
from dsp_pipeline.cli.import_ import print_imported
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import err, print_table, say, showing_progress, working
from dsp_pipeline.errors import ConfigError, DeleteGuardError, PipelineError, counted

if TYPE_CHECKING:
    from dsp_pipeline.config.settings import Settings
    from dsp_pipeline.publishing.report import Exported


class Job(StrEnum):
    migration = "migration"
    downloads = "downloads"
    reconciliation = "reconciliation"
    geoserver_publish = "geoserver_publish"
    inference_export = "inference_export"
    statistics = "statistics"
    imports = "imports"


def run(
    job: Annotated[
        Job | None,
        typer.Argument(
            help="Default: imports, migration, downloads and statistics, as far as set."
        ),
    ] = None,
    partition: Annotated[
        str,
        typer.Option(
            metavar="KEY", help="A level 2 id or name: make that state right. Or an inference id."
        ),
    ] = "all",
    confirm_deletes: Annotated[
        bool, typer.Option("--confirm-deletes", help="Delete even more than the safety limits.")
    ] = False,
    confirm_changes: Annotated[
        bool,
        typer.Option(
            "--confirm-changes", help="Change or reject even more rows than the safety limits."
        ),
    ] = False,
    confirm_restore: Annotated[
        bool,
        typer.Option(
            "--confirm-restore", help="Go on although a restore has lost some withdrawals."
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would do, and write nothing.")
    ] = False,
    as_json: Json = False,
    deep: Annotated[
        bool,
        typer.Option("--deep", help="Read every download back, and every import's source whole."),
    ] = False,
    batch_id: Annotated[
        list[int] | None, typer.Option(metavar="N", help="For inference_export; may be repeated.")
    ] = None,
    config: Config = None,
) -> None:
    """Run a job to its end, with no daemon. Creates missing tables."""
    from dsp_pipeline.config.settings import load_settings

    if deep and job not in (None, Job.downloads, Job.imports):
        raise typer.BadParameter("--deep is for the jobs downloads and imports")
    if confirm_restore and dry_run:
        raise typer.BadParameter("--confirm-restore is not for --dry-run")
    if as_json and not dry_run:
        raise typer.BadParameter("--json is for --dry-run")
    if dry_run and (deep or job not in (None, Job.migration, Job.reconciliation, Job.downloads)):
        raise typer.BadParameter(
            "--dry-run is for migration, reconciliation and downloads, without --deep"
        )
    if job == Job.inference_export:
        _run_inference(config, None if partition == "all" else partition, batch_id or [])
    elif batch_id:
        raise typer.BadParameter("--batch-id is for the job inference_export")
    elif dry_run:
        settings = load_settings(config)
        _forecast(settings, job and job.value, partition, confirm_deletes, confirm_changes, as_json)
    else:
        settings = load_settings(config)
        if confirm_restore:
            _confirm_restore(settings)
        run_jobs(settings, job and job.value, partition, confirm_deletes, deep, confirm_changes)


def _confirm_restore(settings: "Settings") -> None:
    from dsp_pipeline.portal import gate
    from dsp_pipeline.portal.databases import Databases

    with showing_progress() as progress, working(progress):
        gate.confirm_restore(Databases(settings, progress))


def run_jobs(
    settings: "Settings",
    job: str | None = None,
    partition: str = "all",
    confirm_deletes: bool = False,
    deep: bool = False,
    confirm_changes: bool = False,
) -> None:
    from dsp_pipeline.config.themes import load_themes
    from dsp_pipeline.orchestration.runner import run_job

    names = [job or "migration"]
    if job is None and settings.publishes_downloads:
        names.append("downloads")
    # A reconciliation asks the statistics to check themselves.
    if settings.pipeline.statistics and job in (None, "reconciliation"):
        names.append("statistics")
    if "downloads" in names:
        if not settings.execution_jobs.geo_file_generation_job:
            raise ConfigError("execution-jobs.geo-file-generation-job: is false. Set it to true.")
        if settings.publishes_downloads:
            # A broken themes file should not wait for the end of a long migration to be named.
            load_themes(settings.themes_file)
    if job == "imports" and not settings.pipeline.imports:
        raise ConfigError("pipeline.imports: has no entries. Add one, or use `dsp import`.")
    # What the source already has is published even if an import fails.
    failed = _run_imports(settings, confirm_deletes, deep) if job in (None, "imports") else []
    for name in (name for name in names if name != "imports"):
        started = time.monotonic()
        with showing_progress() as progress:
            results = run_job(
                name, settings, progress, partition, confirm_deletes, deep, confirm_changes
            )
        say(
            f"{name.capitalize().replace('_', ' ')}: done in {time.monotonic() - started:.1f} s",
            "bold green",
        )
        _summarise(results, settings.kpis.area_unit_of_measurement)
    if failed:
        raise PipelineError(f"These imports failed, as said above: {', '.join(failed)}.")
    if "migration" in names and partition == "all":
        _fail_if_deletes_are_held(settings)


def _fail_if_deletes_are_held(settings: "Settings") -> None:
    """Raises if the delete guard holds back deletes.

    The rest has been published, but the portal still shows rows that the source has lost.
    """
    from dsp_pipeline.migration.reconcile.delete_guard import why_held
    from dsp_pipeline.portal.databases import Databases

    if settings.watches_undated_changes:
        with Databases(settings).targets() as (_, dsp):
            if why := why_held(dsp):
                raise DeleteGuardError(f"The run has done everything but its deletes. {why}")


def _run_imports(settings: "Settings", confirm_deletes: bool, deep: bool) -> list[str]:
    """Runs the imports, and returns the tables of those that failed."""
    from dsp_pipeline.imports.run_records import entries_by_name
    from dsp_pipeline.orchestration.runner import run_import

    started = time.monotonic()
    done = []
    failed = []
    for name, entry in entries_by_name(settings).items():
        try:
            with showing_progress() as progress:
                done += run_import(name, settings, progress, confirm_deletes, deep)
        except PipelineError as error:
            say(f"Error: {error}", "red", err)
            failed.append(entry.table)
    if done:
        say(f"Imports: done in {time.monotonic() - started:.1f} s", "bold green")
        print_imported(done)
        say("")
    return failed


def _forecast(
    settings: "Settings",
    job: str | None,
    partition: str,
    confirm_deletes: bool,
    confirm_changes: bool,
    as_json: bool,
) -> None:
    from dsp_pipeline.cli.dry_run import print_forecast
    from dsp_pipeline.dry_run.forecast import forecast_run
    from dsp_pipeline.migration.steps import RunOptions

    options = RunOptions(confirm_deletes=confirm_deletes, confirm_changes=confirm_changes)
    with showing_progress() as progress, working(progress):
        forecast = forecast_run(settings, progress, job, partition, options)
    if job is None:
        forecast.skipped_imports = [entry.table for entry in settings.pipeline.imports]
    print_forecast(forecast, as_json)


def _run_inference(config: str | None, id: str | None, batch_ids: list[int]) -> None:
    from dsp_pipeline.config.exporter import load_exporter_settings
    from dsp_pipeline.orchestration.runner import run_inference

    settings = load_exporter_settings(config)
    if not (id := id or settings.converter.inference_id):
        raise ConfigError("--partition: is required. Give the inference id, as --partition NAME.")
    with showing_progress() as progress:
        id = run_inference(settings, progress, id, batch_ids)
    print_report(settings, id)


def _summarise_objects(exported: "Exported") -> None:
    others = [name for name in exported.counts if name not in exported.formats]
    rows = ([name, *astuple(exported.counts[name])] for name in [*exported.formats, *others])
    print_table(("files", "uploaded", "unchanged", "removed", "bytes"), rows)


def _summarise(results: dict[str, object], unit: str) -> None:
    from dsp_pipeline.geoserver.portal_layers import PublishedLayers
    from dsp_pipeline.migration.journal_readers import ReaderResult
    from dsp_pipeline.migration.reconcile.scan import Swept
    from dsp_pipeline.migration.steps import Loaded, Reconciled
    from dsp_pipeline.publishing.report import Exported
    from dsp_pipeline.statistics.update import Computed

    if tables := {name: it for name, it in results.items() if isinstance(it, Loaded)}:
        headers = ("table", "read", "new", "edited", "set aside", "suspect", "watermark (UTC)")
        print_table(headers, ([name, *astuple(it)[:6]] for name, it in tables.items()))
        if any(it.rejects or it.suspects for it in tables.values()):
            say("`dsp rejects` lists the rows set aside and the suspect ones.")
    for result in results.values():
        match result:
            case Exported():
                _summarise_objects(result)
            case Reconciled(repaired, deleted, measures):
                say(
                    f"Repaired {sum(repaired.values()):,} rows and the KPIs of {measures:,} "
                    f"properties; deleted {sum(deleted.values()):,} rows."
                )
            case Swept(deleted_rows, undated_rows):
                say(f"Deleted {counted(deleted_rows, 'row')}.")
                if undated_rows:
                    say(f"Copied {counted(undated_rows, 'row')} that had changed with no new date.")
            case PublishedLayers(new, old, same):
                say(f"Layers: {len(new)} created, {len(old)} refreshed, {len(same)} unchanged.")
            case Computed(properties, mended, uploaded, by_state, _, screening):
                country = by_state[None]
                computed = f"Computed {counted(properties, 'property', 'properties')}"
                if mended:
                    computed += f", and repaired {counted(mended, 'row')}"
                say(f"{computed}; uploaded {counted(uploaded, 'file')}.")
                say(
                    f"The properties sum to {country['summed_area']:,.0f} {unit}, and cover "
                    f"{country['net_area']:,.0f} {unit}. `dsp stats` has the details."
                )
                if screened := screening.get(None):
                    rows = (
                        [name, it["properties"], it["unknown"]] for name, it in screened.items()
                    )
                    print_table(("reference or rule", "properties", "unknown"), rows)
            case ReaderResult():
                say(result.summary())
    say("")
