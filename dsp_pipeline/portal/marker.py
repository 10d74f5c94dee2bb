"""The bucket's note of how far the targets had come when it was last written to.

It is public, so it says nothing of what was withdrawn, when, or whether anything was.
"""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime

from pydantic import AwareDatetime, BaseModel, ValidationError

from dsp_pipeline.storage.bucket import Bucket

KEY = "dsp-pipeline.json"


class Marker(BaseModel):
    moment: AwareDatetime
    #: No state's change files had a later sequence.
    highest_sequence: int
    #: It is new each time, so that `proof` changes whether or not the receipt has.
    salt: str
    #: The digest of the salt and the latest withdrawal's receipt, if there was any.
    proof: str

    def is_proved_by(self, receipts: Iterable[str]) -> bool:
        return any(_proof(self.salt, receipt) == self.proof for receipt in receipts)


def _proof(salt: str, receipt: str) -> str:
    return hashlib.sha256(f"{salt}{receipt}".encode()).hexdigest()


def read(bucket: Bucket) -> Marker | None:
    """A marker that has been spoilt counts as lost."""
    try:
        return Marker.model_validate_json(bucket.read(KEY) or b"")
    except ValidationError:
        return None


def write(bucket: Bucket, moment: datetime, highest_sequence: int, receipt: str) -> None:
    salt = secrets.token_hex(16)
    marker = Marker(
        moment=moment, highest_sequence=highest_sequence, salt=salt, proof=_proof(salt, receipt)
    )
    bucket.write(KEY, marker.model_dump_json().encode(), "application/json")
