"""Results as Dagster shows them."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import dagster as dg

from dsp_pipeline.db.introspection import table_columns
from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.errors import shorten
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.portal.states import labels
from dsp_pipeline.portal.tables import dsp_table, qualified_name

#: This asset lists the rejects of all tables.
REJECTS = dg.AssetKey(["pipeline", "rejects"])


def numbers(result: Mapping[str, Any]) -> dict[str, Any]:
    """Turns a result into metadata. Numbers stay numbers, so that they plot over time."""
    return {
        name: dg.MetadataValue.timestamp(value) if isinstance(value, datetime) else value
        for name, value in result.items()
        if value is not None
    }


def table(rows: Iterable[Mapping[str, Any]]) -> dg.TableMetadataValue:
    records = [
        dg.TableRecord({name: shorten(str(value)) for name, value in row.items()}) for row in rows
    ]
    return dg.MetadataValue.table(records)


def table_details(connection: Connection, name: str) -> dict[str, Any]:
    """Returns a table's name and columns, under the keys that fill the UI's own panels."""
    columns = table_columns(connection, dsp_table(name)).values()
    return {
        "dagster/table_name": qualified_name(name),
        "dagster/column_schema": dg.TableSchema([dg.TableColumn(c.name, c.type) for c in columns]),
    }


def picture(svg: str, caption: str) -> dg.MarkdownMetadataValue:
    encoded = b64encode(svg.encode()).decode()
    return dg.MetadataValue.md(f"![{caption}](data:image/svg+xml;base64,{encoded})")


def states(names: Mapping[str, str], own: str | None, changed: list[str]) -> dict[str, str]:
    """Returns metadata that names a run's own state, or else the states that it has changed."""
    if own is not None:
        return {"state": names.get(own, own)}
    return {"states_changed": labels(names, changed)} if changed else {}


def rejects_by_reason(geo: Connection, name: str) -> dict[str, Any]:
    counts = rejects.counts(geo, name)
    shown: dict[str, Any] = {"rejects": counts.rejects, "suspects": counts.suspects}
    if counts.rejects or counts.suspects:
        shown["rejects_and_suspects"] = table(
            {key: group[key] for key in ("status", "reason", "rows")}
            | {"for example": ", ".join(group["examples"]), "detail of the first": group["detail"]}
            for group in rejects.by_reason(geo, name)
        )
        shown["every_row"] = dg.MetadataValue.asset(REJECTS)
        shown["look_up"] = f"dsp rejects ID, or dsp rejects --table {name} --reason REASON"
    return shown
