"""Asks a web server until it has given a whole answer, or until that is hopeless."""

import math
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

import requests
import tenacity
from urllib3.exceptions import InvalidHeader

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.imports.address import Address, AddressKind
from dsp_pipeline.runtime import http
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.tls import DefaultCiphersAdapter

T = TypeVar("T")
_MAX_WAIT_SECONDS = 900
#: An answer that comes more slowly than this, after the time-out, is given up.
_MIN_BYTES_PER_SECOND = 1000
CHECK_LOGIN = "Check DSP_IMPORT_USERNAME and _PASSWORD or _TOKEN, or those keys of the entry"


class RefusedError(ServiceError):
    """The server answers, but not with what was asked for. Another request may yet do."""


class TokenError(ServiceError):
    """ArcGIS wants a token, or does not accept the one that it was given."""

    def __init__(self) -> None:
        super().__init__(f"The server wants a valid token. Nothing was changed. {CHECK_LOGIN}.")


class PassingError(Exception):
    """An attempt has failed in a way that may pass, after the pause that the server asks for."""

    attempts = 6

    def __init__(self, fault: str, pause: float = 0) -> None:
        super().__init__(fault)
        self.pause = pause


class BadAnswerError(PassingError):
    """An answer cannot be used. An error that the server puts in words is less likely to pass."""

    attempts = 3


class Web(requests.Session):
    def __init__(self, address: Address, folder: Path, timeout: int, progress: Progress) -> None:
        super().__init__()
        self.address = address
        self._timeout = timeout
        self._progress = progress
        #: This is the last answer, and the file that holds its body.
        self.answer, self.body = requests.Response(), folder / "answer"
        self.params: dict[str, str] = dict(address.query) if address.is_service else {}
        #: A longer query is posted.
        self.max_query_bytes = math.inf
        self.mount("https://", DefaultCiphersAdapter())
        self.headers["User-Agent"] = "dsp-pipeline"
        if address.username:
            self.auth = cast(Any, (address.username.encode(), (address.password or "").encode()))
        if address.token and address.kind != AddressKind.ARCGIS:
            self.headers["Authorization"] = f"Bearer {address.token}"

    def ask(
        self,
        read: Callable[[Path], T],
        url: str,
        parameters: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        post: bool = False,
    ) -> T:
        """Sends a request until it is answered, and returns what `read` makes of the body.

        A parameter that is None is left out.
        """
        options: dict[str, Any] = {"method": "GET", "params": parameters}
        if post or len(urlencode({**self.params, **(parameters or {})})) > self.max_query_bytes:
            # A redirect would drop the form, or hand the password in it to another address.
            options = {"method": "POST", "data": parameters, "allow_redirects": False}
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            wait=_pause,
            stop=_is_hopeless,
            before_sleep=lambda state: self._progress.info(
                f"{self._gave(_error_of(state))} Trying again in {_pause(state):.0f} s."
            ),
            reraise=True,
        )
        try:
            return retrying(lambda: read(self._receive(url=url, headers=headers, **options)))
        except PassingError as error:
            kind = RefusedError if isinstance(error, BadAnswerError) else ServiceError
            is_long = error.pause > _MAX_WAIT_SECONDS
            wish = f", and asks for a pause of {error.pause:,.0f} s" if is_long else ""
            raise kind(self._failure(f"{error}{wish}")) from None

    def _receive(self, **options: Any) -> Path:
        """Makes one attempt, and returns the body if the answer has status 200."""
        try:
            self._download(**options)
        except requests.RequestException as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise PassingError(_cause(error, self._timeout)) from None
            remedy = "Check the host's name, or name the issuer's certificate in REQUESTS_CA_BUNDLE"
            raise ServiceError(self._failure("a certificate that is not trusted", remedy)) from None
        if (status := self.answer.status_code) == 200:
            return self.body
        if status in (498, 499) and self.address.kind == AddressKind.ARCGIS:
            raise TokenError
        fault = f"status {status}{self._said()}"
        if status in (408, 425, 429, 500, 502, 503, 504):
            raise (BadAnswerError if status == 500 else PassingError)(fault, self._retry_after())
        if self.answer.is_redirect:
            raise RefusedError(self._failure(fault, "Give the address that it redirects to"))
        raise RefusedError(self._failure(fault, CHECK_LOGIN if status in (401, 403) else None))

    def _download(self, **options: Any) -> None:
        started = time.monotonic()
        self.answer = self.request(timeout=self._timeout, stream=True, **options)
        with self.answer, self.body.open("wb") as file:
            for block in self.answer.iter_content(1 << 14):
                file.write(block)
                if time.monotonic() - started > self._timeout + file.tell() / _MIN_BYTES_PER_SECOND:
                    raise requests.Timeout
                if self.address.kind == AddressKind.FILE:
                    size = file.tell() + (self.answer.raw.length_remaining or 0)
                    self._progress.advance("download", file.tell(), size)

    def _said(self) -> str:
        """Returns the words of an error's body, unless it is a web page."""
        with self.body.open(errors="replace") as body:
            words = re.sub(r"<[^>]*>", " ", body.read(4000)).strip()
        is_page = "html" in self.answer.headers.get("Content-Type", "")
        return f" ({words})" if words and not is_page else ""

    def _retry_after(self) -> float:
        try:
            return http.RETRY.parse_retry_after(self.answer.headers.get("Retry-After", "0"))
        except InvalidHeader:
            return 0

    def _gave(self, fault: object) -> str:
        return f"{self.address.origin} gave {self.address.scrubbed(fault)}."

    def _failure(self, fault: str, remedy: str | None = None) -> str:
        remedy = remedy or "Check the address and the server, and run again"
        return f"{self._gave(fault)} Nothing was changed. {remedy}."


def _error_of(state: tenacity.RetryCallState) -> PassingError:
    assert state.outcome
    return cast(PassingError, state.outcome.exception())


def _pause(state: tenacity.RetryCallState) -> float:
    doubling = tenacity.wait_exponential(multiplier=http.RETRY.backoff_factor)
    return max(doubling(state), _error_of(state).pause)


def _is_hopeless(state: tenacity.RetryCallState) -> bool:
    error = _error_of(state)
    return error.pause > _MAX_WAIT_SECONDS or state.attempt_number >= error.attempts


def _cause(error: requests.RequestException, timeout: int) -> str:
    """Describes a failed request without the address, which the library's message would repeat."""
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"no answer in time (pipeline.network-timeout-seconds is {timeout})"
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection (it needs TLS 1.2 or later, and a cipher that OpenSSL accepts)"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "an answer that was cut off"
    return f"no answer ({type(error).__name__})"
