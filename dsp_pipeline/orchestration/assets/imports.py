"""One asset for each entry of `pipeline.imports`, upstream of the source's table that it feeds."""

import re
from collections.abc import Mapping

import dagster as dg

from dsp_pipeline.config.imports import ImportEntry
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.options import SCHEMA
from dsp_pipeline.imports.run import import_entry
from dsp_pipeline.imports.run_records import entries_by_name
from dsp_pipeline.orchestration.resources import RunContext


class ImportSwitches(dg.Config):
    confirm_deletes: bool = False
    deep: bool = False


def import_key(name: str) -> dg.AssetKey:
    """Returns the key of an import's asset. Its prefix keeps it apart from any layer's name."""
    return dg.AssetKey(["imports", name])


def feeding(entries: Mapping[str, ImportEntry], source_table: str) -> list[dg.AssetKey]:
    """Returns the imports whose table a `source-table` names, also inside a subquery."""
    return [
        import_key(name)
        for name, entry in entries.items()
        if re.search(rf'(?i)\b{SCHEMA}"?\."?{re.escape(plain_name(entry.table))}\b', source_table)
    ]


def import_asset(name: str, table: str) -> dg.AssetsDefinition:
    key = import_key(name)

    @dg.asset(
        key=key,
        group_name="imports",
        description=f"An entry of pipeline.imports, which fills {SCHEMA}.{plain_name(table)}.",
        kinds={"postgres", "source"},
        metadata={"database": "the entry's own"},
    )
    def run(
        config: ImportSwitches, pipeline: dg.ResourceParam[RunContext]
    ) -> dg.MaterializeResult[None]:
        with pipeline.step(key.to_python_identifier()), pipeline.recording_part(name):
            if not (entry := entries_by_name(pipeline.settings).get(name)):
                raise ConfigError(f"pipeline.imports has lost {name}. Reload the code location.")
            done = import_entry(
                pipeline.settings, entry, pipeline.progress, config.confirm_deletes, config.deep
            )
        pipeline.results[name] = done
        counts = ("rows", "new", "edited", "deleted")
        return dg.MaterializeResult(
            metadata={count: sum(getattr(it, count) for it in done) for count in counts}
        )

    return run
