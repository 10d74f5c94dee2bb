"""Results as Dagster shows them."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import dagster as dg

from dsp_pipeline.orchestration.partitions import ALL
from dsp_pipeline.services.catalogue import dsp_table, table_columns
from dsp_pipeline.services.postgres import Connection


def numbers(result: Mapping[str, Any]) -> dict[str, Any]:
    """Numbers stay numbers, so that they plot over time."""
    return {
        name: dg.MetadataValue.timestamp(value) if isinstance(value, datetime) else value
        for name, value in result.items()
        if value is not None
    }


def table(rows: Iterable[Mapping[str, Any]]) -> dg.TableMetadataValue:
    records = [dg.TableRecord({name: str(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records)


def table_details(connection: Connection, name: str) -> dict[str, Any]:
    """Under the keys that fill the UI's own panels."""
    columns = table_columns(connection, dsp_table(name)).values()
    return {
        "dagster/table_name": f"dsp.{name}",
        "dagster/column_schema": dg.TableSchema([dg.TableColumn(c.name, c.type) for c in columns]),
    }


def picture(svg: str, caption: str) -> dg.MarkdownMetadataValue:
    encoded = b64encode(svg.encode()).decode()
    return dg.MetadataValue.md(f"![{caption}](data:image/svg+xml;base64,{encoded})")


def mark_states(
    context: dg.AssetExecutionContext, keys: Iterable[dg.AssetKey], states: Iterable[str]
) -> None:
    """An `all` run also marks each state that it changed, so the UI shows when that was."""
    if context.partition_key == ALL:
        for key in keys:
            for state in states:
                context.log_event(dg.AssetMaterialization(key, partition=state))
