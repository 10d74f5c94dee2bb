"""Posts a message to an address that is itself a secret."""

import logging
from collections.abc import Mapping

import requests
from requests.adapters import HTTPAdapter

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.services.geoserver import RETRY

# Its warning on each retry quotes the path, and so the token.
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)


def post(url: str, message: Mapping[str, object]) -> None:
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=RETRY))
        try:
            status = session.post(url, json=message, timeout=5, allow_redirects=False).status_code
            problem = None if 200 <= status < 300 else f"answered {status}"
        except (requests.RequestException, ValueError) as error:
            problem = f"is unreachable ({type(error).__name__})"
    # Raised out here, so that the first error, which names the address, is not attached.
    if problem:
        raise ServiceError(f"pipeline.failure-webhook-url {problem}. Check the address.")
