"""`level_2` has every level 2 id, and `all` for the everyday run. `inference` has any id."""

from contextlib import closing

import dagster as dg

from dsp_pipeline.config.geoserver import check_name
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.services.postgres import Databases
from dsp_pipeline.services.territories import state_ids

ALL = "all"
NAME = "level_2"
TAG = "dagster/partition"
LEVEL_2 = dg.DynamicPartitionsDefinition(name=NAME)
INFERENCE = dg.DynamicPartitionsDefinition(name="inference")


def sync_partitions(instance: dg.DagsterInstance, settings: Settings) -> list[str]:
    """Every entry point calls this, because a fresh instance has no keys and would fail the run.

    The key of a deleted state stays, so that its history does.
    """
    with closing(Databases(settings).dsp()) as dsp:
        keys = [ALL, *state_ids(dsp)]
    known = set(instance.get_dynamic_partitions(NAME))
    if missing := [key for key in keys if key not in known]:
        instance.add_dynamic_partitions(NAME, missing)
    return keys


def add_inference(instance: dg.DagsterInstance, id: str) -> None:
    """A launch may name an id that Dagster has not seen."""
    try:
        instance.add_dynamic_partitions("inference", [check_name(id)])
    except ValueError as error:
        raise ConfigError(f"The partition is the inference id, which {error}.") from None
