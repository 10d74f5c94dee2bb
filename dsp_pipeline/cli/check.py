"""`dsp check`."""

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def check(as_json: Json = False, config: Config = None) -> None:
    """Test the settings, connections, privileges, bucket and GeoServer. Writes nothing."""
    from dsp_pipeline.health.check import run_checks

    checks = []
    code = 0
    with terminal.working():
        for found in run_checks(config):
            checks.append(
                {"subject": found.subject, "status": found.status, "detail": found.detail}
            )
            code = max(code, found.exit_code)
            if not as_json:
                line = f"{found.status:8} {found.subject:11} {found.detail}"
                terminal.say(line, _STYLES[found.status])
    if as_json:
        print(terminal.as_json({"ok": not code, "checks": checks}))
    raise typer.Exit(int(code))
