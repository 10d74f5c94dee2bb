"""What has happened to one property, as far back as the journal goes."""

from typing import Any

from dsp_pipeline.config.tables import square_metres
from dsp_pipeline.services.postgres import Connection, run
from dsp_pipeline.services.sql import statement


def history(geo: Connection, id: str, unit: str) -> list[dict[str, Any]]:
    query = statement("migration/select_history", id=id, unit=square_metres(unit))
    return [row._asdict() for row in run(geo, query)]
