"""Notices a file that is one page of a service's answer."""

import re

import ijson

from dsp_pipeline.errors import PipelineError, ServiceError
from dsp_pipeline.imports.folders_and_zips import File

_TOTALS = ("numberMatched", "totalFeatures")
_LIMITED = ("exceededTransferLimit", "properties.exceededTransferLimit")


def is_short_geojson(file: File, features: int) -> bool:
    """Tells whether the file says, before or after its features, that there are more of them."""
    if not file.contains(re.compile("|".join((*_TOTALS, *_LIMITED)).encode())):
        return False
    with file.open() as content:
        return any(
            (at in _TOTALS and kind == "number" and it > features)
            or (at in _LIMITED and it is True)
            for at, kind, it in ijson.parse(content)
        )


def require_all_pages(origin: str, is_short: bool) -> None:
    """Raises for one page of a longer answer, which would pass for the whole registry."""
    if not is_short:
        return
    message = (
        f"{origin} says that it has only some of a service's rows. Import the service itself, "
        "with WFS: or OAPIF: before its address."
    )
    if "://" in origin:
        raise ServiceError(f"{message} Nothing was changed.")
    raise PipelineError(
        f"{message} If these rows are all that you want, remove {', '.join(_TOTALS)} and "
        f"{_LIMITED[0]} from the file."
    )
