"""Ways for a test to make things go wrong at a chosen moment."""

import ctypes
import select
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from itertools import count
from unittest.mock import patch

import pytest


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
