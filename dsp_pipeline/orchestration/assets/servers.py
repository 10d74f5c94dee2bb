"""The source's tables and the other servers, as external assets with a check each."""

from collections.abc import Iterator, Mapping

import dagster as dg

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.health import servers
from dsp_pipeline.migration.tables.selection import selected_tables
from dsp_pipeline.orchestration.assets.imports import entries_by_asset, feeding
from dsp_pipeline.orchestration.checks import as_result
from dsp_pipeline.orchestration.resources import RunContext

_CHECK_NAMES = {"source": "is_readable", "servers": "is_reachable"}
_SERVERS = {
    servers.DSP_DB: ("postgres", "The portal's light database: spring.datasource.target."),
    servers.GEO_TARGET: ("postgres", "The geometry database: spring.datasource.geo-target."),
    servers.BUCKET: ("s3", "Where the downloads are: dsp.object-storage."),
    servers.GEOSERVER: ("geoserver", "The portal's map servers: geoserver.base-url."),
}


def source_key(asset: str) -> dg.AssetKey:
    return dg.AssetKey(["source", asset])


def _server_key(server: str) -> dg.AssetKey:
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
            imports = feeding(entries_by_asset(settings), blocks[table].source_table)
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
        dg.AssetSpec(_server_key(server), description=text, group_name="servers", kinds={kind})
        for server, (kind, text) in _SERVERS.items()
        if server in in_use
    ]


def evaluations(
    by_server: Mapping[str, str | None],
    by_table: Mapping[str, str | None],
    tables: Mapping[str, str],
) -> list[dg.AssetCheckEvaluation]:
    """Turns what is wrong with each server and each table into results of their checks."""
    found = {_server_key(name): it for name, it in by_server.items() if name in _SERVERS}
    found |= {source_key(tables[name]): it for name, it in by_table.items() if name in tables}
    return [
        dg.AssetCheckEvaluation(key, _CHECK_NAMES[key.path[0]], not problem, description=problem)
        for key, problem in found.items()
    ]


def server_checks(specs: list[dg.AssetSpec], tables: Mapping[str, str]) -> dg.AssetsDefinition:
    """Defines the external assets' checks.

    The sensor `servers_answer` evaluates them with no run.
    """

    @dg.multi_asset_check(
        name="server_checks",
        specs=[dg.AssetCheckSpec(_CHECK_NAMES[spec.key.path[0]], asset=spec.key) for spec in specs],
        can_subset=True,
    )
    def evaluate(
        context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[RunContext]
    ) -> Iterator[dg.AssetCheckResult]:
        with pipeline.step():
            by_server = servers.probe_servers(pipeline.settings)
            by_table = servers.table_problems(pipeline.settings, by_server)
        for found in evaluations(by_server, by_table, tables):
            if found.asset_check_key in context.selected_asset_check_keys:
                yield as_result(found)

    return evaluate
