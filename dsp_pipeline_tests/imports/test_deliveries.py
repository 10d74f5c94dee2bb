"""Each town sends a zip with its properties and reserves, under a new name each month."""

import pytest

from dsp_pipeline_tests.imports.files import ring, write_geojson, write_shapefile, zip_up
from dsp_pipeline_tests.imports.test_changed_sources import run_entries

pytestmark = pytest.mark.slow


def property_rows(numbers, status="situacao"):
    return [{"cod_imovel": f"P{n}", status: "AT", "shape": ring(-50 + n / 50)} for n in numbers]


def reserve_rows(numbers, first_id):
    return [
        {"idf": first_id + index, "cod_imovel": f"P{n}", "shape": ring(-50 + n / 50, side=0.002)}
        for index, n in enumerate(numbers)
    ]


@pytest.fixture
def send(world):
    def send(name, numbers, first_id=1, **layers):
        layers = {
            "AREA_IMOVEL": property_rows(numbers),
            "RESERVA_LEGAL": reserve_rows(numbers, first_id),
        } | layers
        for layer, rows in layers.items():
            if rows:
                write_shapefile(world.folder / f"in/{layer}.shp", rows)
        return zip_up(world.folder / f"{name}.zip", (world.folder / "in").iterdir())

    return send


def held(world, table="area_imovel"):
    codes = world.source.column(f"SELECT cod_imovel FROM imported.{table}")
    return sorted(int(code[1:]) for code in codes)


def names(world):
    return world.source.column("SELECT name FROM dsp_import.delivery ORDER BY 1")


def test_newer_file_replaces_all_layers_and_renumbered_rows_keep_their_keys(world, load, send):
    load(send("frutal_2026-01", range(40)), send("jau_2026-01", range(100, 120)))
    keys = "SELECT cod_imovel, import_id FROM imported.reserva_legal"
    before = set(world.source.rows(keys))

    load(send("new export", range(2, 43), first_id=500))

    assert "takes the place of the delivery frutal" in load.errors
    assert held(world) == held(world, "reserva_legal") == [*range(2, 43), *range(100, 120)]
    assert len(before & set(world.source.rows(keys))) == 58
    assert names(world) == ["frutal", "jau"]


@pytest.mark.parametrize("options", [[], ["--replace"]])
def test_property_that_moves_between_files_moves_alone_with_its_features(
    world, load, send, options
):
    load(send("frutal", range(40)), send("jau", range(100, 180)))

    load(send("frutal 2", [*range(40), 100], first_id=7), *options)

    assert held(world) == held(world, "reserva_legal") == [*range(40), *range(100, 180)]
    load(send("jau 2", range(101, 180), first_id=9), *options)
    assert held(world) == held(world, "reserva_legal") == [*range(40), *range(100, 180)]


def test_layer_that_a_newer_file_lacks_goes_once_that_is_confirmed(world, load, send):
    load(send("frutal", range(20)))
    newer = send("frutal 2", range(20), RESERVA_LEGAL=[])

    assert "20 of the 20 rows that the delivery frutal has" in load(newer, code=1)
    load(newer, "--confirm-deletes")

    assert (len(held(world)), held(world, "reserva_legal")) == (20, [])


def test_layer_in_a_zip_of_its_own_replaces_only_that_layer(world, load, send):
    load(send("frutal", range(20)))

    load(send("reserves", range(1, 20), first_id=77, AREA_IMOVEL=[]))

    assert (held(world), held(world, "reserva_legal")) == ([*range(20)], [*range(1, 20)])


def test_older_or_superseded_file_is_refused_unless_rolled_back(world, load, send):
    january = send("frutal 1", range(40))
    load(january, "--as-of", "2026-01-31")
    load(send("frutal 2", range(3, 40)), "--as-of", "2026-02-28")

    assert "has already been superseded" in load(january, code=2)
    assert "superseded" in load(january.rename(world.folder / "other name.zip"), code=2)
    errors = load(send("frutal 0", range(39)), "--as-of", "2025-12-31", code=2)
    assert "is as of 2025-12-31, and the stored data is as of 2026-02-28" in errors
    assert held(world) == [*range(3, 40)]

    load(world.folder / "other name.zip", "--roll-back", "--as-of", "2026-01-31")
    assert held(world) == [*range(40)]


def test_each_delivery_is_judged_by_its_own_rows(world, load, send):
    load(send("city", range(1000, 1900)), send("town", range(70)))

    errors = load(send("city 2", range(1000, 1900)), send("town 2", range(58)), code=1)

    assert "would delete 12 of the 70 rows that the delivery town has" in errors
    assert "It may be cut short" in load(send("town 3", range(20)), code=2)
    assert len(held(world)) == 970


