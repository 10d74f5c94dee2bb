"""Which tables the settings switch on, and whether they make sense together."""

import re
from dataclasses import dataclass

from dsp_pipeline.config.screening import ReferenceSettings
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import (
    LayerSettings,
    PropertySettings,
    TerritorySettings,
    layer_table,
)
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.migration import journal_readers
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, PROPERTIES, dsp_table


@dataclass(frozen=True)
class Selected:
    name: str
    key: str
    block: TerritorySettings | PropertySettings | LayerSettings | ReferenceSettings

    @property
    def sync_key(self) -> str:
        return getattr(self.block, "sync_key", None) or contract.sync_key(self.name)


def _fixed(
    settings: Settings,
) -> list[tuple[str, str, bool, TerritorySettings | PropertySettings | None]]:
    jobs, units = settings.execution_jobs, settings.batch.admin_unit
    return [
        (
            ON_BOTH_TARGETS[0],
            "admin-unit.level-1",
            jobs.admin_unit_level_1_geoserver_job,
            units.level_1,
        ),
        (
            ON_BOTH_TARGETS[1],
            "admin-unit.level-2",
            jobs.admin_unit_level_2_geoserver_job,
            units.level_2,
        ),
        (
            ON_BOTH_TARGETS[2],
            "admin-unit.level-3",
            jobs.admin_unit_level_3_geoserver_job,
            units.level_3,
        ),
        (
            PROPERTIES,
            "area-of-interest",
            jobs.area_of_interest_geoserver_job,
            settings.batch.area_of_interest,
        ),
    ]


def name_problem(name: str) -> str | None:
    # A layer's table gives its asset its name, so it cannot take that of a step.
    if name in (*ON_BOTH_TARGETS, "delete_sweep", *journal_readers.step_names()):
        return f"the name {name!r} is taken by the pipeline itself"
    if not re.fullmatch(r"\w+", name) or len(name.encode()) > 63:
        return "a table's name must be at most 63 bytes of letters, digits, - and _"
    return None


def _layers(settings: Settings) -> list[Selected]:
    return [
        Selected(layer.table, f"batch.layers[{i}]", layer)
        for i, layer in enumerate(settings.batch.layers)
        if layer.enabled and settings.execution_jobs.layer_jobs
    ]


def selected_layers(settings: Settings) -> list[Selected]:
    """Returns the enabled layers, and then the references, which are layers of no property.

    It leaves out those whose name `check_selection` objects to.
    """
    usable = {entry.name: entry for entry in _layers(settings) if not name_problem(entry.name)}
    references = [
        Selected(reference.table, f"pipeline.references[{i}]", reference)
        for i, reference in enumerate(settings.pipeline.references)
    ]
    return [*usable.values(), *references]


def selected_tables(settings: Settings) -> list[Selected]:
    fixed = [
        Selected(name, f"batch.{key}", block)
        for name, key, enabled, block in _fixed(settings)
        if enabled and block
    ]
    return fixed + selected_layers(settings)


def check_selection(settings: Settings, geo: Connection) -> list[str]:
    problems = []
    for name, key, enabled, block in _fixed(settings):
        if enabled and block is None:
            problems.append(f"batch.{key}: is missing. Add it, or turn it off in execution-jobs.")
        elif enabled and block and block.target_table.lower().replace('"', "") != f"dsp.{name}":
            problems.append(f"batch.{key}.target-table: the portal reads dsp.{name}. Use that.")
    seen = set()
    for entry in _layers(settings):
        cause = name_problem(entry.name)
        if cause or entry.name in seen:
            cause = cause or f"another layer has the table {entry.name!r}"
            problems.append(f"{entry.key}.layer-name: {cause}. Choose another layer-name.")
        seen.add(entry.name)
    problems += [
        f"pipeline.references: {it.name!r} and the layer reference_{it.name} would have one asset. "
        "Choose another name."
        for it in settings.pipeline.references
        if f"reference_{it.name}" in seen
    ]

    selected = {entry.name for entry in selected_tables(settings)}

    def missing(name: str) -> bool:
        return name not in selected and not table_exists(geo, dsp_table(name))

    measuring = settings.execution_jobs.kpi_job
    if (seen or measuring) and missing(PROPERTIES):
        problems.append(
            "execution-jobs.area-of-interest-geoserver-job: layers and KPIs need "
            "dsp.area_of_interest, which has not been copied. Turn this job on."
        )
    problems += [
        f"kpis.themes: no layer is named {name!r}. Add it to batch.layers and turn on "
        "execution-jobs.layer-jobs, or remove the theme."
        for name in settings.kpis.units
        if measuring and missing(layer_table(name))
    ]
    return problems
