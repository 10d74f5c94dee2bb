"""The data of a municipality's map. They are scripts, so that the site also works from a folder.

The outlines load with the page. Attributes and overlaps come in parts, when a property is chosen.
A property's id decides its part, so that an edit rewrites only that one.
"""

import json
from collections.abc import Iterator

from psycopg.sql import SQL, Composable

from dsp_pipeline.db.postgres import Connection, one, value
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.formats import values
from dsp_pipeline.portal.screening import SCREENING
from dsp_pipeline.publishing.themes import ThemeTable

OUTLINES = "outlines"
_MAX_PART_ROWS = 1000
#: Of one property, the largest. Hundreds of copies of one outline would otherwise fill a page.
_MAX_OVERLAPS = 20
#: Of the 5 MB that a page may load. Outlines are simplified until they fit, with their ids.
_MAX_OUTLINES_BYTES = 3_000_000
#: In metres. Each is tried in turn, and the last is taken in any case.
_TOLERANCES = (1, 4, 10, 25, 60, 150, 400)
#: So much can come with the outlines, which spares a small municipality a second object.
_MAX_INCLUDED_BYTES = 1_000_000
_METRES_PER_DEGREE = 111_000


def count_parts(rows: int) -> int:
    """Says into how many scripts the properties are split, which is a power of two."""
    return 1 << (max(rows - 1, 0) // _MAX_PART_ROWS).bit_length()


def _part_of_row(rows: int) -> Composable:
    return fragment("hashtext(t.id::text) & {}", count_parts(rows) - 1)


def script(name: str, data: str) -> bytes:
    """Hands JSON to the site's `dsp.receive`."""
    # A literal would take the id __proto__ for something else.
    return f'dsp.receive("{name}", JSON.parse({json.dumps(data, ensure_ascii=False)}));\n'.encode()


def property_scripts(
    geo: Connection,
    table: ThemeTable,
    level_3_id: str,
    rows: int,
    hidden: list[str],
    has_border: bool,
) -> Iterator[tuple[str, bytes]]:
    """Makes each part's script, and lastly the outlines'. It needs an open transaction.

    The `hidden` columns are not among the attributes.
    """
    layer, included = table.layer, b""
    shared = {
        "table": layer.table,
        "within": table.within([level_3_id]),
        "part": _part_of_row(rows),
    }
    shown = [
        c
        for c in layer.attributes
        if c.name not in ("id", *hidden) and c.base not in values.GEOMETRIES
    ]
    query = statement(
        "publishing/outputs/site/select_attributes",
        names=[column.name for column in shown],
        cells=listed(values.as_text(column, whole_seconds=True) for column in shown),
        **shared,
    )
    if count_parts(rows) == 1:
        included = script("attributes-0", one(geo, query)[1])
    else:
        with geo.cursor("attributes") as parts:
            parts.itersize = 2
            for number, data in parts.execute(query.as_bytes(geo)):
                yield f"attributes-{number}", script(f"attributes-{number}", data)
    if len(included) > _MAX_INCLUDED_BYTES:
        yield "attributes-0", included
        included = b""
    # Geographic systems differ by less than shows on a map with no background.
    in_degrees = layer.geometry
    if not layer.crs.in_degrees:
        in_degrees = fragment("ST_Transform({}, 4326)", layer.geometry)
    for metres in _TOLERANCES:
        query = statement(
            "publishing/outputs/site/select_outlines",
            geometry=in_degrees,
            tolerance=metres / _METRES_PER_DEGREE,
            id=level_3_id if has_border else None,
            **shared,
        )
        outlines = script(OUTLINES, value(geo, query))
        if len(outlines) <= _MAX_OUTLINES_BYTES:
            break
    yield OUTLINES, included + outlines


def overlaps_script(
    geo: Connection, level_3_id: str, rows: int, screening_columns: list[str], number: int
) -> bytes:
    """Makes the script with the statistics and public screening of the properties in one part."""
    part = fragment("({}) = {}", _part_of_row(rows), number)
    screening: Composable = SQL("NULL")
    if screening_columns:
        results = "(SELECT ',' || to_json(r) FROM (SELECT {} FROM {} WHERE id = t.id) AS r)"
        screening = fragment(results, column_list(screening_columns), SCREENING)
    query = statement(
        "publishing/outputs/site/select_overlaps",
        id=level_3_id,
        is_in_part=part,
        most=_MAX_OVERLAPS,
        screening=screening,
    )
    return script(f"overlaps-{number}", value(geo, query))
