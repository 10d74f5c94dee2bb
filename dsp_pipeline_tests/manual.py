"""The examples of the manual's pages."""

import re

from dsp_pipeline_tests.processes import PROJECT


def examples(page, heading, language="sh"):
    """Returns the blocks of code in one section of a page."""
    sections = re.split(r"(?m)^## ", (PROJECT / "docs" / page).read_text())
    [section] = (it for it in sections if it.splitlines()[0].removeprefix("# ") == heading)
    return re.findall(rf"(?s)```{language}\n(.*?)```", section)
