"""What the manual tells a user to type exists, and its links lead somewhere."""

import re
import shlex

import pytest
from typer.main import get_command

from dsp_pipeline.cli.main import app
from dsp_pipeline.config.base import kebab
from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.orchestration.location import build_definitions
from dsp_pipeline_tests.processes import PROJECT

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/*.md"))]
_BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
#: These stand for a value that has to be one of a few, or a number.
_PLACEHOLDERS = {"JOB": "migration", "N": "1"}


def prose(page):
    return _BLOCK.sub("", page.read_text())


def typed_lines(page):
    """Returns the lines of a page's shell examples, and the code within its sentences."""
    lines = [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose(page))]
    for language, block in _BLOCK.findall(page.read_text()):
        if language == "sh":
            lines += block.replace("\\\n", " ").splitlines()
        elif language == "console":
            lines += re.findall(r"(?m)^\$ (.*)$", block)
    return lines


def dsp_commands(page):
    """Yields the arguments of each `dsp` command, up to a pipe, a redirection or a comment."""
    for line in typed_lines(page):
        for arguments in re.findall(r"(?:^|[ (])dsp ([^>|&)#]+)", line):
            yield [_PLACEHOLDERS.get(word, word) for word in shlex.split(arguments)]


def objection(arguments):
    """Returns why the command line would be refused, or None. It runs nothing."""
    command, rest = get_command(app), list(arguments)
    while rest and hasattr(command, "commands") and rest[0] != "--help":
        name = rest.pop(0)
        if name not in command.commands:
            return f"No such command: {name}"
        command = command.commands[name]
    if rest in ([], ["--help"]):
        return None
    try:
        command.make_context("dsp", rest)
    except Exception as error:
        # A sentence may name a command and an option, and leave out the values.
        is_unfinished = "requires an argument" in str(error) or "Missing" in type(error).__name__
        return None if is_unfinished else str(error)
    return None


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_line_is_accepted():
    found = {shlex.join(words): objection(words) for page in PAGES for words in dsp_commands(page)}

    assert {line: why for line, why in found.items() if why} == {}
    assert "run --confirm-restore" in found
    assert len(found) > 50


@pytest.mark.parametrize("line", ["publish", "run --force", "run uploads", "stack restart"])
def test_a_wrong_command_line_is_noticed(line):
    assert objection(line.split())


def test_every_job_that_is_launched_exists():
    text = "\n".join(page.read_text() for page in PAGES)
    launched = set(re.findall(r"dagster job launch -j (\w+)", text))
    jobs = {job.name for job in build_definitions().resolve_all_job_defs()}

    assert "migration" in launched
    assert launched - jobs == set()


def test_every_named_setting_exists_and_every_setting_is_described():
    settings = {kebab(name) for name in PipelineSettings.model_fields}
    text = "\n".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"(?<![\w-])pipeline\.([a-z][a-z-]*)", text))
    table = (PROJECT / "docs/configuration.md").read_text().partition("Key under `pipeline`")[2]
    rows = re.findall(r"(?m)^\| (`.*?) \|", table.partition("\n\n")[0])

    assert "max-change-percent" in named
    assert named - settings == set()
    assert set(re.findall(r"`([a-z-]+)`", " ".join(rows))) == settings


def test_every_relative_link_resolves():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")

    assert broken == []
