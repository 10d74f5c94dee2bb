"""The whole configuration, and where it is looked for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from dsp_pipeline.config.base import Block, Text, describe
from dsp_pipeline.config.connections import Datasources, ObjectStorage
from dsp_pipeline.config.geoserver import GeoServerSettings
from dsp_pipeline.config.imports import ImportEntry
from dsp_pipeline.config.publisher import PublisherBlock
from dsp_pipeline.config.screening import ReferenceSettings, Rule
from dsp_pipeline.config.settings_files import read_settings
from dsp_pipeline.config.tables import Batch, Kpis, figure_column, layer_table
from dsp_pipeline.config.timetable import Cron, DownloadTimes, MigrationTimes
from dsp_pipeline.errors import ConfigError

Percent = Annotated[float, Field(ge=0, le=100)]
#: This is a thousand years. A date can still be counted back by that much.
_NO_LIMIT_DAYS = 365_000
#: The screening's results have these columns whatever the settings are.
_SCREENING_COLUMNS = ("id", "found", "area", "territory_level_3_id", "geom", "notice", "features")
_THEMES_FILE = "config/downloads/downloadThemesConfig.json"
_JAVA_THEMES_FILE = Path("/config/downloadThemesConfig.json")


class Spring(Block):
    ignored = (
        "application",
        "autoconfigure",
        "batch",
        "config",
        "jackson",
        "jpa",
        "main",
        "output",
        "profiles",
        "sql",
        "task",
        "threads",
        "flyway",
        "liquibase",
        "jmx",
    )

    datasource: Datasources


class ExecutionJobs(Block):
    admin_unit_level_1_geoserver_job: bool = True
    admin_unit_level_2_geoserver_job: bool = False
    admin_unit_level_3_geoserver_job: bool = False
    area_of_interest_geoserver_job: bool = False
    layer_jobs: bool = False
    kpi_job: bool = False
    reconciliation_jobs: bool = False
    geo_file_generation_job: bool = True


class Download(Block):
    themes_file: Text | None = None


class Dsp(Block):
    object_storage: ObjectStorage | None = None
    #: The Java jobs' key is `download.themes-file`. DSP_DOWNLOAD_THEMES_FILE sets both.
    download_themes_file: Text | None = None
    download: Download = Download()
    migration: MigrationTimes = MigrationTimes()
    geo_file_generation: DownloadTimes = DownloadTimes()
    first_data_load_marker: Path = Path("/dsp-batch-markers/first_data_load.ready")

    @field_validator("object_storage")
    @classmethod
    def _blank_is_off(cls, storage: ObjectStorage | None) -> ObjectStorage | None:
        return None if storage and storage.is_blank else storage


class GeoFileGeneration(Block):
    ignored = ("chunk-size",)

    orphan_cleanup_enabled: bool = True
    staging_dir: Path | None = None


class PipelineSettings(Block):
    """Settings that the Java jobs do not have. docs/configuration.md explains each."""

    lookback_seconds: NonNegativeInt = 300
    chunk_rows: PositiveInt = 50_000
    workers: Annotated[int, Field(ge=1, le=32)] = 2
    lock_wait_seconds: NonNegativeInt = 600
    network_timeout_seconds: PositiveInt = 120
    max_reject_percent: Percent = 5
    max_reject_rows: NonNegativeInt = 100
    max_delete_percent: Percent = 10
    max_delete_rows: NonNegativeInt = 100
    max_change_percent: Percent = 20
    journal_retention_days: PositiveInt = _NO_LIMIT_DAYS
    reconciliation_cron: Cron = "0 3 * * *"
    watch_undated_changes: bool = True
    key_check_seconds: PositiveInt = 900
    escape_csv_formulas: bool = True
    statistics: bool = False
    statistics_filter: Text | None = None
    statistics_filter_label: Text | None = None
    min_overlap_square_metres: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 100
    references: list[ReferenceSettings] = Field(default_factory=list)
    rules: list[Rule] = Field(default_factory=list)
    change_files: bool = False
    change_sequences_kept: PositiveInt = 1000
    catalogue: bool = False
    publisher: PublisherBlock = PublisherBlock()
    imports: list[ImportEntry] = Field(default_factory=list)
    sensor_interval_seconds: PositiveInt = 10
    min_export_interval_seconds: NonNegativeInt = 300
    heartbeat_timeout_seconds: PositiveInt = 180
    retry_seconds: PositiveInt = 60
    run_retention_days: PositiveInt = 90
    max_lag_seconds: NonNegativeInt | None = None
    #: A number is for every delivery that has properties. A block gives limits by name.
    max_delivery_age_days: PositiveInt | dict[str, PositiveInt] | None = None
    #: If it is not set, a daemon is expected once one has run, or if the settings have a cron.
    expects_daemon: bool | None = None
    #: It is a secret, since chat services put the token in the address.
    failure_webhook_url: SecretStr | None = None

    @property
    def limits_history(self) -> bool:
        return self.journal_retention_days < _NO_LIMIT_DAYS

    @property
    def screens(self) -> bool:
        return bool(self.references or self.rules)

    @model_validator(mode="after")
    def _screening_has_what_it_needs(self) -> Self:
        if self.screens and not self.statistics:
            raise ValueError("references and rules need `statistics: true`. Add it")
        is_undated = any(not it.creation_date_column for it in self.references)
        if is_undated and not self.watch_undated_changes:
            raise ValueError(
                "with watch-undated-changes false, no change to a reference would be seen. Set it "
                "to true"
            )
        return self


class Settings(Block):
    ignored = ("parallelization", "server", "logging", "management", "debug", "converter")

    spring: Spring
    batch: Batch = Batch()
    kpis: Kpis = Kpis()
    execution_jobs: ExecutionJobs = ExecutionJobs()
    dsp: Dsp = Dsp()
    geo_file_generation: GeoFileGeneration = GeoFileGeneration()
    geoserver: GeoServerSettings = GeoServerSettings()
    pipeline: PipelineSettings = PipelineSettings()

    _warnings: list[str] = PrivateAttr(default_factory=list)
    _folders: list[Path] = PrivateAttr(default_factory=list)

    @property
    def theme_shares(self) -> dict[str, str]:
        """Names the column that has each KPI theme's share of a property, by the theme's table."""
        tables = map(layer_table, self.kpis.units)
        return {table: figure_column(table, "share") for table in tables}

    @model_validator(mode="after")
    def _screening_columns_differ(self) -> Self:
        taken = {*_SCREENING_COLUMNS, *self.theme_shares.values()}
        named = [("references", it.name, [it.name, *it.columns]) for it in self.pipeline.references]
        named += [("rules", it.name, [it.name]) for it in self.pipeline.rules]
        for key, name, columns in named:
            if clash := taken.intersection(columns):
                raise ValueError(
                    f"pipeline.{key}: {name!r} would give a second column named {min(clash)}. "
                    "Choose another name"
                )
            taken.update(columns)
        return self

    @property
    def warnings(self) -> list[str]:
        return self._warnings

    @property
    def publishes_downloads(self) -> bool:
        return bool(self.dsp.object_storage) and self.execution_jobs.geo_file_generation_job

    @property
    def watches_undated_changes(self) -> bool:
        return self.pipeline.watch_undated_changes

    @property
    def sweeps_in_every_cycle(self) -> bool:
        """Tells whether every migration looks for deletes.

        The Java job's continuous mode forces that, whatever execution-jobs says.
        """
        is_continuous = self.dsp.migration.execution_mode == "continuous"
        return self.execution_jobs.reconciliation_jobs or is_continuous

    @property
    def max_lag_seconds(self) -> int | None:
        """Returns how long a change may wait. Runs at fixed times have no limit by default."""
        if self.pipeline.max_lag_seconds is not None:
            return self.pipeline.max_lag_seconds
        if self.dsp.migration.execution_mode or self.dsp.geo_file_generation.mode:
            return None
        return max(1800, 2 * self.pipeline.min_export_interval_seconds)

    def with_short_waits(self) -> Self:
        """Returns a copy with short timeouts.

        A sensor's tick or a report should name what hangs rather than wait for it.
        """
        waits = {
            "lock_wait_seconds": min(self.pipeline.lock_wait_seconds, 10),
            # Dagster gives a tick 60 s, and a call to the store is tried four times.
            "network_timeout_seconds": min(self.pipeline.network_timeout_seconds, 8),
        }
        return self.model_copy(update={"pipeline": self.pipeline.model_copy(update=waits)})

    def path_or_address(self, written: str) -> str:
        """Resolves a relative path from the working folder, or else from beside a settings file."""
        candidates = [] if "://" in written else [Path(), *self._folders]
        return next((str(it / written) for it in candidates if (it / written).exists()), written)

    @property
    def themes_file(self) -> Path:
        """Returns the path of the themes file.

        A relative path starts at the working folder, or else beside a settings file.
        """
        named = self.dsp.download_themes_file or self.dsp.download.themes_file
        path = Path((named or _THEMES_FILE).removeprefix("file:"))
        candidates = [path, *(folder / path for folder in self._folders)]
        if path in (Path(_THEMES_FILE), _JAVA_THEMES_FILE):
            # The Java job's defaults, which its own settings file spells out.
            candidates += [*(folder / path.name for folder in self._folders), _JAVA_THEMES_FILE]
        return next((candidate for candidate in candidates if candidate.exists()), path)


def load_settings(
    config: str | None = None, environment: Mapping[str, str] = os.environ
) -> Settings:
    """Reads and checks the settings files. `config` is one path, or several joined by commas."""
    found = read_settings(Settings, config, environment)
    if not found.files and "spring" not in found.tree:
        raise ConfigError(
            "No application.yaml in this folder. Name one with --config or DSP_CONFIG, draft one "
            "with `dsp init`, or try `dsp demo`."
        )
    found.tree.setdefault("spring", {"datasource": {}})
    settings = found.validate(Settings)
    settings._warnings = found.warnings
    settings._folders = [path.parent for path in found.files]
    return settings


def load_limits(config: str | None = None) -> PipelineSettings:
    """Reads the block `pipeline` without its imports, for a command that needs no others."""
    found = read_settings(Settings, config, os.environ)
    limits = {key: it for key, it in found.tree.get("pipeline", {}).items() if key != "imports"}
    try:
        return PipelineSettings.model_validate(limits)
    except ValidationError as error:
        raise ConfigError(*(f"pipeline.{line}" for line in describe(error))) from None
