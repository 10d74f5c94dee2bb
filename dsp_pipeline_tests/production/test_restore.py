"""Follows docs/backup.md on the local servers: a backup under load, and the loss of everything."""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from dsp_pipeline.config.connections import ObjectStorage
from dsp_pipeline.embedded.stack import Stack, scratch_folder
from dsp_pipeline.storage.bucket import Bucket
from dsp_pipeline_tests.imports.files import ring, write_shapefile, zip_up
from dsp_pipeline_tests.manual import examples
from dsp_pipeline_tests.processes import PATH

IDS = [f"SP-3543402-{number:03}" for number in range(30)]
EDITED, EARLY, LATE = IDS[:3]
#: Each dump waits until the load has published once more, so the three are from different moments.
SLOW_DUMPS = """
pg_dump() {
    command pg_dump "$@"
    [ "$3" = source ] && return
    before=$(cat ../published)
    while [ "$(cat ../published)" = "$before" ]; do sleep 0.2; done
}
"""


class Trial:
    """The tutorial's installation. Each month's file gives one property a new area."""

    def __init__(self, stack_folder, folder):
        self.stack_folder, self.folder, self.work = stack_folder, folder, folder / "work"
        self.work.mkdir()
        self.month = 0

    def shell(self, script, has_servers=True):
        variables = {"PATH": PATH, "DSP_STACK_DIR": str(self.stack_folder)}
        variables |= {"PIPELINE_CHANGE_FILES": "true", "PIPELINE_STATISTICS": "true"}
        if has_servers:
            variables |= Stack(self.stack_folder).environment()
        options = {"env": os.environ | variables, "cwd": self.work, "timeout": 900}
        ended = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **options)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    def report(self, command):
        return json.loads(self.shell(f"dsp {command} --json"))

    def import_next_month(self):
        self.month += 1
        place = {"cod_estado": "SP", "nom_munici": "Ribeirão Preto"}
        rows = [
            place | {"cod_imovel": id, "num_area": area, "shape": ring(-47.8 + number / 50)}
            for number, (id, area) in enumerate(self.areas().items())
        ]
        write_shapefile(self.folder / "AREA_IMOVEL.shp", rows)
        file = zip_up(self.folder / f"town_{self.month}.zip", self.folder.glob("AREA_IMOVEL.*"))
        self.shell(f"dsp import {shlex.quote(str(file))} --as-of 2025-01-{self.month:02}")

    def areas(self, *withdrawn):
        areas = dict.fromkeys(IDS, 115.5) | {EDITED: 100.5 + self.month}
        return {id: area for id, area in areas.items() if id not in withdrawn}

    def follow_changes(self):
        """Runs the manual's consumer. Gives what it says, and the areas in its copy."""
        store, mirror = Stack(self.stack_folder).seaweedfs, self.folder / "mirror"
        keys = {"access-key": store.access_key, "secret-key": store.secret_key}
        shutil.rmtree(mirror, ignore_errors=True)
        storage = ObjectStorage.model_validate(keys | {"endpoint": store.endpoint})
        Bucket(storage).download_all(mirror)
        [script] = examples("change-files.md", "Change files", "python")
        [state] = (it.name for it in (mirror / "changes").iterdir())
        copy = self.folder / "copy.csv"
        command = [sys.executable, "-c", script, mirror.as_uri(), state, "area_of_interest", copy]
        said = subprocess.check_output(command, text=True)
        with copy.open(encoding="utf-8") as file:
            return said, {row["id"]: float(row["area"]) for row in csv.DictReader(file)}

    def export_as_of(self, time):
        self.shell(f"dsp export --as-of {time.isoformat()} --output past.csv")
        rows = (self.work / "past.csv").read_text(encoding="utf-8").splitlines()
        (self.work / "past.csv").unlink()
        return rows


@pytest.fixture
def trial(tmp_path):
    with scratch_folder() as folder:
        try:
            yield Trial(folder / "stack", tmp_path)
        finally:
            Stack(folder / "stack").stop()


def back_up_under_load(trial, example):
    published, stop = trial.folder / "published", threading.Event()
    published.write_text("")

    def load():
        try:
            while not stop.is_set():
                trial.import_next_month()
                trial.shell("dsp run")
                published.write_text(str(trial.month))
        except AssertionError:
            published.unlink()
            raise

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load)
        try:
            trial.shell(SLOW_DUMPS + example)
        finally:
            stop.set()
            loading.result()


@pytest.mark.slow
def test_a_backup_under_load_brings_back_history_withdrawals_and_deliveries(trial):
    back_up, restore = examples("backup.md", "The local servers")
    repeat_withdrawals, first_run = examples("backup.md", "Before the first run")
    trial.shell("dsp stack up", has_servers=False)
    trial.import_next_month()
    trial.shell(f"dsp init && dsp run && dsp withdraw {EARLY} --reason early")
    first_month = datetime.now(UTC)
    assert trial.follow_changes()[1] == trial.areas(EARLY)

    back_up_under_load(trial, back_up)

    said, copy = trial.follow_changes()
    assert said.startswith("Applied") and copy == trial.areas(EARLY)
    withdrawals = trial.report("withdraw --list")
    trial.shell(f"dsp withdraw {LATE} --reason late")
    history, past = trial.report(f"history {EDITED}"), trial.export_as_of(first_month)
    assert len(history["edits"]) == trial.month - 1 >= 2 and len(past) == 1 + 28

    trial.shell("dsp stack down")
    shutil.rmtree(trial.stack_folder)
    for settings in "application.yaml", "downloadThemesConfig.json":
        (trial.work / settings).unlink()
    trial.shell(restore, has_servers=False)

    assert trial.report("withdraw --list") == withdrawals
    assert "2025-01-" in trial.shell("dsp import --list")
    trial.import_next_month()
    trial.shell(repeat_withdrawals.replace("XX-BOW-TIE", LATE))
    assert "No differences" in trial.shell(first_run)

    # geo-target was dumped after the second month. What came later is one change.
    *kept, since = trial.report(f"history {EDITED}")["edits"]
    assert kept and kept == history["edits"][: len(kept)]
    assert float(since["values"]["area"]["old"]) == 101.5 + len(kept)
    assert float(since["values"]["area"]["new"]) == 100.5 + trial.month
    assert trial.export_as_of(first_month) == past
    assert [it["name"] for it in trial.report("withdraw --list")] == [EARLY, LATE]
    said, copy = trial.follow_changes()
    assert said.startswith("Fetched the full file") and copy == trial.areas(EARLY, LATE)
    trial.import_next_month()
    trial.shell("dsp run")
    said, copy = trial.follow_changes()
    assert said.startswith("Applied 1 change files") and copy == trial.areas(EARLY, LATE)
