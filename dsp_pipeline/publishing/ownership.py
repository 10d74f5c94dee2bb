"""Tells the pipeline's objects from other people's, since the bucket may be shared."""

from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.publishing.keys import MANIFEST
from dsp_pipeline.publishing.ledger import Entry
from dsp_pipeline.storage.bucket import Bucket


def mark(key: str) -> dict[str, str]:
    """Gives the metadata of every upload, by which an object is known if the ledger is lost.

    A copy keeps its metadata, so the mark names the key. A copy under another key is not ours.
    """
    return {"written-by": "dsp-pipeline", "written-for": signature(key)}


def is_marked(key: str, metadata: dict[str, str] | None) -> bool:
    return metadata is not None and mark(key).items() <= metadata.items()


def is_common(key: str) -> bool:
    """Says whether it is a key such as `index.html`, which other people have a use for too."""
    return "/" not in key and key != MANIFEST


def is_someone_elses(bucket: Bucket, key: str, entry: Entry | None) -> bool:
    """Says whether the key has an object that the pipeline must leave alone.

    An entry in the ledger makes a key ours. A common key is ours only while it has our object.
    """
    if entry and not is_common(key):
        return False
    metadata = bucket.metadata(key)
    if metadata is None or is_marked(key, metadata):
        return False
    return entry is None or entry.stored != bucket.head(key)
