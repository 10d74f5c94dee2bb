"""A draft must run as it stands."""

import re

import pytest

from dsp_pipeline.embedded import registry
from dsp_pipeline_tests.imports.files import plots, ring, write_shapefile
from dsp_pipeline_tests.world import PASSWORD, square


@pytest.fixture
def draft(world):
    """Drafts settings, and makes them the world's."""

    def draft(*arguments):
        folder = world.folder / "drafted"
        code, _, errors = world.call("init", "--output", folder, *arguments)
        assert code == 0, errors
        world.environment["DSP_CONFIG"] = str(folder / "application.yaml")
        world.environment.pop("DSP_DOWNLOAD_THEMES_FILE", None)
        assert world.settings().warnings == []
        return (folder / "application.yaml").read_text()

    return draft


def prose(text):
    """Joins the lines of the comments."""
    return re.sub(r"\n *# ", " ", text)


def parents(world):
    return [
        world.geo.rows(f"SELECT id, name, parent_id FROM dsp.territory_level_{level} ORDER BY 1")
        for level in (2, 3)
    ]


def test_keys_parents_dates_and_srid_are_guessed_and_personal_columns_left_out(world, draft):
    world.add_property("p1", "A1", owner="Inês")
    world.add_property("p2", "B1")
    world.add_reserve(1, "p1")

    text = draft()
    world.migrate()

    assert parents(world) == [
        [("A", "São Paulo", "R"), ("B", "Minas Gerais", "R")],
        [("A1", "Ribeirão Preto", "A"), ("A2", "Jaú", "A"), ("B1", "Frutal", "B")],
    ]
    block = world.settings().batch.area_of_interest
    assert (block.creation_date_column, block.updated_at_column) == ("created", "updated")
    assert (block.srid, block.territory_level_3_column) == (4674, "municipality")
    assert block.additional_columns == []
    assert list(world.measures()) == ["p1"]
    assert "owner (its name may be personal)" in prose(text) and text.count("# GUESS") > 15
    assert PASSWORD not in text
    assert "exists. Use --force" in world.call("init", "--output", "drafted")[2]


def test_generated_registry_is_drafted_as_its_own_settings_have_it(world, draft):
    registry.generate(world.source.connection, registry.Size(2, 4, 200))

    text = draft("--schema", "registry", "--database", world.source.url)
    world.migrate()

    batch = world.settings().batch
    assert batch.admin_unit.level_3.column_mapping == {
        "cd_mun": "id",
        "nm_mun": "name",
        "cd_uf": "parent_id",
    }
    assert [(it.table, it.primary_key, it.area_of_interest_id_column) for it in batch.layers] == [
        ("reserva_legal", "id_reserva", "cod_imovel"),
        ("vegetacao_nativa", "id_vegetacao", "cod_imovel"),
    ]
    world.compute_statistics()
    assert (len(world.dsp.ids()), world.verify()) == (200, [])
    assert world.postgres.password not in text


@pytest.mark.slow
def test_territories_are_made_from_the_columns_of_a_lone_file(world, draft):
    places = [("SP", "Bonito"), ("MS", "Bonito"), ("MS", "Bonito"), ("MS", "")]
    rows = [
        {"COD_IMOVEL": f"p{n}", "COD_ESTADO": state, "NOM_MUNICI": town, "shape": ring(-50 - n)}
        for n, (state, town) in enumerate(places)
    ]
    path = write_shapefile(world.folder / "AREA_IMOVEL.shp", rows)
    assert world.call("import", path, "--database", world.source.url)[0] == 0

    draft("--schema", "imported")
    world.migrate()
    world.export()

    assert {key: ids for key, ids in world.served().items() if "bonito" in key} == {
        "level-3/sp_bonito_area_of_interest": ["p0"],
        "level-3/ms_bonito_area_of_interest": ["p1", "p2"],
    }
    assert world.served()["level-2/ms_area_of_interest"] == ["p1", "p2", "p3"]

    assert (
        world.call("import", write_shapefile(path, rows[1:]), "--database", world.source.url)[0]
        == 0
    )
    world.migrate()
    world.export()
    assert not [key for key in world.keys() if "/sp_" in key]
    world.compute_statistics()
    assert world.verify(bucket=True) == []


