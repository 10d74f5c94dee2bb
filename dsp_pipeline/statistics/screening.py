"""The queries that screen properties against the references. An update and a check use the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.screening import REFERENCE_PREFIX
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import square_metres
from dsp_pipeline.db.introspection import table_columns
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.portal.screening import has_current_views, rules_signature
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table
from dsp_pipeline.statistics import rules

_PIECES = Identifier("dsp_pipeline", "piece")


def pieces_of(geom: Composable) -> Composable:
    return statement("statistics/cut_into_pieces", geom=geom)


def fresh_pieces(table_name: str, ids: Sequence[str]) -> Composable:
    pieces = pieces_of(Identifier("s", "geom"))
    return statement(
        "statistics/select_pieces", table_name=table_name, ids=list(ids), pieces=pieces
    )


@dataclass(frozen=True)
class Screening:
    settings: Settings

    def touched(self, pieces: Composable = _PIECES) -> Composable:
        """Returns a query for what each table of these pieces covers of the surface `s`."""
        least = self.settings.pipeline.min_overlap_square_metres
        return statement("statistics/select_touched", pieces=pieces, min_overlap=least)

    def screened(self, ids: Sequence[str]) -> Composable:
        return statement(
            "statistics/select_screened",
            ids=list(ids),
            touched=self.touched(),
            has_themes=bool(self.settings.theme_shares),
        )

    def area(self, m2: Composable) -> Composable:
        """Returns SQL for square metres in the KPIs' unit, to ten square metres or finer."""
        unit = square_metres(self.settings.kpis.area_unit_of_measurement)
        return fragment("round(({})::numeric / {}::numeric, {})", m2, unit, 3 + 2 * (unit > 10_000))

    def reference_figures(self) -> list[Composable]:
        """Returns the area, and each reference's figures, of a row `r` as `screened` holds it."""
        figures: list[Composable] = [fragment("{} AS area", self.area(SQL("r.area_m2")))]
        for reference in self.settings.pipeline.references:
            is_whole = statement("statistics/is_reference_whole", table_name=reference.table)
            m2 = _covered_m2(reference.table, is_whole)
            area, share = map(Identifier, reference.columns)
            figures += [fragment("{} AS {}", self.area(m2), area), _share(m2, share)]
        return figures

    def _theme_figures(self) -> list[Composable]:
        """In imported files, a municipality with none of a theme's features may lack that layer."""
        delivered = "EXISTS (SELECT FROM dsp_pipeline.level_3_total WHERE {} AND table_name = {})"
        figures = []
        for table, column in self.settings.theme_shares.items():
            is_known: Composable = TRUE
            if self.settings.batch.is_imported(table):
                is_known = fragment(delivered, SQL("level_3 = r.level_3"), table)
            figures.append(_share(_covered_m2(table, is_known), Identifier(column)))
        return figures

    def totals(self, level_3_ids: Sequence[str] | None = None) -> Composable:
        """Returns a query for the totals of these level 3 territories, or of all."""
        limits = self.settings.pipeline
        results = []
        for reference in limits.references:
            area, share = (Identifier("t", name) for name in reference.columns)
            results.append(fragment("({}, {} > 0, {})", reference.name, share, area))
        for rule in limits.rules:
            results.append(fragment("({}, {}, NULL)", rule.name, Identifier("t", rule.name)))
        among: Composable = TRUE
        if level_3_ids is not None:
            either = (
                "(territory_level_3_id = ANY ({}::text[]) OR {} AND territory_level_3_id IS NULL)"
            )
            among = fragment(either, list(level_3_ids), "" in level_3_ids)
        return statement("statistics/select_screening_totals", results=listed(results), among=among)

    def prepare(self, geo: Connection) -> None:
        """Follows the settings. Other references have all screened anew, but other rules do not."""
        limits = self.settings.pipeline
        columns = table_columns(geo, dsp_table(PROPERTIES))
        rules.check_rules(self.settings, geo, columns.values())
        tables = sorted(reference.table for reference in limits.references)
        wanted = signature(tables) if limits.screens else None
        stored = value(geo, SQL("SELECT references_signature FROM dsp_pipeline.statistics_state"))
        with geo.transaction():
            if stored != wanted:
                parts = {"tables": tables, "prefix": REFERENCE_PREFIX, "is_on": limits.screens}
                run(geo, statement("statistics/begin_screening", signature=wanted, **parts))
            if not has_current_views(self.settings, geo):
                of_views = rules_signature(self.settings)
                run(geo, statement("statistics/drop_screening_views", signature=of_views))
                run(geo, statement("statistics/list_all_totals"))
                if limits.screens:
                    run(geo, self._views(list(columns)))

    def _views(self, columns: list[str]) -> Composable:
        references = self.settings.pipeline.references
        known: dict[str, Composable] = {name: Identifier("p", name) for name in columns}
        known |= {name: Identifier("figures", name) for name in rules.figure_names(self.settings)}
        results = (
            fragment(", {} AS {}", rules.as_sql(rule, known), Identifier(rule.name))
            for rule in self.settings.pipeline.rules
        )
        return statement(
            "statistics/create_screening_views",
            figures=listed([*self.reference_figures(), *self._theme_figures()]),
            rules=SQL("").join(results),
            references=fragment(
                "SELECT * FROM unnest({}::text[], {}::text[])",
                [it.name for it in references],
                [it.table for it in references],
            ),
            area=self.area(SQL("feature.m2")),
            share=statement("statistics/share_of_area", m2=SQL("feature.m2")),
        )


def _covered_m2(table: str, is_known: Composable) -> Composable:
    """Returns SQL for what a table covers of the row `r`. That is NULL, not 0, if it is unknown."""
    stored = "coalesce((r.covered_m2 ->> {})::numeric, 0)"
    return fragment("CASE WHEN r.area_m2 > 0 AND {} THEN {} END", is_known, fragment(stored, table))


def _share(m2: Composable, name: Identifier) -> Composable:
    return fragment("{} AS {}", statement("statistics/share_of_area", m2=m2), name)
