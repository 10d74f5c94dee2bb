"""What the benchmarks share: three separate servers, a generated registry, and a stopwatch."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psycopg

from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.embedded import registry
from dsp_pipeline.embedded.postgres import Postgres
from dsp_pipeline.embedded.seaweedfs import SeaweedFS
from dsp_pipeline.embedded.stack import BUCKET, scratch_folder

DSP = [sys.executable, "-m", "dsp_pipeline"]
DATABASE = "bench"
# A child starts out with its parent's peak memory, so a small process stands in between.
_LAUNCHER = [
    *(sys.executable, "-S", "-c"),
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)",
]
_TUNING = {"shared_buffers": "1GB", "checkpoint_timeout": "30min"}


@dataclass
class Bench:
    folder: Path
    #: By datasource: SOURCE, TARGET and GEO_TARGET.
    servers: dict[str, Postgres]
    environment: dict[str, str]
    store: SeaweedFS | None = None

    def connect(self, name: str) -> psycopg.Connection[Any]:
        return psycopg.connect(self.servers[name].url(DATABASE), autocommit=True)

    def query(self, name: str, text: str) -> list[Any]:
        with self.connect(name) as connection:
            cursor = connection.execute(text)
            return cursor.fetchall() if cursor.description else []

    def dsp(self, *arguments: str, **variables: str) -> "Cost":
        return measure(self.environment | variables, [*DSP, *arguments])

    def settings(self, **variables: str) -> Settings:
        return load_settings(environment=self.environment | variables)

    def settle(self) -> None:
        """So that no run pays for the writes of the one before."""
        for name in self.servers:
            self.query(name, "CHECKPOINT")

    def address(self, name: str) -> str:
        """For the peers, which find the password in the file that PGPASSFILE names."""
        server = self.servers[name]
        return f"host=127.0.0.1 port={server.port} dbname={DATABASE} user={server.user}"


@contextmanager
def open_bench(size: registry.Size, storage: bool = False, wal: str = "16GB") -> Iterator[Bench]:
    tuning = _TUNING | {"max_wal_size": wal}
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        passwords = folder / "pgpass"
        passwords.touch(0o600)
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SPRING_", "DSP_OBJECT_", "DAGSTER_HOME"))
        }
        environment |= registry.write_config(folder / "config", size.layers)
        environment["PGPASSFILE"] = str(passwords)
        servers = {}
        for name in ("SOURCE", "TARGET", "GEO_TARGET"):
            server = servers[name] = stack.enter_context(Postgres(folder / name, tuning))
            server.create_database(DATABASE)
            environment[f"SPRING_DATASOURCE_{name}_URL"] = server.url(DATABASE)
            with passwords.open("a") as file:
                file.write(f"127.0.0.1:{server.port}:*:{server.user}:{server.password}\n")
        store = None
        if storage:
            store = stack.enter_context(SeaweedFS(folder / "seaweedfs"))
            store.create_bucket(BUCKET)
            environment |= {
                "DSP_OBJECT_STORAGE_ENDPOINT": store.endpoint,
                "DSP_OBJECT_STORAGE_ACCESS_KEY": store.access_key,
                "DSP_OBJECT_STORAGE_SECRET_KEY": store.secret_key,
            }
        bench = Bench(folder, servers, environment, store)
        with bench.connect("SOURCE") as source:
            registry.generate(source, size)
            source.execute("VACUUM (FREEZE, ANALYZE)")
        yield bench


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, max(self.peak_mb, other.peak_mb))


def measure(environment: dict[str, str], *commands: Sequence[str | Path]) -> Cost:
    """Runs commands side by side: the time until the last ends, and the largest resident set."""
    started = time.perf_counter()
    running = [
        subprocess.Popen([*_LAUNCHER, *command], env=environment, stdout=subprocess.PIPE)
        for command in commands
    ]
    peak = 0
    for process, command in zip(running, commands, strict=True):
        output, _ = process.communicate()
        if process.returncode:
            raise SystemExit(f"{command[0]} failed.")
        peak = max(peak, int(output))
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, peak * unit / 1e6)


class Results:
    """Costs by name. The file gathers them, so that each part may be run at a size of its own."""

    def __init__(self, file: Path) -> None:
        self._file, self._fresh = file, set[str]()
        saved = json.loads(file.read_text()) if file.exists() else {}
        costs = saved.get("costs", {})
        self.costs = {name: [Cost(*pair) for pair in runs] for name, runs in costs.items()}
        #: How many properties each part that has ended was run with.
        self.sizes: dict[str, int] = saved.get("sizes", {})

    def add(self, name: str, cost: Cost) -> None:
        if name not in self._fresh:
            self._fresh.add(name)
            self.costs[name] = []
        self.costs[name].append(cost)
        print(f"{name:40} {cost.seconds:8.2f} s {cost.peak_mb:5.0f} MB", flush=True)

    def save(self, part: str, properties: int) -> None:
        self.sizes[part] = properties
        costs = {name: list(map(astuple, runs)) for name, runs in self.costs.items()}
        self._file.write_text(json.dumps({"sizes": self.sizes, "costs": costs}))

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        """Times work that is done in this process, and so has no start-up."""
        started = time.perf_counter()
        yield
        self.add(name, Cost(time.perf_counter() - started))

    def wants(self, name: str) -> bool:
        """A peer that takes over two minutes is run once."""
        return name not in self._fresh or self.costs[name][0].seconds < 120

    def seconds(self, name: str) -> float:
        return median(cost.seconds for cost in self.costs[name])

    def peak_mb(self, name: str) -> float:
        return max(cost.peak_mb for cost in self.costs[name])


def require(agreed: object, what: str) -> None:
    if not agreed:
        raise SystemExit(f"The outputs differ: {what}")