def test_renamed_column_is_refused_and_then_remembered(world, load, send):
    load(send("frutal", range(20)), send("jau", range(100, 120)))
    renamed = send("frutal 2", range(20), AREA_IMOVEL=property_rows(range(20), "ind_status"))

    assert "add --rename situacao=ind_status" in load(renamed, code=2)
    assert "no table has a column ind_status" in load(
        renamed, "--rename", "ind_status=situacao", code=2
    )
    load(renamed, "--rename", "SITUACAO=ind_status")
    later = range(100, 121)
    load(send("jau 2", later, AREA_IMOVEL=property_rows(later, "ind_status")))

    statuses = "SELECT situacao, to_jsonb(t) ? 'ind_status', count(*) FROM imported.area_imovel t"
    assert world.source.rows(f"{statuses} GROUP BY 1, 2") == [("AT", False, 41)]


def test_files_that_number_their_rows_alike_do_not_replace_each_other(world, load):
    def town(name, west):
        rows = [{"id": n, "shape": ring(west + n / 50)} for n in range(1, 9)]
        return write_geojson(world.folder / f"{name}.geojson", rows), "--table", "lots"

    load(*town("east", -40))

    assert "8 of them lie somewhere else" in load(*town("west", -50), code=2)
    assert "different rows with the same id" in load(*town("west", -50), "--delivery", "w", code=2)
    load(*town("west", -50), "--key", "import_id")
    assert world.source.value("SELECT count(*) FROM imported.lots") == 16


def test_shapefile_with_the_month_in_its_name_goes_into_the_same_table(world, load):
    load(write_shapefile(world.folder / "frutal_2026_01.shp", property_rows(range(20))))

    load(write_shapefile(world.folder / "frutal_2026_02.shp", property_rows(range(1, 22))))

    assert held(world, "frutal_2026_01") == [*range(1, 22)] and names(world) == ["frutal"]
    renamed = write_shapefile(world.folder / "frutal_03_2026.shp", property_rows(range(22), "st"))
    assert "add --rename situacao=st" in load(renamed, code=2)


def test_few_repeated_or_empty_codes_are_set_aside_and_cost_no_key(world, load, send):
    rows = property_rows([*range(60), 5, 6, 99])
    rows[-2]["situacao"], rows[-1]["cod_imovel"] = "CA", ""

    [properties, _] = load(send("frutal", range(60), AREA_IMOVEL=rows))

    assert properties[1:3] == ["cod_imovel", "59"]
    assert "3 rows set aside, as cod_imovel is empty or repeated: (empty), P6" in load.errors
    aside = "SELECT attributes ->> 'situacao' FROM dsp_import.set_aside WHERE code = 'P6'"
    assert sorted(world.source.column(aside)) == ["AT", "CA"]
    load(send("frutal 2", range(60)))
    assert held(world) == [*range(60)] and world.source.column(aside) == []


def test_one_repeated_code_costs_a_village_no_key(world, load, send):
    rows = property_rows([*range(6), 5])
    rows[-1]["situacao"] = "CA"

    [properties, _] = load(send("borá", range(3), AREA_IMOVEL=rows))

    assert properties[1:3] == ["cod_imovel", "5"]
    assert "2 rows set aside, as cod_imovel is empty or repeated: P5" in load.errors


def test_theme_in_numbered_parts_is_one_theme(world, load, send):
    parts = {"APP_1": reserve_rows([1, 2, 3], 1), "APP_2": reserve_rows([1, 2, 2], 4)}

    load(send("frutal", range(5), **parts))

    assert held(world, "app") == [1, 1, 2, 2, 2, 3]


def test_layers_may_come_whole_in_one_month_and_in_parts_in_another(world, load, send):
    load(send("frutal", range(20)))
    parts = {
        "AREA_IMOVEL": [],
        "RESERVA_LEGAL": [],
        "AREA_IMOVEL_1": property_rows(range(15)),
        "AREA_IMOVEL_2": property_rows(range(15, 21)),
        "RESERVA_LEGAL_1": reserve_rows(range(9), 100),
        "RESERVA_LEGAL_2": reserve_rows(range(9, 21), 100),
    }

    load(send("frutal 2", (), **parts))
    assert held(world) == held(world, "reserva_legal") == [*range(21)]

    load(send("frutal 3", range(1, 21)))
    assert held(world) == held(world, "reserva_legal") == [*range(1, 21)]