def test_table_with_no_dates_no_territories_and_awkward_names_still_runs(world, draft):
    world.source.execute(
        'CREATE SCHEMA "My data"; CREATE TABLE "My data"."Lots: #1" '
        '("Lot ID" int, "null" float8, "Form" geometry)'
    )
    world.source.execute("""INSERT INTO "My data"."Lots: #1" VALUES (7, 1.5, %s)""", square(-50))

    assert "reads all of it" in draft("--schema", "My data")
    world.migrate()

    assert world.geo.rows('SELECT id, "null", territory_level_3_id FROM dsp.area_of_interest') == [
        ("7", 1.5, "whole")
    ]
    world.source.execute("""UPDATE "My data"."Lots: #1" SET "null" = 2.5""")
    world.migrate()
    world.compute_statistics()
    assert world.verify() == []
    assert "has no table with a geometry" in world.call("init", "--force", "--schema", "no")[2]


def load(world, *arguments):
    code, output, errors = world.call("import", *arguments, "--database", world.source.url)
    assert code == 0, errors
    return output


@pytest.mark.slow
@pytest.mark.parametrize("first_key", [(), ("--key", "cod_imovel")])
def test_draft_survives_a_second_wetland_on_one_property(world, draft, first_key):
    folder = world.folder / "in"
    write_shapefile(folder / "AREA_IMOVEL.shp", plots("Ana", "Bia"))
    wetlands = [
        {"COD_IMOVEL": it["COD_IMOVEL"], "shape": it["shape"]} for it in plots("Ana", "Bia")
    ]
    write_shapefile(folder / "BANHADO.shp", wetlands)
    load(world, folder, *first_key)
    draft("--schema", "imported")
    world.migrate()

    second = {"COD_IMOVEL": "SP-A", "shape": ring(-49, side=0.002)}
    path = write_shapefile(folder / "BANHADO.shp", [*wetlands, second])
    if first_key:
        load(world, path, "--key", "import_id")
        settings = world.folder / "drafted/application.yaml"
        head, _, tail = settings.read_text().rpartition("primary-key: cod_imovel")
        settings.write_text(f"{head}primary-key: import_id{tail}")
    else:
        load(world, folder)
    assert world.call("run", "--confirm-deletes")[0] == 0

    query = "SELECT area_of_interest_id FROM dsp.banhado ORDER BY 1"
    assert world.geo.column(query) == ["SP-A", "SP-A", "SP-B"]
    assert world.call("verify")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("spelling", ["SP-{}-0A{}", "{}00{}"])
def test_link_is_found_inside_another_column(world, draft, spelling):
    towns = [("3543402", "Ribeirão Preto", -48), ("3551702", "Sertãozinho", -49)]
    rows = [{"CD_MUN": code, "NM_MUN": name, "shape": ring(x, side=1)} for code, name, x in towns]
    write_shapefile(world.folder / "in/municipios.shp", rows)
    # All lie in the first, whatever their ids say.
    ids = [spelling.format(towns[n % 2][0], n) for n in range(4)]
    rows = [{"COD_IMOVEL": id, "shape": ring(-47.5, -20)} for id in ids]
    load(world, write_shapefile(world.folder / "in/area_imovel.shp", rows).parent)

    text = draft("--schema", "imported")
    world.migrate()

    placed = dict(world.geo.rows("SELECT id, territory_level_3_id FROM dsp.area_of_interest"))
    assert placed == {id: towns[n % 2][0] for n, id in enumerate(ids)}
    assert "a part of cod_imovel" in text


@pytest.mark.slow
def test_humanitarian_borders_are_keys_links_and_names(world, draft):
    def border(*numbers):
        row = {"shape": ring(-50 + numbers[-1], side=4 / len(numbers))}
        for level in range(len(numbers) + 1):
            code = "".join(f"{n:02}" for n in numbers[:level])
            row = {f"ADM{level}_EN": f"Place {code}", f"ADM{level}_PCODE": f"MZ{code}"} | row
        return dict(reversed(row.items()))

    levels = [(1,)], [(1, 1), (1, 2)], [(1, 1, 1), (1, 2, 1)]
    for level, places in enumerate(levels, 1):
        write_shapefile(
            world.folder / f"in/moz_admbnda_adm{level}.shp", [border(*it) for it in places]
        )
    rows = [
        {"ADM3_PCODE": code, "DUAT_ID": f"D{n}", "shape": ring(-40)}
        for n, code in enumerate(["MZ010101", "MZ010201"])
    ]
    load(world, write_shapefile(world.folder / "in/duat.shp", rows).parent)

    draft("--schema", "imported")
    world.migrate()

    assert parents(world) == [
        [("MZ0101", "Place 0101", "MZ01"), ("MZ0102", "Place 0102", "MZ01")],
        [("MZ010101", "Place 010101", "MZ0101"), ("MZ010201", "Place 010201", "MZ0102")],
    ]
    query = "SELECT id, territory_level_3_id FROM dsp.area_of_interest ORDER BY 1"
    assert world.geo.rows(query) == [("D0", "MZ010101"), ("D1", "MZ010201")]


