"""Reads all of a service, and shows that it is all. A short read must never look like a delete."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from dsp_pipeline.errors import shorten
from dsp_pipeline.imports.services.service import NotWholeError, Page, Paging, Service
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.imports.web import RefusedError
from dsp_pipeline.runtime.progress import Progress

#: A read that has this many rows more than twice the server's count is not merely of a busy source.
_SPARE_ROWS = 1000


def content_of(feature: Feature) -> bytes:
    values = sorted((name, it) for name, it in feature.values.items() if it is not None)
    return hashlib.blake2b(repr((values, feature.shape)).encode(), digest_size=16).digest()


class ServiceReader:
    def __init__(
        self, service: Service, key: str | None, origin: str, folder: Path, progress: Progress
    ) -> None:
        """`key` is the column that is known or thought to be unique."""
        self._service = service
        self._key = key
        self._origin = origin
        self._folder, self._progress = folder, progress

    def new_spool(self, only: list[str] | None = None) -> Spool:
        declared = self._service.declared
        columns = {name: declared.get(name) for name in only} if only else declared
        return Spool(self._folder, columns, self._service.is_text)

    def read_all(self, only: list[str] | None = None) -> Spool:
        """Tries each way of paging in turn. With `only`, it reads those columns and no geometry."""
        causes = []
        for paging in self._service.pagings(self._key):
            spool = self.new_spool(only)
            try:
                self._read(paging, only, spool)
                self._prove(spool, only)
                return spool
            except (NotWholeError, RefusedError) as error:
                spool.close()
                causes.append(error)
                self._progress.info(str(error).partition(" Nothing was changed.")[0])
        raise causes[0]

    def not_whole(self, cause: str) -> NotWholeError:
        return NotWholeError(
            f"{self._origin} was not read whole: {cause}. Nothing was changed. Run again. If it "
            "stays so, name a unique column with --key, or --key import_id if rows may be alike, "
            "or read less at a time with --where."
        )

    def _read(self, paging: Paging, only: list[str] | None, spool: Spool) -> None:
        expected = self._service.count(0) or 0
        check_at = 2 * expected + _SPARE_ROWS
        for page in paging(only):
            if not self._add(spool, page, only):
                # Some servers link the last page to itself.
                if self._service.count(spool.count) == spool.count:
                    return
                raise self.not_whole(
                    f"after {spool.count:,} rows, a page only repeated earlier ones"
                )
            if spool.count > check_at:
                # The first count may have been capped, or the source may have grown.
                total = self._service.count(spool.count)
                if total is not None and spool.count > 2 * total + _SPARE_ROWS:
                    raise self.not_whole(
                        f"it has {total:,} rows, but its pages go on far past that"
                    )
                check_at = 10 * spool.count
            self._progress.advance(self._service.name, spool.count, max(expected, spool.count))

    def _add(self, spool: Spool, page: Page, only: list[str] | None = None) -> int:
        """Adds a page to the spool, and returns the number of rows that were new to it."""
        added = 0
        twins = Counter[bytes]()
        for feature in page:
            if only:
                feature = Feature({name: feature.values.get(name) for name in only}, None)
            identity = content_of(feature) if self._service.may_repeat else None
            if identity and not self._key:
                # With no key, two rows may be alike. Their ids, or being on one page, tell.
                twins[identity] += 1
                identity += (feature.id or str(twins[identity])).encode()
            added += spool.add(feature, identity, self._key and str(feature.values.get(self._key)))
        return added

    def _prove(self, spool: Spool, only: list[str] | None) -> None:
        if (total := self._service.count(spool.count)) is None:
            raise self.not_whole("the server gives no count that its rows can be checked by")
        if total != spool.count and (only or not self._catch_up(spool)):
            raise self.not_whole(
                f"it has {total:,} rows, but its pages gave {spool.count:,} different ones"
            )

    def _catch_up(self, spool: Spool) -> bool:
        """Mends the spool by a list of the source's keys, and tells whether it is now whole.

        A long read of a busy source may never match its count, but a list of its keys is quick.
        """
        if not (key := self._key):
            return False
        try:
            listed = self.read_all([key])
        except (NotWholeError, RefusedError):
            return False
        missing = spool.keep_only(listed)
        return self.fetch(key, missing, spool) and spool.count == listed.count

    def fetch(self, key: str, values: Iterable[str], spool: Spool) -> bool:
        """Adds the rows that have these keys, and tells whether the server gave them all."""
        for wanted, page in self._found(key, values):
            if page is None or {str(it.values.get(key)) for it in page} != set(wanted):
                return False
            self._add(spool, page)
        return True

    def confirm_absent(self, key: str, values: Iterable[str]) -> bool:
        """Raises if the source has one of the keys. It returns False if it cannot ask."""
        for wanted, page in self._found(key, values):
            if page is None:
                return False
            if present := {str(it.values.get(key)) for it in page}.intersection(wanted):
                raise self.not_whole(
                    f"its pages lack {key} {shorten(min(present), 80)!r}, which it has"
                )
        return True

    def _found(self, key: str, values: Iterable[str]) -> Iterator[tuple[list[str], Page | None]]:
        rest = iter(values)
        while wanted := list(islice(rest, self._service.keys_at_once)):
            try:
                yield wanted, self._service.find(key, wanted)
            except RefusedError:
                yield wanted, None
