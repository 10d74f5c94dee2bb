"""Which inference a run's partition names, and which batches that has."""

import re
from collections.abc import Sequence
from contextlib import closing

from psycopg.sql import Identifier

from dsp_pipeline.config.exporter import ExporterSettings
from dsp_pipeline.config.geoserver import check_name
from dsp_pipeline.db.postgres import value
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import PartitionError
from dsp_pipeline.exporter.folder import REPORT
from dsp_pipeline.exporter.results import describe_results, results_server
from dsp_pipeline.exporter.steps import folder_of, read_report


def batch_ids_of(settings: ExporterSettings, id: str, given: Sequence[int]) -> tuple[int, ...]:
    """Returns the given batch ids, or else those of this inference, and never another's."""
    if found := given or _own_batch_ids(settings, id):
        return tuple(sorted(set(found)))
    raise PartitionError(
        f"Inference {id} has no batch ids. Give them as the run config of step inference_files, "
        "`batch_ids: [252]`, or with `dsp run --batch-id`."
    )


def _own_batch_ids(settings: ExporterSettings, id: str) -> list[int]:
    converter, folder = settings.converter, folder_of(settings, id)
    if id == converter.inference_id and converter.batch_ids:
        return converter.batch_ids
    if (folder / REPORT).exists():
        return list(read_report(folder)["batch_ids"])
    match = re.fullmatch(r"batch-(-?[0-9]{1,18})", id)
    return [int(match[1])] if match else []


def find_inference(settings: ExporterSettings, written: str, given: Sequence[int]) -> str:
    """Returns the id of the inference. A number that is no inference's id stands for that batch."""
    try:
        id = check_name(written)
    except ValueError as error:
        raise PartitionError(f"The partition is the inference id, which {error}.") from None
    if re.fullmatch(r"[0-9]{1,18}", id) and not (given or _own_batch_ids(settings, id)):
        id = f"batch-{int(id)}"
    batch_ids = batch_ids_of(settings, id, given)
    is_new = not (folder_of(settings, id) / REPORT).exists()
    if is_new and not _has_rows(settings, batch_ids):
        raise PartitionError(
            f"{settings.converter.table} has no rows to export in batch "
            f"{', '.join(map(str, batch_ids))}. Check the number."
        )
    return id


def _has_rows(settings: ExporterSettings, batch_ids: Sequence[int]) -> bool:
    with closing(results_server(settings).session()) as connection:
        results = describe_results(connection, settings.converter)
        query = "SELECT EXISTS (SELECT FROM {} WHERE {} = ANY ({}::int8[]))"
        batch = Identifier(results.batch.name)
        return bool(value(connection, fragment(query, results.table, batch, list(batch_ids))))
