"""Generates the demo's registry in the database at DEMO_SOURCE_URL, unless it is there."""

import os

import psycopg

from dsp_pipeline.embedded import registry

with psycopg.connect(os.environ["DEMO_SOURCE_URL"], autocommit=True) as source:
    if source.execute("SELECT to_regnamespace('registry')").fetchall() == [(None,)]:
        registry.generate(source, registry.DEMO_SIZE)
