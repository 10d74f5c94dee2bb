"""Retries for HTTP calls, and the webhook."""

import logging
from collections.abc import Mapping

import requests
from requests.adapters import HTTPAdapter, Retry

from dsp_pipeline.errors import ServiceError

RETRY = Retry(
    total=3,
    backoff_factor=1,
    status_forcelist=(502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
    respect_retry_after_header=False,
)

# Its warning on each retry quotes the path, and so the token.
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)


def retrying() -> HTTPAdapter:
    return HTTPAdapter(max_retries=RETRY)


def post_to_webhook(url: str, message: Mapping[str, object]) -> None:
    """Posts a message. No error names the address, which is itself a secret."""
    with requests.Session() as session:
        session.mount(url, retrying())
        try:
            status = session.post(url, json=message, timeout=5, allow_redirects=False).status_code
            problem = None if 200 <= status < 300 else f"answered {status}"
        except (requests.RequestException, ValueError) as error:
            problem = f"is unreachable ({type(error).__name__})"
    # Raised out here, so that the first error, which names the address, is not attached.
    if problem:
        raise ServiceError(f"pipeline.failure-webhook-url {problem}. Check the address.")
