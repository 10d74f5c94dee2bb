"""One layer to import, whatever it is read from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.stored_values import Attribute
from dsp_pipeline.runtime.progress import Progress


@dataclass(eq=False, kw_only=True)
class ImportLayer(ABC):
    name: str
    #: It says where the user has the layer. Imported rows are stored with it.
    origin: str
    progress: Progress
    #: It may be in any form that pyproj reads.
    crs: str | None
    #: They enclose the layer's coordinates, or only the first of them.
    bounds: Sequence[float] | None
    #: This is the number of rows, for the progress bar. It is zero if that is unknown.
    count: int
    attributes: list[Attribute] = field(default_factory=list)
    #: It is None for a service.
    dataset: Dataset | None = None
    #: The user gives it, and thereby accepts the loss of bytes that are not in that encoding.
    encoding: str | None = None

    @abstractmethod
    def rows(self) -> Iterator[list[Any]]:
        """Yields each row's attributes, followed by its geometry as hexadecimal WKB or as WKT."""
