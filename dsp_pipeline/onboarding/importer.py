"""Loads GIS layers into schema `imported`, stamping only the rows that are new or changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.onboarding import names
from dsp_pipeline.onboarding.gis_files import (
    GisLayer,
    find_files,
    layer_names,
    open_layer,
    plain_name,
)
from dsp_pipeline.services import catalogue
from dsp_pipeline.services.digest import row_digest
from dsp_pipeline.services.postgres import Connection, first_line, one, run
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.scratch import scratch
from dsp_pipeline.services.sql import column_list, fragment, listed, statement

SCHEMA = "imported"
_OWN = (names.KEY, names.FILE, names.CREATED, names.UPDATED, "geom")
_NUMBERS = {"bigint", "double precision", "numeric"}
_SYSTEM = ("xmin", "xmax", "cmin", "cmax", "ctid", "tableoid")


@dataclass(frozen=True)
class Options:
    table: str | None = None
    layers: Sequence[str] = ()
    key: str | None = None
    srid: int | None = None
    encoding: str | None = None
    #: Whether the files take the place of those that they share keys with.
    replace: bool = False


@dataclass(frozen=True)
class Imported:
    table: str
    key: str
    rows: int
    new: int
    edited: int
    deleted: int


def import_files(
    source: Connection, paths: Sequence[Path], options: Options, progress: Progress
) -> list[Imported]:
    """All tables change in one transaction, or none does."""
    with scratch(None) as folder:
        tables = _layers_by_table(paths, folder, options, progress)
        if not one(source, statement("catalogue/select_server")).has_postgis:
            raise ConfigError("--database: has no PostGIS. Run CREATE EXTENSION postgis there.")
        with source.transaction():
            run(source, statement("onboarding/begin_import", schema=Identifier(SCHEMA)))
            done: list[Imported | None] = []
            for name, layers in tables.items():
                progress.advance(name, len(done), len(tables))
                done.append(_import_table(source, name, layers, options, progress))
    return [table for table in done if table]


def _layers_by_table(
    paths: Sequence[Path], folder: Path, options: Options, progress: Progress
) -> dict[str, list[GisLayer]]:
    files = {file.origin: file for path in paths for file in find_files(path, folder)}
    found = {file: layer_names(file) for file in files.values()}
    known = sorted({name for its in found.values() for name in its})
    wanted = set(map(plain_name, options.layers))
    if unknown := sorted(wanted - set(map(plain_name, known))):
        raise ConfigError(f"--layer: there is no {unknown[0]!r}. Use one of: {', '.join(known)}.")
    tables: dict[str, list[GisLayer]] = {}
    for file, its in found.items():
        if not its:
            progress.warn(f"{file.origin} has no geometries, and is passed over.")
        for name in its:
            if not wanted or plain_name(name) in wanted:
                layer = open_layer(file, name, options.srid, options.encoding)
                tables.setdefault(plain_name(options.table or name), []).append(layer)
    if not tables:
        raise ConfigError("No file has a layer with geometries. Name one that has.")
    return tables


def _columns_of(layer: GisLayer) -> dict[str, str]:
    taken = (*_OWN, *_SYSTEM)
    columns = unique_names(list(map(plain_name, layer.types)), 63, taken)
    return dict(zip(columns, layer.types.values(), strict=True))


def _common_types(layers: list[GisLayer], stored: catalogue.Columns) -> dict[str, str]:
    """A stored column keeps its type. Where files disagree, the type holds the values of all."""
    types = {name: column.type for name, column in stored.items() if name not in _OWN}
    for layer in layers:
        for name, type in _columns_of(layer).items():
            both = {types.setdefault(name, type), type}
            if len(both) > 1 and name not in stored:
                types[name] = "numeric" if both <= _NUMBERS else "text"
    return types


def _definitions(types: dict[str, str]) -> list[Composable]:
    return [fragment("{} {}", Identifier(name), SQL(type)) for name, type in types.items()]


def _import_table(
    source: Connection, name: str, layers: list[GisLayer], options: Options, progress: Progress
) -> Imported | None:
    table, shown = Identifier(SCHEMA, name), f"{SCHEMA}.{name}"
    stored = catalogue.table_columns(source, table)
    if stored and names.FILE not in stored:
        raise ConfigError(f"{shown} was not made by `dsp import`. Choose another with --table.")
    types = _common_types(layers, stored)
    own = {"geom": "geometry", names.FILE: "text"}
    run(source, statement("onboarding/create_staged", columns=listed(_definitions(types | own))))
    filled = [layer.origin for layer in layers if _stage(source, layer, shown, types, progress)]
    if not filled:
        return None
    key = _choose_key(source, table, shown, types, options)
    if key == names.KEY:
        types = {names.KEY: "text"} | types
        _hash_rows(source, types)
    _prepare(source, table, key, types, stored)
    copied = [*types, "geom"]
    parts = {
        "table": table,
        "key": Identifier(key),
        "old": column_list(copied, "t"),
        "new": column_list(copied, "s"),
    }
    source.execute("ANALYZE staged")
    shared = run(
        source, statement("onboarding/select_shared_keys", files=filled, **parts)
    ).fetchall()
    if options.replace:
        filled += [other.file for other in shared]
    elif shared and shared[0].rows:
        raise ConfigError(
            f"{shown} has {shared[0].rows:,} different rows with the same {key}, from "
            f"{shared[0].file}. If this is a newer copy of that file, add --replace. If not, "
            f"import both into a new --table with --key {names.KEY}."
        )
    merge = statement("onboarding/merge_rows", columns=column_list(copied), files=filled, **parts)
    counts = one(source, merge)
    run(source, fragment("ANALYZE {}", table))
    if counts.others:
        progress.info(f"{shown} keeps {counts.others:,} rows of other files.")
    if counts.undrawn:
        progress.warn(f"{shown}: {counts.undrawn:,} rows have no geometry.")
    return Imported(shown, key, counts.rows, counts.new, counts.edited, counts.deleted)


def _holds(stored: str, given: str) -> bool:
    """PostgreSQL would take 007 for 7, or a time for its date, without a word."""
    return stored in (given, "text") or (given in _NUMBERS and stored in _NUMBERS - {"bigint"})


def _stage(
    source: Connection, layer: GisLayer, shown: str, types: dict[str, str], progress: Progress
) -> int:
    origin, rows, given = layer.origin, 0, _columns_of(layer)
    unfit = {i: name for i, name in enumerate(given) if not _holds(types[name], given[name])}
    if not catalogue.find_crs(source, layer.srid):
        raise ConfigError(f"{origin}: the database does not know EPSG:{layer.srid}. Correct --crs.")
    columns = column_list([*given, "geom", names.FILE])
    into = fragment("COPY staged ({}) FROM STDIN", columns).as_bytes(source)
    try:
        with source.cursor().copy(into) as copy:
            for *fields, shape in layer.rows():
                rows += 1
                if name := next((unfit[i] for i in unfit if fields[i] is not None), None):
                    raise ConfigError(
                        f"{origin}, row {rows}, column {name}: is {given[name]}, but {types[name]} "
                        f"in {shown}. Mend the file, change the type there, or use --table."
                    )
                copy.write_row([*fields, shape and f"SRID={layer.srid};{shape}", origin])
    except (psycopg.DataError, psycopg.InternalError) as error:
        where = (error.diag.context or f"line {rows}").removeprefix("COPY staged, ")
        raise ConfigError(
            f"{origin}, {where.partition(':')[0].replace('line', 'row', 1)}: {first_line(error)}. "
            "Mend the file."
        ) from None
    if not rows:
        progress.warn(f"{origin}: layer {layer.name} has no rows, and is passed over.")
    elif absent := ", ".join(name for name in types if name not in (*given, names.KEY)):
        progress.warn(f"{origin} lacks columns of {shown}, which are NULL in its rows: {absent}.")
    for field, count in (+layer.garbled).items():
        progress.warn(
            f"{origin}: {count:,} values of {field} have a damaged character. If the file has them "
            "right, give its --encoding."
        )
    return rows


def _clash(source: Connection, column: str) -> str | None:
    """Why a column cannot be the key."""
    found = one(source, statement("onboarding/select_clash", key=Identifier(column)))
    if found is None:
        return None
    return f"{found.rows:,} rows have " + (f"the value {found.id!r}" if found.id else "no value")


def _choose_key(
    source: Connection, table: Identifier, shown: str, types: dict[str, str], options: Options
) -> str:
    """Without a column that tells the rows apart, their contents do."""
    [kept] = catalogue.primary_key(source, table) or [""]
    given = options.key and plain_name(options.key)
    if given and given not in (*types, names.KEY):
        hint = nearest(given, types) or f" Use one of: {', '.join(types)}."
        raise ConfigError(f"--key: {shown} has no column {options.key!r}.{hint}")
    if given and kept and given != kept:
        raise ConfigError(
            f"--key: {shown} has the key {kept}. Drop that table first, or use --table."
        )
    if key := kept or given:
        if key != names.KEY and (clash := _clash(source, key)):
            raise ConfigError(
                f"{key} is the key of {shown}, but {clash}. Mend the file, or import it into a "
                f"new --table with --key {names.KEY}, which tells rows apart by their contents."
            )
        return key
    likely = (
        name
        for name, type in types.items()
        if type in ("text", "bigint") and names.suggests(name, "key")
    )
    steady = (name for name in likely if not names.suggests(name, "row number"))
    return next((name for name in steady if not _clash(source, name)), names.KEY)


def _hash_rows(source: Connection, types: dict[str, str]) -> None:
    """Leaves NULLs out, so that a column which only some files have changes no other row's key."""
    contents = fragment("jsonb_strip_nulls(to_jsonb(s.*) - ARRAY['geom', {}])", names.FILE)
    query = statement(
        "onboarding/hash_rows",
        digest=row_digest(contents, Identifier("geom")),
        columns=column_list([name for name in types if name != names.KEY] + ["geom", names.FILE]),
    )
    run(source, query)


def _prepare(
    source: Connection,
    table: Identifier,
    key: str,
    types: dict[str, str],
    stored: catalogue.Columns,
) -> None:
    added = _definitions({name: type for name, type in types.items() if name not in stored})
    if not stored:
        parts = {"table": table, "columns": listed(added), "key": Identifier(key)}
        run(source, statement("onboarding/create_table", **parts))
    elif added:
        changes = listed(fragment("ADD {}", definition) for definition in added)
        run(source, fragment("ALTER TABLE {} {}", table, changes))
    # A column that may point at another table.
    for name in types:
        if name != key and name not in stored and names.suggests(name, "key"):
            run(source, fragment("CREATE INDEX ON {} ({})", table, Identifier(name)))
