"""Makes a table's rows from some sources equal to theirs, stamping only the new and the changed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db import introspection
from dsp_pipeline.db.postgres import Connection, first_line, one, run, stream_ids, value, values
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import deliveries, keys, names, renames
from dsp_pipeline.imports.arrivals import Arrival
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import SCHEMA, Imported, ImportOptions
from dsp_pipeline.imports.safeguards import check_columns, check_deletes
from dsp_pipeline.imports.staging import common_types, definitions, stage
from dsp_pipeline.imports.succession import Succession
from dsp_pipeline.imports.tables import OWN_COLUMNS, columns_of, part_number, whole_of
from dsp_pipeline.portal.guards import Tally
from dsp_pipeline.runtime.progress import Progress


@dataclass
class TableMerge:
    source: Connection
    name: str
    options: ImportOptions
    progress: Progress
    succession: Succession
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

    def _statement(self, name: str, key: str, files: list[str], **more: Composable) -> Composable:
        """Returns a statement on the table's rows from some files, and on the source's keys."""
        present = self.listed_keys or Identifier("staged")
        parts = {"table": self._table, "key": Identifier(key), "present": present}
        return statement(name, files=files, **parts, **more)

    def run(self, layers: list[ImportLayer]) -> Imported | None:
        """Merges the layers into the table, and deletes what their deliveries no longer have."""
        source, shown = self.source, self._shown
        stored = introspection.table_columns(source, self._table)
        if stored and names.FILE not in stored:
            raise ConfigError(f"{shown} was not made by `dsp import`. Choose another with --table.")
        self._renames = renames.of_table(source, self.name)
        types = common_types(layers, stored, self._renames)
        origins = self._stage(layers, types, bool(stored))
        if not origins:
            return None
        key = self._prepare(types, stored)
        link = keys.link_to_properties(source, self.name, types, key)
        if stored:
            run(source, fragment("ANALYZE staged ({})", Identifier(key)))
        self.succession.recognise(self.name, key, link)
        replacing = {
            arrival: self.succession.replaced_origins(arrival, self.name)
            for arrival in self.succession.arrivals
            if arrival.origins(self.name)
        }
        replaced = list(chain.from_iterable(replacing.values()))
        deliveries.forget_set_aside(source, self.name, set(replaced).difference(origins))
        if stored and key == names.KEY:
            keys.keep_content_keys(source, self.name, replaced, link)
        elif stored and not link:
            moved = self._statement("imports/select_moved_keys", key, replaced)
            self.succession.moved[key] += values(source, moved)
        if stored and not self.options.confirm_deletes:
            for arrival, its_origins in replacing.items():
                self._check(arrival, its_origins, layers, stored, key, link)
        absent = self._statement("imports/select_absent", key, replaced)
        if self.confirm_absent and value(source, fragment("SELECT EXISTS ({}\n)", absent)):
            with closing(stream_ids(source, absent)) as ids:
                self.confirm_absent(key, ids)
        copied = list(dict.fromkeys([key, *types, "geom"]))
        merge = self._statement(
            "imports/merge_rows",
            key,
            replaced,
            columns=column_list(copied),
            old=column_list(copied, "t"),
            new=column_list(copied, "s"),
        )
        counts = one(source, merge)
        deleted = counts.deleted + self._delete_features_of_moved(link, origins)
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
            deleted=deleted,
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
            rows = stage(source, layer, self._shown, types, self._renames, self.options)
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
        source, table, name = self.source, self._table, self.name
        first, last = ([key for key in its if key in types] for its in self.own_keys)
        guesses = [*first, *keys.guessed_keys(source, name, types, self.others), *last]
        key = keys.choose_key(source, name, types, self.options.key, guesses)
        if self.listed_keys is None:
            keys.set_aside_clashes(source, name, types, key, self.progress)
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

    def _check(
        self,
        arrival: Arrival,
        replaced: list[str],
        layers: list[ImportLayer],
        stored: introspection.Columns,
        key: str,
        link: str | None,
    ) -> None:
        """Raises unless an arrival's staged rows may replace those that its delivery has."""
        delivery, own = self.succession.name_of(arrival), arrival.origins(self.name)
        files = [it for it in layers if it.dataset and self.options.stored_origin(it.origin) in own]
        given = dict.fromkeys(name for it in files for name in columns_of(it, self._renames))
        columns = [column for column in stored if column not in OWN_COLUMNS]
        counts = listed(fragment("count({})", Identifier(column)) for column in columns)
        absent = self._statement("imports/select_absent", key, replaced)
        query = self._statement("imports/count_losses", key, replaced, counts=counts, absent=absent)
        before = one(self.source, query)
        # A file with no rows may declare no columns.
        if any(layer.count for layer in files):
            filled = dict(zip(columns, before.filled, strict=True))
            check_columns(delivery, self.name, filled, given)
        if not (lost := before.lost):
            return
        count = "SELECT count(*) FROM staged WHERE import_file = ANY ({}::text[])"
        after = before.rows - lost if self.listed_keys else value(self.source, fragment(count, own))
        # A redrawn row may have a new key, and an export may number a layer's rows anew.
        if link or key == names.KEY:
            lost = max(0, min(lost, before.rows - after))
        tally = Tally(lost, before.rows, empties=not after)
        check_deletes(delivery, self.name, tally, self.options)

    def _delete_features_of_moved(self, link: str | None, origins: list[str]) -> int:
        """A property that has come over from another delivery leaves no feature behind there."""
        if not (link and self.succession.moved[link]):
            return 0
        query = statement(
            "imports/delete_features_of_moved",
            table=self._table,
            link=Identifier(link),
            codes=self.succession.moved[link],
            files=origins,
        )
        return run(self.source, query).rowcount

    def _asked_for(self, layers: list[ImportLayer]) -> list[str]:
        """Returns the values of `--layer` that would import these again, with any later parts."""
        named = sorted({layer.name for layer in layers})
        wholes = sorted({whole_of(names.plain_name(it)) for it in named})
        is_alone = not any(whole_of(it) in wholes for it in self.others if it != self.name)
        is_first_part = is_alone and all(part_number(it.origin) == 1 for it in layers)
        return wholes if len(named) > 1 or is_first_part else named
