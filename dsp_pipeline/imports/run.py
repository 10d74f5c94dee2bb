"""Imports files or a service. All tables change in one transaction, or none does."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from psycopg.sql import Identifier

from dsp_pipeline.config.imports import ImportEntry
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db import introspection
from dsp_pipeline.db.locks import Locks
from dsp_pipeline.db.postgres import Connection, Server, run
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import deliveries, log
from dsp_pipeline.imports.address import Address, parse_address
from dsp_pipeline.imports.fetch import fetch, sha256_of_all
from dsp_pipeline.imports.log import EarlierImport
from dsp_pipeline.imports.options import SCHEMA, Imported, ImportOptions
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.scratch import explaining_full_disk, scratch


def import_entry(
    settings: Settings, entry: ImportEntry, progress: Progress, confirm_deletes: bool, deep: bool
) -> list[Imported]:
    """Runs one entry of `pipeline.imports`."""
    secrets = (it.get_secret_value() if it else None for it in (entry.password, entry.token))
    address = parse_address(
        settings.path_or_address(entry.from_.get_secret_value()), entry.username, *secrets
    )
    options = ImportOptions(
        table=entry.table,
        layers=entry.layer,
        key=entry.key,
        srid=entry.crs,
        encoding=entry.encoding,
        # A table's only entry owns its rows, also after the entry has got another address.
        replace=sum(it.table == entry.table for it in settings.pipeline.imports) == 1,
        where=entry.where,
        updated_at=entry.updated_at,
        confirm_deletes=confirm_deletes,
        deep=deep,
        is_entry=True,
        limits=settings.pipeline,
    )
    if entry.database is None:
        server = Server(
            "spring.datasource.source", settings.spring.datasource.source, options.limits
        )
    else:
        server = Server(f"the database of the import {entry.table}", entry.database, options.limits)
    return import_sources(server, [address], options, progress)


def import_sources(
    server: Server, addresses: Sequence[Address], options: ImportOptions, progress: Progress
) -> list[Imported]:
    addresses = list(dict.fromkeys(addresses))
    if len({it.origin for it in addresses}) < len({(it.origin, it.query_text) for it in addresses}):
        raise ConfigError(
            "Two addresses differ only in a key or a token. Give each its own --table."
        )
    is_service = any(it.is_service for it in addresses)
    if is_service and len(addresses) > 1:
        raise ConfigError("A service or a database is imported alone. Give one source at a time.")
    if options.updated_at and not is_service:
        raise ConfigError(
            "updated-at: is for services and databases. Remove it: a file is read whole."
        )
    with closing(server.session()) as source, scratch(None, progress) as folder:
        if not introspection.has_postgis(source):
            raise ConfigError(f"{server.key}: has no PostGIS. Run CREATE EXTENSION postgis there.")
        _name_database(source, options.dry_run, progress)
        # An older reading must not be stored after a newer one.
        locks = Locks(source, options.limits.lock_wait_seconds, progress)
        locks.acquire(f"the import of {addresses[0].origin}")
        # Going back may change only a delivery's date, which the log does not notice.
        is_forced = options.deep or options.roll_back
        earlier = None if is_forced else log.find(source, log.request_of(addresses, options))
        work = _import_service if is_service else _import_files
        with explaining_full_disk(folder):
            return work(source, addresses, options, earlier, folder, progress)


@contextmanager
def changing_deliveries(server: Server, dry_run: bool, progress: Progress) -> Iterator[Connection]:
    """Gives a transaction in which the deliveries can be read and changed."""
    with closing(server.session()) as source, _changing(source, dry_run):
        _name_database(source, dry_run, progress)
        yield source


def _name_database(source: Connection, dry_run: bool, progress: Progress) -> None:
    database = f"the database {source.info.dbname} at {source.info.host}:{source.info.port}"
    if dry_run:
        progress.info(f"This is a dry run: nothing stays in {database}.")
    else:
        progress.info(f"Writing to {database}.")


@contextmanager
def _changing(source: Connection, dry_run: bool) -> Iterator[None]:
    with source.transaction(force_rollback=dry_run):
        run(source, statement("imports/begin_import", schema=Identifier(SCHEMA)))
        deliveries.set_up(source)
        yield


def _import_files(
    source: Connection,
    addresses: Sequence[Address],
    options: ImportOptions,
    earlier: EarlierImport | None,
    folder: Path,
    progress: Progress,
) -> list[Imported]:
    started = datetime.now(UTC)
    stamps = earlier.stamps if earlier else {}
    get = partial(
        fetch, folder=folder, timeout=options.limits.network_timeout_seconds, progress=progress
    )
    changed = [get(it, stamps.get(it.origin)) for it in addresses]
    unchanged = f"{', '.join(it.origin for it in addresses)}: unchanged since the last import."
    if earlier and not any(changed):
        progress.info(unchanged)
        return earlier.tables
    copies = [c for it, got in zip(addresses, changed, strict=True) if (c := got or get(it, None))]
    made = EarlierImport({it.origin: it.stamp for it in copies}, sha256_of_all(copies), started, [])
    with _changing(source, options.dry_run):
        if earlier and earlier.sha256 == made.sha256:
            progress.info(unchanged)
            tables = earlier.tables
        else:
            # Imported here, since GDAL takes longer to load than an unchanged file takes to skip.
            from dsp_pipeline.imports.importer import import_files

            tables = import_files(source, copies, options, folder, progress)
        log.save(source, addresses, options, replace(made, tables=tables))
    return tables


def _import_service(
    source: Connection,
    addresses: Sequence[Address],
    options: ImportOptions,
    earlier: EarlierImport | None,
    folder: Path,
    progress: Progress,
) -> list[Imported]:
    from dsp_pipeline.imports.services.importer import ServiceImport

    started = datetime.now(UTC)
    with closing(ServiceImport(source, addresses[0], options, folder, progress)) as service:
        # Before the transaction, which a slow server would hold open for hours.
        service.read(earlier)
        with _changing(source, options.dry_run):
            tables = service.merge()
            log.save(
                source, addresses, options, EarlierImport(service.stamps, None, started, tables)
            )
    return tables
