"""Finds the stored rows of files and layers that their source no longer has."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.imports import tables
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.options import LAYER, SCHEMA, WHERE, ImportOptions
from dsp_pipeline.runtime.progress import Progress


def origins_to_delete(
    source: Connection,
    table: str,
    sources: Sequence[str],
    found: Mapping[Dataset, Collection[str] | None],
    options: ImportOptions,
    progress: Progress,
) -> list[str]:
    """Returns the stored origins that the source no longer has, and whose rows are to go.

    `found` has the names of each file's layers, or None if the file could not be read. People reuse
    one folder or zip for different files, so by hand it takes --replace to delete the rows of a
    file that has left it.
    """
    files = [dataset.file.origin for dataset in found]
    unread = [dataset.file.origin for dataset, names in found.items() if names is None]
    present = {
        dataset.file.origin + ending
        for dataset, names in found.items()
        for name in names or ()
        for ending in ("", LAYER + name)
    }
    to_delete = []
    for stored in sorted(tables.files_of(source, table)):
        origin = stored.partition(WHERE)[0]
        is_own = options.stored_origin(origin) == stored and _is_within(origin, sources)
        if not is_own or origin in present or _is_within(origin, unread):
            continue
        if options.replace or options.is_entry or _is_within(origin, files):
            progress.warn(f"{origin} is no longer there, so it has no rows for {SCHEMA}.{table}.")
            to_delete.append(stored)
        else:
            progress.warn(
                f"{SCHEMA}.{table} keeps the rows of {origin}, which is no longer there. To delete "
                "them, add --replace."
            )
    return to_delete


def _is_within(origin: str, wholes: Iterable[str]) -> bool:
    return any(origin == it or origin.startswith((f"{it}/", it + LAYER)) for it in wholes)
