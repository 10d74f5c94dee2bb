"""The commands of docker-compose.yml and the files of deploy/, with no containers."""

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
from contextlib import ExitStack, closing
from unittest.mock import patch

import dagster as dg
import pytest
import requests
import yaml

from dsp_pipeline_tests.geoserver_double import Answer, serving
from dsp_pipeline_tests.processes import PROJECT, free_port, is_listening, kill, running, wait_for
from dsp_pipeline_tests.world import PASSWORD

SERVICES = yaml.safe_load((PROJECT / "docker-compose.yml").read_text())["services"]


@pytest.mark.parametrize(
    ("file", "example_file"),
    [("docker-compose.yml", ".env.example"), ("docker-compose.portal.yml", ".env.portal.example")],
)
def test_ports_are_on_loopback_images_pinned_and_no_password_has_a_default(file, example_file):
    compose = (PROJECT / file).read_text()
    services = yaml.safe_load(compose)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    for name, service in services.items():
        assert "build" in service or re.search(r":\d+[.-]\d", service["image"]), name
        assert "healthcheck" in service or "restart" not in service, name
        for key, value in service.get("environment", {}).items():
            if re.search("PASSWORD|KEY|AUTH", key):
                assert re.fullmatch(r"\$\{\w+(:\?.*|:-)?\}", value), (name, key)
    example = (PROJECT / example_file).read_text()
    required = set(re.findall(r"\$\{(\w+):\?", compose)) - {"DSP_PORTAL_DIR"}
    assert required and all(f"\n{name}=\n" in example for name in required)
    assert "\nUSER dsp\n" in (PROJECT / "Dockerfile").read_text()


@pytest.mark.slow
def test_states_export_on_two_workers_and_a_killed_one_loses_nothing(world, postgres):
    redis = shutil.which("redis-server") or shutil.which("valkey-server")
    if not redis:
        pytest.skip("needs redis-server or valkey-server")
    ports = {"4000": free_port(), "3000": free_port(), "6379": free_port()}
    storage = f"dagster_{secrets.token_hex(4)}"
    postgres.create_database(storage)
    subprocess.run(
        ["sh", PROJECT / "deploy/make_homes.sh", PROJECT / "dagster.yaml", world.folder], check=True
    )
    broker = f"redis://:{PASSWORD}@127.0.0.1:{ports['6379']}"
    world.environment |= {
        "DAGSTER_HOME": str(world.folder / "celery"),
        "DAGSTER_FILES": str(world.folder / "files"),
        "DAGSTER_CODE_HOST": "127.0.0.1",
        "DAGSTER_CODE_PORT": str(ports["4000"]),
        "DAGSTER_DB_HOST": "127.0.0.1",
        "DAGSTER_DB_PORT": str(postgres.port),
        "DAGSTER_DB_NAME": storage,
        "DAGSTER_DB_USER": postgres.user,
        "DAGSTER_DB_PASSWORD": postgres.password,
        "CELERY_BROKER_URL": f"{broker}/0",
        "CELERY_RESULT_BACKEND": f"{broker}/1",
    }
    world.config["pipeline"] |= {
        "sensor-interval-seconds": 2,
        "min-export-interval-seconds": 0,
        "heartbeat-timeout-seconds": 20,
        "retry-seconds": 1,
    }
    world.add_property("a1", "A1")
    world.add_property("b1", "B1")
    world.migrate()
    posted = []

    def receive(method, path, headers, body):
        posted.append((path, json.loads(body)))
        raise Answer(200)

    def start(name, *more):
        command = SERVICES[name]["command"].replace("0.0.0.0", "127.0.0.1")
        words = shlex.split(command.replace("/opt/deploy", str(PROJECT / "deploy")))
        words = [str(ports.get(word, word)) for word in words]
        return stack.enter_context(running(world, name + "".join(more[-1:]), [*words, *more]))

    def downloads():
        runs = instance.get_runs(dg.RunsFilter(job_name="downloads"), ascending=True)
        return [(run.tags["dagster/partition"], run.status.value) for run in runs]

    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'relation'"
    with ExitStack() as stack:
        hook = stack.enter_context(serving(receive))
        world.environment["PIPELINE_FAILURE_WEBHOOK_URL"] = f"{hook}/hooks/{PASSWORD}"
        stack.enter_context(patch.dict(os.environ, world.process_environment()))
        instance = stack.enter_context(dg.DagsterInstance.get())
        listen = ["--bind", "127.0.0.1", "--port", str(ports["6379"]), "--requirepass", PASSWORD]
        stack.enter_context(running(world, "broker", [redis, "--save", "", *listen]))
        # Holds each export after its first upload, before anything is recorded.
        gate = stack.enter_context(closing(world.dsp.connect()))
        gate.execute("LOCK dsp_pipeline.ledger IN SHARE MODE")
        start("code")
        workers = [start("worker", "--concurrency", "1", "-n", name) for name in ("one", "two")]
        wait_for(world, lambda: is_listening(ports["4000"]))
        start("daemon")
        start("webserver")

        wait_for(world, lambda: world.dsp.value(waiting) == 2)
        kill(workers[0])
        gate.rollback()

        wait_for(world, lambda: sorted(status for _, status in downloads()).count("SUCCESS") >= 2)
        wait_for(world, lambda: posted and not world.flagged())
        [lost] = [state for state, status in downloads() if status == "FAILURE"]
        assert {("A", "SUCCESS"), ("B", "SUCCESS")} <= set(downloads())
        [(path, message)] = posted
        assert (path, message["job"], message["partition"]) == (
            f"/hooks/{PASSWORD}",
            "downloads",
            lost,
        )
        assert "no sign of life" in message["error"]
        shown = requests.post(
            f"http://127.0.0.1:{ports['3000']}/graphql",
            json={"query": "{instance {info} runsOrError {... on Runs {count}}}"},
            timeout=60,
        ).text
        assert "CeleryRunLauncher" in shown
        events = [event for run in instance.get_runs() for event in instance.all_logs(run.run_id)]
        said = shown + dg.serialize_value(events)
        said += "".join(log.read_text() for log in world.folder.glob("*.log"))
        assert PASSWORD not in said and postgres.password not in said

    assert world.served() == {
        "level-2/sao-paulo_properties": ["a1"],
        "level-3/sao-paulo_ribeirao-preto_properties": ["a1"],
        "level-2/minas-gerais_properties": ["b1"],
        "level-3/minas-gerais_frutal_properties": ["b1"],
    }
    assert world.verify(bucket=True) == []
