"""A small picture of where a run's changes lie."""

from html import escape

from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import statement
from dsp_pipeline.migration.derive.flags import Flagged

_SIZE = 480
#: If more have changed, only their states are shaded, so that the picture stays small.
_MAX_MUNICIPALITIES = 300
_FILLS = {"state": "#e9ecef", "changed state": "#ffd8a8", "municipality": "#d9480f"}


def draw_changes(geo: Connection, flagged: Flagged) -> str | None:
    """Returns a map of the changes as SVG, with the name and id of each changed state."""
    if not flagged.states:
        return None
    # Imported here, as it takes half a second and an idle run draws nothing.
    import geopandas

    few = flagged.level_3 if len(flagged.level_3) <= _MAX_MUNICIPALITIES else []
    query = statement("migration/derive/select_outlines", states=flagged.states, municipalities=few)
    rows = run(geo, query).fetchall()
    outlines = geopandas.GeoSeries.from_wkb([row.outline for row in rows])
    west, south, east, north = outlines.total_bounds
    if not (side := max(east - west, north - south)) > 0:
        return None
    scale = _SIZE / side
    shapes = []
    captions = []
    placed = outlines.affine_transform([scale, 0, 0, -scale, -west * scale, north * scale])
    coarse = placed.simplify(0.7, preserve_topology=False).set_precision(0.5, "pointwise")
    for row, outline, drawn in zip(rows, placed, coarse, strict=True):
        visible = drawn if drawn.area > 20 else outline.centroid
        shapes.append(visible.svg(0.25 if visible is drawn else 1, _FILLS[row.kind], opacity=1))
        if row.kind == "changed state":
            captions.append(
                _caption(f"{row.name} ({row.id})", outline.centroid.x, outline.centroid.y)
            )
    width = (east - west) * scale + 8
    height = (north - south) * scale + 8
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="-4 -4 {width:.0f} {height:.0f}">{"".join(shapes + captions)}</svg>'
    )


def _caption(text: str, x: float, y: float) -> str:
    """Returns a caption as SVG. One that is near an edge runs inwards."""
    anchor = "start" if x < _SIZE / 6 else "end" if x > _SIZE * 5 / 6 else "middle"
    printable = "".join(character for character in text[:60] if character.isprintable())
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-family="sans-serif" '
        f'font-size="11" stroke="white" stroke-width="3" paint-order="stroke">'
        f"{escape(printable)}</text>"
    )
