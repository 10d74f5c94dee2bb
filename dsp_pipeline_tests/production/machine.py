"""A Debian machine in a folder, on which the manual's commands can be run.

Every path of the manual is moved into that folder, and the user `nobody` plays the user `dsp`.
PostgreSQL is Debian's, with a cluster of its own and no TCP port. The commands that would change
the real machine have stand-ins, and uv installs the wheel, since pip takes minutes.
"""

import configparser
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from dsp_pipeline.embedded.daemon import Daemon
from dsp_pipeline_tests.processes import PROJECT, free_port

POSTGRES = Path("/usr/lib/postgresql/15/bin")
POSTGIS = Path("/usr/share/postgresql/15/extension/postgis.control")
_FOLDERS = ("opt", "etc/default", "etc/systemd/system", "var/lib", "var/backups", "var/tmp")
_PATH = re.compile(r"(?<![\w/.])/(opt|etc|var)/")
_STAND_INS = """
apt-get() { :; }
useradd() { :; }
systemctl() { echo "$@" >> "$SYSTEMCTL_CALLS"; }
python3() { uv venv --quiet --python /usr/bin/python3 "$3"; }
pip() {
    uv pip install --quiet --python "$VENV" "$2" "$3" --reinstall-package dsp-pipeline "$WHEEL"
}
"""


class Machine:
    def __init__(self, root):
        self.root, self.port = root, free_port()
        self.home, self.sockets = root / "var/lib/dsp", root / "var/run/postgresql"
        self._clone, self._calls = root / "clone", root / "systemctl.calls"
        self._cluster = root / "var/lib/postgresql"
        self._postgres = Daemon("PostgreSQL", root)
        self.service = None
        self.enabled = set()
        for folder in _FOLDERS:
            (root / folder).mkdir(parents=True)
        (root / "var/tmp").chmod(0o1777)
        (self._clone / "deploy/debian").mkdir(parents=True)
        shutil.copy(PROJECT / "constraints.txt", self._clone)
        for file in (PROJECT / "deploy/debian").iterdir():
            (self._clone / "deploy/debian" / file.name).write_text(self._moved(file.read_text()))
        build = ["uv", "build", "--quiet", "--wheel", "--out-dir", root / "wheels", PROJECT]
        subprocess.run(build, check=True)

    def _moved(self, text):
        return _PATH.sub(lambda found: f"{self.root}{found[0]}", text)

    def _options(self, user):
        """Gives what `subprocess` needs to run a program as that user, with a bare environment."""
        account = pwd.getpwnam("nobody" if user == "dsp" else user)
        environment = {"PATH": f"{POSTGRES}:/usr/bin:/bin", "HOME": str(self.home)}
        # Compiling only the modules that are used is much quicker than compiling all, as pip does.
        environment["PYTHONPYCACHEPREFIX"] = str(self.root / "var/tmp/bytecode")
        if user == "postgres":
            environment = {"PATH": environment["PATH"], "PGHOST": str(self.sockets)}
        ids = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        return ids | {"env": environment, "cwd": self.home if user == "dsp" else "/"}

    def start_postgres(self):
        """As Debian's package does on a machine with no locale."""
        for folder in self._cluster, self.sockets:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.chown(folder, "postgres")
        options = self._options("postgres")
        initdb = [POSTGRES / "initdb", "--auth=peer", "--no-locale", "--no-sync", self._cluster]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        (self._cluster / "pg_hba.conf").write_text("local all all peer map=users\n")
        users = "users postgres postgres\nusers nobody dsp\nusers nobody dsp_portal\n"
        (self._cluster / "pg_ident.conf").write_text(users)
        command = [POSTGRES / "postgres", "-D", self._cluster, "-h", "", "-k", self.sockets, "-F"]
        is_ready = [POSTGRES / "pg_isready", "--quiet"]
        self._postgres.start(command, lambda: not subprocess.call(is_ready, **options), options)

    def follow(self, example, exit_code=0):
        """Runs an example as the user whom its first line names, or else as dsp."""
        if not example.startswith("# As root\n"):
            login = ["bash", "-ec", f". ~/.profile\n{self._moved(example)}"]
            return _run(login, exit_code, **self._options("dsp"))
        nobody = pwd.getpwnam("nobody")
        script = example.replace("/opt/dsp/bin/pip ", "pip ")
        script = script.replace("--owner=dsp ", "--owner=nobody ")
        script = script.replace("--group=dsp ", f"--group={nobody.pw_gid} ")
        variables = {
            "PATH": f"{POSTGRES}:{os.environ['PATH']}:/usr/sbin",
            "PGHOST": str(self.sockets),
            "SYSTEMCTL_CALLS": str(self._calls),
            "VENV": str(self.root / "opt/dsp"),
            "WHEEL": str(next(self.root.glob("wheels/*.whl"))),
        }
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "PYTHON"))}
        self._calls.write_text("")
        command = ["bash", "-ec", _STAND_INS + self._moved(script)]
        output = _run(command, exit_code, env=inherited | variables, cwd=self._clone, umask=0o022)
        for call in self._calls.read_text().splitlines():
            self._systemctl(*call.replace("--now", "").split())
        return output

    def psql(self, role, database, query, exit_code=0):
        command = ["psql", "-XAt", "-h", self.sockets, "-U", role, "-d", database, "-c", query]
        user = "postgres" if role == "postgres" else "dsp"
        return _run(command, exit_code, **self._options(user)).strip()

    def _systemctl(self, verb, *units):
        for unit in units:
            if verb == "enable":
                self.enabled.add(unit)
            if verb == "stop":
                self.stop_service()
            elif unit.endswith(".service"):
                self._start(unit)

    def _start(self, name):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read_string((self.root / "etc/systemd/system" / name).read_text())
        service = unit["Service"]
        command, options = shlex.split(service["ExecStart"]), self._options(service["User"])
        if service.get("Type") == "oneshot":
            _run(command, 0, **options)
            return
        variables = shlex.split(Path(service["EnvironmentFile"]).read_text(), comments=True)
        options["env"] |= dict(it.split("=", 1) for it in variables)
        options["cwd"] = service["WorkingDirectory"]
        self._clean_exit_code = int(service["SuccessExitStatus"])
        with (self.root / "service.log").open("a") as log:
            command += ["--port", str(self.port)]
            self.service = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def log(self):
        return (self.root / "service.log").read_text()[-4000:]

    def stop_service(self):
        self.service.send_signal(signal.SIGTERM)
        assert self.service.wait(300) == self._clean_exit_code, self.log()
        self._kill_what_is_left()

    def _kill_what_is_left(self):
        """As systemd does. Only this machine's processes have its home in their environment."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"HOME={self.home}\0".encode() in (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)

    def switch_off(self):
        self._kill_what_is_left()
        if self.service:
            self.service.wait()
        self._postgres.stop(signal.SIGQUIT)

    def lose_all_but_the_backups(self):
        self.switch_off()
        for folder in self._cluster, self.home, self.root / "etc/dsp", self.root / "opt/dsp":
            shutil.rmtree(folder)


def _run(command, exit_code, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert ended.returncode == exit_code, ended.stdout + ended.stderr
    return ended.stderr if exit_code else ended.stdout
