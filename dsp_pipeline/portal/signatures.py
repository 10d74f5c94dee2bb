"""Digests of what a result was computed from. They are kept on dsp-db, to notice a change."""

import hashlib
import json

from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement


def signature(*parts: object) -> str:
    """Returns a short digest of the parts.

    A dataclass counts with its name and its fields' names, so renaming one changes this.
    """
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def is_saved(dsp: Connection, subject: str, signature: str) -> bool:
    query = "SELECT signature = {} FROM dsp_pipeline.signature WHERE subject = {}"
    return bool(value(dsp, fragment(query, signature, subject)))


def save(dsp: Connection, subject: str, signature: str) -> None:
    run(dsp, statement("portal/save_signature", subject=subject, signature=signature))
