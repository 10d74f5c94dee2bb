"""What the services that speak JSON share."""

import json
from pathlib import Path
from typing import Any

from dsp_pipeline.imports.web import BadAnswerError


def read_json(path: Path, *required: str) -> dict[str, Any]:
    """Reads a JSON answer, and raises unless it has one of the required members."""
    try:
        answer = json.loads(path.read_bytes())
    except ValueError:
        raise BadAnswerError("an answer that is not whole JSON") from None
    if not isinstance(answer, dict) or "error" in answer or not answer.keys() & set(required):
        raise BadAnswerError(f"no {required[0]}, but this: {json.dumps(answer)[:2000]}")
    return answer
