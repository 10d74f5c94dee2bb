"""Decides which delivery each arriving file takes the place of, and records the outcome."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import PurePosixPath
from typing import Any

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import ConfigError, counted
from dsp_pipeline.imports import deliveries, names
from dsp_pipeline.imports.arrivals import Arrival
from dsp_pipeline.imports.deliveries import DeliveredLayer, Delivery, file_of
from dsp_pipeline.imports.options import LAYER, SCHEMA, WHERE, ImportOptions
from dsp_pipeline.imports.safeguards import check_deletes
from dsp_pipeline.imports.tables import part_number
from dsp_pipeline.portal.guards import Tally
from dsp_pipeline.runtime.progress import Progress


class Succession:
    def __init__(
        self,
        source: Connection,
        arrivals: Sequence[Arrival],
        options: ImportOptions,
        progress: Progress,
    ) -> None:
        self._source, self._options, self._progress = source, options, progress
        self.arrivals = arrivals
        self.deliveries = deliveries.read_all(source)
        #: It has each arrival for which this is decided, even if that replaces no delivery.
        self._replaced: dict[Arrival, list[Delivery]] = {}
        #: These hold no properties, and so replace only their own layers of a delivery that does.
        self._only_layers: set[Arrival] = set()
        self._properties: dict[Arrival, tuple[str, str]] = {}
        #: For each key column, it has the properties that have come over from another delivery.
        self.moved: dict[str, list[str]] = defaultdict(list)
        for arrival in arrivals:
            known = [it for it in self.deliveries if self._came_from(arrival, it)]
            if options.delivery:
                if others := [it.name for it in known if it.name != options.delivery]:
                    raise ConfigError(
                        f"--delivery: {arrival.path} is where the delivery {others[0]} came from. "
                        "Rename this file, or leave out --delivery if it is a newer copy."
                    )
                known = [it for it in self.deliveries if it.name == options.delivery]
            if known or options.delivery:
                self._decide(arrival, known)

    def _has_same_condition(self, origin: str) -> bool:
        return origin.partition(WHERE)[2] == (self._options.where or "")

    def _is_from(self, arrival: Arrival, origin: str) -> bool:
        return arrival.has_file_of(origin) and self._has_same_condition(origin)

    def _came_from(self, arrival: Arrival, delivery: Delivery) -> bool:
        return any(self._is_from(arrival, layer.origin) for layer in delivery.layers)

    def _decide(self, arrival: Arrival, replaced: list[Delivery]) -> None:
        self._replaced[arrival] = replaced
        options = self._options
        # An entry follows its source, which may well take an edit back.
        if options.roll_back or options.is_entry:
            return
        for delivery in replaced:
            if not arrival.marks.isdisjoint(delivery.superseded):
                cause = "has already been superseded by a later file"
            elif options.as_of and delivery.as_of and options.as_of < delivery.as_of:
                cause = f"is as of {options.as_of}, and the stored data is as of {delivery.as_of}"
            else:
                continue
            raise ConfigError(
                f"{arrival.path} belongs to the delivery {delivery.name}, but {cause}. Nothing is "
                "imported. To go back to it all the same, add --roll-back."
            )

    def recognise(self, table: str, key: str, link: str | None) -> None:
        """Decides for the arrivals in the staged rows, by the properties that they hold.

        `link` is the column by which a layer names its properties.
        """
        arriving = [arrival for arrival in self.arrivals if arrival.origins(table)]
        code = link or (None if key == names.KEY else key)
        undecided = set(arriving).difference(self._replaced)
        if self._options.replace:
            self._replace_other_selections(arriving, table)
        for row in self._shared_codes(arriving, table, code):
            arrival, old = arriving[row.arrival], self.deliveries[row.delivery]
            known = self._replaced.get(arrival, [])
            is_open = arrival in undecided or self._takes_in(arrival, old, row)
            if old not in known and self._succeeds(arrival, old, table, key, link, row, is_open):
                self._decide(arrival, [*known, old])
                is_layer = link or not (code or names.suggests(table, "properties"))
                if is_layer and arrival in undecided:
                    self._only_layers.add(arrival)
        if code == key and names.suggests(f"{table} {key}", "properties"):
            for arrival in arriving:
                self._replaced.setdefault(arrival, [])
                self._properties.setdefault(arrival, (table, key))

    def _replace_other_selections(self, arriving: list[Arrival], table: str) -> None:
        """Has each arrival replace what its own source gave under another condition."""
        for arrival, old in product(arriving, self.deliveries):
            known = self._replaced.get(arrival, [])
            if old not in known and any(map(arrival.has_file_of, old.origins(table))):
                self._decide(arrival, [*known, old])

    def _shared_codes(self, arriving: list[Arrival], table: str, code: str | None) -> list[Any]:
        """Compares the arrivals with the deliveries by a column, or else by their outlines."""
        holders = {it for it in self.deliveries if it.origins(table)}
        if all(holders.issubset(self._replaced.get(it, [])) for it in arriving):
            return []

        def owners(of: Sequence[Arrival | Delivery]) -> str:
            return json.dumps({path: n for n, it in enumerate(of) for path in it.origins(table)})

        query = statement(
            "imports/select_shared_codes",
            table=Identifier(SCHEMA, table),
            code=Identifier(code) if code else SQL("md5(geom::bytea)"),
            arrivals=owners(arriving),
            deliveries=owners(self.deliveries),
        )
        return run(self._source, query).fetchall()

    def _takes_in(self, arrival: Arrival, old: Delivery, codes: Any) -> bool:
        """Says whether a file with properties now also has a layer that came on its own before."""
        table, _ = self._properties.get(arrival, (None, None))
        return bool(table and table not in old.tables and codes.shared * 2 > codes.theirs)

    def _succeeds(
        self,
        arrival: Arrival,
        old: Delivery,
        table: str,
        key: str,
        link: str | None,
        codes: Any,
        is_open: bool,
    ) -> bool:
        """Says whether it is a newer copy of `old`, and raises if only the operator can tell."""
        options = self._options
        # Both are selections of one source, under different conditions.
        if any(arrival.has_file_of(layer.origin) for layer in old.layers):
            return options.replace
        # Each part of a theme may have features of the same properties.
        own, theirs = ({*map(part_number, it.origins(table))} for it in (arrival, old))
        if link and own.isdisjoint(theirs) and 0 not in own | theirs:
            return False
        has_key = not link and key != names.KEY
        is_like = is_open and codes.shared * 2 > min(codes.own, codes.theirs)
        is_elsewhere = has_key and codes.elsewhere * 2 > codes.shared
        remedy = "If it is another, add --delivery with a new name."
        # A property's code means the same in every file, and so may move with a new outline.
        if is_elsewhere and (is_like or not names.suggests(key, "properties")):
            doubt = f"but {codes.elsewhere:,} of them lie somewhere else"
            remedy = f"If files have different rows with the same {key}, add --key {names.KEY}."
        elif not is_like:
            return False
        elif codes.shared * 2 <= codes.theirs:
            doubt = "and few others. It may be cut short"
        elif not has_key and _layer_names(arrival, table).isdisjoint(_layer_names(old, table)):
            doubt = "but in a layer of another name"
        else:
            return True
        if options.replace or (options.is_entry and not is_elsewhere):
            return options.replace and is_like
        shared = f"values of {link or key}" if link or has_key else "outlines"
        raise ConfigError(
            f"{arrival.path} holds {codes.shared:,} of the {codes.theirs:,} {shared} that the "
            f"delivery {old.name} has in {SCHEMA}.{table}, {doubt}. If it is a newer copy of that "
            f"delivery, add --delivery {old.name}. {remedy}"
        )

    def replaced_origins(self, arrival: Arrival, table: str) -> list[str]:
        """Returns the origins whose rows in this table become equal to the arrival's."""
        own = arrival.origins(table)
        if not own and (self._options.table or self._options.layers):
            return []
        found = list(own)
        for delivery in self._replaced.get(arrival, []):
            for origin in delivery.origins(table):
                if self._is_from(arrival, origin):
                    is_there = origin.partition(WHERE)[0] in arrival.present
                    goes = not is_there and file_of(origin) not in arrival.unread
                elif own:
                    goes = arrival.is_whole or not self._came_from(arrival, delivery)
                else:
                    goes = arrival.is_whole and arrival not in self._only_layers
                if goes and origin not in own:
                    found.append(origin)
        return found

    @property
    def replaced_deliveries(self) -> set[Delivery]:
        return {it for its in self._replaced.values() for it in its}

    def name_of(self, arrival: Arrival) -> str:
        replaced = self._replaced.get(arrival)
        return replaced[0].name if replaced else self._options.delivery or arrival.path

    def record(self, imported: Mapping[str, Sequence[str]]) -> None:
        """Saves the deliveries. `imported` has the origins that each changed table has taken in."""
        taken = {delivery.name for delivery in self.deliveries}
        continued: set[Delivery] = set()
        for arrival in self.arrivals:
            replaced = [it for it in self._replaced.get(arrival, []) if it not in continued]
            continued.update(replaced)
            layers = [it for old in replaced for it in self._retire(arrival, old, imported)]
            layers += [it for it in arrival.layers if it.origin in imported.get(it.table, ())]
            if not layers:
                continue
            name = self._options.delivery or deliveries.new_name(arrival.path, taken)
            delivery = replace(replaced[0] if replaced else Delivery(name), layers=layers)
            earlier = {layer.digest for old in replaced for layer in old.layers} - {""}
            current = arrival.marks | {layer.digest for layer in layers}
            delivery.superseded = sorted(
                earlier.union(*(it.superseded for it in replaced)) - current
            )
            # The date is that of the properties, and the same files keep theirs.
            if arrival not in self._only_layers:
                kept = delivery.as_of if arrival.digest in earlier else None
                delivery.as_of = self._options.as_of or kept
            if arrival in self._properties:
                delivery.properties_table, delivery.properties_key = self._properties[arrival]
            deliveries.save(self._source, delivery)
            taken.add(delivery.name)
            if not replaced:
                self._progress.info(f"{arrival.path} is the new delivery {name}.")
            elif not self._came_from(arrival, replaced[0]):
                self._progress.info(
                    f"{arrival.path} takes the place of the delivery {delivery.name}."
                )

    def _retire(
        self, arrival: Arrival, old: Delivery, imported: Mapping[str, Sequence[str]]
    ) -> list[DeliveredLayer]:
        """Deletes what is left of the layers that an arrival replaces, and returns the others."""
        deliveries.delete_record(self._source, old.name)
        gone = {table: self.replaced_origins(arrival, table) for table in old.tables}
        for table, origins in gone.items():
            self._delete(old, table, [it for it in origins if it not in imported.get(table, ())])
        return [layer for layer in old.layers if layer.origin not in gone[layer.table]]

    def _delete(self, old: Delivery, table: str, origins: list[str]) -> None:
        if origins and (rows := deliveries.delete_rows(self._source, table, origins)):
            check_deletes(old.name, table, Tally(rows, rows, empties=True), self._options)
            self._progress.warn(
                f"{SCHEMA}.{table}: deleted {counted(rows, 'row')} that the delivery {old.name} "
                "no longer has a file or layer for."
            )

    def see_to_files_that_left(self, folders: tuple[str, ...]) -> None:
        """People reuse one folder for different files, so by hand a file's rows outlast it."""
        options = self._options
        replaced = self.replaced_deliveries
        for old in self.deliveries:
            origins = [layer.origin for layer in old.layers]
            is_from_here = all(
                it.startswith(folders) and self._has_same_condition(it) for it in origins
            )
            if old in replaced or not is_from_here or options.table not in (None, *old.tables):
                continue
            if options.replace or options.is_entry:
                deliveries.delete_record(self._source, old.name)
                for table in old.tables:
                    self._delete(old, table, old.origins(table))
            else:
                self._progress.warn(
                    f"The files of the delivery {old.name} are no longer in their folder. To "
                    f"delete its rows, run `dsp import --forget {old.name}`."
                )


def _layer_names(owner: Arrival | Delivery, table: str) -> set[str]:
    """Returns its layers' names without digits, which may be a date or the number of a part."""
    paths = (it.partition(WHERE)[0].rpartition(LAYER)[2] for it in owner.origins(table))
    return {"".join(filter(str.isalpha, PurePosixPath(it).stem.lower())) for it in paths}
