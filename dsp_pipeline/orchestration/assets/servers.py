"""The source's tables and the other servers, as external assets."""

from collections import defaultdict
from collections.abc import Mapping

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


def external_assets(settings: Settings | None, tables: Mapping[str, str]) -> list[dg.AssetSpec]:
    """Returns the assets of the source's tables and the servers.

    `tables` gives the name of each table's asset.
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
    return specs + [
        dg.AssetSpec(server_key(server), description=text, group_name="servers", kinds={kind})
        for server, (kind, text) in _SERVERS.items()
        if server in in_use
    ]


def after_their_servers(
    settings: Settings, assets: list[dg.AssetsDefinition]
) -> list[dg.AssetsDefinition]:
    """Puts each server upstream of the first assets that have it among their kinds.

    Downstream it would widen the graph, and Dagster draws a wide graph without its colours.
    """
    needed = defaultdict(list)
    for server, (kind, _) in _SERVERS.items():
        if server in servers.servers_in_use(settings):
            mark = server if kind == "postgres" else kind
            users = {it.key: it for asset in assets for it in asset.specs if mark in it.kinds}
            for key, spec in users.items():
                if not any(dep.asset_key in users for dep in spec.deps):
                    needed[key].append(server_key(server))

    def with_servers(spec: dg.AssetSpec) -> dg.AssetSpec:
        return spec.merge_attributes(deps=needed[spec.key])

    return [
        asset.map_asset_specs(with_servers) if needed.keys() & asset.keys else asset
        for asset in assets
    ]
