"""Kills runs and crashes servers at random moments while the source is being written.

    python -m benchmarks.soak [--rounds N] [--seed N]

Every feature is on. Between rounds only the everyday jobs mend things. Reconciliation is kept for
the end, where it must find nothing to repair or delete, so it cannot hide a lost row.
"""

import argparse
import json
import random
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psycopg

from benchmarks.bench import DSP, Bench, open_bench
from benchmarks.soak_deliveries import Deliveries, turn_everything_on
from dsp_pipeline.embedded.registry import Size
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.statistics.setup import reason_to_update
from dsp_pipeline.storage.bucket import Bucket

_SOME = "(SELECT cod_imovel FROM registry.imovel ORDER BY random() LIMIT {})"
_MUNICIPALITY = "(SELECT cd_mun FROM registry.municipio ORDER BY random() LIMIT 1)"
_STAMP = "dt_atualizacao = now()"
_EDITS = [
    f"UPDATE registry.imovel SET nom_imovel = md5(random()::text), {_STAMP}"
    f" WHERE cod_imovel IN {_SOME.format(30)}",
    f"UPDATE registry.imovel SET nom_imovel = md5(random()::text)"
    f" WHERE cod_imovel IN {_SOME.format(5)}",
    f"UPDATE registry.imovel SET geometria = ST_Scale(geometria, 1.00001, 1), {_STAMP}"
    f" WHERE cod_imovel IN {_SOME.format(10)}",
    f"UPDATE registry.imovel SET cd_mun = {_MUNICIPALITY}, {_STAMP}"
    f" WHERE cod_imovel IN {_SOME.format(2)}",
    "INSERT INTO registry.imovel (cod_imovel, cd_mun, dt_criacao, geometria)"
    " SELECT 'NEW-' || gen_random_uuid(), cd_mun, now(), geometria FROM registry.imovel"
    f" WHERE cod_imovel IN {_SOME.format(2)}",
    f"UPDATE registry.reserva_legal SET cod_imovel = {_SOME.format(1)}, {_STAMP}"
    f" WHERE cod_imovel IN {_SOME.format(3)}",
    f"UPDATE registry.municipio SET nm_mun = 'Vila ' || left(md5(random()::text), 6), {_STAMP}"
    f" WHERE cd_mun = {_MUNICIPALITY} AND random() < 0.2",
    f"WITH gone AS (DELETE FROM registry.imovel WHERE cod_imovel IN {_SOME.format(1)}"
    " AND random() < 0.2 RETURNING cod_imovel),"
    " too AS (DELETE FROM registry.reserva_legal WHERE cod_imovel IN (TABLE gone))"
    " DELETE FROM registry.vegetacao_nativa WHERE cod_imovel IN (TABLE gone)",
    "UPDATE registry.area_protegida SET geometria = ST_Translate(geometria, 0.001, 0)"
    " WHERE random() < 0.1",
]
_JOBS = ["migration", "migration", "migration", "downloads", "downloads", "statistics"]
_JOBS += ["import", "withdraw"]


def write_source(
    bench: Bench, chance: random.Random, longest: float, stop: threading.Event
) -> None:
    """Holds each transaction open for a while, so that many commit late."""
    while not stop.wait(0.1):
        with (
            suppress(psycopg.OperationalError),
            bench.connect("SOURCE") as source,
            source.transaction(),
        ):
            source.execute(chance.choice(_EDITS))
            stop.wait(chance.uniform(0, longest))


def dsp(bench: Bench, *arguments: str) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [*DSP, *arguments],
        env=bench.environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def finish(bench: Bench, *arguments: str) -> str:
    process = dsp(bench, *arguments)
    output, _ = process.communicate()
    if process.returncode:
        raise SystemExit(f"dsp {' '.join(arguments)} failed:\n{output}")
    return output


def await_connection(bench: Bench, process: "subprocess.Popen[str]", server: str) -> None:
    """A blow that lands while Python is still importing would prove nothing."""
    connected = "SELECT FROM pg_stat_activity WHERE application_name = 'dsp-pipeline'"
    with bench.connect(server) as connection:
        while process.poll() is None and not connection.execute(connected).rowcount:
            time.sleep(0.02)


