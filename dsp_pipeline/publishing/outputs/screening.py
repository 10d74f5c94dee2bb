"""Publishes the screening's public results, as a file for each state and in the dataset."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import copy_out
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.formats.completeness import check_geoparquet
from dsp_pipeline.portal.screening import PublicScreening, rules_signature
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing import places
from dsp_pipeline.publishing.keys import COUNTRY, NO_STATE
from dsp_pipeline.publishing.output import WITHDRAWALS, DocumentOutput, Groups
from dsp_pipeline.publishing.outputs import catalogue_keys as keys
from dsp_pipeline.publishing.outputs.site.rendering import Site
from dsp_pipeline.publishing.plan import Wanted, WrittenObject, from_bytes
from dsp_pipeline.publishing.session import Session


class ScreeningFiles(DocumentOutput):
    """Publishes what each property touches of the public references, and the public rules."""

    name = "screening"
    prefixes = ("screening/", "dataset/screening/")

    @classmethod
    def is_on(cls, settings: Settings) -> bool:
        return bool(PublicScreening.of(settings).columns)

    @classmethod
    def depends_on(cls, session: Session) -> object:
        settings, limits = session.settings, session.settings.pipeline
        return (
            places.public_screening(session).labels,
            rules_signature(settings),
            places.withdrawals_version(session),
            [limits.escape_csv_formulas, limits.catalogue, limits.publisher.language],
            [limits.min_overlap_square_metres, settings.kpis.area_unit_of_measurement],
        )

    @cached_property
    def _site(self) -> Site:
        return Site(self.session.settings, self.session.themes)

    @cached_property
    def _shared_digest(self) -> str:
        return signature(self.depends_on(self.session))

    def of_country(self) -> Groups:
        if self.published.screening.columns:
            settings = self.session.settings
            render = partial(
                self._site.render,
                "screening.md",
                screening=self.published.screening,
                unit=settings.kpis.area_unit_of_measurement,
                least=settings.pipeline.min_overlap_square_metres,
            )
            yield [Wanted(keys.SCREENING_GUIDE, COUNTRY, self._shared_digest, from_bytes(render))]

    def of_state(self, state_id: str) -> Groups:
        if not (version := self.published.screening_version_of(state_id)):
            return
        owner, *within = self.published.owners_in(state_id)
        ids = [id for _, id in within]
        digest = signature(self._shared_digest, version)
        writers = {keys.screening_file(state_id): self._write_csv}
        if self.session.settings.pipeline.catalogue:
            writers[keys.screening_dataset(state_id)] = self._write_parquet
        labels = {WITHDRAWALS: places.withdrawals_version(self.session)}
        query = partial(self._query, ids, state_id == NO_STATE)
        yield [
            Wanted(key, owner, digest, partial(write, query), labels=labels)
            for key, write in writers.items()
        ]

    def _query(self, level_3_ids: list[str], is_stateless: bool, as_text: bool) -> Composable:
        public = self.published.screening
        rules = [rule.name for rule in public.rules]
        texts: list[Composable] = [Identifier("t", "id"), Identifier("t", "territory_level_3_id")]
        if as_text and self.session.settings.pipeline.escape_csv_formulas:
            texts = [statement("formats/escape_formula", text=it) for it in texts]
        columns = []
        for name in "area", *public.columns:
            type = "text" if as_text else "boolean" if name in rules else "float8"
            columns.append(fragment("{0}::{1} AS {0}", Identifier(name), SQL(type)))
        touches = (fragment("{} > 0", Identifier(it.columns[1])) for it in public.references)
        return statement(
            "publishing/outputs/select_screening",
            id=texts[0],
            level_3=texts[1],
            columns=listed(columns),
            is_marked=SQL(" OR ").join([*touches, *map(Identifier, rules)]),
            notice=self._site.texts["screening"]["notice"],
            level_3_ids=level_3_ids,
            is_stateless=is_stateless,
        )

    def _write_csv(self, query: Callable[[bool], Composable], path: Path) -> WrittenObject:
        copy = fragment("COPY ({}\n) TO STDOUT (FORMAT csv, HEADER)", query(True))
        lines = 0
        with path.open("wb") as file:
            for batch in copy_out(self.session.geo, copy):
                file.writelines(batch)
                lines += len(batch)
        return WrittenObject(lines - 1)

    def _write_parquet(self, query: Callable[[bool], Composable], path: Path) -> WrittenObject:
        import pyarrow as pa
        from pyarrow import parquet

        public = self.published.screening
        types = dict.fromkeys(("id", "territory_level_3_id"), pa.string())
        types |= dict.fromkeys(("area", *public.columns), pa.float64())
        types |= {rule.name: pa.bool_() for rule in public.rules} | {"notice": pa.string()}
        schema = pa.schema(types, {"notice": self._site.texts["screening"]["notice"]})
        rows = 0
        with (
            self.session.snapshot() as snapshot,
            parquet.ParquetWriter(path, schema, compression="zstd") as writer,
        ):
            for batch in snapshot.arrow(query(False)):
                writer.write_batch(batch.cast(schema))
                rows += len(batch)
        check_geoparquet(path, rows)
        return WrittenObject(rows)
