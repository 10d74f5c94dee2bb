import re

from typer.testing import CliRunner

from dsp_pipeline.cli.main import app


def test_a_flag_is_shown_with_no_value_and_an_option_with_one():
    shown = CliRunner().invoke(app, ["rejects", "--help"]).output

    assert "rejects [OPTIONS] [ID]...\n" in shown
    assert re.search(r"--json +Print JSON", shown) and "bool" not in shown
    assert "--config FILE" in shown
