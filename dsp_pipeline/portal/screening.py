"""What a reader of the screening's views has to know."""

from typing import Any, NamedTuple

from psycopg.sql import SQL, Identifier

from dsp_pipeline.config.screening import ReferenceSettings, Rule
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.portal.signatures import signature

SCREENING, TOUCHED, TOTALS = (
    Identifier("dsp_statistics", name)
    for name in ("screening", "touched_feature", "screening_total")
)


def rules_signature(settings: Settings) -> str | None:
    """Returns a digest of what the views are made from, or None if nothing is screened."""
    limits = settings.pipeline
    rules = [(rule.name, rule.when) for rule in limits.rules]
    return signature([it.name for it in limits.references], rules) if limits.screens else None


def has_current_views(settings: Settings, geo: Connection) -> bool:
    """Tells whether the views are those of these settings, which may be to have none."""
    stored = value(geo, SQL("SELECT rules_signature FROM dsp_pipeline.statistics_state"))
    views = (SCREENING, TOUCHED, TOTALS) if stored else ()
    return stored == rules_signature(settings) and all(table_exists(geo, it) for it in views)


class PublicScreening(NamedTuple):
    """Holds the references and the rules whose results may be published."""

    references: list[ReferenceSettings]
    rules: list[Rule]

    @classmethod
    def of(cls, settings: Settings) -> "PublicScreening":
        limits = settings.pipeline
        references = [it for it in limits.references if it.public]
        return cls(references, [it for it in limits.rules if it.public])

    @property
    def labels(self) -> dict[str, str]:
        return {it.name: it.label for it in (*self.references, *self.rules)}

    @property
    def columns(self) -> list[str]:
        figures = (column for reference in self.references for column in reference.columns)
        return [*figures, *(rule.name for rule in self.rules)]


def read_totals(geo: Connection, names: list[str]) -> dict[tuple[int, str], dict[str, Any]]:
    """Returns each territory's totals, by its level and id and then by reference or rule."""
    query = (
        "SELECT * FROM {} WHERE name = ANY ({}::text[]) ORDER BY array_position({}::text[], name)"
    )
    totals: dict[tuple[int, str], dict[str, Any]] = {}
    for row in run(geo, fragment(query, TOTALS, names, names)):
        figures = {"properties": row.properties, "unknown": row.unknown}
        totals.setdefault((row.level, row.id), {})[row.name] = figures | {
            "summed_area": row.summed_area
        }
    return totals
