"""No damaged file is published, and each repair that `dsp verify` advises works."""

import hashlib
import io
import re
import shlex
import zipfile

import pytest

from dsp_pipeline.errors import ServiceError
from dsp_pipeline_tests import readers
from dsp_pipeline_tests.faults import file_size_limit
from dsp_pipeline_tests.world import square, theme

JAU = "csv/level-3/sao-paulo_jau_properties.csv"
FIVE = ["csv", "gpkg", "shp", "geojson", "parquet"]


@pytest.mark.slow
def test_file_that_a_full_disk_cuts_short_is_not_published_and_stops_no_other(migrated):
    migrated.themes = [theme("properties", "area-of-interest", FIVE)]
    migrated.source.execute(
        "INSERT INTO src.property (code, municipality, shape) SELECT n, 'A2', ST_Buffer(ST_Point("
        "-48.5 + sin(n) / 4, -20.5 + cos(n) / 4, 4674), 0.01, 64) FROM generate_series(1, 60) AS n"
    )
    migrated.migrate()
    migrated.export()
    keys = sorted(key for key in migrated.keys() if "_jau_" in key)
    sizes = {key: len(migrated.read(key)) for key in keys}
    [archive] = [zipfile.ZipFile(io.BytesIO(migrated.read(k))) for k in keys if k.endswith(".zip")]
    sizes[keys[-1]] = archive.getinfo("properties.shp").file_size

    for limit in [*(size - 200 for size in sizes.values()), 150_000]:
        for key in migrated.keys():
            migrated.s3.delete_object(Bucket=migrated.bucket, Key=key)
        with file_size_limit(limit), pytest.raises(ServiceError, match="Some downloads failed"):
            migrated.export()

        published = [key for key in keys if key in migrated.keys()]
        assert published == [key for key in keys if sizes[key] <= limit]
        assert all(len(readers.read(migrated.fetch(key))) == 61 for key in published)
        assert sum("frutal" in key for key in migrated.keys()) == 5


def test_huge_value_is_quoted_neither_in_the_log_nor_in_the_manifest(migrated):
    migrated.themes[0]["formats"] = ["shp", "gpkg"]
    migrated.edit("property", "a1", owner="é" * 1_000_000)
    migrated.migrate()

    migrated.export()

    assert len(migrated.read("manifest.json")) < 10_000
    assert len("".join(migrated.messages.warnings)) < 1000
    rows = readers.read(migrated.fetch("shp/level-2/sao-paulo_properties.zip"))
    assert rows[0][0]["owner"] == "é" * 127


def overwrite(migrated, key, content):
    """As an upload that was damaged on its way in leaves it: recorded under its own ETag."""
    etag = migrated.s3.put_object(Bucket=migrated.bucket, Key=key, Body=content)["ETag"].strip('"')
    query = "UPDATE dsp_pipeline.ledger SET etag = %s, bytes = %s WHERE key = %s"
    migrated.dsp.execute(query, etag, len(content), key)


def change_a_byte(migrated):
    overwrite(migrated, JAU, migrated.read(JAU).replace(b"first", b"firsT"))


def publish_a_cut_shapefile(migrated):
    key, cut = "shp/level-3/sao-paulo_jau_properties.zip", io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(migrated.read(key))) as old, zipfile.ZipFile(cut, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name)[: -20 if name.endswith(".shp") else None])
    overwrite(migrated, key, cut.getvalue())
    query = "UPDATE dsp_pipeline.ledger SET sha256 = %s WHERE key = %s"
    migrated.dsp.execute(query, hashlib.sha256(cut.getvalue()).hexdigest(), key)


def lose_the_flags_of_an_edit(migrated):
    migrated.edit("property", "a2", owner="second", municipality="A1")
    migrated.settle()


def lose_the_flag_of_a_territory_with_no_state(migrated):
    migrated.source.insert("src.municipality", code="X", title="Ilha", shape=square(-40))
    migrated.add_property("x", "X")
    migrated.migrate()
    migrated.export()
    migrated.edit("property", "x", owner="second")
    migrated.settle()


def edit_with_no_date(migrated):
    migrated.source.execute("UPDATE src.property SET owner = 'second'")


def leave_a_stray_file(migrated):
    migrated.s3.put_object(Bucket=migrated.bucket, Key="csv/level-2/gone_properties.csv", Body=b"x")


@pytest.mark.parametrize(
    "damage",
    [
        change_a_byte,
        publish_a_cut_shapefile,
        lose_the_flags_of_an_edit,
        lose_the_flag_of_a_territory_with_no_state,
        edit_with_no_date,
        leave_a_stray_file,
    ],
)
@pytest.mark.slow_after_first
def test_commands_that_verify_prints_repair_what_it_found(migrated, damage):
    migrated.themes[0]["formats"] = ["csv", "shp"]
    migrated.export()
    damage(migrated)

    code, output, _ = migrated.call("verify", "--deep")
    assert code == 1
    for command in re.findall(r"`dsp (run.*?)`", output):
        assert migrated.call(*shlex.split(command))[0] == 0

    assert migrated.verify(bucket=True) == []
    owners = dict(migrated.source.rows("SELECT code, owner FROM src.property"))
    for key in migrated.keys():
        assert all(
            row["owner"] == owners[row["id"]] for row, _ in readers.read(migrated.fetch(key))
        )
