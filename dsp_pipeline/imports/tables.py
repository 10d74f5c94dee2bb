"""Decides which table each layer goes into, and what its columns are called."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import PurePosixPath

from psycopg.sql import Identifier

from dsp_pipeline.db.introspection import table_columns
from dsp_pipeline.db.postgres import Connection, value, values
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.imports import names
from dsp_pipeline.imports.datasets import SUFFIXES
from dsp_pipeline.imports.deliveries import existing_tables, files_of
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.options import SCHEMA
from dsp_pipeline.runtime.progress import Progress

#: An import adds these columns.
OWN_COLUMNS = (names.KEY, names.FILE, names.CREATED, names.UPDATED, "geom")
_SYSTEM_COLUMNS = ("xmin", "xmax", "cmin", "cmax", "ctid", "tableoid")
#: These match the number of a layer's part, and the name of a file that is such a part.
_NUMBERING = re.compile(r"(?<=.)_?(parte?_?)?(?<![0-9])0*[0-9]{1,3}(_(of|de)_[0-9]+)?$")
_PART = re.compile(r"(?i).*[^\W\d]_(?:parte?_?)?([1-9][0-9]{0,2})\.(?:shp|geojson|json)")

Tables = dict[str, list[ImportLayer]]


def columns_of(layer: ImportLayer, renames: Mapping[str, str] | None = None) -> dict[str, str]:
    """Returns each column's type by the name that it gets in the table."""
    wanted = [plain_name(attribute.name) for attribute in layer.attributes]
    for new, old in (renames or {}).items():
        if new in wanted and old not in wanted:
            wanted[wanted.index(new)] = old
    columns = unique_names(wanted, 63, (*OWN_COLUMNS, *_SYSTEM_COLUMNS))
    return {name: it.type for name, it in zip(columns, layer.attributes, strict=True)}


def likely_keys(types: dict[str, str]) -> list[str]:
    fit = (name for name, type in types.items() if type in ("text", "bigint"))
    keys = [n for n in fit if names.suggests(n, "key") and not names.suggests(n, "row number")]
    return sorted(keys, key=names.key_rank)


def assign_tables(source: Connection, layers: list[ImportLayer], progress: Progress) -> Tables:
    """Chooses each layer's table.

    Layers of one name share a table, and so do the numbered parts of one layer.
    """
    tables: Tables = {}
    for layer in layers:
        tables.setdefault(_table_of(source, layer), []).append(layer)
    _join_parts(source, tables, progress)
    return tables


def _table_of(source: Connection, layer: ImportLayer) -> str:
    """Returns the table of the layer's name, or the one that it has filled under another name."""
    name, existing = plain_name(layer.name), existing_tables(source)
    # A zip that does not say how its names are encoded gives symbols, which a plain name lacks.
    if name == "unnamed" or any(unicodedata.category(c) == "So" for c in layer.name):
        own = f"{name}_{hashlib.sha256(layer.name.encode()).hexdigest()[:6]}"
        return next((it for it in existing if layer.origin in files_of(source, it)), own)
    if name in existing or names.undated(name) == name:
        return name
    # A shapefile or GeoJSON gives its layer the file's name, which may have the month in it.
    months = (it for it in existing if names.undated(it) == names.undated(name))
    return next((it for it in months if _has_most_codes(source, it, layer)), name)


def _has_most_codes(source: Connection, name: str, layer: ImportLayer) -> bool:
    table, key = Identifier(SCHEMA, name), next(iter(likely_keys(columns_of(layer))), None)
    if not key or key not in table_columns(source, table):
        return False
    codes = list(set(_keys(layer)))
    count = "SELECT count(DISTINCT {0}) FROM {1} WHERE {0}::text = ANY ({2}::text[])"
    return bool(value(source, fragment(count, Identifier(key), table, codes)) * 2 > len(codes))


def remove_copies(layers: list[ImportLayer]) -> None:
    """Removes the layers that repeat another in a second format, as downloads often do."""
    first: dict[tuple[str, str], ImportLayer] = {}
    files = {layer: layer.dataset.file for layer in layers if layer.dataset}
    for layer in sorted(files, key=lambda it: SUFFIXES.index(files[it].suffix)):
        kept = first.setdefault((files[layer].without_suffix, layer.name.lower()), layer)
        if kept is not layer and _overlap(_keys(kept), _keys(layer)):
            if layer.count > kept.count:
                raise ConfigError(
                    f"{layer.origin} looks like a copy of {kept.origin}, but has {layer.count:,} "
                    f"rows for its {kept.count:,}. Import only the file that is right, or each "
                    "with its own --table."
                )
            layers.remove(layer)
            layer.progress.warn(
                f"{layer.origin} is taken for a copy of {kept.origin}, and is passed over. If it "
                "is not, import it alone with its own --table."
            )


