"""Groups what one command imports into the things that each become, or replace, a delivery."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.deliveries import DeliveredLayer, file_of, outermost_file
from dsp_pipeline.imports.fetch import LocalCopy
from dsp_pipeline.imports.folders_and_zips import on_disk
from dsp_pipeline.imports.options import LAYER, WHERE, ImportOptions
from dsp_pipeline.imports.tables import Tables, part_number

#: A file of one of these formats holds all its layers. Other files may lie loose beside theirs.
_CONTAINERS = (".zip", ".kmz", ".gpkg", ".gdb")


@dataclass(eq=False)
class Arrival:
    """A file, a folder of loose files, or a service, as it is being imported."""

    path: str
    layers: list[DeliveredLayer] = field(default_factory=list)
    #: These are the origins of its files, whether or not they have a layer.
    files: set[str] = field(default_factory=set)
    #: It has these origins, whether or not they are imported, and could not read these files.
    present: set[str] = field(default_factory=set)
    unread: set[str] = field(default_factory=set)
    #: It is false for loose files that were named one by one, which may be only some of the layers.
    is_whole: bool = True
    digest: str = ""
    #: All that has come from these zips is its own, whatever the files in them were called.
    zips: tuple[str, ...] = ()

    @property
    def marks(self) -> set[str]:
        """Returns its digest and its paths, by which a delivery knows its earlier files."""
        return {self.digest, *map(outermost_file, self.files)}

    def origins(self, table: str) -> list[str]:
        return [layer.origin for layer in self.layers if layer.table == table]

    def has_file_of(self, origin: str) -> bool:
        """Says whether a stored origin is of one of its files, or of its layer of a service."""
        if origin.startswith(tuple(f"{path}/" for path in self.zips)):
            return True
        return not self.files.isdisjoint([file_of(origin), origin.partition(WHERE)[0]])


def group_files(
    copies: Mapping[Dataset, LocalCopy],
    layer_names: Mapping[Dataset, Collection[str] | None],
    assigned: Tables,
    options: ImportOptions,
) -> list[Arrival]:
    """Each zip or GeoPackage is one arrival. So are a folder's loose layers, and all under a name.

    `layer_names` has None for a file that could not be read.
    """
    paths = _paths(copies, assigned)
    groups = defaultdict(list)
    for dataset in copies:
        groups[options.delivery or paths[dataset]].append(dataset)
    arrivals = []
    for datasets in groups.values():
        arrival = Arrival(paths[datasets[0]], digest=_digest(datasets))
        for dataset in datasets:
            origin, found = dataset.file.origin, layer_names[dataset]
            arrival.files.add(origin)
            # By hand, people reuse the name of a zip for another town's.
            if options.is_entry and outermost_file(origin) != origin:
                arrival.zips += (paths[dataset],)
            if found is None:
                arrival.unread.add(origin)
            for name in found or ():
                arrival.present |= {origin, origin + LAYER + name}
            if copies[dataset].origin == origin and dataset.file.suffix not in _CONTAINERS:
                arrival.is_whole = False
        for table, layers in assigned.items():
            origins = [it.origin for it in layers if file_of(it.origin) in arrival.files]
            stored = dict.fromkeys(map(options.stored_origin, origins))
            arrival.layers += [DeliveredLayer(table, it, arrival.digest) for it in stored]
        arrivals.append(arrival)
    return arrivals


def _paths(copies: Mapping[Dataset, LocalCopy], assigned: Tables) -> dict[Dataset, str]:
    """Gives each dataset's outermost file, or its folder if the loose files there belong together.

    They do if they are different layers, or numbered parts. Otherwise each may be another town's.
    """
    paths = {
        dataset: outermost_file(dataset.file.origin) if copy.path.is_dir() else copy.origin
        for dataset, copy in copies.items()
    }
    table_of = {layer.dataset: table for table, layers in assigned.items() for layer in layers}
    loose = defaultdict(list)
    for dataset, path in paths.items():
        if path == dataset.file.origin and dataset.file.suffix not in _CONTAINERS:
            loose[path.rpartition("/")[0]].append(dataset)
    for folder, datasets in loose.items():
        are_parts = all(part_number(dataset.file.origin) for dataset in datasets)
        if len({table_of.get(dataset) for dataset in datasets}) > 1 or are_parts:
            paths |= dict.fromkeys(datasets, folder)
    return paths


def _digest(datasets: Sequence[Dataset]) -> str:
    """Returns a digest of the files' contents, which stays when they are renamed or zipped anew."""
    digests = []
    for dataset in datasets:
        files = [dataset.file]
        # GDAL has by now moved a GeoPackage's journal into the file itself.
        if dataset.file.suffix != ".gpkg":
            files += dataset.parts.values()
        if dataset.file.suffix == ".gdb":
            files = [on_disk(path, path.name) for path in Path(dataset.file.address).iterdir()]
        for file in files:
            digest = hashlib.sha256()
            with file.open() as content:
                while block := content.read(1 << 20):
                    digest.update(block)
            digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
