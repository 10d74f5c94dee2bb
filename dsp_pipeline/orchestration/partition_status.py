"""Keeps the colours of partitions true.

Dagster colours a partition by its own last run. But a run for `all` does the work of every state.
"""

from collections.abc import Iterable, Iterator, Mapping

import dagster as dg

from dsp_pipeline.orchestration.partitions import LEVEL_2
from dsp_pipeline.portal.partition_keys import key_of, state_of


def statuses(
    instance: dg.DagsterInstance, asset: dg.AssetKey, keys: Iterable[str]
) -> dict[str, str]:
    """Gives for each partition MATERIALIZED, IN_PROGRESS, FAILED or MISSING."""
    keys = list(keys)
    found = instance.get_status_by_partition(asset, keys, LEVEL_2) or {}
    return {key: status.name if (status := found.get(key)) else "MISSING" for key in keys}


def not_green(instance: dg.DagsterInstance, asset: dg.AssetKey, keys: Iterable[str]) -> list[str]:
    found = statuses(instance, asset, keys)
    return [key for key, status in found.items() if status in ("FAILED", "MISSING")]


def materialization(
    asset: dg.AssetKey, key: str | None, names: Mapping[str, str], why: str
) -> dg.AssetMaterialization:
    name = names.get(state_of(key) or "") if key else None
    metadata = {"state": name} if name else {}
    return dg.AssetMaterialization(asset, why, metadata, partition=key)


def partitions_to_mark(
    instance: dg.DagsterInstance,
    assets: Iterable[dg.AssetKey],
    changed: Iterable[str],
    right: Iterable[str],
) -> Iterator[tuple[dg.AssetKey, str]]:
    """Yields the `changed` states of a run for `all`, and those `right` that are not yet green."""
    changed = list(map(key_of, changed))
    right = list(map(key_of, right))
    if instance.is_ephemeral:
        return
    for asset in assets:
        for key in dict.fromkeys([*changed, *not_green(instance, asset, right)]):
            yield asset, key


def mark_states(
    context: dg.AssetExecutionContext,
    assets: Iterable[dg.AssetKey],
    names: Mapping[str, str],
    changed: Iterable[str] = (),
    right: Iterable[str] = (),
) -> None:
    for asset, key in partitions_to_mark(context.instance, assets, changed, right):
        context.log_event(materialization(asset, key, names, "By a run for all states."))
