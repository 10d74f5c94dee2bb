"""The names of the entries of `pipeline.imports`, in Dagster and in the history of runs."""

import re

from dsp_pipeline.config.imports import ImportEntry
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.imports.names import plain_name


def entries_by_name(settings: Settings | None) -> dict[str, ImportEntry]:
    entries = settings.pipeline.imports if settings else []
    names = [re.sub(r"[^a-z0-9_]", "_", f"import_{plain_name(it.table)}") for it in entries]
    return dict(zip(unique_names(names), entries, strict=True))
