"""What the country's documents and the states' are made from.

`country.py` and `state.py` yield them in groups. A group links only to objects that exist, or that
an earlier group has. Parents and children link to each other, so a parent is first written alone.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from psycopg.sql import SQL

from dsp_pipeline.db.sql import TRUE
from dsp_pipeline.publishing import records
from dsp_pipeline.publishing.catalogue import keys, objects, places, versions
from dsp_pipeline.publishing.catalogue.objects import CatalogueObject, Owner
from dsp_pipeline.publishing.places import DATASET, DataFile, Holding, Place
from dsp_pipeline.publishing.outputs.site.rendering import Site
from dsp_pipeline.publishing.session import Session
from dsp_pipeline.portal.signatures import signature


class Document(NamedTuple):
    key: str
    owner: Owner
    #: Of all that it is made from, which shows that it can stay without making it again.
    source_digest: str
    render: Callable[[], bytes]


Groups = Iterator[list[Document]]


class DocumentInputs:
    def __init__(self, session: Session) -> None:
        self.session, self.site = session, Site(session.settings, session.themes)
        self.site_version = versions.of_site(session)
        self.statistics = places.read_statistics(session)
        self.withdrawals = places.withdrawals_version(session)
        #: Of the country, the states, and the municipalities of the state at hand. Whoever writes
        #: or drops a document keeps this up to date.
        self.recorded = objects.read(session.dsp, SQL("level < 3"))
        #: Those that have a STAC collection.
        self.themes = places.themes_with_files(session)
        self.holdings = places.read_holdings(session)
        self.territories = {(t.level, t.id): t for t in records.read_territories(session.dsp)}
        self.states = {place.id: place for place in places.read_places(session, 2, TRUE)}
        self.states[keys.NO_STATE] = Place(2, keys.NO_STATE, self.site.texts["no_state"])
        for id, state in self.states.items():
            state.add(self.holdings[id])
            state.statistics = self.totals(state.owner)

    def totals(self, owner: Owner) -> places.Statistics | None:
        totals = self.statistics.get(owner)
        return totals and {name: it for name, it in totals.items() if name != "version"}

    def document(
        self, key: str, owner: Owner, render: Callable[..., bytes], *inputs: Any
    ) -> Document:
        """`render` must depend on nothing but the site and the inputs that it is given."""
        digest = signature(self.site_version, [it for it in inputs if it is not self.site])
        return Document(key, owner, digest, partial(render, *inputs))

    def stored(self, key: str) -> CatalogueObject | None:
        record = self.recorded.get(key)
        return record if record and record.etag else None

    def linked(self, titled: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Of pairs of a key and a title, those that can be linked to."""
        return [(key, title) for key, title in titled if self.stored(key)]

    def guides(self, beside: str, owner: Owner, title: str, theme: str | None) -> list[Document]:
        """Each STAC folder says in prose what it holds, for people and for their programs."""

        def guide(name: str, title: str) -> bytes:
            return self.site.render(name, key=beside, title=title, theme=theme)

        names = "README.md", "AGENTS.md"
        return [self.document(keys.beside(beside, it), owner, guide, it, title) for it in names]

    def dataset(self, state: str, downloads: Sequence[DataFile] = ()) -> Iterator[DataFile]:
        """The state's files of the national dataset. Its downloads have the same rows."""
        for theme, table in self.site.tables.items():
            if record := self.stored(keys.dataset_file(theme, state)):
                crs, dates = (
                    table.layer.crs.definition,
                    (it.data_date for it in downloads if it.theme == theme),
                )
                alike: list[DataFile | Holding] = [*downloads, *self.holdings[state]]
                extents = (it.extent for it in alike if (it.theme, it.crs) == (theme, crs))
                yield DataFile(
                    *(record.key, theme, DATASET, record.rows, record.bytes, record.sha256),
                    *(record.generated_at, crs, next(extents, None), next(dates, None)),
                )
