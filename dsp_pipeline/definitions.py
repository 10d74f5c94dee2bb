"""The Dagster code location. The settings are found as for the `dsp` command."""

from dsp_pipeline.orchestration.location import build_definitions

defs = build_definitions()