def _keys(layer: ImportLayer) -> list[str]:
    columns = columns_of(layer)
    # The copy keeps the losses from being counted twice.
    rows = replace(layer, attributes=list(map(replace, layer.attributes))).rows()
    places = [list(columns).index(key) for key in likely_keys(columns)]
    return [str(row[places[0]]) for row in rows] if places else []


def _overlap(some: list[str], others: list[str]) -> bool:
    """Tells whether two lists of keys may be of the same things.

    Keys that repeat may overlap a little, since a property's features can straddle two parts.
    """
    fewer, more = sorted((set(some), set(others)), key=len)
    are_unique = len(fewer) + len(more) == len(some) + len(others)
    return not fewer or len(fewer & more) > (0 if are_unique else len(fewer) / 2)


def whole_of(name: str) -> str:
    """Returns a name without its part's number, such as `parcels` for `parcels_2`."""
    return _NUMBERING.sub("", name)


def _join_parts(source: Connection, tables: Tables, progress: Progress) -> None:
    """Puts the numbered parts of one layer into one table.

    A large layer is handed out as NAME_1, NAME_2 and so on, as a shapefile ends at 2 GB.
    """
    existing = existing_tables(source)
    stems = {name: whole_of(name) for name in (*tables, *existing)}
    has_properties = any(names.suggests(name, "properties") for name in stems)
    for stem in sorted({stems[name] for name in tables}):
        given, stored = ([n for n in its if stems.get(n) == stem] for its in (tables, existing))
        if len({*given, *stored}) < 2 or names.suggests(stem, "numbered kind"):
            continue
        parts = [layer for name in given for layer in tables[name]]
        whole = next(iter(stored), stem)
        files = files_of(source, whole)
        # One town or month may have a layer whole, and another in parts.
        wholes = [it.origin for it in tables.get(stem, ())] + (files if whole == stem else [])
        origins = [*files, *(part.origin for part in parts)]
        folders = {PurePosixPath(it).parent for it in origins if part_number(it)}
        elsewhere = {it for it in wholes if PurePosixPath(it).parent not in folders}
        numbers = {part_number(it) for it in origins if part_number(it) or it not in elsewhere}
        if len(stored) > 1:
            cause = "were imported apart before"
        elif 0 in numbers or 1 not in numbers:
            cause = "are not shapefiles or GeoJSON named NAME_1, NAME_2 and so on"
        else:
            is_theme = has_properties and not names.suggests(stem, "properties")
            cause = _why_apart(source, parts, whole, files, is_theme)
        if cause:
            progress.warn(
                f"{', '.join(sorted({*given, *stored}))} look like parts of one layer, but {cause}"
                ", and so stay apart. A run publishes only the tables that the settings name. To "
                "join them, import them all with --table NAME, and name that table in the settings."
            )
            continue
        if absent := set(range(1, max(numbers))) - numbers:
            raise ConfigError(
                f"{SCHEMA}.{whole}: there is no part {min(absent)}, so its rows would be missing. "
                f"Add that file. If there is none, import the others with --table {whole}."
            )
        tables[whole] = [layer for name in given for layer in tables.pop(name)]
        progress.info(
            f"{', '.join(given)}: taken as parts of one layer, {SCHEMA}.{whole}. If they are not, "
            "import each with its own --table."
        )


def _why_apart(
    source: Connection, parts: list[ImportLayer], name: str, files: list[str], is_theme: bool
) -> str:
    """Returns why the parts cannot share a table, or "". `files` are those it holds already."""
    given = {part_number(part.origin) for part in parts}
    table = Identifier(SCHEMA, name)
    if given <= set(map(part_number, files)):
        return ""
    columns = columns_of(parts[0])
    stored = [set(table_columns(source, table)).difference(OWN_COLUMNS)] if files else []
    if any(set(its) != set(columns) for its in (*stored, *map(columns_of, parts))):
        return "have different columns"
    key = next(iter(likely_keys(columns)), None)
    # Any part of a theme may have features of any property, and may number its rows from 1.
    if is_theme and any(names.suggests(column, "properties") for column in columns):
        return ""
    # Levels of a territory, too, have the same columns and no key in common.
    if not key or not names.suggests(f"{name} {key}", "properties"):
        return "have no column that identifies a property"
    query = "SELECT {}::text FROM {} WHERE import_file = {}"
    others = [it for it in files if part_number(it) not in {0, *given} and 0 not in given]
    keys = [values(source, fragment(query, Identifier(key), table, file)) for file in others]
    pairs = combinations(filter(None, [*keys, *map(_keys, parts)]), 2)
    return f"share values of {key}" if any(_overlap(*pair) for pair in pairs) else ""


def part_number(origin: str) -> int:
    """Returns the number in a part's name, or 0 for a file that is not named as a part."""
    return int(match[1]) if (match := _PART.fullmatch(origin)) else 0
