"""Imports one layer of a service: all of it, or only the rows whose date has changed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import psycopg
from psycopg.sql import Identifier

from dsp_pipeline.db import introspection
from dsp_pipeline.db.postgres import Connection, run, stream_ids, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import keys, names, renames
from dsp_pipeline.imports.address import Address, AddressKind
from dsp_pipeline.imports.arrivals import Arrival
from dsp_pipeline.imports.deliveries import DeliveredLayer
from dsp_pipeline.imports.log import EarlierImport
from dsp_pipeline.imports.merge import TableMerge
from dsp_pipeline.imports.names import plain_name
from dsp_pipeline.imports.options import LAYER, SCHEMA, Imported, ImportOptions
from dsp_pipeline.imports.services.arcgis import ArcGis
from dsp_pipeline.imports.services.database import SqlTable, connected
from dsp_pipeline.imports.services.ogc_api import OgcApi
from dsp_pipeline.imports.services.reading import ServiceReader, content_of
from dsp_pipeline.imports.services.service import NotWholeError, Service, find_column
from dsp_pipeline.imports.services.wfs import Wfs
from dsp_pipeline.imports.spool import Spool, SpooledLayer
from dsp_pipeline.imports.succession import Succession
from dsp_pipeline.imports.tables import columns_of
from dsp_pipeline.imports.web import RefusedError, Web
from dsp_pipeline.runtime.progress import Progress

_LISTED = Identifier("listed")
#: If more of the rows have changed, paging through all takes fewer requests.
_MAX_FETCHED_SHARE = 0.2


@contextmanager
def _opened(
    address: Address, options: ImportOptions, folder: Path, progress: Progress
) -> Iterator[Service]:
    if address.kind == AddressKind.DATABASE:
        with connected(address, options.limits.network_timeout_seconds) as connection:
            yield SqlTable(connection, address, options)
        return
    with Web(address, folder, options.limits.network_timeout_seconds, progress) as web:
        if address.kind == AddressKind.WFS:
            yield Wfs(web, options, folder, progress)
        else:
            yield (OgcApi if address.kind == AddressKind.OGC_API else ArcGis)(web, options)


class ServiceImport:
    def __init__(
        self,
        source: Connection,
        address: Address,
        options: ImportOptions,
        folder: Path,
        progress: Progress,
    ) -> None:
        self._source = source
        self._options = options
        self._progress = progress
        self._folder = folder
        self._stack = ExitStack()
        self._service = self._stack.enter_context(_opened(address, options, folder, progress))
        self._origin = address.origin + LAYER + self._service.full_name
        self._name = plain_name(options.table or self._service.name)
        self.stamps = {self._origin: dict(self._service.declared)}
        #: If only the changed rows were read, it holds all keys and dates, and those columns'
        #: names.
        self._listing: tuple[Spool, list[str]] | None = None

    def read(self, earlier: EarlierImport | None) -> None:
        """Reads the changed rows if that will do, and else all of them.

        `earlier` is the last run of the same import, if the table is as that left it.
        """
        options, service = self._options, self._service
        # A column comes or goes without any row getting a new date.
        since = earlier.started_at if earlier and earlier.stamps == self.stamps else None
        key = self._paging_key()
        self._reader = ServiceReader(service, key, self._origin, self._folder, self._progress)
        dated = options.updated_at and find_column(
            options.updated_at, service.declared, "updated-at"
        )
        changed = self._read_changed(key, dated, since) if key and dated and since else None
        self._spool = changed or self._reader.read_all()
        service.finish(self._spool)

    def _paging_key(self) -> str | None:
        columns, given = self._service.declared, self._options.key
        known = (given and plain_name(given)) or keys.stored_key(self._source, self._name)
        if known == names.KEY or not columns:
            return None
        if known:
            return find_column(
                given or known, columns, "--key" if given else f"The key of {self._name}"
            )
        sample = self._service.sample()
        unique = {
            plain_name(name): name
            for name in columns
            if sample
            and len({str(it.values.get(name) or "") for it in sample} - {""}) == len(sample)
        }
        guesses = keys.guessed_keys(self._source, self._name, dict.fromkeys(unique, "text"), {})
        return unique[guesses[0]] if guesses else None

    def _layer(self, spool: Spool) -> SpooledLayer:
        described = {"name": self._service.name, "origin": self._origin, "crs": self._service.crs}
        return spool.layer(progress=self._progress, **described)

    def _read_changed(self, key: str, dated: str, since: datetime) -> Spool | None:
        """Reads only the rows whose date has changed, or returns None if all must be read.

        Each row's date is compared with the stored one, so no clock or late commit hides an edit.
        """
        source = self._source
        table = Identifier(SCHEMA, self._name)
        columns = {"key": Identifier(plain_name(key)), "date": Identifier(plain_name(dated))}
        if plain_name(dated) not in (stored := introspection.table_columns(source, table)):
            return None
        # The keys would include those of the rows that the import's own filter drops.
        if self._options.where and not self._service.filters:
            return None
        try:
            listing = self._layer(self._reader.read_all([key, dated]))
            run(source, statement("imports/create_listed", table=table, **columns))
            with source.cursor().copy("COPY listed FROM STDIN") as copy:
                for *row, _ in listing.rows():
                    copy.write_row(row)
        except (NotWholeError, RefusedError, psycopg.DataError, psycopg.IntegrityError):
            return None
        origin = self._options.stored_origin(self._origin)
        changed = statement(
            "imports/select_changed", table=table, since=since, origin=origin, **columns
        )
        count = value(source, fragment("SELECT count(*) FROM ({}) AS changed", changed))
        spool = self._reader.new_spool()
        if count > max(20, listing.count * _MAX_FETCHED_SHARE):
            return None
        if not self._reader.fetch(key, list(stream_ids(source, changed)), spool):
            return None
        # Not every service declares all of its columns.
        if not columns_of(self._layer(spool)).keys() <= stored.keys():
            return None
        self._progress.info(
            f"{self._origin}: fetched {count:,} of {listing.count:,} rows by {dated}."
        )
        self._listing = listing.spool, [key, dated]
        return spool

    def merge(self) -> list[Imported]:
        service, options = self._service, self._options
        first, last = ([*map(plain_name, its)] for its in service.own_keys)
        layer = DeliveredLayer(self._name, options.stored_origin(self._origin))
        arrival = Arrival(self._origin, [layer], {self._origin}, {self._origin})
        succession = Succession(self._source, [arrival], options, self._progress)
        merge = TableMerge(
            self._source,
            self._name,
            options,
            self._progress,
            succession,
            own_keys=(first, last),
            listed_keys=_LISTED if self._listing else None,
            is_filtered=service.filters or not self._spool.count,
            confirm_absent=self._confirm_absent,
        )
        rows = self._layer(self._spool)
        renames.remember(self._source, {self._name: [rows]}, options)
        done = merge.run([rows])
        succession.record({self._name: done.origins} if done else {})
        if done and options.updated_at and done.key == names.KEY:
            raise ConfigError(
                f"updated-at: needs a key, and {self._origin} has none that could be guessed. "
                "Name one, or remove updated-at."
            )
        return [done] if done else []

    def _confirm_absent(self, key: str, values: Iterator[str]) -> None:
        """Raises unless the rows with these keys are gone from the source.

        It asks for each key. If it cannot, a second read must give the same rows as the first.
        """
        column = next((it for it in self._service.declared if plain_name(it) == key), None)
        is_filtered_here = self._options.where and not self._service.filters
        if column and not is_filtered_here and self._reader.confirm_absent(column, values):
            return
        earlier, only = self._listing or (self._spool, None)
        reads = earlier, self._reader.read_all(only)
        if len({sum(int.from_bytes(content_of(it)) for it in spool) for spool in reads}) > 1:
            raise self._reader.not_whole(
                "rows are missing, and a second read differs from the first"
            )

    def close(self) -> None:
        self._stack.close()
