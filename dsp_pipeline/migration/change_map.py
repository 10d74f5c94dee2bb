"""A small picture of where a run's changes lie."""

from dsp_pipeline.migration.flags import Flagged
from dsp_pipeline.services.postgres import Connection, run
from dsp_pipeline.services.sql import statement

_SIZE = 480
#: With more, only their states are shaded, so that the picture stays small.
_MAX_MUNICIPALITIES = 300


def draw_changes(geo: Connection, flagged: Flagged) -> str | None:
    """SVG that holds only numbers, never a user's text."""
    if not flagged.states:
        return None
    few = flagged.level_3 if len(flagged.level_3) <= _MAX_MUNICIPALITIES else []
    query = statement("select_map_shapes", states=flagged.states, municipalities=few, size=_SIZE)
    rows, shapes = run(geo, query).fetchall(), []
    for row in rows:
        fill = "#d9480f" if row.kind == "municipality" else "#ffd8a8" if row.changed else "#e9ecef"
        if row.path and (row.kind == "state" or row.right - row.left > 6):
            shapes.append(f'<path d="{row.path}" fill="{fill}"/>')
        else:
            shapes.append(f'<circle cx="{row.left:.0f}" cy="{row.top:.0f}" r="3" fill="{fill}"/>')
    if not rows:
        return None
    width, height = max(row.right for row in rows) + 8, max(row.bottom for row in rows) + 8
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="-4 -4 {width:.0f} {height:.0f}" stroke="#495057" stroke-width="0.5">'
        f"{''.join(shapes)}</svg>"
    )