@pytest.mark.slow
def test_spellings_of_one_town_make_one_territory(world, draft):
    places = [
        ("SP", "JAÚ D'OESTE"),
        ("SP", "Jau d Oeste "),
        ("sp", "Jaú d'Oeste"),
        ("TO", "Jaú d'Oeste"),
    ]
    rows = [
        {"COD_IMOVEL": f"p{n}", "COD_ESTADO": state, "MUNICIPIO": town, "shape": ring(-50 - n)}
        for n, (state, town) in enumerate(places)
    ]
    load(world, write_shapefile(world.folder / "AREA_IMOVEL.shp", rows))

    draft("--schema", "imported")
    world.migrate()

    assert parents(world)[1] == [
        ("SP-JAU D OESTE", "Jaú d'Oeste", "SP"),
        ("TO-JAU D OESTE", "Jaú d'Oeste", "TO"),
    ]


def parcels(world, columns, rows):
    world.source.execute(
        f"CREATE SCHEMA land; CREATE TABLE land.parcel (parcel_id text PRIMARY KEY, {columns},"
        f" geom geometry(Polygon, 4674) DEFAULT '{square(-49.5)}');"
        "GRANT USAGE ON SCHEMA land TO reader; GRANT SELECT ON land.parcel TO reader;"
        f"INSERT INTO land.parcel VALUES {rows}"
    )


def placed(world):
    world.migrate()
    assert world.rejects() == set()
    query = (
        "SELECT p.id, parent_id, m.name FROM dsp.area_of_interest AS p"
        " JOIN dsp.territory_level_3 AS m ON m.id = territory_level_3_id"
    )
    return {id: (state, town) for id, state, town in world.geo.rows(query)}


def test_levels_come_from_the_parcels_own_place_and_from_nothing_personal(world, draft):
    names = "owner_city owner_state surname real_estate_type has_electricity state_of_request"
    names += " county_name county_code state"
    wrong = "'Miami', 'FL', 'Reis', 'farm', 'yes', 'open'"
    parcels(
        world,
        ", ".join(f"{name} text" for name in names.split()),
        f"('p1', {wrong}, 'Embu', '15', 'SP'), ('p2', {wrong}, 'Embu das Artes', '15', 'SP')",
    )

    text = prose(draft("--schema", "land"))
    assert "owner_city, owner_state, surname (its name may be personal)" in text

    assert placed(world) == {"p1": ("SP", "Embu"), "p2": ("SP", "Embu")}


@pytest.mark.slow
def test_derived_levels_survive_blanks_spellings_and_long_names(world, draft):
    long = "Vila Bela da Santíssima Trindade e de Todos os Santos do Norte do Rio"
    parcels(world, "estado text, municipio text", f"('p1', 'SP', 'Plzeň'), ('p2', 'MT', '{long}')")
    draft("--schema", "land")
    world.source.execute(
        "INSERT INTO land.parcel VALUES ('p3', 'SP', NULL), ('p4', 'MG', NULL),"
        " ('p5', NULL, 'Bauru'), ('p6', 'SP', 'PLZEN\u030c'), ('p7', 'PA', 'Pau d\u2019Arco'),"
        " ('p8', 'PA', 'PAU D''ARCO')"
    )

    assert placed(world) == {
        **dict.fromkeys(["p1", "p6"], ("SP", "Plzeň")),
        **dict.fromkeys(["p7", "p8"], ("PA", "Pau d\u2019Arco")),
        "p2": ("MT", long),
        "p3": ("SP", "Unknown"),
        "p4": ("MG", "Unknown"),
        "p5": ("unknown", "Bauru"),
    }


@pytest.mark.slow
def test_layer_with_no_primary_key_is_not_keyed_by_its_link(world, draft):
    parcels(world, "state text", "('parcel-1', 'SP'), ('parcel-2', 'SP')")
    world.source.execute(
        "CREATE TABLE land.wetland AS SELECT parcel_id, 'w' || right(parcel_id, 1) AS wetland_id,"
        " ST_Buffer(ST_Centroid(geom), 0.001) AS geom FROM land.parcel;"
        "GRANT SELECT ON land.wetland TO reader"
    )

    draft("--schema", "land")

    [layer] = world.settings().batch.layers
    assert (layer.primary_key, layer.area_of_interest_id_column) == ("wetland_id", "parcel_id")


