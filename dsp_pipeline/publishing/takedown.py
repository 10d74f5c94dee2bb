"""Sees to it that nothing withdrawn stays in the bucket, whatever has failed.

A withdrawal leaves a request for each territory whose objects may hold it, and one for the country.
An export meets a territory's request. Here, what could not be rebuilt is deleted instead.
"""

from collections.abc import Iterator
from itertools import filterfalse

from botocore.exceptions import ClientError

from dsp_pipeline.db.postgres import first_line
from dsp_pipeline.portal import takedowns
from dsp_pipeline.publishing import (
    audit,
    cleanup,
    documents,
    keys,
    ledger,
    outputs,
    ownership,
    territories,
)
from dsp_pipeline.publishing.apply import Publisher
from dsp_pipeline.publishing.keys import COUNTRY, Territory
from dsp_pipeline.publishing.output import RowOutput
from dsp_pipeline.publishing.outputs.change_files import index as change_index
from dsp_pipeline.publishing.session import Session, lock_name


def take_down(publisher: Publisher, territory: Territory) -> None:
    """Deletes all that was made from its rows, if its request still stands."""
    session = publisher.session
    with session.lock(lock_name(territory.state, territory.level)):
        request = takedowns.read(session.dsp).get(territory.owner)
        if request is None or request != territory.takedown:
            return
        territories.make_pending(session.dsp, [territory])
        audit.record_damage(session, audit.survey(session, [territory]))
        of_rows = ledger.of_outputs(it.name for it in outputs.ALL if issubclass(it, RowOutput))
        entries = session.ledger.read(ledger.owned_by([territory.owner]), of_rows).values()
        if territory.level == 2:
            change_index.close(session.dsp, territory.id)
        if publisher.take_down(entries):
            takedowns.fulfil(session.dsp, territory.owner, request)


def finish(publisher: Publisher) -> None:
    """Meets the country's request, once it is the last: orphans, documents and old versions go.

    Documents that may name a withdrawn property do not wait for that.
    """
    session, failures = publisher.session, publisher.report.failures
    requests = takedowns.read(session.dsp)
    failed_before = len(failures)
    if requests:
        documents.take_down(publisher)
    if list(requests) != [COUNTRY]:
        return
    cleanup.clean_up(publisher, cleanup.list_downloads(session.bucket), confirmed=True)
    publisher.delete(audit.forgotten(session))
    documents.update(publisher)
    try:
        publisher.delete_versions(old_versions(session))
    except ClientError as error:
        failures.append(
            "The bucket keeps old versions, which hold what is withdrawn, and they could not be "
            f"deleted: {first_line(error)}. Allow s3:ListBucketVersions, s3:GetObjectVersion and "
            "s3:DeleteObjectVersion, lift any Object Lock, and run the downloads again."
        )
    if len(failures) == failed_before:
        takedowns.fulfil(session.dsp, COUNTRY, requests[COUNTRY])


def old_versions(session: Session) -> Iterator[tuple[str, str]]:
    """Yields the key and the id of each replaced or deleted version of our objects."""
    bucket = session.bucket
    keeps_versions = bucket.keeps_versions()
    if keeps_versions is None:
        keeps_versions = bucket.has_version_id(keys.MANIFEST)
    if not keeps_versions:
        return
    # Release 0.1 gave its objects no mark.
    known = set(filterfalse(ownership.is_common, session.ledger.keys()))
    for prefix in outputs.prefixes():
        # The listing ends first, as a store may lose its place when a version goes.
        for key, version in list(bucket.old_versions(prefix)):
            if (
                key in known
                or keys.prefix_of(key)
                or ownership.is_marked(key, bucket.version_metadata(key, version))
            ):
                yield key, version
