"""Real servers, behind a proxy that makes the mistakes that such servers are known for."""

import json
import re
import time
from datetime import UTC, datetime
from itertools import count

import pandas
import pytest
import requests
import shapely

from dsp_pipeline.imports.services.arcgis import polygon_of
from dsp_pipeline_tests.imports.files import grid
from dsp_pipeline_tests.imports.proxy import Proxy, Reply, serving
from dsp_pipeline_tests.imports.servers import Koop, MapServer, MariaDb, MySql, Pygeoapi

pytestmark = pytest.mark.slow
ROWS = 400
WEB = [MapServer, Pygeoapi, Koop]
MEMBER = re.compile(rb"(?s)<wfs:member>.*?</wfs:member>")


def import_from(load, server, *more, query="", code=0):
    return load(server.prefix + server.url + query, *server.arguments, *more, code=code)


def stored(world):
    query = "SELECT cod_imovel, nome, num_area::float8, ST_AsBinary(geom) FROM imported.area_imovel"
    return {id: (*values, shapely.from_wkb(wkb)) for id, *values, wkb in world.source.rows(query)}


def assert_holds(world, frame, tolerance=1e-12):
    rows = stored(world)
    assert sorted(rows) == sorted(frame.cod_imovel)
    for it in frame.itertuples():
        nome, area, shape = rows[it.cod_imovel]
        assert (nome, area) == (it.nome, it.num_area)
        assert shape.area == pytest.approx(it.geometry.area)
        assert shape.hausdorff_distance(it.geometry) < tolerance


def edited(frame):
    """Two rows are edited, three are gone and one is new."""
    frame = pandas.concat([frame.drop([3, 200, 399]), frame.iloc[[9]].set_index([[500]])])
    frame.loc[500, "cod_imovel"] = "SP-NEW"
    frame.loc[[5, 300], ["nome", "editado"]] = "Outro", datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)
    return frame


def is_page(request):
    query = request.query
    is_count = "resulttype" in query or "returncountonly" in query or query.get("limit") == "1"
    asks_rows = query.get("request") == "GetFeature" or request.path.endswith(("/items", "/query"))
    return asks_rows and not (is_count or "returnidsonly" in query)


def with_features(reply, change):
    """Changes the list of a page's features, in GML or JSON."""
    if members := MEMBER.findall(reply.body):
        start, end = reply.body.index(members[0]), reply.body.rindex(members[-1]) + len(members[-1])
        reply.body = reply.body[:start] + b"".join(change(members)) + reply.body[end:]
    elif reply.body.startswith(b"{") and (page := json.loads(reply.body)).get("features"):
        reply.body = json.dumps(page | {"features": change(page["features"])}).encode()
    return reply


def on_page(number, make, times=1):
    """A fault on some requests for a page, counted from the import's first."""
    pages = count(1)

    def fault(request, forward):
        if is_page(request) and number <= next(pages) < number + times:
            return make(request, forward)
        return None

    return fault


@pytest.fixture
def proxy(request, started):
    server = started(request.param)
    server.publish(grid(ROWS))
    with Proxy(server).running() as proxy:
        proxy.publish = server.publish
        yield proxy


@pytest.mark.parametrize("kind", [*WEB, MariaDb, MySql])
def test_rows_arrive_exactly_and_follow_edits_deletes_and_a_condition(world, load, started, kind):
    (server := started(kind)).publish(frame := grid(ROWS))
    assert import_from(load, server) == [
        ["imported.area_imovel", "cod_imovel", "400", "400", "0", "0"]
    ]
    assert_holds(world, frame)
    moment = world.source.value("SELECT min(editado::timestamp) FROM imported.area_imovel")
    assert moment.isoformat() == "1969-03-04T05:06:07"
    assert import_from(load, server)[0][2:] == ["400", "0", "0", "0"]

    server.publish(frame := edited(frame))
    assert import_from(load, server)[0][2:] == ["398", "1", "2", "3"]
    assert_holds(world, frame)

    where = "num_area >= 20 AND NOT (nome LIKE 'Out%' OR cod_imovel IN ('SP-NEW', 'it''s'))"
    import_from(load, server, "--where", where, "--replace")
    assert_holds(world, frame[(frame.num_area >= 20) & (frame.nome != "Outro")])


@pytest.mark.parametrize("version", ["1.1.0", "2.0.0"])
@pytest.mark.parametrize("crs", [4674, 4326, 31983, 5186])
def test_wfs_axes_come_out_as_x_and_y(world, load, started, version, crs):
    frame = grid(160)
    frame.geometry = frame.translate(176, 58) if crs == 5186 else frame.geometry
    (server := started(MapServer)).publish(frame := frame.to_crs(crs))

    load(f"{server.url}?service=WFS&request=GetCapabilities&version={version}")

    assert_holds(world, frame, tolerance=1e-7)
    assert world.source.column("SELECT DISTINCT ST_SRID(geom) FROM imported.area_imovel") == [crs]