class Soak:
    def __init__(self, bench: Bench, chance: random.Random) -> None:
        self.bench, self.chance = bench, chance
        self.deliveries = Deliveries(bench, chance)
        #: How long each job took when it last ran to its end.
        self.seconds = dict.fromkeys(_JOBS, 8.0) | {"import": 1.5}
        self.finished = Counter[str]()
        #: The ids whose `dsp withdraw` has succeeded.
        self.withdrawn = set[str]()

    def import_first_files(self) -> None:
        source = self.bench.environment["SPRING_DATASOURCE_SOURCE_URL"]
        for state in self.deliveries.states:
            finish(self.bench, *self.deliveries.next_import(state), "--database", source)
            self.deliveries.check_last_import(state, has_succeeded=True)

    def strike(self) -> str:
        """Starts jobs until one is hit before its end. Says what hit which."""
        while True:
            job = self.chance.choice(_JOBS) if self.finished["migration"] else "migration"
            if job == "import":
                state = self.chance.choice(self.deliveries.states)
                source = self.bench.environment["SPRING_DATASOURCE_SOURCE_URL"]
                victim = self._run(job, *self.deliveries.next_import(state), "--database", source)
                self.deliveries.check_last_import(state, has_succeeded=not victim)
            elif job == "withdraw":
                ids = self.bench.query("TARGET", "SELECT id FROM dsp.area_of_interest ORDER BY id")
                [id] = self.chance.choice(ids)
                if not (victim := self._run(job, "withdraw", id)):
                    self.withdrawn.add(id)
            else:
                victim = self._run(job, "run", job)
            if victim:
                return f"{job}: {victim}"

    def _run(self, job: str, *arguments: str) -> str | None:
        """Gives what was hit, or None if the job ended first."""
        process = dsp(self.bench, *arguments)
        await_connection(self.bench, process, "SOURCE" if job == "import" else "GEO_TARGET")
        started = time.monotonic()
        try:
            output, _ = process.communicate(timeout=self.chance.uniform(0, self.seconds[job] * 1.5))
        except subprocess.TimeoutExpired:
            # So that a job that has become longer is also hit near its end.
            self.seconds[job] *= 1.2
            return self._hit(process)
        if process.returncode:
            raise SystemExit(f"An undisturbed {job} failed:\n{output}")
        self.seconds[job] = time.monotonic() - started
        self.finished[job] += 1
        return None

    def _hit(self, process: "subprocess.Popen[str]") -> str:
        victim = self.chance.choice(["run", "run", "run", "bucket", *self.bench.servers])
        if victim == "run":
            process.kill()
        elif victim == "bucket":
            self.bench.store.stop()
            self.bench.store.start()
        else:
            self.bench.servers[victim].stop(immediate=True)
            self.bench.servers[victim].start()
        output, _ = process.communicate()
        if "Traceback" in output:
            raise SystemExit(f"Stopping {victim} gave a traceback:\n{output}")
        return victim


def require_flags(bench: Bench) -> None:
    """Before the last export, every file of a territory that is out of date must have its flag.

    A document, such as a page, has no flag and no table. The last verification judges those.
    """
    report = json.loads(dsp(bench, "verify", "--json").communicate()[0])
    stale = [d for d in report["differences"] if d["table"] and "stale" in d["kind"]]
    if unflagged := [d for d in stale if "pending" not in d["kind"]]:
        raise SystemExit(f"Changes without a flag: {unflagged}")


def require_withdrawn(bench: Bench, succeeded: set[str]) -> int:
    """A withdrawal that was hit after its decision must have been finished by the later jobs."""
    listed = {it["name"] for it in json.loads(finish(bench, "withdraw", "--list", "--json"))}
    if lost := succeeded - listed:
        raise SystemExit(f"Lost withdrawals: {lost}")
    for target in "TARGET", "GEO_TARGET":
        if kept := listed & {
            id for [id] in bench.query(target, "SELECT id FROM dsp.area_of_interest")
        }:
            raise SystemExit(f"{target} has withdrawn properties: {kept}")
    Bucket(bench.settings().dsp.object_storage).download_all(copy := bench.folder / "bucket")
    for path in filter(Path.is_file, copy.rglob("*")):
        contents = path.read_bytes()
        if any(id.encode() in contents for id in listed):
            raise SystemExit(f"{path.relative_to(copy)} names a withdrawn property.")
    return len(listed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, stop, blows = random.Random(options.seed), threading.Event(), Counter[str]()
    with open_bench(Size(3, 9, 3000), storage=True) as bench:
        bench.environment |= {"PIPELINE_LOOKBACK_SECONDS": "0", "PIPELINE_CHUNK_ROWS": "200"}
        turn_everything_on(bench)
        soak = Soak(bench, chance)
        soak.import_first_files()
        writers = [
            threading.Thread(
                target=write_source, args=(bench, random.Random(chance.random()), s, stop)
            )
            for s in (0.5, 8)
        ]
        for writer in writers:
            writer.start()
        try:
            for number in range(1, options.rounds + 1):
                blows[blow := soak.strike()] += 1
                print(f"{number}: {blow}", flush=True)
        finally:
            stop.set()
            for writer in writers:
                writer.join()

        finish(bench, "run", "migration")
        require_flags(bench)
        finish(bench, "run", "downloads")
        # Only if its sensor would, since the run also makes the documents due.
        settings = bench.settings()
        with closing(Databases(settings).geo()) as geo:
            if reason_to_update(settings, geo):
                finish(bench, "run", "statistics")
        verified = finish(bench, "verify", "--deep")
        withdrawn = require_withdrawn(bench, soak.withdrawn)
        reconciled = finish(bench, "run", "reconciliation")
        if "Repaired 0 rows and the KPIs of 0 properties; deleted 0 rows" not in reconciled:
            raise SystemExit(f"The migrations alone had lost something:\n{reconciled}")
        print(f"Hit: {dict(sorted(blows.items()))}")
        print(f"Ran to their end: {dict(sorted(soak.finished.items()))}")
        print(f"Withdrawn and nowhere to be found: {withdrawn}", verified, reconciled, sep="\n")


if __name__ == "__main__":
    main()
