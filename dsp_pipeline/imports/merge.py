"""Makes a table's rows from some sources equal to theirs, stamping only the new and the changed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db import introspection
from dsp_pipeline.db.postgres import Connection, first_line, one, run, stream_ids, value
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import keys, names
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import SCHEMA, WHERE, Imported, ImportOptions
from dsp_pipeline.imports.staging import common_types, definitions, stage
from dsp_pipeline.imports.tables import part_number, whole_of
from dsp_pipeline.portal import guards
from dsp_pipeline.runtime.progress import Progress

_STAGED = Identifier("staged")
#: The statements that compare a table with the staged rows share these parts.
_Parts = dict[str, Composable]


@dataclass
class TableMerge:
    source: Connection
    name: str
    options: ImportOptions
    progress: Progress
    #: It holds the columns of each table that is imported with this one.
    others: Mapping[str, Collection[str]] = field(default_factory=dict)
    #: The source calls these columns its key. The first list is tried before the guesses, and the
    #: second after them.
    own_keys: tuple[list[str], list[str]] = ([], [])
    #: This table has all the source's keys, if the layers have only the rows that changed.
    listed_keys: Identifier | None = None
    #: It is true if the source has applied `where` itself.
    is_filtered: bool = False
    #: It is called with the key and the values to delete, and raises unless they are gone.
    confirm_absent: Callable[[str, Iterator[str]], None] | None = None

    @property
    def _table(self) -> Identifier:
        return Identifier(SCHEMA, self.name)

    @property
    def _shown(self) -> str:
        return f"{SCHEMA}.{self.name}"

    @property
    def _present(self) -> Identifier:
        return self.listed_keys or _STAGED

    def run(self, layers: list[ImportLayer], vanished: Sequence[str] = ()) -> Imported | None:
        """Merges the layers into the table. `vanished` are stored origins that have no rows now."""
        source, shown = self.source, self._shown
        stored = introspection.table_columns(source, self._table)
        if stored and names.FILE not in stored:
            raise ConfigError(f"{shown} was not made by `dsp import`. Choose another with --table.")
        types = common_types(layers, stored)
        if not (origins := [*self._stage(layers, types, bool(stored)), *vanished]):
            return None
        key = self._prepare(types, stored)
        copied = [*types, "geom"]
        if key == names.KEY:
            copied.insert(0, names.KEY)
        parts: _Parts = {
            "table": self._table,
            "key": Identifier(key),
            "old": column_list(copied, "t"),
            "new": column_list(copied, "s"),
            "present": self._present,
        }
        if stored:
            run(source, fragment("ANALYZE staged ({})", Identifier(key)))
            origins += self._replaced(key, origins, parts)
            self._guard_deletes(key, origins, parts)
        merge = statement("imports/merge_rows", columns=column_list(copied), files=origins, **parts)
        counts = one(source, merge)
        self._index(key, types, stored)
        if counts.new or counts.deleted:
            run(source, fragment("ANALYZE {}", self._table))
        if counts.others:
            self.progress.info(
                f"{shown} keeps {counts.others:,} rows of other files or conditions."
            )
        if counts.undrawn:
            self.progress.warn(f"{shown}: {counts.undrawn:,} rows have no geometry.")
        return Imported(
            table=shown,
            key=key,
            rows=counts.rows,
            new=counts.new,
            edited=counts.edited,
            deleted=counts.deleted,
            origins=origins,
            layers=self._asked_for(layers),
        )

    def _stage(self, layers: list[ImportLayer], types: dict[str, str], exists: bool) -> list[str]:
        """Stages the layers' rows, and returns the origins whose rows are to be merged."""
        source = self.source
        own = {"geom": "geometry", names.FILE: "text"}
        origins = []
        run(source, statement("imports/create_staged", columns=listed(definitions(types | own))))
        for layer in layers:
            rows = stage(source, layer, self._shown, types, self.options)
            origin = self.options.stored_origin(layer.origin)
            had_rows = "SELECT true FROM {} WHERE import_file = {} LIMIT 1"
            if rows or (exists and value(source, fragment(had_rows, self._table, origin))):
                origins.append(origin)
            else:
                self.progress.warn(
                    f"{layer.origin}: layer {layer.name} has no rows, and is passed over."
                )
        if (where := self.options.where) and origins and not self.is_filtered:
            try:
                run(source, fragment("DELETE FROM staged WHERE ({}\n) IS NOT TRUE", SQL(where)))
            except (psycopg.ProgrammingError, psycopg.DataError) as error:
                raise ConfigError(
                    f"--where: {first_line(error)}. Write an SQL condition on these columns: "
                    f"{', '.join(types)}."
                ) from None
        return origins

    def _prepare(self, types: dict[str, str], stored: introspection.Columns) -> str:
        """Gives the table its columns, and chooses its key."""
        source = self.source
        table = self._table
        name = self.name
        first, last = ([key for key in its if key in types] for its in self.own_keys)
        guesses = [*first, *keys.guessed_keys(source, name, types, self.others), *last]
        key = keys.choose_key(source, name, types, self.options.key, guesses)
        if key == names.KEY:
            keys.hash_staged_rows(source, types := {names.KEY: "text"} | types)
        added = definitions(
            {column: type for column, type in types.items() if column not in stored}
        )
        if not stored:
            run(source, statement("imports/create_table", table=table, columns=listed(added)))
        elif added:
            changes = listed(fragment("ADD {}", definition) for definition in added)
            run(source, fragment("ALTER TABLE {} {}", table, changes))
        for column, type in types.items():
            if column in stored and stored[column].type != type:
                # A direct cast keeps only 15 of a double's digits.
                widen = "ALTER TABLE {0} ALTER {1} TYPE numeric USING {1}::text::numeric"
                run(source, fragment(widen, table, Identifier(column)))
        if (old := keys.stored_key(source, name)) and old != key:
            keys.change_key(source, name, types, old, key)
            self.progress.warn(
                f"{self._shown} now has the key {key} in place of {old}. If the settings name this "
                f"table, set its primary-key to {key}, and run `dsp run --confirm-deletes` once, "
                "which publishes its rows under their new ids."
            )
        return key

    def _index(self, key: str, types: dict[str, str], stored: introspection.Columns) -> None:
        """Indexes the key, the dates and what may point at another table.

        That is quicker once the rows are in.
        """
        if not stored:
            add_key = "ALTER TABLE {} ADD PRIMARY KEY ({})"
            run(self.source, fragment(add_key, self._table, Identifier(key)))
        links = (column for column in types if column != key and names.suggests(column, "key"))
        for column in (it for it in (names.CREATED, names.UPDATED, *links) if it not in stored):
            run(self.source, fragment("CREATE INDEX ON {} ({})", self._table, Identifier(column)))

    def _replaced(self, key: str, origins: list[str], parts: _Parts) -> list[str]:
        """Returns the other origins whose place these take, or raises if that needs `--replace`."""
        query = statement("imports/select_shared_keys", files=origins, **parts)
        shared = run(self.source, query).fetchall()
        own = {it.partition(WHERE)[0] for it in origins}
        strangers = [other for other in shared if other.file.partition(WHERE)[0] not in own]
        if key == names.KEY and not (self.options.replace or self.options.is_entry):
            for other in strangers:
                self._refuse_newer_copy(other.file, other.shared)
        rivals = [other for other in strangers if other.rows]
        if rivals and not self.options.replace:
            raise ConfigError(
                f"{self._shown} has {rivals[0].rows:,} different rows with the same {key}, from "
                f"{rivals[0].file}. If this is a newer copy of that file, add --replace. If not, "
                f"import it with --key {names.KEY}."
            )
        return [other.file for other in shared if self.options.replace]

    def _refuse_newer_copy(self, earlier: str, shared: int) -> None:
        """Raises if the staged rows look like an edited copy of an earlier file's.

        Where the contents are the key, each edited row would be added beside its old version. A
        withdrawn property would then be published under its new id.
        """
        count = "SELECT count(*) FROM {} WHERE import_file = {}"
        stored = value(self.source, fragment(count, self._table, earlier))
        if stored / 2 <= shared < stored:
            raise ConfigError(
                f"{self._shown} has {stored:,} rows from {earlier}, and this import repeats "
                f"{shared:,} of them. No column is a key, so an edited row would be there twice. "
                "If this is a newer copy of that file, add --replace. If not, name both files in "
                "one command."
            )

    def _guard_deletes(self, key: str, origins: list[str], parts: _Parts) -> None:
        absent = statement("imports/select_absent", files=origins, **parts)
        source = self.source
        limits = self.options.limits
        count = "SELECT count(*) FROM {} AS c"
        if not (deletes := value(source, fragment(count, fragment("({})", absent)))):
            return
        own = fragment(
            "(SELECT FROM {} WHERE import_file = ANY ({}::text[]))", self._table, origins
        )
        before, after = (value(source, fragment(count, rows)) for rows in (own, self._present))
        # Where the contents are the key, an edit is a delete and an insert.
        lost = before - after if key == names.KEY else deletes
        if not self.options.confirm_deletes:
            named = origins[0] if len(origins) == 1 else f"{origins[0]} and {len(origins) - 1} more"
            confirmation = "`dsp run imports --confirm-deletes`, or give `dsp import` that option"
            tally = guards.Tally(lost, before, empties=not after)
            guards.on_deletes(limits, confirmation).check(
                tally, "import", f"that {self._shown} has from {named}"
            )
        if self.confirm_absent:
            with closing(stream_ids(source, absent)) as ids:
                self.confirm_absent(key, ids)

    def _asked_for(self, layers: list[ImportLayer]) -> list[str]:
        """Returns the values of `--layer` that would import these again, with any later parts."""
        named = sorted({layer.name for layer in layers})
        wholes = sorted({whole_of(names.plain_name(it)) for it in named})
        is_alone = not any(whole_of(it) in wholes for it in self.others if it != self.name)
        is_first_part = is_alone and all(part_number(it.origin) == 1 for it in layers)
        return wholes if len(named) > 1 or is_first_part else named
