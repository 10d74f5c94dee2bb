"""The source's tables and the other servers, as external assets."""

from collections.abc import Iterable, Mapping

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.health import servers
from dsp_pipeline.imports.run_records import entries_by_name
from dsp_pipeline.migration.tables.selection import selected_tables
from dsp_pipeline.orchestration.assets.imports import feeding

_SERVERS = {
    servers.DSP_DB: ("postgres", "The portal's light database: spring.datasource.target."),
    servers.GEO_TARGET: ("postgres", "The geometry database: spring.datasource.geo-target."),
    servers.BUCKET: ("s3", "Where the downloads are: dsp.object-storage."),
    servers.GEOSERVER: ("geoserver", "The portal's map servers: geoserver.base-url."),
}


def source_key(asset: str) -> dg.AssetKey:
    return dg.AssetKey(["source", asset])


def server_key(server: str) -> dg.AssetKey:
    return dg.AssetKey(["servers", server.replace("-", "_")])


def external_assets(
    settings: Settings | None, tables: Mapping[str, str], written: Iterable[dg.AssetSpec]
) -> list[dg.AssetSpec]:
    """Returns the assets of the source's tables and the servers.

    `tables` gives the name of each table's asset. A server is downstream of those `written` assets
    that have it among their kinds.
    """
    blocks = {entry.name: entry.block for entry in selected_tables(settings)} if settings else {}
    specs = []
    for table, asset in tables.items():
        imports = []
        metadata = {"database": "source"}
        if table in blocks:
            imports = feeding(entries_by_name(settings), blocks[table].source_table)
            metadata["dagster/table_name"] = blocks[table].source_table
        spec = dg.AssetSpec(
            source_key(asset),
            deps=imports,
            description="The organisation's table, which is only read.",
            group_name="source",
            kinds={"postgres", "source"},
            metadata=metadata,
        )
        specs.append(spec)
    in_use = servers.servers_in_use(settings) if settings else []
    written = list(written)
    for server, (kind, text) in _SERVERS.items():
        if server in in_use:
            deps = _last_of_kind(written, server if kind == "postgres" else kind)
            key = server_key(server)
            specs.append(
                dg.AssetSpec(key, deps=deps, description=text, group_name="servers", kinds={kind})
            )
    return specs


def _last_of_kind(assets: list[dg.AssetSpec], kind: str) -> list[dg.AssetKey]:
    """Returns the assets of a kind, but for those that lead to another, to keep the edges few."""
    chosen = [asset for asset in assets if kind in asset.kinds]
    upstream = {dep.asset_key for asset in chosen for dep in asset.deps}
    return [asset.key for asset in chosen if asset.key not in upstream]
