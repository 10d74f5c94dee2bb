"""Asks an installation that already exists which columns it has withdrawn."""

import os
from contextlib import closing
from pathlib import Path

from dsp_pipeline.config.connections import Datasource
from dsp_pipeline.config.settings import PipelineSettings, Settings
from dsp_pipeline.config.settings_files import read_settings
from dsp_pipeline.db.postgres import Server
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.portal import withdrawals


def withdrawn_columns(output: Path) -> set[str]:
    """Returns the withdrawn columns without their tables, as a new draft may rename a layer.

    The targets are those of the settings in use, and of those that the draft will replace.
    """
    servers: dict[str, Server] = {}
    for config in None, f"optional:{output}":
        servers |= {server.conninfo: server for server in _targets(config)}
    names = set()
    for server in servers.values():
        try:
            with closing(server.session()) as target:
                decided = withdrawals.decisions(target, target)
        except ServiceError as error:
            raise ServiceError(
                f"A draft must leave out withdrawn columns, which the targets list. {error}"
            ) from None
        names.update(withdrawals.names_out(decided, withdrawals.COLUMN))
    return {name.partition(".")[2] for name in names}


def _targets(config: str | None) -> list[Server]:
    """Reads only the targets from the settings, whose other parts may be wrong."""
    environment = dict(os.environ)
    if not Path(environment.get("DSP_CONFIG", ".").split(",")[0]).exists():
        # It may name the file that is about to be drafted.
        del environment["DSP_CONFIG"]
    tree = read_settings(Settings, config, environment).tree
    datasources = tree.get("spring", {}).get("datasource", {})
    servers = []
    for name in "target", "geo-target":
        key = f"spring.datasource.{name}"
        given = datasources.get(name) or {}
        if given.get("url"):
            servers.append(Server(key, Datasource.given_as(key, **given), PipelineSettings()))
    return servers
