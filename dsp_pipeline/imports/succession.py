"""Decides which delivery each arriving file takes the place of, and records the outcome."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import deliveries, names
from dsp_pipeline.imports.arrivals import Arrival
from dsp_pipeline.imports.deliveries import Delivery, file_of
from dsp_pipeline.imports.options import LAYER, SCHEMA, WHERE, ImportOptions
from dsp_pipeline.runtime.progress import Progress

_NAME_IT = (
    "If it is a newer copy of that delivery, add --delivery {name}. If it is another, add "
    "--delivery with a new name."
)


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
        #: It has each arrival for which this is decided. A new delivery replaces none.
        self._replaced: dict[Arrival, list[Delivery]] = {}
        #: These hold no properties, and so replace only their own layers of a delivery that does.
        self._only_layers: set[Arrival] = set()
        self._properties: dict[Arrival, tuple[str, str]] = {}
        #: For each key column, it has the properties that have come over from another delivery.
        self.moved: dict[str, list[str]] = defaultdict(list)
        for arrival in arrivals:
            if (known := self._known(arrival)) is not None:
                self._decide(arrival, known)

    def _known(self, arrival: Arrival) -> list[Delivery] | None:
        """Returns the deliveries that the operator has named, or that came from the same path."""
        name = self._options.delivery
        same_path = [
            delivery
            for delivery in self.deliveries
            if any(self._is_from(arrival, layer.origin) for layer in delivery.layers)
        ]
        if name is None:
            return same_path or None
        named = [delivery for delivery in self.deliveries if delivery.name == name]
        if others := [delivery for delivery in same_path if delivery not in named]:
            raise ConfigError(
                f"--delivery: {arrival.path} is where the delivery {others[0].name} came from. "
                "Give this file another name, or leave out --delivery if it is a newer copy."
            )
        return named

    def _has_same_condition(self, origin: str) -> bool:
        return origin.partition(WHERE)[2] == (self._options.where or "")

    def _is_from(self, arrival: Arrival, origin: str) -> bool:
        return arrival.has_file_of(origin) and self._has_same_condition(origin)

    def _decide(self, arrival: Arrival, replaced: list[Delivery]) -> None:
        self._replaced[arrival] = replaced
        options = self._options
        # An entry follows its source, which may well take an edit back.
        if options.roll_back or options.is_entry:
            return
        for delivery in replaced:
            if arrival.digest in delivery.superseded:
                cause = "has already been superseded by a later file"
            elif options.as_of and delivery.as_of and options.as_of < delivery.as_of:
                cause = f"is as of {options.as_of}, and the stored data is as of {delivery.as_of}"
            else:
                continue
            raise ConfigError(
                f"{arrival.path} belongs to the delivery {delivery.name}, but {cause}. Nothing is "
                "imported. To go back to it all the same, add --roll-back."
            )

    def recognise(self, table: str, key: str, link: str | None, exists: bool) -> None:
        """Decides for the arrivals in the staged rows, by the properties that they hold.

        `link` is the column by which a layer names its properties.
        """
        arriving = [arrival for arrival in self.arrivals if arrival.origins(table)]
        if not link and key != names.KEY and names.suggests(f"{table} {key}", "properties"):
            for arrival in arriving:
                self._properties.setdefault(arrival, (table, key))
        # With --replace, a file may also take the place of rows that came under another condition.
        undecided = [it for it in arriving if it not in self._replaced or self._options.replace]
        if not (exists and undecided):
            self._replaced |= {it: [] for it in arriving if it not in self._replaced}
            return
        query = statement(
            "imports/select_shared_codes", table=Identifier(SCHEMA, table), code=_code(key, link)
        )
        owner = {origin: it for it in self.deliveries for origin in it.origins(table)}
        pairs = [row for row in run(self._source, query) if row.stored in owner]
        for arrival in undecided:
            known = self._replaced.get(arrival, [])
            shared: Counter[Delivery] = Counter()
            for row in pairs:
                if row.staged in arrival.origins(table) and owner[row.stored] not in known:
                    shared[owner[row.stored]] += row.codes
            if arrival in self._replaced:
                found = [it for it in shared if self._is_other_selection(arrival, it)]
            else:
                found = [
                    delivery
                    for delivery, codes in shared.most_common()
                    if self._succeeds(arrival, delivery, table, key, link, codes)
                ]
                if link or (key == names.KEY and not names.suggests(table, "properties")):
                    self._only_layers.add(arrival)
            self._decide(arrival, known + found)

    def _is_other_selection(self, arrival: Arrival, delivery: Delivery) -> bool:
        return any(arrival.has_file_of(layer.origin) for layer in delivery.layers)

    def _succeeds(
        self, arrival: Arrival, old: Delivery, table: str, key: str, link: str | None, shared: int
    ) -> bool:
        """Says whether it is a newer copy of `old`, and raises if only the operator can tell."""
        source, replace = self._source, self._options.replace
        if self._is_other_selection(arrival, old):
            return replace
        files = {"staged": arrival.origins(table), "stored": old.origins(table)}
        stored_table, column = Identifier(SCHEMA, table), _code(key, link)
        count = "SELECT count(DISTINCT {}) FROM {} WHERE import_file = ANY ({}::text[])"
        own = value(source, fragment(count, column, Identifier("staged"), files["staged"]))
        theirs = value(source, fragment(count, column, stored_table, files["stored"]))
        # A table's only entry owns its rows, and entries that share one each keep to their own.
        if self._options.is_entry:
            return replace
        if shared * 2 <= min(own, theirs):
            return False
        if replace:
            return True
        has_key = not link and key != names.KEY
        codes = f"values of {link or key}" if link or has_key else "outlines"
        holds = (
            f"{arrival.path} holds {shared:,} of the {theirs:,} {codes} that the "
            f"delivery {old.name} has in {SCHEMA}.{table}"
        )
        name_it = _NAME_IT.format(name=old.name)
        if shared * 2 <= theirs:
            raise ConfigError(f"{holds}, and few others. It may be cut short. {name_it}")
        if not has_key and _layer_names(files["staged"]).isdisjoint(_layer_names(files["stored"])):
            raise ConfigError(f"{holds}, but in a layer of another name. {name_it}")
        if has_key:
            parts = {"table": stored_table, "key": column, **files}
            elsewhere = value(source, statement("imports/count_rows_elsewhere", **parts))
            if elsewhere * 2 > shared:
                raise ConfigError(
                    f"{holds}, but {elsewhere:,} of them lie somewhere else. If it is a newer copy "
                    f"of that delivery, add --delivery {old.name}. If the same {key} means another "
                    f"row in each file, import it with --key {names.KEY}."
                )
        return True

    def replaced_origins(self, arrival: Arrival, table: str) -> list[str]:
        """Returns the origins whose rows in this table become equal to the arrival's."""
        options, own = self._options, arrival.origins(table)
        if not own and (options.table or options.layers):
            return []
        found = list(own)
        for delivery in self._replaced.get(arrival, []):
            came_from_here = any(self._is_from(arrival, it.origin) for it in delivery.layers)
            takes_table = arrival.is_whole or not came_from_here
            takes_all = arrival.is_whole and arrival not in self._only_layers
            for origin in delivery.origins(table):
                if self._is_from(arrival, origin):
                    is_there = origin.partition(WHERE)[0] in arrival.present
                    goes = not is_there and file_of(origin) not in arrival.unread
                else:
                    goes = takes_table if own else takes_all
                if goes and origin not in found:
                    found.append(origin)
        return found

    def name_of(self, arrival: Arrival) -> str:
        replaced = self._replaced.get(arrival)
        return replaced[0].name if replaced else self._options.delivery or arrival.path

    def record(self, imported: Mapping[str, Sequence[str]]) -> None:
        """Saves the deliveries. `imported` has the origins that each changed table has taken in."""
        gone = {
            (table, origin)
            for arrival in self.arrivals
            for table in imported
            for origin in self.replaced_origins(arrival, table)
        }
        taken = {delivery.name for delivery in self.deliveries}
        continued: set[Delivery] = set()
        for arrival in self.arrivals:
            replaced = [it for it in self._replaced.get(arrival, []) if it not in continued]
            continued.update(replaced)
            earlier = [layer for delivery in replaced for layer in delivery.layers]
            layers = [it for it in earlier if (it.table, it.origin) not in gone]
            layers += [it for it in arrival.layers if it.origin in imported.get(it.table, ())]
            for delivery in replaced:
                deliveries.delete_record(self._source, delivery.name)
            if not layers:
                continue
            name = self._options.delivery or deliveries.new_name(arrival.path, taken)
            before = replaced[0] if replaced else Delivery(name)
            digests = {it.digest for it in earlier}.union(*(it.superseded for it in replaced))
            superseded = digests - {layer.digest for layer in layers} - {""}
            properties = before.properties_table, before.properties_key
            delivery = Delivery(
                before.name,
                self._options.as_of,
                None,
                layers,
                sorted(superseded),
                *self._properties.get(arrival, properties),
            )
            # The same files keep their date.
            if delivery.as_of is None and arrival.digest in {it.digest for it in earlier} - {""}:
                delivery.as_of = before.as_of
            deliveries.save(self._source, delivery)
            taken.add(delivery.name)
            if not replaced:
                self._progress.info(f"{arrival.path} is the new delivery {delivery.name}.")
            elif not any(self._is_from(arrival, layer.origin) for layer in earlier):
                listed = ", ".join(it.name for it in replaced)
                self._progress.info(f"{arrival.path} takes the place of the delivery {listed}.")

    def left_behind(self, folders: Sequence[str]) -> list[Delivery]:
        """Returns the deliveries that came from these folders, and that no file has replaced."""
        replaced = {it for its in self._replaced.values() for it in its}
        prefixes = tuple(f"{folder}/" for folder in folders)
        return [
            delivery
            for delivery in self.deliveries
            if delivery not in replaced
            and all(layer.origin.startswith(prefixes) for layer in delivery.layers)
            and self._has_same_condition(delivery.layers[0].origin)
            and self._options.table in (None, *(layer.table for layer in delivery.layers))
        ]


def _code(key: str, link: str | None) -> Composable:
    """Returns SQL for what shows two rows to be of the same property."""
    if link or key != names.KEY:
        return Identifier(link or key)
    return SQL("md5(geom::bytea)")


def _layer_names(origins: Sequence[str]) -> set[str]:
    """Returns the layers' names without digits, which may be a date or the number of a part."""
    stems = (PurePosixPath(it.partition(WHERE)[0].rpartition(LAYER)[2]).stem for it in origins)
    return {"".join(filter(str.isalpha, stem.lower())) for stem in stems}
