"""Writes an extract to the file that a user names, in the format of its extension."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats import FORMATS
from dsp_pipeline.formats.extract import Extract, Format
from dsp_pipeline.formats.shapefile import write_shapefiles

#: These are the parts of a shapefile, and the indexes that GIS programs add to one.
_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


@dataclass(frozen=True)
class OutputFiles:
    #: There are several if a shapefile had to be split.
    paths: list[Path]
    rows: int
    #: They say what the format could not hold.
    notes: list[str]


def check_output(path: Path) -> None:
    if path.suffix[1:].lower() not in FORMATS:
        extensions = ", ".join(f".{name}" for name in FORMATS)
        raise ConfigError(
            f"--output: {path.name!r} names no format. End it in one of {extensions}."
        )
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise ConfigError(f"--output: {path} cannot be written. Name a file in a folder of yours.")


def write_output(extract: Extract, path: Path, format: Format | None = None) -> OutputFiles:
    """Writes the extract, and replaces an existing file only by a whole one.

    `.shp` gives loose files, and `.zip` gives one archive. `format` overrides the extension's.
    """
    name = path.suffix[1:].lower()
    with TemporaryDirectory(dir=path.parent, prefix=".dsp-") as scratch:
        if name == "shp":
            return _write_loose_shapefiles(extract, path, Path(scratch))
        draft = Path(scratch, f"draft.{name}")
        format = format or FORMATS[name]
        written = format.write(extract, draft)
        format.check(draft, written.rows)
        draft.replace(path)
    return OutputFiles([path], written.rows, written.notes)


def _write_loose_shapefiles(extract: Extract, path: Path, scratch: Path) -> OutputFiles:
    named = replace(extract, layer=replace(extract.layer, name=path.stem))
    written = write_shapefiles(named, scratch)
    paths = sorted(path.with_name(file.name) for file in scratch.glob("*.shp"))
    # What has the name that was asked for would be taken for this export, even if that is split.
    for earlier in (it.with_suffix(suffix) for it in {path, *paths} for suffix in _SHAPEFILE):
        earlier.unlink(missing_ok=True)
    for file in scratch.iterdir():
        file.replace(path.with_name(file.name))
    return OutputFiles(paths, written.rows, written.notes)
