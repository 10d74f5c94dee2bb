"""Serves a bucket on loopback, as a web server would once it is public."""

from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

from botocore.exceptions import ClientError

from dsp_pipeline.errors import ServiceError
from dsp_pipeline.storage.bucket import STORAGE_ERRORS, Bucket

_PASSED_ON = (
    "cache-control",
    "content-length",
    "content-range",
    "content-type",
    "etag",
    "last-modified",
)


def open_preview(bucket: Bucket, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(_ObjectHandler, bucket))
    except OSError as error:
        raise ServiceError(
            f"Cannot listen on port {port}: {error.strerror}. Use --port N."
        ) from None


class _ObjectHandler(BaseHTTPRequestHandler):
    def __init__(self, bucket: Bucket, *arguments: Any) -> None:
        self._bucket = bucket
        super().__init__(*arguments)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        # A page elsewhere could otherwise read a private bucket, by pointing its own name here.
        if self.headers.get("Host", "").split(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN, explain="Open it as 127.0.0.1")
        key = unquote(urlsplit(self.path).path).removeprefix("/") or "index.html"
        if {"", ".", ".."}.intersection(key.split("/")):
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            answer = self._bucket.get(key, self.headers.get("Range"))
        except ClientError as error:
            return self.send_error(error.response["ResponseMetadata"]["HTTPStatusCode"])
        except STORAGE_ERRORS:
            return self.send_error(HTTPStatus.BAD_GATEWAY, explain="The bucket is unreachable")
        # A browser hangs up whenever its reader moves on.
        with closing(answer["Body"]) as body, suppress(ConnectionError):
            described = answer["ResponseMetadata"]
            self.send_response(described["HTTPStatusCode"])
            for name in filter(described["HTTPHeaders"].get, _PASSED_ON):
                self.send_header(name, described["HTTPHeaders"][name])
            self.send_header("Accept-Ranges", "bytes")
            self.end_headers()
            if self.command == "GET":
                self.wfile.writelines(body.iter_chunks(1 << 16))
        return None

    def do_HEAD(self) -> None:
        self.do_GET()
