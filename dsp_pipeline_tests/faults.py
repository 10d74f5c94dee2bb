"""Ways for a test to make things go wrong at a chosen moment."""

import ctypes
import resource
import select
import socket
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from unittest.mock import patch

import pytest
from botocore import handlers
from botocore.exceptions import ClientError
from botocore.httpsession import URLLib3Session


class Crash(BaseException):
    """The process dies: nothing may catch it, and nothing more is written."""


def crash():
    raise Crash


@contextmanager
def before(owner, name, action, call=1, when=lambda *args, **options: True):
    """Runs `action` before the n-th matching call of a function, which must take place."""
    original, calls, done = getattr(owner, name), count(1), []

    def wrapper(*args, **options):
        if when(*args, **options) and next(calls) == call:
            done.append(True)
            action()
        return original(*args, **options)

    with patch.object(owner, name, wrapper):
        yield
    assert done, f"{name} was not called"


@contextmanager
def crashing(owner, name, **which):
    with pytest.raises(Crash), before(owner, name, crash, **which):
        yield


def _drop_all_packets(connection):
    """A Linux socket filter: not even a keepalive probe is answered any more."""
    program = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    attach_filter = 26
    connection.setsockopt(
        socket.SOL_SOCKET, attach_filter, struct.pack("HL", 1, ctypes.addressof(program))
    )


@contextmanager
def firewall(port, cut_at):
    """Gives a port that leads to `port`. A connection falls silent once it sends `cut_at`."""
    listener, sockets = socket.create_server(("127.0.0.1", 0)), []

    def relay(client, server):
        with suppress(OSError, ValueError):
            while True:
                for ready in select.select([client, server], [], [])[0]:
                    data = ready.recv(1 << 16)
                    if cut_at in data:
                        _drop_all_packets(client)
                        _drop_all_packets(server)
                        return
                    if not data:
                        client.close()
                        server.close()
                        return
                    (server if ready is client else client).sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                sockets.extend(pair)
                threading.Thread(target=relay, args=pair, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        listener.shutdown(socket.SHUT_RDWR)
        for each in listener, *sockets:
            each.close()


def before_s3_calls(action):
    """Calls `action(operation, parameters)` for each request of the S3 clients made meanwhile."""

    def handler(params, model, **_):
        action(model.name, params)

    added = [*handlers.BUILTIN_HANDLERS, ("provide-client-params.s3", handler)]
    return patch.object(handlers, "BUILTIN_HANDLERS", added)


@contextmanager
def damaging_uploads(key, times, store_checks=True):
    """Changes one byte of a PUT after it was signed, as a bad cable or proxy would."""
    send, damaged = URLLib3Session.send, []

    def damage(session, request):
        if request.method == "PUT" and key in request.url and len(damaged) < times:
            body = request.body if isinstance(request.body, bytes) else request.body.read()
            request.body = bytes([body[0] ^ 1]) + body[1:]
            damaged.append(request.url)
        return send(session, request)

    def drop_checksum(operation, parameters):
        if not store_checks:
            parameters.pop("ContentMD5", None)

    with patch.object(URLLib3Session, "send", damage), before_s3_calls(drop_checksum):
        yield
    assert damaged


@contextmanager
def file_size_limit(size):
    """Writes past it fail, as on a full disk. Python ignores the signal that comes with that."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def committed_once_awaited(database, statements):
    """Runs statements now, and commits them once someone waits for their locks, or at the end."""
    waiting = "SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
    ended = threading.Event()

    def commit():
        while not (observer.execute(waiting, [pid]).rowcount or ended.wait(0.02)):
            pass
        writer.commit()

    with database.connect() as writer, database.connect(autocommit=True) as observer:
        writer.execute(statements)
        pid, thread = writer.info.backend_pid, threading.Thread(target=commit)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


@contextmanager
def rewriting(database, statements, owner, name, **which):
    """Begins a rewrite before a call, and commits it when the run waits for it."""
    with ExitStack() as stack:

        def begin():
            stack.enter_context(committed_once_awaited(database, statements))

        with before(owner, name, begin, **which):
            yield


def reload_of(table):
    """Statements that leave the same rows in a new file."""
    return (
        f"CREATE TEMP TABLE kept ON COMMIT DROP AS TABLE {table}; TRUNCATE {table}; "
        f"INSERT INTO {table} TABLE kept"
    )


def of_properties(*arguments, **_):
    """For `when`: whether a call, or the object that gets it, is about the properties."""
    owners = [*arguments, *getattr(arguments[0], "__dict__", {}).values()]
    return "area_of_interest" in (
        getattr(o, "name", o if isinstance(o, str) else None) for o in owners
    )


def refusing_uploads(prefix=""):
    """The store answers 403 to each upload whose key begins so."""

    def refuse(operation, parameters):
        if operation == "PutObject" and parameters["Key"].startswith(prefix):
            answer = {
                "Error": {"Code": "AccessDenied"},
                "ResponseMetadata": {"HTTPStatusCode": 403},
            }
            raise ClientError(answer, operation)

    return before_s3_calls(refuse)
