"""Headless Chromium."""

import shutil
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=120_000)


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program)) as browser,
    ):
        yield browser
