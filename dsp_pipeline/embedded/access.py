"""The ports and the secret of a server, chosen once and kept beside its data."""

import json
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

from dsp_pipeline.embedded.private_files import locked, readable_by_all, write_private
from dsp_pipeline.errors import ServiceError

LOOPBACK = "127.0.0.1"
# Below the range that systems hand to outgoing connections, one of which could otherwise take
# the port of a stopped server.
_PORTS = range(20000, 32768)


class Access:
    def __init__(self, folder: Path, port_names: Sequence[str]) -> None:
        self._file = folder / "access.json"
        try:
            with readable_by_all():
                folder.mkdir(parents=True, exist_ok=True)
            with locked(folder / "server.lock"):
                if not self._file.exists():
                    ports = dict(zip(port_names, _free_ports(len(port_names)), strict=True))
                    chosen = {"ports": ports, "secret": secrets.token_hex(20)}
                    write_private(self._file, json.dumps(chosen, indent=2))
            saved = json.loads(self._file.read_text(encoding="utf-8"))
        except OSError as error:
            raise ServiceError(
                f"Cannot keep a server's files in {folder}: {error.strerror}. "
                "Choose a folder that you can write to."
            ) from error
        self.ports: dict[str, int] = saved["ports"]
        self.secret: str = saved["secret"]

    def require_free_ports(self) -> None:
        for name, port in self.ports.items():
            if not _is_free(port):
                raise ServiceError(
                    f"Another program listens on port {port}, the embedded {name} port. "
                    f"Stop that program, or change the port in {self._file}."
                )


def _free_ports(count: int) -> set[int]:
    ports: set[int] = set()
    while len(ports) < count:
        if _is_free(port := secrets.choice(_PORTS)):
            ports.add(port)
    return ports


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True