@pytest.mark.parametrize("proxy", [MapServer], indirect=True)
def test_wfs_that_keeps_to_longitude_first_is_found_out(world, load, proxy):
    def longitude_first(request, forward):
        reply = forward(request)
        reply.body = re.sub(rb"(-20\.\d+) (-4\d\.\d+)", rb"\2 \1", reply.body)
        return reply if is_page(request) else None

    proxy.fault = longitude_first
    import_from(load, proxy)

    assert_holds(world, grid(ROWS))


def short_page(request, forward):
    return with_features(forward(request), lambda features: features[:40])


def empty_page(request, forward):
    reply = with_features(forward(request), lambda features: [])
    if request.path.endswith("/query"):
        reply.body = json.dumps(json.loads(reply.body) | {"exceededTransferLimit": True}).encode()
    return reply


def cut_connection(request, forward):
    reply = forward(request)
    reply.is_cut = True
    return reply


def cut_body(request, forward):
    return Reply(forward(request).body[:5000])


def error_as_200(request, forward):
    if request.path.endswith("/wfs"):
        return Reply(b"<ExceptionReport><Exception>Out of memory</Exception></ExceptionReport>")
    return Reply(b'{"error": {"code": 500, "message": "Out of memory"}}')


def login_page(request, forward):
    return Reply(b"<html><body>Please log in</body></html>")


def unavailable(request, forward):
    return Reply(b"", 503)


def repeats_a_row(request, forward):
    return with_features(
        forward(request), lambda features: [*features[:1], *features[:1], *features[2:]]
    )


FAULTS = [short_page, empty_page, cut_connection, cut_body, error_as_200, login_page, unavailable]


@pytest.mark.parametrize("proxy", WEB, indirect=True)
def test_passing_fault_is_got_over_and_a_lasting_one_changes_nothing(world, load, proxy):
    import_from(load, proxy)
    before, after = grid(ROWS), edited(grid(ROWS))
    for fault in *FAULTS, repeats_a_row:
        proxy.publish(after)
        proxy.fault = on_page(3, fault)
        import_from(load, proxy)
        assert_holds(world, after)

        proxy.publish(before)
        proxy.fault = on_page(3, fault, times=10_000)
        status, _, errors = world.call(
            "import", "--database", world.source.url, proxy.prefix + proxy.url, *proxy.arguments
        )
        # Short pages, and rows that can be had by their keys, may still make a whole.
        assert (status, "Nothing was changed" in errors) in ((1, True), (0, False)), errors
        assert status or fault in (short_page, repeats_a_row), fault
        assert_holds(world, after if status else before)
        before, after = (before, after) if status == 0 else (after, before)


@pytest.mark.parametrize("proxy", [MapServer, Pygeoapi], indirect=True)
def test_pages_in_an_unsteady_order_are_refused_although_the_count_is_right(world, load, proxy):
    import_from(load, proxy, "--key", "import_id")

    def overlapping(request, forward):
        """Each later page has two rows of the one before in place of two of its own."""
        start = int(request.query.get("startindex") or request.query.get("offset") or 0)
        if not (is_page(request) and start):
            return None
        earlier = []
        first = forward(request, startindex=None, offset=None)
        with_features(first, lambda features: earlier.extend(features[:2]) or features)
        return with_features(forward(request), lambda features: [*earlier, *features[2:]])

    proxy.fault = overlapping

    assert "was not read whole" in import_from(load, proxy, code=1)
    assert_holds(world, grid(ROWS))


@pytest.mark.parametrize("proxy", [MapServer], indirect=True)
@pytest.mark.parametrize("key", ["cod_imovel", "import_id"])
def test_first_import_is_refused_if_pages_end_where_the_count_is_capped(world, load, proxy, key):
    def only_the_first(request, forward):
        is_later = {"startindex", "filter"} & request.query.keys()
        return empty_page(request, forward) if is_page(request) and is_later else None

    proxy.fault = only_the_first

    assert "was not read whole" in import_from(load, proxy, "--key", key, code=1)
    assert world.source.value("SELECT to_regclass('imported.area_imovel')") is None


@pytest.mark.parametrize("proxy", WEB, indirect=True)
def test_row_that_pages_and_count_both_leave_out_is_not_deleted(world, load, proxy):
    import_from(load, proxy)
    hidden = grid(ROWS).cod_imovel[7]

    def hiding(request, forward):
        is_asked_for = hidden in request.path or any(hidden in it for it in request.query.values())
        proxy.publish(grid(ROWS) if is_asked_for else grid(ROWS).drop([7]))

    proxy.fault = hiding

    assert f"lack cod_imovel '{hidden}', which it has" in import_from(load, proxy, code=1)
    assert_holds(world, grid(ROWS))


