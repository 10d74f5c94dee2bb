"""The pages that list the rejects and the withdrawals.

A list is long, so it is recorded only when it has changed, and not with each run.
"""

from pathlib import Path

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.orchestration.assets import metadata
from dsp_pipeline.orchestration.assets.metadata import REJECTS
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.runtime.spreadsheets import write_rows
from dsp_pipeline.withdrawal.withdraw import list_withdrawn

WITHDRAWN = dg.AssetKey(["pipeline", "withdrawn"])
MAX_ROWS = 1000
_VERSION = "dagster/data_version"
#: Dagster's web server offers the files in its folder of logs, under such a key and an extension.
_FILE_KEY = ["dsp", "rejects"]


def listing_assets() -> list[dg.AssetSpec]:
    described = {
        REJECTS: f"The rows that are set aside or suspect: up to {MAX_ROWS:,}, and a file of all.",
        WITHDRAWN: "The properties and columns that the job `withdrawal` keeps out.",
    }
    return [dg.AssetSpec(key, description=it, group_name="health") for key, it in described.items()]


def _is_shown(instance: dg.DagsterInstance, asset: dg.AssetKey, version: str) -> bool:
    last = instance.fetch_materializations(asset, limit=1).records
    shown = last[0].asset_materialization if last else None
    return bool(shown and shown.tags and shown.tags.get(_VERSION) == version)


def show_withdrawn(instance: dg.DagsterInstance, settings: Settings) -> None:
    """Records the list with no run, so that it outlives the purge of old runs."""
    rows = [
        {
            "kind": it.kind,
            "name": it.name,
            "since (UTC)": f"{it.decided_at:%Y-%m-%d %H:%M:%S}",
            "reason": it.reason or "",
        }
        for it in reversed(list_withdrawn(settings))
    ]
    version = signature(rows)
    if _is_shown(instance, WITHDRAWN, version):
        return
    shown: dict[str, object] = {"withdrawn": len(rows)}
    if rows:
        shown["latest_first"] = metadata.table(rows[:MAX_ROWS])
    if len(rows) > MAX_ROWS:
        shown["the_rest"] = f"These are {MAX_ROWS:,}. `dsp withdraw --list` gives all."
    event = dg.AssetMaterialization(
        WITHDRAWN, metadata=metadata.numbers(shown), tags={_VERSION: version}
    )
    instance.report_runless_asset_event(event)


def show_rejects(context: dg.OpExecutionContext, geo: Connection) -> None:
    instance = context.instance
    if instance.is_ephemeral:
        return
    total, version = rejects.digest(geo)
    # A manager that keeps its logs elsewhere has no such folder.
    locate = getattr(instance.compute_log_manager, "get_captured_local_path", None)
    file = Path(locate(_FILE_KEY, "csv")) if locate else None
    if _is_shown(instance, REJECTS, version) and (not file or file.exists()):
        return
    rows = rejects.of_every_reason(geo, MAX_ROWS)
    shown: dict[str, object] = {"rows": total, "rows_listed": len(rows)}
    if file:
        _write(file, geo)
        shown["all_as_csv"] = dg.MetadataValue.url(f"/logs/{'/'.join(_FILE_KEY)}/csv")
    if rows:
        shown["list"] = metadata.table(rows)
    tags = {_VERSION: version}
    context.log_event(dg.AssetMaterialization(REJECTS, metadata=metadata.numbers(shown), tags=tags))


def _write(file: Path, geo: Connection) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".new")
    with draft.open("w", encoding="utf-8", newline="") as opened:
        rows = rejects.listing(geo, None, [], None, None)
        write_rows(opened, rejects.FIELDS, (row.values() for row in rows))
    draft.replace(file)
