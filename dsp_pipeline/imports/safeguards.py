"""What an import refuses to do to a table's stored rows. Each delivery is judged on its own."""

from collections.abc import Collection
from dataclasses import replace

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.options import SCHEMA, ImportOptions
from dsp_pipeline.portal import guards

#: A delivery may be of a small town, so only this many deletes pass whatever their share.
_FEW_DELETES = 10
#: If they are most of its rows, only this many do.
_FEW_OF_MOST = 3


def check_deletes(delivery: str, table: str, tally: guards.Tally, options: ImportOptions) -> None:
    """Raises if a delivery would lose too many of its rows in a table."""
    guard = guards.on_deletes(options.limits, "the import again with `--confirm-deletes`")
    if "max_delete_rows" not in options.limits.model_fields_set:
        guard = replace(guard, allowed_rows=_FEW_DELETES, allowed_majority=_FEW_OF_MOST)
    if not options.confirm_deletes:
        guard.check(tally, "import", f"that the delivery {delivery} has in {SCHEMA}.{table}")


def check_columns(
    delivery: str, table: str, filled: dict[str, int], given: Collection[str]
) -> None:
    """Raises if a column would be blanked. `filled` counts the delivery's values in each."""
    vanished = [column for column, rows in filled.items() if rows and column not in given]
    if not vanished:
        return
    appeared = sorted((it for it in given if not filled.get(it)), key=lambda it: it in filled)
    rows = max(filled[column] for column in vanished)
    if appeared:
        outcome = (
            f"and it newly has {', '.join(appeared)}. If one was renamed, add "
            f"--rename {vanished[0]}={appeared[0]}, which is remembered"
        )
    elif rows > _FEW_OF_MOST:
        outcome = f"so {rows:,} rows would lose their values"
    else:
        return
    raise ConfigError(
        f"The delivery {delivery} no longer has the column {', '.join(vanished)} of "
        f"{SCHEMA}.{table}, {outcome}. If the old values are meant to go, add --confirm-deletes."
    )
