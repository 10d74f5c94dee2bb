"""`level_2` has every level 2 id, and `all` for the everyday run. `inference` has any id."""

from contextlib import closing, suppress

import dagster as dg
from sqlalchemy.exc import IntegrityError

from dsp_pipeline.config.geoserver import check_name
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import ALL, key_of
from dsp_pipeline.portal.states import state_names

NAME = "level_2"
TAG = "dagster/partition"
#: This tag holds the name of a run's state.
STATE_TAG = "state"
LEVEL_2 = dg.DynamicPartitionsDefinition(name=NAME)
INFERENCE = dg.DynamicPartitionsDefinition(name="inference")


def add_partitions(instance: dg.DagsterInstance, name: str, keys: list[str]) -> None:
    for key in keys:
        # Dagster looks for a key before it adds it, and another process may add it in between.
        with suppress(IntegrityError):
            instance.add_dynamic_partitions(name, [key])


def sync_partitions(instance: dg.DagsterInstance, settings: Settings) -> dict[str, str]:
    """Tells Dagster the states, and gives their names by id.

    Any other key goes. Dagster keeps its events, and shows them again if the state comes back.
    """
    # Read first, so that a key which another process adds meanwhile is not taken for a former one.
    known = set(instance.get_dynamic_partitions(NAME))
    with closing(Databases(settings).dsp()) as dsp:
        names = state_names(dsp)
    keys = [ALL, *map(key_of, names)]
    add_partitions(instance, NAME, [key for key in keys if key not in known])
    for key in known.difference(keys):
        instance.delete_dynamic_partition(NAME, key)
    return names


def add_inference(instance: dg.DagsterInstance, id: str) -> None:
    """Adds an inference's partition, since a launch may name an id that Dagster has not seen."""
    try:
        add_partitions(instance, "inference", [check_name(id)])
    except ValueError as error:
        raise ConfigError(f"The partition is the inference id, which {error}.") from None
