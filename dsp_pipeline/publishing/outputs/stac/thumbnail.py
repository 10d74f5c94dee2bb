"""A collection's picture: the states, and which of them have its theme."""

from collections.abc import Sequence
from io import BytesIO
from itertools import accumulate

from PIL import Image, ImageDraw

from dsp_pipeline.publishing.outputs.site.pages import map_frame
from dsp_pipeline.publishing.places import Place

_WIDTH, _HEIGHT = 600, 400
#: It is drawn this much larger and then reduced, which smooths the lines.
_OVERSIZE = 3


def thumbnail(states: Sequence[Place], filled: Sequence[str]) -> bytes:
    image = Image.new("RGB", (_WIDTH * _OVERSIZE, _HEIGHT * _OVERSIZE), "#f6f7f4")
    if frame := map_frame(states):
        left, top, width, height = frame.view_box
        scale, pen = min(image.width / width, image.height / height), ImageDraw.Draw(image)
        x0, y0 = left - (image.width / scale - width) / 2, top - (image.height / scale - height) / 2
        for state in states:
            for ring in (state.outline or "").split("M")[1:]:
                # A ring's first point is absolute, and each later one is a step from the last.
                steps = [float(word) for word in ring.split() if word not in ("l", "z")]
                xs = (
                    (x + frame.shifts[state.id]) * frame.narrowing for x in accumulate(steps[::2])
                )
                points = zip(xs, accumulate(steps[1::2]), strict=True)
                corners = [((x - x0) * scale, (y - y0) * scale) for x, y in points]
                if len(corners) > 2:
                    pen.polygon(corners, "#2a7f8e" if state.id in filled else "#d5dad6")
                    pen.line([*corners, corners[0]], "white", _OVERSIZE)
    image.reduce(_OVERSIZE).save(file := BytesIO(), "PNG")
    return file.getvalue()