def test_later_part_of_a_theme_is_added_and_a_whole_file_then_replaces_both(world, load, send):
    load(send("frutal", range(5)))
    for number in 1, 2:
        load(write_shapefile(world.folder / f"APP_{number}.shp", reserve_rows([1, 2], number * 10)))
    assert held(world, "app_1") == [1, 1, 2, 2]

    parts = {"APP_1": reserve_rows([1, 2], 70), "APP_2": reserve_rows([1, 2, 3], 80)}
    load(send("frutal 2", range(5), **parts))

    assert held(world, "app_1") == [1, 1, 2, 2, 3] and names(world) == ["frutal"]


def test_layer_that_came_on_its_own_is_replaced_by_a_file_with_all_layers(world, load, send):
    load(send("frutal", range(20), RESERVA_LEGAL=[]), "--as-of", "2026-01-31")
    load(send("reserves", range(20), AREA_IMOVEL=[]))

    load(send("frutal 2", range(20), first_id=500))

    assert held(world, "reserva_legal") == [*range(20)] and names(world) == ["frutal"]


def test_date_is_that_of_the_properties_and_a_wrong_one_can_be_taken_back(world, load, send):
    def date():
        return world.source.value("SELECT as_of::text FROM dsp_import.delivery")

    january = send("frutal", range(20))
    load(january, "--as-of", "2026-01-31", "--roll-back")
    load(january, "--as-of", "2026-10-31")
    load(january, "--as-of", "2026-01-31", "--roll-back")
    assert date() == "2026-01-31"

    load(send("reserves", range(20), first_id=77, AREA_IMOVEL=[]))
    assert date() == "2026-01-31"


def test_entry_keeps_each_town_apart_when_a_property_moves(world, send):
    (folder := world.folder / "towns").mkdir()
    entries = [{"from": str(folder), "table": "area_imovel", "layer": "area_imovel"}]
    send("towns/a_2026_01", range(40)), send("towns/b_2026_01", range(100, 180))
    run_entries(world, entries)
    for old in list(folder.iterdir()):
        old.unlink()
    send("towns/a_2026_02", [*range(40), 100]), send("towns/b_2026_02", range(101, 180))

    run_entries(world, entries)

    assert held(world) == [*range(40), *range(100, 180)] and names(world) == ["a", "b"]


def test_list_forget_and_dry_run(world, load, send):
    assert load(send("frutal", range(5)), "--dry-run")[0][2:] == ["5", "5", "0", "0"]
    assert world.source.value("SELECT to_regnamespace('imported')") is None
    load(world.folder / "frutal.zip", "--as-of", "2026-01-31")
    assert (
        f"Writing to the database {world.source.value('SELECT current_database()')}" in load.errors
    )
    load(send("jau", range(10, 12)), "--delivery", "Jaú's")

    listed = {row[0]: " ".join(row) for row in load("--list")}
    assert "2026-01-31" in listed["frutal"] and "area_imovel 2, reserva_legal 2" in listed["Jaú's"]

    assert "Did you mean 'frutal'" in load("--forget", "frutl", code=2)
    load("--forget", "frutal", "--dry-run")
    assert len(held(world)) == 7
    assert load("--forget", "frutal") == [["area_imovel", "5"], ["reserva_legal", "5"]]
    assert held(world) == held(world, "reserva_legal") == [10, 11]
    load(world.folder / "frutal.zip")
    assert len(held(world)) == 7


def test_dry_run_of_everything_does_not_vouch_for_the_imports_that_it_skips(world, send):
    entry = {"from": str(send("frutal", range(3))), "table": "lots", "database": world.source.url}
    world.config["pipeline"]["imports"] = [entry]
    world.migrate()

    code, output, errors = world.call("run", "--dry-run")

    assert code == 0, errors
    assert "a guard may yet stop the run: lots." in " ".join(output.split())
    assert "No guard would stop it" not in output


def test_layer_with_a_garbled_name_stays_in_the_table_that_has_it(world, load):
    # This is how a zip shows the Korean name if it does not say how it is encoded.
    garbled = "지적도".encode("cp949").decode("cp437")
    path = write_shapefile(world.folder / f"{garbled}.shp", property_rows(range(5)))
    load(path, "--table", "지적도")

    load(write_shapefile(path, property_rows(range(6))))

    assert held(world, "지적도") == [*range(6)]


def test_files_that_were_imported_without_records_become_deliveries(world, load, send):
    load(send("frutal", range(20)), send("jau", range(100, 110)))
    world.source.execute(
        "DROP TABLE dsp_import.delivery, dsp_import.renamed_column, dsp_import.set_aside"
    )

    load(send("frutal 2", range(1, 21), first_id=50))

    assert held(world) == held(world, "reserva_legal") == [*range(1, 21), *range(100, 110)]
    assert names(world) == ["frutal", "jau"]
