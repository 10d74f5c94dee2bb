"""Finds the layers in some files, and merges each into its table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import readers, renames, tables
from dsp_pipeline.imports.arrivals import group_files
from dsp_pipeline.imports.datasets import find_datasets
from dsp_pipeline.imports.fetch import LocalCopy
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.merge import TableMerge
from dsp_pipeline.imports.names import plain_name, suggests
from dsp_pipeline.imports.options import SCHEMA, Imported, ImportOptions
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
    # The properties come first, since they show which delivery a file replaces.
    done = {
        name: TableMerge(source, name, options, progress, succession, others).run(assigned[name])
        for name in sorted(assigned, key=lambda name: not suggests(name, "properties"))
    }
    if not (assigned or succession.replaced_deliveries):
        raise ConfigError("No file has a layer with geometries. Name one that has.")
    succession.record({name: it.origins for name, it in done.items() if it})
    if not (options.table or options.layers) or options.is_entry:
        succession.see_to_files_that_left(
            tuple(f"{it.origin}/" for it in copies if it.path.is_dir())
        )
    return [table for name in assigned if (table := done[name])]


def _open_layers(
    found: Sequence[Mapping[str, readers.Opener]], options: ImportOptions
) -> list[ImportLayer]:
    known = sorted({name for its in found for name in its})
    asked, plain = set(map(plain_name, options.layers)), set(map(plain_name, known))
    if unknown := sorted(asked - plain - set(map(tables.whole_of, plain))):
        raise ConfigError(f"--layer: there is no {unknown[0]!r}. Use one of: {', '.join(known)}.")
    # NAME also stands for its parts NAME_1 and NAME_2, however many there are this month.
    wanted = {name for name in plain if name in asked or tables.whole_of(name) in asked - plain}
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
