"""What an import refuses to do to a table's stored rows. Each delivery is judged on its own."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import deliveries, names
from dsp_pipeline.imports.options import SCHEMA, ImportOptions
from dsp_pipeline.portal import guards

#: A delivery may be of a small town, so only this many deletes pass whatever their share.
_FEW_DELETES = 10
#: If they are most of its rows, only this many do.
_FEW_OF_MOST = 3
_CONFIRMATION = "the import again with `--confirm-deletes`"


def _guard(options: ImportOptions) -> guards.Guard:
    guard = guards.on_deletes(options.limits, _CONFIRMATION)
    if "max_delete_rows" in options.limits.model_fields_set:
        return guard
    return replace(guard, allowed_rows=_FEW_DELETES, allowed_majority=_FEW_OF_MOST)


def check_forgetting(
    source: Connection, table: str, delivery: deliveries.Delivery, options: ImportOptions
) -> None:
    """Raises if a delivery whose files are gone has too large a share of a table's rows."""
    if not options.confirm_deletes:
        rows = deliveries.count_rows(source, table, delivery.origins(table))
        total = value(source, fragment("SELECT count(*) FROM {}", Identifier(SCHEMA, table)))
        place = f"of {SCHEMA}.{table}, as the files of the delivery {delivery.name} are gone"
        _guard(options).check(guards.Tally(rows, total, empties=rows == total), "import", place)


@dataclass(frozen=True)
class Safeguards:
    source: Connection
    name: str
    key: str
    options: ImportOptions
    #: This table has all the keys that the source has now.
    present: Identifier

    @property
    def _table(self) -> Identifier:
        return Identifier(SCHEMA, self.name)

    def absent(self, origins: list[str]) -> Composable:
        """Returns a query for the keys of these origins' rows that the source no longer has."""
        parts = {"table": self._table, "key": Identifier(self.key), "present": self.present}
        return statement("imports/select_absent", files=origins, **parts)

    def count_absent(self, origins: list[str]) -> int:
        query = fragment("SELECT count(*) FROM ({}) AS absent", self.absent(origins))
        return int(value(self.source, query))

    def check_deletes(
        self, delivery: str, replaced: list[str], own: list[str], is_layer: bool
    ) -> None:
        """`replaced` has the origins of the delivery's stored rows, and `own` of its new ones."""
        if self.options.confirm_deletes or not (lost := self.count_absent(replaced)):
            return
        before = deliveries.count_rows(self.source, self.name, replaced)
        if self.present == Identifier("staged"):
            count = "SELECT count(*) FROM staged WHERE import_file = ANY ({}::text[])"
            after = value(self.source, fragment(count, own))
        else:
            after = value(self.source, fragment("SELECT count(*) FROM {}", self.present))
        # A redrawn row may have a new key, and an export may number a layer's rows anew.
        if is_layer or self.key == names.KEY:
            lost = max(0, min(lost, before - after))
        place = f"that the delivery {delivery} has in {SCHEMA}.{self.name}"
        _guard(self.options).check(guards.Tally(lost, before, empties=not after), "import", place)

    def check_columns(
        self, delivery: str, replaced: list[str], stored: Collection[str], given: Collection[str]
    ) -> None:
        """Raises if the delivery's values of a column would all be blanked."""
        if not (lacking := [column for column in stored if column not in given]):
            return
        vanished = {it: rows for it in lacking if (rows := self._values_in(it, replaced))}
        if not vanished or self.options.confirm_deletes:
            return
        appeared = [it for it in given if it not in stored or not self._values_in(it, replaced)]
        appeared.sort(key=lambda column: column in stored)
        first, shown = next(iter(vanished)), f"{SCHEMA}.{self.name}"
        if appeared:
            raise ConfigError(
                f"The delivery {delivery} no longer has the column {', '.join(vanished)} of "
                f"{shown}, and it newly has {', '.join(appeared)}. If one was renamed, add "
                f"--rename {first}={appeared[0]}, which is remembered. If the old values are "
                "meant to go, add --confirm-deletes."
            )
        if max(vanished.values()) > _FEW_OF_MOST:
            raise ConfigError(
                f"The delivery {delivery} no longer has the column {', '.join(vanished)} of "
                f"{shown}, so {max(vanished.values()):,} rows would lose their values. If they are "
                "meant to, add --confirm-deletes."
            )

    def _values_in(self, column: str, origins: list[str]) -> int:
        query = "SELECT count({}) FROM {} WHERE import_file = ANY ({}::text[])"
        return int(value(self.source, fragment(query, Identifier(column), self._table, origins)))

    def taken_from_others(self, replaced: list[str]) -> list[str]:
        """Returns the keys of the rows that come over from other deliveries.

        It raises if two files seem to give the same keys to different things.
        """
        parts = {"table": self._table, "key": Identifier(self.key), "files": replaced}
        taken = run(self.source, statement("imports/select_taken_rows", **parts)).fetchall()
        is_code = names.suggests(self.key, "properties") or self.key == names.KEY
        for other in taken:
            if other.elsewhere * 2 > len(other.keys) and not (is_code or self.options.replace):
                raise ConfigError(
                    f"{SCHEMA}.{self.name} has {other.elsewhere:,} different rows with the same "
                    f"{self.key}, from {other.file}. If the same {self.key} means another row in "
                    f"each file, import this one with --key {names.KEY}. If they have moved, add "
                    "--replace."
                )
        return [key for other in taken for key in other.keys]
