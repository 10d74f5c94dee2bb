"""The whole configuration, and where it is looked for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    ValidationError,
)

from dsp_pipeline.config.base import Block, Text, describe
from dsp_pipeline.config.connections import Datasources, ObjectStorage
from dsp_pipeline.config.spring import Binder, active_documents, read_yaml
from dsp_pipeline.config.tables import Batch, Kpis
from dsp_pipeline.errors import ConfigError

Percent = Annotated[float, Field(ge=0, le=100)]


def _five_fields(cron: str) -> str:
    if len(cron.split()) != 5:
        raise ValueError("needs five fields: minute, hour, day, month and weekday, as 0 3 * * *")
    return cron


class Spring(Block):
    ignored = (
        *("application", "autoconfigure", "batch", "config", "jackson", "jpa", "main"),
        *("output", "profiles", "sql", "task", "threads", "flyway", "liquibase", "jmx"),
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


class Dsp(Block):
    object_storage: ObjectStorage | None = None
    download_themes_file: Text = "config/downloads/downloadThemesConfig.json"


class GeoFileGeneration(Block):
    orphan_cleanup_enabled: bool = True
    staging_dir: Path | None = None


class Pipeline(Block):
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
    journal_retention_days: PositiveInt = 365
    reconciliation_cron: Annotated[Text, AfterValidator(_five_fields)] = "0 3 * * *"
    escape_csv_formulas: bool = True
    sensor_interval_seconds: PositiveInt = 30
    min_export_interval_seconds: NonNegativeInt = 300


class Settings(Block):
    ignored = ("parallelization", "server", "logging", "management", "debug")

    spring: Spring
    batch: Batch = Batch()
    kpis: Kpis = Kpis()
    execution_jobs: ExecutionJobs = ExecutionJobs()
    dsp: Dsp = Dsp()
    geo_file_generation: GeoFileGeneration = GeoFileGeneration()
    pipeline: Pipeline = Pipeline()

    _warnings: list[str] = PrivateAttr(default_factory=list)
    _folders: list[Path] = PrivateAttr(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return self._warnings

    @property
    def publishes_downloads(self) -> bool:
        return bool(self.dsp.object_storage) and self.execution_jobs.geo_file_generation_job

    @property
    def themes_file(self) -> Path:
        """A relative path starts at the working folder, or else beside a settings file."""
        path = Path(self.dsp.download_themes_file.removeprefix("file:"))
        candidates = [path, *(folder / path for folder in self._folders)]
        return next((candidate for candidate in candidates if candidate.exists()), path)


def find_files(config: str | None, environment: Mapping[str, str]) -> list[Path]:
    named = config or environment.get("DSP_CONFIG") or environment.get("SPRING_CONFIG_LOCATION")
    files = []
    for location in (named or "optional:.").split(","):
        optional = location.strip().startswith("optional:")
        path = Path(location.strip().removeprefix("optional:").removeprefix("file:"))
        if path.is_dir():
            candidates = [path / "application.yaml", path / "application.yml"]
            path = next((found for found in candidates if found.exists()), candidates[0])
        if path.exists() or not optional:
            files.append(path)
    return files


def load_settings(
    config: str | None = None, environment: Mapping[str, str] = os.environ
) -> Settings:
    """Reads and checks the settings files. `config` is one path, or several joined by commas."""
    files = find_files(config, environment)
    binder = Binder(environment)
    documents = [document for path in files for document in read_yaml(path)]
    tree = binder.bind(Settings, active_documents(documents, environment))
    if not files and "spring" not in tree:
        raise ConfigError(
            "No application.yaml in this folder. Name one with --config or DSP_CONFIG "
            "(examples/application.yaml is a start), or try `dsp demo`."
        )
    tree.setdefault("spring", {"datasource": {}})
    problems = binder.problems + [line for line in binder.unknown if line.startswith("pipeline.")]
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        reported = {problem.partition(":")[0] for problem in problems}
        invalid = [line for line in describe(error) if line.partition(":")[0] not in reported]
        # A misspelt key is the usual reason for a missing one.
        raise ConfigError(*dict.fromkeys(problems + invalid + binder.unknown)) from None
    if problems:
        raise ConfigError(*problems)
    settings._warnings = binder.unknown
    settings._folders = [path.parent for path in files]
    return settings
