"""A private PostgreSQL server with PostGIS, on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import psycopg
from psycopg import pq, sql

from dsp_pipeline.embedded import programs
from dsp_pipeline.embedded.access import LOOPBACK, Access
from dsp_pipeline.embedded.daemon import Daemon
from dsp_pipeline.embedded.private_files import locked, write_private
from dsp_pipeline.errors import ServiceError

_TEMPLATE = "template_postgis"
_SETTINGS_FILE = "embedded.conf"
# PostgreSQL refuses to run as root.
_UNPRIVILEGED_USER = "nobody"


class Postgres:
    """A server whose files are in `folder`. `settings` are added to its postgresql.conf."""

    def __init__(self, folder: Path, settings: Mapping[str, str] | None = None) -> None:
        self._folder = folder.resolve()
        self._data = self._folder / "data"
        self._settings = dict(settings or {})
        self._access = Access(self._folder, ["PostgreSQL"])
        self._daemon = Daemon("PostgreSQL", self._folder)
        self._owner = pwd.getpwnam(_UNPRIVILEGED_USER) if os.geteuid() == 0 else None
        self._other_bin = os.environ.get("DSP_POSTGRES_BIN")
        self.port = self._access.ports["PostgreSQL"]
        self.user = "dsp"
        self.password = self._access.secret

    @cached_property
    def bin(self) -> Path:
        """Returns the folder of the server's programs, psql included."""
        if not self._other_bin:
            return programs.installed(programs.POSTGIS) / "bin"
        folder = Path(self._other_bin).resolve()
        if not (folder / "initdb").is_file():
            raise ServiceError(
                f"DSP_POSTGRES_BIN: {folder} has no initdb. Name the bin folder of a PostgreSQL "
                "server that has PostGIS, or unset the variable to have one fetched."
            )
        return folder

    @property
    def running(self) -> bool:
        return self._daemon.running

    def start(self) -> None:
        """Return once the server accepts connections. The first start creates its data."""
        with locked(self._folder / "server.lock"):
            if self.running:
                return
            self._access.require_free_ports()
            self._require_reachable(self._folder, "Choose a folder")
            self._require_reachable(self.bin, "Set DSP_CACHE_DIR or DSP_POSTGRES_BIN to a folder")
            if not self._data.exists():
                self._initialise()
            self._write_settings()
            command: list[str | Path] = [self.bin / "postgres", "-D", self._data]
            self._daemon.start(command, self._ready, self._process_options())

    def stop(self, immediate: bool = False) -> None:
        """Disconnect clients and shut down; if `immediate`, as in a crash, with no checkpoint."""
        with locked(self._folder / "server.lock"):
            self._daemon.stop(signal.SIGQUIT if immediate else signal.SIGINT)

    def url(self, database: str) -> str:
        """Returns a libpq URL with the superuser's credentials."""
        name = quote(database, safe="")
        return f"postgresql://{self.user}:{self.password}@{LOOPBACK}:{self.port}/{name}"

    def client_environment(self) -> dict[str, str]:
        """Returns the variables with which a shell finds the server's own tools, and they it."""
        return {
            "PATH": os.pathsep.join([str(self.bin), *os.get_exec_path()]),
            "PGHOST": LOOPBACK,
            "PGPORT": str(self.port),
            "PGUSER": self.user,
            "PGPASSWORD": self.password,
        }

    def create_database(self, name: str) -> None:
        """Create a database with PostGIS, unless it exists."""
        with (
            locked(self._folder / "server.lock"),
            psycopg.connect(self.url("postgres"), autocommit=True) as server,
        ):
            existing = {row[0] for row in server.execute("SELECT datname FROM pg_database")}
            if _TEMPLATE not in existing:
                self._create_template(server)
            if name not in existing:
                clone = sql.SQL("CREATE DATABASE {} TEMPLATE {}")
                server.execute(clone.format(sql.Identifier(name), sql.Identifier(_TEMPLATE)))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _create_template(self, server: psycopg.Connection[Any]) -> None:
        # It gets its name last, so that an interrupted attempt is never cloned.
        server.execute("DROP DATABASE IF EXISTS template_draft")
        server.execute("CREATE DATABASE template_draft")
        try:
            with psycopg.connect(self.url("template_draft")) as draft:
                draft.execute("CREATE EXTENSION postgis")
        except psycopg.Error as error:
            raise ServiceError(
                f"The PostgreSQL in {self.bin} cannot load PostGIS: {error.diag.message_primary}. "
                "Install PostGIS for it, or unset DSP_POSTGRES_BIN to have both fetched."
            ) from error
        rename = sql.SQL("ALTER DATABASE template_draft RENAME TO {}")
        server.execute(rename.format(sql.Identifier(_TEMPLATE)))

    def _initialise(self) -> None:
        # Built aside and moved into place, so that an interrupted attempt is never started.
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._hand_over(draft)
        write_private(draft / "password", self.password)
        self._hand_over(draft / "password")
        result = subprocess.run(
            [
                self.bin / "initdb",
                f"--pgdata={draft / 'data'}",
                f"--username={self.user}",
                f"--pwfile={draft / 'password'}",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--locale=C",
                "--no-sync",
            ],
            capture_output=True,
            text=True,
            **self._process_options(),
        )
        try:
            if result.returncode != 0:
                raise ServiceError(
                    f"Could not create a database server in {self._folder}. "
                    f"Mend what initdb reports:\n{result.stderr.strip()}"
                )
            with (draft / "data" / "postgresql.conf").open("a", encoding="utf-8") as file:
                file.write(f"include = '{_SETTINGS_FILE}'\n")
            (draft / "data").rename(self._data)
        finally:
            shutil.rmtree(draft)

    def _write_settings(self) -> None:
        settings = {
            "timezone": "UTC",
            "unix_socket_directories": "",
            **self._settings,
            "listen_addresses": LOOPBACK,
            "port": str(self.port),
        }
        lines = [f"{name} = {_quoted(value)}\n" for name, value in settings.items()]
        write_private(self._data / _SETTINGS_FILE, "".join(lines))
        self._hand_over(self._data / _SETTINGS_FILE)

    def _ready(self) -> bool:
        return pq.PGconn.ping(f"{self.url('postgres')}?connect_timeout=2".encode()) == pq.Ping.OK

    def _process_options(self) -> dict[str, Any]:
        # None of the caller's variables: its PGDATA or PROJ_DATA would be for other programs.
        environment = {"PATH": os.defpath, "LC_ALL": "C"}
        if not self._other_bin:
            environment["PROJ_DATA"] = str(self.bin.parent / "share" / "proj")
        options: dict[str, Any] = {"env": environment, "cwd": "/"}
        if self._owner:
            options.update(user=self._owner.pw_uid, group=self._owner.pw_gid, extra_groups=[])
        return options

    def _hand_over(self, path: Path) -> None:
        if self._owner:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid, follow_symlinks=False)

    def _require_reachable(self, folder: Path, remedy: str) -> None:
        if not self._owner:
            return
        if subprocess.run(["test", "-x", folder], **self._process_options()).returncode != 0:
            raise ServiceError(
                f"PostgreSQL refuses to run as root, and the user {_UNPRIVILEGED_USER}, which runs "
                f"it instead, cannot reach {folder}. {remedy} that every user can enter, such as "
                "one under /var/tmp, or run as an ordinary user."
            )


def _quoted(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
