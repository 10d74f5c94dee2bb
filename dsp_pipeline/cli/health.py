"""What `dsp check` and `dsp status` print."""

from dataclasses import asdict, astuple

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.terminal import print_table, say
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline.health.check import run_checks
from dsp_pipeline.health.status import read_status
from dsp_pipeline.services.failures import explained

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def report_checks(config: str | None, as_json: bool) -> int:
    """Gives the exit code."""
    checks, code = [], 0
    for found in run_checks(config):
        checks.append({"subject": found.subject, "status": found.status, "detail": found.detail})
        code = max(code, found.exit_code)
        if not as_json:
            say(f"{found.status:8} {found.subject:11} {found.detail}", _STYLES[found.status])
    if as_json:
        print(terminal.as_json({"ok": not code, "checks": checks}))
    return int(code)


def report_status(config: str | None, as_json: bool) -> None:
    with explained():
        status = read_status(load_settings(config))
    if as_json:
        print(terminal.as_json(asdict(status)))
        return
    print_table(
        ("table", "watermark (UTC)", "set aside", "suspect", "unfinished", "lag (s)", "state"),
        map(astuple, status.tables),
    )
    if status.source_error:
        say(f"The lag is unknown. {status.source_error}", "yellow")
    states = [str(row["state"]) for row in status.pending if row["level_2"]]
    say(
        f"\nPending downloads: {len(states)} level 2 and "
        f"{sum(row['level_3'] for row in status.pending):,} level 3 territories"
        + (f" ({', '.join(states)})\n" if states else "\n")
    )
    print_table(
        ("job", "partition", "started (UTC)", "seconds", "result", "error"),
        (list(run.values()) for run in status.runs),
    )
