"""Redraws a generated registry as real land looks: winding borders, rivers, and farms side by side.

The generator's own outlines can be made by the million, but on a map they look like confetti.
"""

from collections.abc import Iterator
from math import sqrt
from random import Random
from typing import Any

import numpy as np
import shapely
from psycopg import Connection
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from dsp_pipeline.db.sql import statement

_CENTRE = np.array([-52.0, -13.0])
_SHRINK = 0.5
#: Someone has registered this share of a municipality's lots.
_REGISTERED = 0.86
#: This share of the properties is drawn too large by their owners.
_OVERDRAWN = 0.14
# Widths, in degrees.
_RIVER, _TRACK = 0.0016, 0.0002


def lay_out(connection: Connection[Any]) -> None:
    """Gives every row another outline. It is meant for a few thousand rows."""
    random = Random(1)
    borders = {}
    lots = dict[str, BaseGeometry]()
    municipalities = connection.execute(statement("embedded/select_municipalities")).fetchall()
    for code, cell, properties in municipalities:
        borders[code] = _winding(shapely.from_wkb(cell))
        land = borders[code].difference(_river(borders[code], random))
        parcels = _parcels(land, round(len(properties) / _REGISTERED) + 2, random)
        lots |= dict(zip(properties, random.sample(parcels, len(properties)), strict=True))
    for id, lot in lots.items():
        if random.random() < _OVERDRAWN:
            lots[id] = affinity.scale(lot, random.uniform(1.1, 1.5), random.uniform(1.1, 1.5))
    # The reserve lies at one end of a farm, and the woods reach a little further.
    ends = {id: random.choice((0, 90, 180, 270)) for id in lots}
    query = statement(
        "embedded/redraw_registry",
        municipalities=list(borders),
        borders=[border.wkb for border in borders.values()],
        properties=list(lots),
        outlines=[lot.wkb for lot in lots.values()],
        reserves=[_cut(lot, ends[id], 0.25)[0].wkb for id, lot in lots.items()],
        woods=[_cut(lot, ends[id], 0.4)[0].wkb for id, lot in lots.items()],
    )
    connection.execute(query)


def _winding(cell: BaseGeometry) -> BaseGeometry:
    """Bends a cell's borders.

    How far a point moves depends only on its place, so neighbours still share their borders.
    """

    def moved(points: Any) -> Any:
        for wave in range(1, 13):
            frequency = 4 * 1.5**wave
            across = np.array([np.cos(2.4 * wave), np.sin(2.4 * wave)])
            swing = np.sin(points @ across * frequency + wave) * 0.55 / frequency
            points = points + np.outer(swing, [-across[1], across[0]])
        return np.round(_CENTRE + (points - _CENTRE) * _SHRINK, 7)

    return shapely.transform(cell.segmentize(0.004), moved).buffer(0)


def _river(land: BaseGeometry, random: Random) -> BaseGeometry:
    along = np.linspace(-1, 1, 500)
    size = 1.5 * sqrt(land.area)
    bends = sum(np.sin(along * n + random.uniform(0, 6)) * 0.5 / n for n in (5, 13, 29, 61))
    course = affinity.rotate(shapely.LineString(np.c_[along, bends] * size), random.uniform(0, 180))
    return affinity.translate(course, land.centroid.x, land.centroid.y).buffer(_RIVER, quad_segs=2)


def _parcels(land: BaseGeometry, wanted: int, random: Random) -> list[BaseGeometry]:
    """Divides the land into at least `wanted` lots of very different sizes."""
    banks = [part for part in shapely.get_parts(land) if part.area > land.area / 50]
    divided = (
        lot
        for bank in banks
        for lot in _divide(bank, 1 + round(wanted * bank.area / land.area), 0, random)
    )
    inset = (lot.buffer(-min(_TRACK, sqrt(lot.area) / 50), join_style="mitre") for lot in divided)
    return [max(shapely.get_parts(lot), key=shapely.area) for lot in inset]


def _divide(land: BaseGeometry, lots: int, bearing: float, random: Random) -> Iterator[Any]:
    """Splits land as heirs split an estate: across the longer side, along the district's roads."""
    if lots == 1:
        yield land
        return
    bearing = random.uniform(0, 180) if lots > 30 else bearing + random.gauss(0, 2)
    west, south, east, north = affinity.rotate(land, bearing).bounds
    if north - south > (east - west) * random.uniform(0.6, 1.6):
        bearing += 90
    first = min(max(round(lots * random.uniform(0.25, 0.75)), 1), lots - 1)
    sides = _cut(land, bearing, random.uniform(0.35, 0.65))
    for side, count in zip(sides, (first, lots - first), strict=True):
        yield from _divide(side, count, bearing, random)


def _cut(land: BaseGeometry, bearing: float, share: float) -> tuple[BaseGeometry, BaseGeometry]:
    centre = land.centroid
    west, south, east, north = affinity.rotate(land, bearing, centre).bounds
    side = shapely.box(west - 1, south - 1, west + (east - west) * share, north + 1)
    side = affinity.rotate(side, -bearing, centre)
    parts = (shapely.get_parts(it) for it in (land.intersection(side), land.difference(side)))
    near, far = (max(its, key=shapely.area) for its in parts)
    return near, far
