"""Watches the conditions of health, keeps their checks current, and tells the webhook."""

import time
from collections.abc import Mapping

import dagster as dg
from pydantic import BaseModel, SecretStr

from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.errors import ServiceError
from dsp_pipeline.health import daemon
from dsp_pipeline.health.conditions import Observed, Verdict, observe
from dsp_pipeline.health.servers import SOURCE, failure_of
from dsp_pipeline.orchestration.assets.health import evaluations
from dsp_pipeline.orchestration.assets.listings import show_withdrawn
from dsp_pipeline.orchestration.checks import SWEEP
from dsp_pipeline.orchestration.sensors.pending_work import make_sensor
from dsp_pipeline.runtime.http import post_to_webhook

#: What Dagster assumes of an external asset until then. Another would make the copies "unsynced".
_SAME_VERSION = {"dagster/data_version": "INITIAL"}
#: A failed check's text may count seconds, and is recorded again at most this often.
_REWORD_SECONDS = 600


class _Known(BaseModel):
    """Holds the sensor's cursor."""

    #: The servers and the other conditions that the webhook takes to be failing.
    announced: set[str] = set()


def servers_answer(tables: Mapping[str, str], interval: int, on: bool) -> dg.SensorDefinition:
    def decide(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        settings = load_settings().with_short_waits()
        known = _Known.model_validate_json(context.cursor or "{}")
        # If these two fail, a condition gives the cause.
        failure_of(lambda: daemon.note_alive(settings))
        observed = observe(settings)
        if observed.status:
            failure_of(lambda: show_withdrawn(context.instance, settings))
        for found in evaluations(observed, tables):
            _record(context.instance, found)
        said = list(observed.problems())
        if not any(observed.servers.values()):
            said.insert(0, f"All answer: {', '.join(observed.servers)}.")
        try:
            if url := settings.pipeline.failure_webhook_url:
                _announce(url, observed, known.announced)
        except ServiceError as error:
            said.append(str(error))
        # A tick that fails would lose its cursor, and announce the outage again.
        context.update_cursor(known.model_dump_json())
        return dg.SkipReason("\n".join(said))

    description = "Checks the servers and the other conditions of health, and posts each change."
    return make_sensor("servers_answer", None, description, decide, 3 * interval, on)


def _record(instance: dg.DagsterInstance, found: dg.AssetCheckEvaluation) -> None:
    if _is_shown(instance, found):
        return
    # Dagster gives an external asset no colour until it has a materialization.
    needs_colour = found.passed and found.asset_key != SWEEP
    if needs_colour and not instance.get_latest_materialization_event(found.asset_key):
        event = dg.AssetMaterialization(found.asset_key, "It is watched.", tags=_SAME_VERSION)
        instance.report_runless_asset_event(event)
    instance.report_runless_asset_event(found)


def _is_shown(instance: dg.DagsterInstance, found: dg.AssetCheckEvaluation) -> bool:
    """Tells whether Dagster has this result already, or a run is about to give its own."""
    record = instance.get_latest_asset_check_evaluation_record(found.asset_check_key)
    if not record:
        return False
    if not isinstance(last := record.evaluation, dg.AssetCheckEvaluation):
        run = instance.get_run_by_id(record.run_id)
        return bool(run and not run.is_finished)
    is_recent = time.time() - record.create_timestamp < _REWORD_SECONDS
    is_alike = (last.passed, last.severity) == (found.passed, found.severity)
    return is_alike and (is_recent or last.description == found.description)


def _announce(url: SecretStr, observed: Observed, announced: set[str]) -> None:
    for verdict in observed.verdicts:
        name = verdict.condition.server or verdict.condition.name
        if _is_for_webhook(verdict, observed) and verdict.holds == (name in announced):
            post_to_webhook(url.get_secret_value(), _message(verdict))
            announced ^= {name}


def _is_for_webhook(verdict: Verdict, observed: Observed) -> bool:
    if verdict.holds is None or verdict.condition.is_posted_by_run:
        return False
    if verdict.condition.server == SOURCE:
        # While a target is down, nothing says whether the source fits the settings.
        return bool(observed.tables)
    return bool(verdict.condition.server) or not observed.is_new


def _message(verdict: Verdict) -> dict[str, str | None]:
    problem, name = verdict.problem, verdict.condition.name
    if server := verdict.condition.server:
        text = f"{server} cannot be used. {problem}" if problem else f"{server} works again."
        about = {"event": "outage began" if problem else "outage ended", "server": server}
    else:
        text = problem or f"The condition {name} holds again."
        about = {"event": "problem began" if problem else "problem ended"}
    return {"text": f"dsp-pipeline: {text}", **about, "condition": name, "error": problem}