@pytest.mark.slow
def test_date_of_the_last_edit_ranks_nothing_and_a_late_cancellation_is_found(world, draft):
    rows = [f"('p{n:04}', '2021-01-01Z', 'Active', '{square(-49 - n / 50)}')" for n in range(1000)]
    rows += [f"('q1', '2020-01-01Z', 'Active', '{square(-49)}')"]
    rows += [f"('q2', '2020-01-01Z', 'Cancelled', '{square(-49)}')"]
    parcels(world, "updated timestamptz, status text", ", ".join(rows))

    draft("--schema", "land")
    world.migrate()

    assert world.compute_statistics().totals[None]["properties_left_out"] == 1
    assert world.geo.rows("SELECT first_id, second_id FROM dsp_statistics.overlap") == [
        ("p0000", "q1")
    ]
    assert world.verify() == []


def published_text(world):
    world.migrate()
    world.export()
    return b"".join(map(world.read, world.keys(manifest=True))).decode(errors="ignore")


def test_only_columns_with_harmless_values_are_published(world, draft):
    rows = [
        f"('p{n}', 'Inês Reis', '11144477735', '(16) 3610-123{n}', 'ines{n}@example.org',"
        f" 'viúva do lote {n}', '1961-04-02', 'AT', {n}.5)"
        for n in range(6)
    ]
    columns = "responsavel text, doc text, tel1 text, contato text, obs text, dn date"
    parcels(world, f"{columns}, situacao text, num_area float8", ", ".join(rows))

    text = prose(draft("--schema", "land"))

    assert world.settings().batch.area_of_interest.additional_columns == ["situacao", "num_area"]
    assert (
        "Kept private: responsavel, obs (not a measure or a short list of codes); doc (looks like "
        "tax numbers); tel1 (looks like phone numbers); contato (looks like e-mail addresses); dn "
        "(a date that may be a person's). To publish one, read its values, and add its name"
    ) in text
    public = published_text(world)
    assert "AT,5.5" in public
    private = "Inês Reis", "11144477735", "3610-123", "@example.org", "viúva", "1961-04-0"
    assert [it for it in private if it in public + text] == []


def test_description_of_a_kml_is_not_published(world, draft):
    corners = " ".join(f"{x},{y}" for x, y in ring(-49.5))
    placemark = (
        "<Placemark><name>Lote {}</name><description>Inês Reis</description><Polygon>"
        f"<outerBoundaryIs><LinearRing><coordinates>{corners}</coordinates></LinearRing>"
        "</outerBoundaryIs></Polygon></Placemark>"
    )
    path, placemarks = world.folder / "lotes.kml", "".join(map(placemark.format, range(6)))
    path.write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2">{placemarks}</kml>', "utf-8")
    load(world, path)

    assert "Kept private: name, description" in prose(draft("--schema", "imported"))

    assert "Inês Reis" not in published_text(world)
    assert len(world.geo.ids()) == 6


def test_tax_number_is_not_taken_for_the_key(world):
    parcels(world, "state text", "('529.982.247-25', 'SP'), ('111.444.777-35', 'SP')")

    code, _, errors = world.call("init", "--schema", "land", "--output", "drafted")

    assert code == 2 and "which tax numbers and e-mail addresses may not" in errors


def test_withdrawn_column_is_not_proposed_again(world, draft):
    parcels(world, "debt float8, size float8", "('p1', 7.5, 1.5)")
    text = draft("--schema", "land")
    world.migrate()
    (world.folder / "drafted/application.yaml").write_text(text.replace("[debt, size]", "[size]"))
    code, _, errors = world.call("withdraw", "--column", "area_of_interest.debt")
    assert code == 0, errors

    text = draft("--schema", "land", "--force")

    assert "additional-columns: [size]" in text and "debt" not in text
    world.environment["SPRING_DATASOURCE_TARGET_URL"] += "_absent"
    code, _, errors = world.call("init", "--force", "--output", "drafted")
    assert code == 1 and "must leave out withdrawn columns" in errors


@pytest.mark.slow
def test_real_registry_keeps_its_measures_and_codes(world, draft, data_folder):
    layers = "--layer", "area_imovel", "--layer", "reserva_legal"
    load(world, data_folder / "car_1200385_placido_de_castro.gpkg", *layers)

    draft("--schema", "imported")

    batch = world.settings().batch
    assert batch.area_of_interest.additional_columns == [
        *("cod_estado", "nom_munici", "num_modulo"),
        *("tipo_imove", "situacao", "condicao_i"),
    ]
    assert batch.area_of_interest.total_area_column == "num_area"
    assert batch.layers[0].additional_columns == ["nom_tema", "num_area", "link_candidates"]
    code, output, _ = world.call("check")
    assert code == 0 and "is public" not in output
