"""A quick look at whether the bucket has what was published. `dsp verify` is the proof."""

import time
from collections.abc import Iterator

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import counted
from dsp_pipeline.publishing import audit, pending
from dsp_pipeline.publishing.session import Session, open_session
from dsp_pipeline.runtime.progress import Progress

NOTHING_PUBLISHED = "Nothing has been published to the bucket yet. Run `dsp run`."
#: The objects of so many territories are looked for, beside those of the country.
_SAMPLE = 5
_SECOND_LOOK_SECONDS = 0.5


def missing_files(settings: Settings) -> Iterator[str]:
    with open_session(settings, Progress(), writing=False) as session:
        if not session.ledger.has_any(SQL("etag <> ''")):
            yield NOTHING_PUBLISHED
            return
        if keys := _damaged_keys(session):
            # A run may have been writing or deleting them at that moment.
            time.sleep(_SECOND_LOOK_SECONDS)
            keys &= _damaged_keys(session)
    if keys:
        yield (
            f"The bucket has lost or changed at least {counted(len(keys), 'object')}, such as "
            f"{min(keys)}. `dsp verify` lists them, and `dsp run downloads` mends them."
        )


def _damaged_keys(session: Session) -> set[str]:
    """Returns what an earlier audit has recorded, and what the sample shows."""
    current = [it for it in pending.all_territories(session) if not pending.is_pending(session, it)]
    sample = sorted(current, key=lambda territory: (territory.level, territory.key_prefix))
    found = audit.survey(session, sample[:_SAMPLE], of_country=True)
    return {*found, *session.ledger.keys(SQL("damage IS NOT NULL"))}
