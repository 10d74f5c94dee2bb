"""Asks a web server until it has given a whole answer, or until that is hopeless."""

import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import requests
import tenacity
from requests.auth import HTTPBasicAuth
from urllib3.exceptions import InvalidHeader

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.imports.address import Address, AddressKind
from dsp_pipeline.runtime import http
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.tls import DefaultCiphersAdapter

T = TypeVar("T")
_ATTEMPTS = 6
#: An error that the server has put in words is less likely to pass.
_ATTEMPTS_IF_REFUSED = 3
_MAX_WAIT_SECONDS = 900
#: An answer that comes more slowly than this, after the time-out, is given up.
_MIN_BYTES_PER_SECOND = 1000
_PASSING = (408, 425, 429, 500, 502, 503, 504)
CHECK_LOGIN = "Check DSP_IMPORT_USERNAME and _PASSWORD or _TOKEN, or those keys of the entry"


class RefusedError(ServiceError):
    """The server answers, but not with what was asked for. Another request may yet do."""


class BadAnswerError(Exception):
    """An answer cannot be used, such as an error that came with status 200."""


class QuotaError(Exception):
    """An answer says that this minute's requests are used up."""


class _PassingError(Exception):
    """An attempt has failed in a way that may pass."""

    def __init__(self, fault: str, is_refused: bool = False, asked_pause: float = 0) -> None:
        super().__init__(fault)
        self.fault = fault
        self.is_refused = is_refused
        self.asked_pause = asked_pause


class Web:
    def __init__(self, address: Address, folder: Path, timeout: int, progress: Progress) -> None:
        self.address = address
        self._timeout = timeout
        self._progress = progress
        self._path = folder / "answer"
        #: These go with every request.
        self.parameters = dict(address.query) if address.is_service else {}
        self.session = requests.Session()
        self.session.mount("https://", DefaultCiphersAdapter())
        self.session.headers["User-Agent"] = "dsp-pipeline"
        if address.username:
            self.session.auth = HTTPBasicAuth(
                address.username.encode(), (address.password or "").encode()
            )
        if address.token and address.kind != AddressKind.ARCGIS:
            self.session.headers["Authorization"] = f"Bearer {address.token}"
        #: This is the size of the last answer.
        self.bytes_received = 0

    def ask(
        self,
        read: Callable[[Path, requests.Response], T],
        url: str,
        parameters: Mapping[str, object] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        post: bool = False,
        expected: tuple[int, ...] = (),
    ) -> T:
        """Sends a request until it is answered, and returns what `read` makes of the answer.

        `read` is given the body as a file. `expected` are statuses that it takes besides 200.
        With `post`, the `parameters` travel as a form.
        """
        given = {name: str(it) for name, it in (parameters or {}).items()}
        options = {"params": self.parameters | given, "headers": headers}
        if post:
            options |= {"params": self.parameters, "data": given}

        def attempt() -> T:
            try:
                answer = self._receive("POST" if post else "GET", url, options)
                if answer.status_code in (200, *expected):
                    return read(self._path, answer)
            except BadAnswerError as error:
                raise _PassingError(self.address.scrubbed(error), is_refused=True) from None
            except QuotaError:
                raise _PassingError("status 429 (too many requests)", asked_pause=60) from None
            except requests.RequestException as error:
                raise _PassingError(_cause(error, self._timeout)) from None
            fault = f"status {answer.status_code}{self._said(answer)}"
            if answer.status_code not in _PASSING:
                raise self._failure(RefusedError, fault, answer.status_code)
            raise _PassingError(fault, answer.status_code == 500, _retry_after(answer))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            wait=_pause,
            stop=_is_hopeless,
            before_sleep=self._report_retry,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _PassingError as error:
            fault = error.fault
            if error.asked_pause > _MAX_WAIT_SECONDS:
                fault += f", and asks for a pause of {error.asked_pause:,.0f} s"
            raise self._failure(RefusedError if error.is_refused else ServiceError, fault) from None

    def _report_retry(self, state: tenacity.RetryCallState) -> None:
        fault = _error_of(state).fault
        self._progress.info(
            f"{self.address.origin} gave {fault}. Trying again in {_pause(state):.0f} s."
        )

    def _receive(self, method: str, url: str, options: Mapping[str, Any]) -> requests.Response:
        started = time.monotonic()
        self.bytes_received = 0
        with (
            self.session.request(
                method, url, timeout=self._timeout, stream=True, **options
            ) as answer,
            self._path.open("wb") as file,
        ):
            size = int(answer.headers.get("Content-Length", 0))
            for block in answer.iter_content(1 << 14):
                self.bytes_received += file.write(block)
                allowed = self._timeout + self.bytes_received / _MIN_BYTES_PER_SECOND
                if time.monotonic() - started > allowed:
                    raise requests.Timeout
                if self.address.kind == AddressKind.FILE:
                    self._progress.advance(
                        "download", self.bytes_received, max(size, self.bytes_received)
                    )
        return answer

    def _said(self, answer: requests.Response) -> str:
        if "html" in answer.headers.get("Content-Type", "") or not self.bytes_received:
            return ""
        with self._path.open(errors="replace") as body:
            words = re.sub(r"<[^>]*>", " ", body.read(4000))
        return f" ({self.address.scrubbed(words)})"

    def _failure(self, kind: type[ServiceError], fault: str, status: int = 0) -> ServiceError:
        remedy = "Check the address and the server, and run again"
        if status in (401, 403):
            remedy = CHECK_LOGIN
        return kind(f"{self.address.origin} gave {fault}. Nothing was changed. {remedy}.")


def _error_of(state: tenacity.RetryCallState) -> _PassingError:
    assert state.outcome
    return cast(_PassingError, state.outcome.exception())


def _pause(state: tenacity.RetryCallState) -> float:
    doubling = tenacity.wait_exponential(multiplier=http.RETRY.backoff_factor)
    return max(doubling(state), _error_of(state).asked_pause)


def _is_hopeless(state: tenacity.RetryCallState) -> bool:
    error = _error_of(state)
    attempts = _ATTEMPTS_IF_REFUSED if error.is_refused else _ATTEMPTS
    return error.asked_pause > _MAX_WAIT_SECONDS or state.attempt_number >= attempts


def _retry_after(answer: requests.Response) -> float:
    try:
        return http.RETRY.parse_retry_after(answer.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0


def _cause(error: requests.RequestException, timeout: int) -> str:
    """Describes a failed request without the address, which the library's message would repeat."""
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"no answer in time (pipeline.network-timeout-seconds is {timeout})"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "a certificate that is not trusted (REQUESTS_CA_BUNDLE can name its issuer's)"
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection (it needs TLS 1.2 or later, and a cipher that OpenSSL accepts)"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "an answer that was cut off"
    return f"no answer ({type(error).__name__})"