@pytest.mark.parametrize("proxy", [MapServer], indirect=True)
def test_source_that_changes_during_the_read_is_caught_up_with(world, load, proxy):
    later = grid(ROWS).sort_values("cod_imovel").iloc[3:]
    proxy.fault = on_page(4, lambda request, forward: proxy.publish(later))

    import_from(load, proxy)

    assert_holds(world, later)


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
def test_retry_after_is_honoured_and_a_silent_server_is_given_up(world, load, proxy, monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(
        "dsp_pipeline.imports.web.time.sleep", lambda s: pauses.append(s) or sleep(0.01)
    )
    proxy.fault = on_page(2, lambda *_: Reply(b"", 429, {"Retry-After": "37"}), times=2)
    import_from(load, proxy)
    assert pauses.count(37) == 2
    assert_holds(world, grid(ROWS))

    world.config["pipeline"]["network-timeout-seconds"] = 1
    proxy.fault = lambda *_: sleep(1.5)
    assert "no answer in time" in import_from(load, proxy, code=1)


@pytest.mark.parametrize("kind", [*WEB, MariaDb])
def test_mass_delete_waits_for_a_confirmation(world, load, started, kind):
    (server := started(kind)).publish(frame := grid(ROWS))
    import_from(load, server)
    server.publish(frame[:250])

    assert "would delete 150 of the 400 rows" in import_from(load, server, code=1)
    assert_holds(world, frame)
    import_from(load, server, "--confirm-deletes")
    assert_holds(world, frame[:250])


@pytest.mark.parametrize("kind", [*WEB, MariaDb, MySql])
def test_with_updated_at_only_edited_rows_are_fetched(world, load, started, kind):
    (server := started(kind)).publish(frame := grid(ROWS))
    import_from(load, server, "--updated-at", "editado")
    changed = edited(frame)
    changed.loc[8, "nome"] = "Edited with no new date"
    server.publish(changed)

    assert import_from(load, server, "--updated-at", "editado")[0][2:] == ["398", "1", "2", "3"]

    assert "fetched 3 of 398 rows" in load.errors
    assert_holds(world, edited(frame))
    import_from(load, server, "--updated-at", "editado", "--deep")
    assert_holds(world, changed)


@pytest.mark.parametrize("proxy", WEB, indirect=True)
def test_secrets_reach_the_server_and_nothing_else(world, load, proxy):
    world.environment["DSP_IMPORT_TOKEN"] = "t0ken-secret"
    proxy.url = proxy.url.replace("//", "//clerk:pass%2Fw0rd@")
    proxy.fault = lambda request, forward: forward(request, authkey=None, token=None)
    said = str(import_from(load, proxy, query="?authkey=k3y-secret")) + load.errors
    first = proxy.seen[0]
    assert first.headers["Authorization"] == "Basic Y2xlcms6cGFzcy93MHJk"
    assert first.query.get("authkey") == "k3y-secret" or first.query["token"] == "t0ken-secret"

    proxy.fault = lambda request, _: Reply(f"bad {request.query_text} pass/w0rd".encode(), 403)
    said += import_from(load, proxy, query="?authkey=k3y-secret", code=1)
    said += str(world.source.rows("SELECT * FROM dsp_import.log, imported.area_imovel"))

    assert "status 403" in said and not re.search("-secret|w0rd", said)


def test_mistakes_with_a_database_are_named_without_its_password(world, load, started):
    (server := started(MariaDb)).publish(grid(3))

    assert "Use one of: area_imovel" in load(server.url, "--layer", "lakes", code=2)
    assert "Unknown column 'nope'" in import_from(load, server, "--where", "nope = ':a%'", code=1)
    assert "Access denied" in load(server.url.replace("reader:", "reader:x"), code=1)
    assert "DSP_IMPORT_PASSWORD" in load(
        re.sub(":p%.*@", f":{server.password}@", server.url), code=2
    )
    assert server.password[-8:] not in load.errors
    assert "pip install '.[oracle]'" in load("oracle://clerk@127.0.0.1:1/registry", code=2)


def test_view_that_spells_its_geometry_and_a_postgis_table_are_read(world, load, started):
    (server := started(MariaDb)).publish(frame := grid(3))
    for spelling in "ST_AsText", "ST_AsBinary":
        server.execute(
            "CREATE OR REPLACE VIEW registry.spelled AS SELECT cod_imovel, nome, num_area,"
            f" {spelling}(outline) AS geom FROM registry.area_imovel"
        )
        load(server.url, "--layer", "spelled", "--table", "area_imovel", "--crs", "4674")
        assert_holds(world, frame)
    server.execute("DROP VIEW registry.spelled")

    assert load(world.source.url, "--layer", "src.state")[0][:3] == ["imported.state", "code", "2"]
    same = "SELECT count(*) FROM imported.state JOIN src.state AS s USING (code) WHERE geom = shape"
    assert world.source.value(same) == 2


def test_esri_rings_in_any_order():
    def ring(size, clockwise):
        return shapely.box(-size, -size, size, size, ccw=not clockwise).exterior

    rings = [ring(1, False), ring(4, False), ring(2, True), ring(5, True)]

    assert sorted(part.area for part in polygon_of(rings).geoms) == [16 - 4, 100 - 64]
    assert polygon_of([ring(1, False), ring(2, False)]).area == 16 - 4


@pytest.mark.parametrize("kind", [*WEB, MariaDb])
def test_two_selections_of_one_layer_keep_each_others_rows(world, load, started, kind):
    (server := started(kind)).publish(frame := grid(20))
    for where in "num_area < 10", "num_area > 10":
        import_from(load, server, "--where", where)
    assert_holds(world, frame)

    server.publish(frame := frame.drop([2]))
    assert import_from(load, server, "--where", "num_area < 10")[0][2:] == ["9", "0", "0", "1"]
    assert_holds(world, frame)


def test_tables_of_one_name_in_two_schemas_keep_each_others_rows(world, load):
    for schema, code in ("north", "A"), ("south", "B"):
        world.source.execute(
            f"CREATE SCHEMA {schema}; CREATE MATERIALIZED VIEW {schema}.plots AS"
            f" SELECT code, ARRAY[1.5] AS sizes, shape FROM src.state WHERE code = '{code}'"
        )
        load(world.source.url, "--layer", f"{schema}.plots")

    assert world.source.column("SELECT code FROM imported.plots ORDER BY 1") == ["A", "B"]


def test_address_of_one_page_is_taken_for_its_service(world, load, started):
    (server := started(Pygeoapi)).publish(frame := grid(ROWS))

    load(f"{server.url}/collections/area_imovel/items?f=json&limit=10")

    assert_holds(world, frame)
    page = requests.get(f"{server.url}/collections/area_imovel/items?f=json").content
    with serving(lambda request: Reply(page)) as host:
        assert "only some of a service's rows" in load(f"{host}/export.geojson", code=1)


def test_wfs_rows_with_no_key_are_not_lost_behind_a_capped_count(world, load, started):
    frame = grid(ROWS)
    frame.insert(0, "cod_car", frame.cod_imovel.where(frame.index < 370))
    (server := started(MapServer)).publish(frame)

    import_from(load, server)

    assert_holds(world, frame)


@pytest.mark.parametrize("proxy", [MapServer], indirect=True)
def test_wfs_that_pages_only_in_an_order_that_it_is_told(world, load, proxy):
    refusal = Reply(b"Cannot do natural order without a primary key", 400)
    proxy.fault = lambda it, _: "startindex" in it.query and "sortby" not in it.query and refusal

    import_from(load, proxy, "--key", "import_id")

    assert_holds(world, grid(ROWS))


def test_mariadb_values_arrive_exactly_or_are_counted(world, load, started):
    server = started(MariaDb)
    server.execute(
        "CREATE TABLE registry.odd AS SELECT 1 AS id, CAST(1234567.5 AS FLOAT) AS large,"
        " CAST(0.1 AS FLOAT) AS small, TIME '-25:00:01.5' AS span, DATE '0000-00-00' AS day,"
        " ST_GeomFromText('POINT(-49 -20)', 4674) AS place"
    )
    load(server.url, "--layer", "odd")
    server.execute("DROP TABLE registry.odd")

    query = "SELECT large, small, span, day FROM imported.odd"
    assert world.source.rows(query) == [(1234567.5, 0.1, "-25:00:01.500000", None)]
    assert "1 values of day are not plain dates" in load.errors


def test_postgresql_values_arrive_exactly(world, load):
    given = ["03:04:05-03", '{"n": 12345678901234567890.123}', "7", "1 mon 2 days"]
    world.source.execute(
        "CREATE TABLE src.odd AS SELECT 1 AS id, '{}'::timetz AS at, '{}'::jsonb AS facts,"
        " '{}'::json AS lone, '{}'::interval AS term, ST_Point(-49, -20, 4674) AS place".format(
            *given
        )
    )

    load(world.source.url, "--layer", "src.odd")

    query = "SELECT at::text, facts::text, lone::text, term::text FROM imported.odd"
    assert world.source.rows(query) == [tuple(given)]


def test_mistyped_address_is_not_repeated(load):
    for written in (
        "PG:host=127.0.0.1 password=s3cret",
        "postgresql:/clerk:s3cret@127.0.0.1/registry",
        "clerk/s3cret@registry",
        "127.0.0.1/wfs?token=s3cret",
    ):
        assert "needs a whole address" in load(written, code=2) and "s3cret" not in load.errors
