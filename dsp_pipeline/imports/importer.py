"""Finds the layers in some files, and merges each into its table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.errors import ConfigError, counted
from dsp_pipeline.imports import deliveries, readers, renames, tables
from dsp_pipeline.imports.arrivals import group_files
from dsp_pipeline.imports.datasets import find_datasets
from dsp_pipeline.imports.fetch import LocalCopy
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.merge import TableMerge
from dsp_pipeline.imports.names import plain_name, suggests
from dsp_pipeline.imports.options import SCHEMA, Imported, ImportOptions
from dsp_pipeline.imports.safeguards import check_forgetting
from dsp_pipeline.imports.succession import Succession
from dsp_pipeline.runtime.progress import Progress


def import_files(
    source: Connection,
    copies: Sequence[LocalCopy],
    options: ImportOptions,
    folder: Path,
    progress: Progress,
) -> list[Imported]:
    by_origin = {
        dataset.file.origin: (dataset, copy)
        for copy in copies
        for dataset in find_datasets(copy.path, copy.origin, folder, progress)
    }
    datasets = dict(by_origin.values())
    found = {it: readers.find_layers(it, options, folder, progress) for it in datasets}
    layers = _open_layers([its for its in found.values() if its], options)
    if options.table:
        assigned = {plain_name(options.table): layers}
    else:
        assigned = tables.assign_tables(source, layers, progress)
    renames.remember(source, assigned, options)
    arrivals = group_files(datasets, found, assigned, options)
    succession = Succession(source, arrivals, options, progress)
    others = {name: set(tables.columns_of(its[0])) for name, its in assigned.items() if its}

    def merge(name: str) -> Imported | None:
        its_layers = assigned.get(name, [])
        own = options if its_layers else replace(options, key=None)
        return TableMerge(source, name, own, progress, succession, others).run(its_layers)

    # The properties come first, since they show which delivery a file replaces.
    in_order = sorted(assigned, key=lambda name: not suggests(name, "properties"))
    done = {name: merge(name) for name in in_order}
    # A layer that a delivery no longer has may have had a table of its own.
    for name in _tables_to_empty(succession, assigned):
        done[name] = merge(name)
    imported = {name: done[name] for name in dict.fromkeys([*assigned, *done])}
    succession.record({name: it.origins for name, it in imported.items() if it})
    if not imported:
        raise ConfigError("No file has a layer with geometries. Name one that has.")
    if not (options.table or options.layers) or options.is_entry:
        _see_to_files_that_left(source, succession, copies, options, progress)
    return [table for table in imported.values() if table]


def _tables_to_empty(succession: Succession, assigned: tables.Tables) -> list[str]:
    known = {layer.table for delivery in succession.deliveries for layer in delivery.layers}
    return [
        name
        for name in sorted(known.difference(assigned))
        if any(succession.replaced_origins(arrival, name) for arrival in succession.arrivals)
    ]


def _see_to_files_that_left(
    source: Connection,
    succession: Succession,
    copies: Sequence[LocalCopy],
    options: ImportOptions,
    progress: Progress,
) -> None:
    """People reuse one folder for different files, so by hand a file's rows outlast it there."""
    folders = [copy.origin for copy in copies if copy.path.is_dir()]
    for delivery in succession.left_behind(folders):
        left = f"The files of the delivery {delivery.name} are no longer in their folder"
        if not (options.replace or options.is_entry):
            progress.warn(f"{left}. To delete its rows, run `dsp import --forget {delivery.name}`.")
            continue
        for name in dict.fromkeys(layer.table for layer in delivery.layers):
            check_forgetting(source, name, delivery, options)
        deleted = sum(deliveries.forget(source, delivery.name).values())
        progress.warn(f"{left}, so its {counted(deleted, 'row')} are deleted.")


def _open_layers(
    found: Sequence[Mapping[str, readers.Opener]], options: ImportOptions
) -> list[ImportLayer]:
    known = sorted({name for its in found for name in its})
    wanted = set(map(plain_name, options.layers))
    # NAME also stands for its parts NAME_1 and NAME_2, however many there are this month.
    wholes = wanted.difference(map(plain_name, known))
    parts = {name for name in map(plain_name, known) if tables.whole_of(name) in wholes}
    wanted = (wanted - set(map(tables.whole_of, parts))) | parts
    if unknown := sorted(wanted - set(map(plain_name, known))):
        raise ConfigError(f"--layer: there is no {unknown[0]!r}. Use one of: {', '.join(known)}.")
    layers = [
        layer
        for its in found
        for name, open_layer in its.items()
        if (not wanted or plain_name(name) in wanted) and (layer := open_layer())
    ]
    kinds = sorted({tables.whole_of(plain_name(layer.name)) for layer in layers})
    # Nobody watches an entry, and a new layer's rows would be published as another's.
    if options.is_entry and not wanted and len(kinds) > 1:
        raise ConfigError(
            f"pipeline.imports: the source of {SCHEMA}.{options.table} has several layers: "
            f"{', '.join(kinds)}. Name those that belong in it, as `layer` of its entry."
        )
    for dataset in {layer.dataset for layer in layers if layer.dataset}:
        for file in dataset.file, *dataset.parts.values():
            file.verify_checksum()
    tables.remove_copies(layers)
    return layers
