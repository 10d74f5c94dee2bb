"""A web server whose answers a test makes up, or passes on from another with faults of its own."""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import requests

TOMCAT_HEADER_BYTES = 8192


@dataclass
class Request:
    path: str
    #: Of the address and of the body.
    query_text: str
    headers: dict
    #: The body of a POST.
    form: str = ""

    @property
    def query(self):
        return {name.lower(): value for name, value in parse_qsl(self.query_text)}


@dataclass
class Reply:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    #: Whether the connection ends half-way through the body.
    is_cut: bool = False


@contextmanager
def serving(answer, tls=None):
    """Gives the address. `answer` takes a Request and gives a Reply. `tls` is an SSLContext."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = urlsplit(self.path)
            form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
            query = "&".join(filter(None, [parts.query, form]))
            if len(self.requestline) + len(str(self.headers)) > TOMCAT_HEADER_BYTES:
                reply = Reply(b"Request header is too large", 400)
            else:
                reply = answer(Request(parts.path, query, self.headers, form))
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in (reply.headers | {"Content-Length": len(reply.body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.body[: len(reply.body) // (1 + reply.is_cut)])

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Proxy:
    """Set `fault` to a function of a request and of `self.forward`."""

    def __init__(self, server):
        self._server, self.fault, self.seen = server, None, []

    def forward(self, request, **changed):
        """A parameter that is changed to None is left out."""
        kept = {k: v for k, v in parse_qsl(request.query_text) if k.lower() not in changed}
        url, headers = self._server.host + request.path, {"Accept": request.headers["Accept"]}
        if request.form:
            answer = requests.post(url, kept | changed, headers=headers, timeout=60)
        else:
            answer = requests.get(url, kept | changed, headers=headers, timeout=60)
        return Reply(
            answer.content, answer.status_code, {"Content-Type": answer.headers["Content-Type"]}
        )

    def _answer(self, request):
        self.seen.append(request)
        return (self.fault and self.fault(request, self.forward)) or self.forward(request)

    @contextmanager
    def running(self, tls=None):
        with serving(self._answer, tls) as host:
            self.url = self._server.url.replace(self._server.host, host)
            self.prefix, self.arguments = self._server.prefix, self._server.arguments
            yield self
