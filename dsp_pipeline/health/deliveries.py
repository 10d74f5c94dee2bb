"""Which deliveries are older than the operator allows."""

from collections.abc import Iterator
from contextlib import closing

from dsp_pipeline.config.base import nearest
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import run, value
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import counted
from dsp_pipeline.portal.databases import Databases

_KEY = "pipeline.max-delivery-age-days"
#: In a block of limits by name, this stands for every other delivery that has properties.
_OTHERS = "*"
_MAX_NAMED = 10


def overdue(settings: Settings) -> Iterator[str]:
    """Names the overdue deliveries, oldest first, and any limit that fits no delivery."""
    given = settings.pipeline.max_delivery_age_days
    limits = {_OTHERS: given} if isinstance(given, int) else given or {}
    with closing(Databases(settings).source()) as source, source.reading() as connection:
        found = []
        if value(connection, statement("imports/can_read", table="delivery")):
            found = run(connection, statement("health/select_delivery_ages")).fetchall()
    names = [delivery.name for delivery in found]
    for name in limits:
        if name == _OTHERS and not any(delivery.has_properties for delivery in found):
            yield (
                f"{_KEY}: the source shows no delivery with properties. Import one, or let the "
                "source's role read the schema dsp_import."
            )
        elif name != _OTHERS and name not in names:
            hint = nearest(name, names) or " `dsp import --list` shows them."
            yield f"{_KEY}: the source shows no delivery {name!r}.{hint}"
    late = []
    for delivery in found:
        limit = limits.get(delivery.name, limits.get(_OTHERS) if delivery.has_properties else None)
        if limit is not None and delivery.days > limit:
            late.append(f"{delivery.name} is from {delivery.day}, over {counted(limit, 'day')} ago")
    if late:
        more = f"; and {len(late) - _MAX_NAMED:,} more" if len(late) > _MAX_NAMED else ""
        yield f"Overdue by {_KEY}: {'; '.join(late[:_MAX_NAMED])}{more}. Import newer files."
