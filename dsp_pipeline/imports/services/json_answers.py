"""What the services that speak JSON share."""

import json
from pathlib import Path
from typing import Any

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.imports.web import CHECK_LOGIN, BadAnswerError, QuotaError


class TokenError(ServiceError):
    """A server wants a token, or does not accept the one that it was given."""


def read_json(path: Path, required: str) -> dict[str, Any]:
    """Reads a JSON answer, and raises unless it has the required member."""
    try:
        answer = json.loads(path.read_bytes())
    except ValueError:
        raise BadAnswerError("an answer that is not whole JSON") from None
    match answer:
        # ArcGIS gives these statuses inside an answer that has status 200.
        case {"error": {"code": 429}}:
            raise QuotaError
        case {"error": {"code": 498 | 499}}:
            raise TokenError(f"The server wants a valid token. Nothing was changed. {CHECK_LOGIN}.")
        case dict() if required in answer and "error" not in answer:
            return answer
    raise BadAnswerError(f"no {required}, but this: {json.dumps(answer)[:2000]}")
