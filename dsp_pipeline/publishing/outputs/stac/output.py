"""Which documents the STAC catalogue has, and in which order they can be stored."""

from collections.abc import Iterator
from functools import cached_property
from types import ModuleType

from dsp_pipeline.publishing import places
from dsp_pipeline.publishing.keys import COUNTRY, NO_STATE, Owner
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.publishing.output import Groups
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.catalogue import CatalogueOutput
from dsp_pipeline.publishing.outputs.stac.thumbnail import thumbnail
from dsp_pipeline.publishing.places import Place
from dsp_pipeline.publishing.plan import Wanted


def _documents() -> ModuleType:
    """A run with no catalogue need not pay for pystac and pyproj."""
    from dsp_pipeline.publishing.outputs.stac import stac_documents

    return stac_documents


class Stac(CatalogueOutput):
    """Publishes the STAC catalogue, by which programs find the downloads and the dataset."""

    name = "stac"
    prefixes = (keys.CATALOG, *keys.GUIDES, "stac/")

    def keeps(self, entry: Entry) -> bool:
        """A theme with a mistake in it keeps the documents that it has."""
        folders = [keys.beside(keys.collection(it.code), "") for it in self.session.themes.broken]
        return entry.key.startswith(tuple(folders))

    @cached_property
    def _themes(self) -> list[str]:
        return places.themes_with_files(self.session)

    def of_country(self) -> Groups:
        if not self.has_begun:
            return
        states = [state for state in self.states.values() if state.id != NO_STATE]
        borders = [Place(2, state.id, "", state.outline, state.box) for state in states]
        first = self._guides(keys.CATALOG, COUNTRY, self.site.title, None)
        for theme in self._themes:
            filled = [state.id for state in states if state.rows.get(theme)]
            first += self._guides(
                keys.collection(theme), COUNTRY, self.site.theme_name(theme), theme
            )
            first.append(self.document(keys.thumbnail(theme), COUNTRY, thumbnail, borders, filled))
        yield first
        # A parent and its children link to each other, so the parent first comes alone.
        if not self.published.stored(keys.CATALOG):
            yield [self._root()]
        yield [self._collection(theme) for theme in self._themes]
        yield [self._root()]

    def of_state(self, state_id: str) -> Groups:
        if not self.has_begun:
            return
        state, within = self.places_in(state_id)
        titles = {place.owner: place.name for place in within}
        titles[state.owner] = self.site.texts["stac"]["whole_state"].format(state=state.name)
        for theme in self._themes:
            items = list(self._items(theme, state, within))
            if not items:
                continue
            key = keys.state_catalog(theme, state_id)
            titled = [(item.key, titles[item.owner]) for item in items]
            yield self._guides(key, state.owner, state.name, theme)
            if not self.published.stored(key):
                yield [self._state_catalog(theme, state, titled)]
            yield items
            yield [self._state_catalog(theme, state, titled)]

    def _guides(self, beside: str, owner: Owner, title: str, theme: str | None) -> list[Wanted]:
        """Each folder says in prose what it holds, for people and for their programs."""

        def guide(name: str, title: str) -> bytes:
            return self.site.render(name, key=beside, title=title, theme=theme)

        return [
            self.document(keys.beside(beside, name), owner, guide, name, title)
            for name in keys.GUIDES
        ]

    def _root(self) -> Wanted:
        titles = {theme: self.site.theme_name(theme) for theme in self._themes}
        titles |= {theme.code: theme.name or theme.code for theme in self.session.themes.broken}
        linked = self.published.linked([(keys.collection(it), titles[it]) for it in titles])
        return self.document(keys.CATALOG, COUNTRY, _documents().root_catalog, self.site, linked)

    def _collection(self, theme: str) -> Wanted:
        states, stored = self.states.values(), self.published.stored
        picture = stored(keys.thumbnail(theme))
        return self.document(
            keys.collection(theme),
            COUNTRY,
            _documents().collection,
            self.site,
            theme,
            [held for state in states for held in state.holdings if held.theme == theme],
            self.published.linked([(keys.state_catalog(theme, it.id), it.name) for it in states]),
            sum(1 for state in states if stored(keys.dataset_file(theme, state.id))),
            (picture.bytes, picture.sha256) if picture else (0, ""),
        )

    def _state_catalog(self, theme: str, state: Place, items: list[tuple[str, str]]) -> Wanted:
        key, linked = keys.state_catalog(theme, state.id), self.published.linked(items)
        inputs = self.site, theme, state.id, state.name, linked
        return self.document(key, state.owner, _documents().state_catalog, *inputs)

    def _items(self, theme: str, state: Place, within: list[Place]) -> Iterator[Wanted]:
        for place in [state, *within]:
            if files := [file for file in place.files if file.theme == theme]:
                key = keys.item(theme, state.id, place.level, place.id)
                holdings = [held for held in place.holdings if held.theme == theme]
                named = Place(place.level, place.id, place.name)
                inputs = self.site, state.id, named, files, holdings
                yield self.document(key, place.owner, _documents().item, *inputs)
