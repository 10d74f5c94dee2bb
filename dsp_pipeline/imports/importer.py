"""Finds the layers in some files, and merges each into its table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import readers, tables
from dsp_pipeline.imports.datasets import find_datasets
from dsp_pipeline.imports.fetch import LocalCopy
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.merge import TableMerge
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.options import SCHEMA, Imported, ImportOptions
from dsp_pipeline.imports.vanished import origins_to_delete
from dsp_pipeline.runtime.progress import Progress


def import_files(
    source: Connection,
    copies: Sequence[LocalCopy],
    options: ImportOptions,
    folder: Path,
    progress: Progress,
) -> list[Imported]:
    datasets = {
        dataset.file.origin: dataset
        for copy in copies
        for dataset in find_datasets(copy.path, copy.origin, folder, progress)
    }
    found = {it: readers.find_layers(it, options, folder, progress) for it in datasets.values()}
    layers = _open_layers([its for its in found.values() if its], options)
    named = options.table and {plain_name(options.table): layers}
    assigned = named or tables.assign_tables(source, layers, progress)
    others = {name: set(tables.columns_of(its[0])) for name, its in assigned.items() if its}
    # A layer that has vanished may have had a table of its own.
    unassigned = () if options.table or options.layers else tables.existing_tables(source)
    sources = [copy.origin for copy in copies]
    done = []
    for name in dict.fromkeys([*assigned, *unassigned]):
        vanished = origins_to_delete(source, name, sources, found, options, progress)
        if (its := assigned.get(name, [])) or vanished:
            own = options if its else replace(options, key=None)
            done.append(TableMerge(source, name, own, progress, others).run(its, vanished))
    if not done:
        raise ConfigError("No file has a layer with geometries. Name one that has.")
    return [table for table in done if table]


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
