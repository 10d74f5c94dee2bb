"""Watches the servers, keeps their checks current, and tells the webhook of each outage."""

from collections.abc import Mapping

import dagster as dg
from pydantic import BaseModel, SecretStr

from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.health.servers import SOURCE, probe_servers, table_problems
from dsp_pipeline.orchestration.assets.servers import evaluations
from dsp_pipeline.orchestration.sensors.pending_work import make_sensor
from dsp_pipeline.runtime.http import post_to_webhook

#: What Dagster assumes of an external asset until then. Another would make the copies "unsynced".
_SAME_VERSION = {"dagster/data_version": "INITIAL"}


class _Known(BaseModel):
    """Holds the sensor's cursor."""

    #: By asset, what its check last said was wrong.
    checks: dict[str, str | None] = {}
    #: The servers that the webhook takes to be out.
    announced: set[str] = set()


def servers_answer(tables: Mapping[str, str], interval: int, on: bool) -> dg.SensorDefinition:
    def decide(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        settings, known = load_settings(), _Known.model_validate_json(context.cursor or "{}")
        by_server = probe_servers(settings)
        by_table = table_problems(settings, by_server)
        for found in evaluations(by_server, by_table, tables):
            _record(context.instance, known, found)
        outages = dict(by_server)
        if by_table:
            outages[SOURCE] = " ".join(dict.fromkeys(filter(None, by_table.values()))) or None
        else:
            del outages[SOURCE]
        said = [f"{server}: {problem}" for server, problem in outages.items() if problem]
        try:
            if url := settings.pipeline.failure_webhook_url:
                _announce(url, outages, known.announced)
        except ServiceError as error:
            said.append(str(error))
        # A tick that fails would lose its cursor, and announce the outage again.
        context.update_cursor(known.model_dump_json())
        return dg.SkipReason("\n".join(said) or f"All answer: {', '.join(by_server)}.")

    description = "Checks each server, and posts to the webhook when an outage begins and ends."
    return make_sensor("servers_answer", None, description, decide, 3 * interval, on)


def _record(instance: dg.DagsterInstance, known: _Known, found: dg.AssetCheckEvaluation) -> None:
    name = found.asset_key.to_user_string()
    if name not in known.checks or known.checks[name] != found.description:
        # Dagster gives an external asset no colour until it has a materialization.
        if found.passed and not instance.get_latest_materialization_event(found.asset_key):
            event = dg.AssetMaterialization(found.asset_key, "It is there.", tags=_SAME_VERSION)
            instance.report_runless_asset_event(event)
        instance.report_runless_asset_event(found)
        known.checks[name] = found.description


def _announce(url: SecretStr, outages: Mapping[str, str | None], announced: set[str]) -> None:
    for server, problem in outages.items():
        if bool(problem) != (server in announced):
            text = f"cannot be used. {problem}" if problem else "works again."
            message = {
                "text": f"dsp-pipeline: {server} {text}",
                "event": "outage began" if problem else "outage ended",
                "server": server,
                "error": problem,
            }
            post_to_webhook(url.get_secret_value(), message)
            announced ^= {server}
