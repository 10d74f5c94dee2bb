"""What an installation uses, as far as its settings tell when the code location loads."""

from contextlib import suppress
from dataclasses import dataclass, field

from dsp_pipeline.config.exporter import ExporterSettings, load_exporter_settings
from dsp_pipeline.config.purposes import configured_work
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.config.themes import load_themes
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.tables.selection import selected_layers, selected_tables
from dsp_pipeline.orchestration.assets.migration import table_asset_name
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS
from dsp_pipeline.publishing.themes import known_formats


@dataclass
class Installation:
    #: It is None if they are missing or broken, which `problem` then explains.
    settings: Settings | None
    exporter: ExporterSettings
    is_migrating: bool
    is_exporting: bool
    problem: str | None = None
    layers: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=lambda: ["csv", "gpkg"])

    @property
    def tables(self) -> dict[str, str]:
        """Gives the name of each copied table's asset."""
        names = [t.name for t in selected_tables(self.settings)] if self.settings else []
        return {name: table_asset_name(name) for name in names or ON_BOTH_TARGETS}

    @property
    def steps_off(self) -> list[str]:
        off = [name for name in ON_BOTH_TARGETS if name not in self.tables]
        is_measuring = not self.settings or self.settings.execution_jobs.kpi_job
        return off if is_measuring else [*off, "kpi_measure"]

    @property
    def jobs_off(self) -> dict[str, str]:
        """Returns the jobs that are off, and what turns each of them on."""
        off = {} if self.is_exporting else {"inference_export": "Add the exporter's settings"}
        if not self.is_migrating:
            jobs = ("migration", "reconciliation", "downloads", "statistics", "geoserver_publish")
            return off | dict.fromkeys(jobs, "Add the migration's settings")
        if not (settings := self.settings):
            return off
        if not settings.publishes_downloads:
            off["downloads"] = "Set dsp.object-storage and execution-jobs.geo-file-generation-job"
        if not settings.pipeline.statistics:
            off["statistics"] = "Set pipeline.statistics"
        geoserver = settings.geoserver
        # With an address alone, the job may be launched by hand, unless that is the exporter's.
        if not (geoserver.portal.enabled or (geoserver.base_url and not geoserver.enabled)):
            off["geoserver_publish"] = "Set geoserver.portal.enabled"
        return off


def read_installation(settings: Settings | None, exporter: ExporterSettings | None) -> Installation:
    """Describes the installation.

    It looks for the settings files only if it is given no settings.
    """
    installation = Installation(
        settings, exporter or ExporterSettings(), bool(settings or not exporter), bool(exporter)
    )
    try:
        if not (settings or exporter):
            installation.is_migrating, installation.is_exporting = configured_work(None)
            with suppress(ConfigError):
                installation.exporter = load_exporter_settings(with_database=False)
        if installation.is_migrating:
            installation.settings = settings = settings or load_settings()
            installation.layers = [layer.name for layer in selected_layers(settings)]
            themes = load_themes(settings.themes_file) if settings.publishes_downloads else []
            installation.formats = (
                sorted({f for theme in themes for f in known_formats(theme)})
                or installation.formats
            )
    except ConfigError as error:
        installation.problem = str(error)
    return installation
