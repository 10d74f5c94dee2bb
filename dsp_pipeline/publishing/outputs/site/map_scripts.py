"""The data of a municipality's map. They are scripts, so that the site also works from a folder.

The simplified outlines load with the page. A report's details and overlaps come in parts, when a
property is chosen. The fingerprint of its id decides its part, so that an edit rewrites only that.
"""

import json
from collections.abc import Iterator, Mapping, Sequence

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.formats import values
from dsp_pipeline.formats.extract import FeatureTable
from dsp_pipeline.portal.screening import SCREENING, PublicScreening
from dsp_pipeline.publishing.outputs.site import fingerprints
from dsp_pipeline.publishing.themes import ThemeTable

OUTLINES, DETAILS, OVERLAPS = "outlines", "details", "overlaps"
#: The average part of the details is no larger.
_MAX_PART_BYTES = 300_000
#: Outlines are simplified until they fit in this, with their ids.
_MAX_OUTLINES_BYTES = 3_000_000
#: In metres. Each is tried in turn, and the last is taken in any case.
_TOLERANCES = (1, 4, 10, 25, 60, 150, 400)
_METRES_PER_DEGREE = 111_000
_NO_FEATURES = SQL("SELECT NULL::text, NULL::text, NULL::text")


def script(name: str, data: str) -> bytes:
    """Hands JSON to the site's `dsp.receive`."""
    # A literal would take the id __proto__ for something else.
    return f'dsp.receive("{name}", JSON.parse({json.dumps(data, ensure_ascii=False)}));\n'.encode()


def _in_degrees(layer: FeatureTable) -> Composable:
    return fragment("ST_Transform(ST_Force2D(ST_CurveToLine({})), 4326)", layer.geometry)


def _shape(geometry: Composable, metres: float = _TOLERANCES[0]) -> Composable:
    tolerance = metres / _METRES_PER_DEGREE
    return statement("publishing/outputs/site/spell_shape", geometry=geometry, tolerance=tolerance)


class MunicipalMap:
    """Reads one municipality's properties. It needs an open transaction."""

    def __init__(self, geo: Connection, table: ThemeTable, level_3_id: str) -> None:
        self._geo, self._layer, self.id = geo, table.layer, level_3_id
        self._rows = {
            "table": table.layer.table,
            "within": table.within([level_3_id]),
            "geometry": _in_degrees(table.layer),
        }
        boxes = run(geo, statement("publishing/outputs/site/select_boxes", **self._rows)).fetchall()
        self._by_id = {id: fingerprints.of_id(id) for id, _ in boxes}
        cells = {cell for _, box in boxes if box for cell in fingerprints.of_box(box)}
        #: The search index leads from these to this municipality.
        self.fingerprints = sorted({*self._by_id.values(), *cells})

    def scripts(
        self, themes: Sequence[ThemeTable], hidden: Sequence[str], has_border: bool
    ) -> Iterator[tuple[str, bytes]]:
        """Makes each part of the details, and lastly the outlines.

        `themes` are drawn with their property. The `hidden` columns are not among its attributes.
        """
        included = b""
        with self._geo.cursor(DETAILS) as parts:
            parts.itersize = 8
            query = self._details_query(themes, hidden).as_bytes(self._geo)
            for number, count, details in parts.execute(query):
                if count == 1:
                    # This spares a small municipality a second object.
                    included = script(DETAILS, details)
                else:
                    yield f"{DETAILS}-{number}", script(DETAILS, details)
        yield OUTLINES, included + self._outlines(has_border)

    def _details_query(self, themes: Sequence[ThemeTable], hidden: Sequence[str]) -> Composable:
        shown = [
            column
            for column in self._layer.attributes
            if column.name not in ("id", *hidden) and column.base not in values.GEOMETRIES
        ]
        return statement(
            "publishing/outputs/site/select_details",
            ids=list(self._by_id),
            fingerprints=list(self._by_id.values()),
            names=[column.name for column in shown],
            cells=listed(values.as_text(column, whole_seconds=True) for column in shown),
            stored=self._layer.geometry,
            features=SQL(" UNION ALL ").join([_NO_FEATURES, *map(self._features, themes)]),
            max_bytes=_MAX_PART_BYTES,
            **self._rows,
        )

    def _features(self, table: ThemeTable) -> Composable:
        return fragment(
            "SELECT {}::text, {}::text, {} FROM {} AS t WHERE {}",
            Identifier("t", table.property_column or ""),
            table.theme.code,
            _shape(_in_degrees(table.layer)),
            table.layer.table,
            table.within([self.id]),
        )

    def _outlines(self, has_border: bool) -> bytes:
        for metres in _TOLERANCES:
            query = statement(
                "publishing/outputs/site/select_outlines",
                shape=_shape(Identifier("geom"), metres),
                id=self.id if has_border else None,
                **self._rows,
            )
            outlines = script(OUTLINES, value(self._geo, query))
            if len(outlines) <= _MAX_OUTLINES_BYTES:
                break
        return outlines


def ids_by_part(geo: Connection, level_3_id: str, parts: int) -> Mapping[int, list[str]]:
    query = "SELECT id::text FROM dsp.area_of_interest WHERE territory_level_3_id = {}"
    by_part: dict[int, list[str]] = {number: [] for number in range(parts)}
    for (id,) in run(geo, fragment(query, level_3_id)):
        by_part[fingerprints.of_id(id) % parts].append(id)
    return by_part


def overlaps_script(
    geo: Connection, level_3_id: str, ids: list[str], public: PublicScreening
) -> bytes:
    """Makes the script with the statistics and the public screening of these properties."""
    shape = _shape(Identifier("geom"))
    screening: Composable = SQL("NULL")
    if public.columns:
        columns = [column_list(public.columns)]
        for reference in public.references:
            ground = statement(
                "publishing/outputs/site/select_covered_ground",
                table_name=reference.table,
                shape=shape,
            )
            columns.append(fragment("({}) AS {}", ground, Identifier(f"{reference.name} ground")))
        results = "(SELECT to_json(r) FROM (SELECT {} FROM {} WHERE id = t.id) AS r)"
        screening = fragment(results, listed(columns), SCREENING)
    query = statement(
        "publishing/outputs/site/select_overlaps",
        id=level_3_id,
        ids=ids,
        shared=shape,
        screening=screening,
    )
    return script(OVERLAPS, value(geo, query))
