"""What each kind of server does by its own documentation, and an import has to go along with."""

import json
import ssl
import subprocess
import time
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count

import pytest

from dsp_pipeline_tests.imports.files import grid, plots, write_shapefile
from dsp_pipeline_tests.imports.proxy import Proxy, Reply, serving
from dsp_pipeline_tests.imports.servers import (
    Koop,
    MapServer,
    MariaDb,
    MySql,
    Pygeoapi,
    Tipg,
    program,
)
from dsp_pipeline_tests.imports.test_services import assert_holds, import_from, is_page, on_page

pytestmark = pytest.mark.slow
ROWS = 200


@pytest.fixture
def proxy(request, started):
    (server := started(request.param)).publish(grid(ROWS))
    with Proxy(server).running() as proxy:
        yield proxy


def as_json(answer):
    return Reply(json.dumps(answer).encode())


def changed(reply, **members):
    return as_json(json.loads(reply.body) | members)


def old_tls(folder, name="IP:127.0.0.1", ciphers="AES256-GCM-SHA384:AES128-SHA"):
    """Gives a server's context, whose certificate is `cert.pem` in the folder."""
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-keyout", "key.pem", "-out", "cert.pem", "-subj", "/CN=Registry"]
    command += ["-addext", f"subjectAltName={name}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ciphers)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context


def test_server_with_old_ciphers_is_read_once_its_certificate_is_trusted(world, load, started):
    (server := started(MapServer)).publish(frame := grid(3))
    with Proxy(server).running(old_tls(world.folder)) as proxy:
        assert "a certificate that is not trusted" in import_from(load, proxy, code=1)
        assert proxy.seen == []
        assert "Trying again" not in load.errors

        world.environment["REQUESTS_CA_BUNDLE"] = str(world.folder / "cert.pem")
        import_from(load, proxy)

    assert_holds(world, frame)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"name": "DNS:other.example"}, "a certificate that is not trusted"),
        ({"ciphers": "NULL-SHA256:@SECLEVEL=0"}, "no secure connection"),
    ],
)
def test_another_hosts_certificate_and_no_encryption_are_refused(world, load, setting, cause):
    world.environment["REQUESTS_CA_BUNDLE"] = str(world.folder / "cert.pem")
    with serving(lambda _: Reply(b""), old_tls(world.folder, **setting)) as host:
        assert cause in load(f"{host}/plots.zip", code=1)


@pytest.mark.parametrize("proxy", [MapServer], indirect=True)
@pytest.mark.parametrize("version", ["1.1.0", "2.0.0"])
def test_wfs_filter_may_be_longer_than_an_address(world, load, proxy, version):
    wanted = grid(ROWS)[10:190]
    where = f"cod_imovel IN {tuple(wanted.cod_imovel)}"

    import_from(load, proxy, "--where", where, query=f"?version={version}&authkey=k3y")

    assert_holds(world, wanted)
    posted = [it for it in proxy.seen if it.form]
    assert posted
    assert all(it.query_text.startswith("authkey=k3y&") for it in posted)
    assert not any("k3y" in it.form for it in posted)


@pytest.mark.parametrize("version", ["1.1.0", "2.0.0"])
def test_wfs_is_asked_for_each_kind_of_test(world, load, started, version):
    frame = grid(6).assign(nome=["A & <B>", "d'Água", "Sítio", "Sitio", None, "Rio"])
    frame["num_area"] = [-2.5, -1.0, 0.0, 1.5, 2.0, 3.0]
    (server := started(MapServer)).publish(frame)
    selections = {
        "nome = 'A & <B>' OR nome = 'd''Água'": [0, 1],
        "num_area BETWEEN -1 AND 1.5": [1, 2, 3],
        "num_area NOT BETWEEN -1 AND 1.5": [0, 4, 5],
        "nome LIKE 'Si_i%'": [3],
        "nome IS NULL": [4],
        "nome IS NOT NULL AND num_area > 1": [3, 5],
    }
    for number, (where, rows) in enumerate(selections.items()):
        table = f"selection_{number}"
        import_from(load, server, "--where", where, "--table", table, query=f"?version={version}")
        codes = world.source.column(f"SELECT cod_imovel FROM imported.{table}")
        assert sorted(codes) == sorted(frame.cod_imovel[rows]), where

    for where in "nome = cod_imovel", "num_area BETWEEN SYMMETRIC 2 AND 1":
        assert "cannot be asked" in import_from(load, server, "--where", where, code=2)


def test_shapefile_at_an_address_is_fetched_whole_when_one_part_changes(world, load):
    def answer(request):
        if not (path := world.folder / request.path[1:]).exists():
            return Reply(b"<html>Not here</html>")
        tag = sha256(path.read_bytes()).hexdigest()
        if request.headers["If-None-Match"] == tag:
            return Reply(b"", 304)
        return Reply(path.read_bytes(), 200, {"ETag": tag})

    write_shapefile(world.folder / "plots.shp", plots("Ana"))
    with serving(answer) as host:
        load(f"{host}/plots.shp")
        load(f"{host}/plots.shp")
        assert "unchanged" in load.errors
        write_shapefile(world.folder / "plots.shp", plots("Abel"))
        load(f"{host}/plots.shp")

    assert world.source.column("SELECT nom FROM imported.plots") == ["Abel"]


def test_tipg_is_read_and_followed(world, load, tmp_path):
    world.source.execute(
        "CREATE SCHEMA served; CREATE TABLE served.plots (cod_imovel text PRIMARY KEY,"
        " nome text, num_area float8, editado timestamptz, geom geometry(Geometry, 4326))"
    )
    frame = grid(1100)
    for row in frame.rename_geometry("geom").to_wkt(rounding_precision=-1).to_dict("records"):
        world.source.insert("served.plots", **row)
    arguments = ["--layer", "served.plots", "--table", "area_imovel", "--updated-at", "editado"]

    with Tipg(tmp_path, world.source.url, "served").running() as server:
        load(f"OAPIF:{server.url}", *arguments)
        assert_holds(world, frame, tolerance=1e-8)

        world.source.execute("DELETE FROM served.plots WHERE num_area = 3.25")
        world.source.execute(
            "UPDATE served.plots SET nome = 'Outro', editado = now() WHERE num_area = 5.25"
        )
        assert load(f"OAPIF:{server.url}", *arguments)[0][2:] == ["1,099", "0", "1", "1"]

    frame.loc[5, "nome"] = "Outro"
    assert_holds(world, frame.drop([3]), tolerance=1e-8)


@pytest.mark.parametrize("proxy", [Pygeoapi], indirect=True)
def test_next_link_to_the_same_page_ends_the_list(world, load, proxy):
    def endless(request, forward):
        assert len(proxy.seen) < 50
        reply = forward(request)
        links = json.loads(reply.body).get("links", [])
        if any(it["rel"] == "next" for it in links):
            return reply
        return changed(reply, links=[{"rel": "next", "href": f"?{request.query_text}"}])

    proxy.fault = endless
    import_from(load, proxy)

    assert_holds(world, grid(ROWS))


@pytest.mark.parametrize("matched", [2, 3])
def test_only_page_that_links_to_itself_is_judged_by_the_count(world, load, matched):
    def answer(request):
        if not request.path.endswith("/items"):
            return Reply(b"", 404)
        point = {"type": "Point", "coordinates": [-49, -20]}
        features = [{"properties": {"id": it}, "geometry": point} for it in "ab"]
        links = [{"rel": "next", "href": f"?{request.query_text}"}]
        return as_json({"features": features, "links": links, "numberMatched": matched})

    with serving(answer) as host:
        said = load(f"{host}/collections/plots/items", code=matched - 2)

    if matched == 2:
        assert world.source.column("SELECT id FROM imported.plots ORDER BY 1") == ["a", "b"]
    else:
        assert "a page only repeated earlier ones" in said


@pytest.mark.parametrize(
    ("counted", "cause"),
    [({"numberMatched": 300}, "it has 300 rows, but its pages go on"), ({}, "gives no count")],
)
def test_pages_without_end_are_given_up(world, load, counted, cause):
    numbers = count()

    def answer(request):
        if not request.path.endswith("/items"):
            return Reply(b"", 404)
        features = [{"properties": {"n": next(numbers)}, "geometry": None} for _ in range(200)]
        links = [{"rel": "next", "href": f"?cursor={next(numbers)}"}]
        assert next(numbers) < 20_000
        return as_json({"features": features, "links": links} | counted)

    with serving(answer) as host:
        assert cause in load(f"{host}/collections/plots/items", code=1)

    assert world.source.value("SELECT to_regclass('imported.plots')") is None


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
def test_arcgis_quota_is_waited_out(world, load, proxy, monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr("time.sleep", lambda seconds: pauses.append(seconds) or sleep(0.01))
    used_up = as_json({"error": {"code": 429, "message": "Too many requests.", "details": []}})
    proxy.fault = on_page(2, lambda *_: used_up, times=4)
    import_from(load, proxy)
    assert pauses.count(60) == 4
    assert_holds(world, grid(ROWS))

    proxy.fault = on_page(2, lambda *_: used_up, times=1000)
    assert "too many requests" in import_from(load, proxy, code=1)
    assert pauses.count(60) == 4 + 5


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
@pytest.mark.parametrize(
    ("tracked", "zone"), [(None, None), ({"editDateField": "editado"}, UTC)], ids=["own", "tracked"]
)
def test_arcgis_dates_in_an_unknown_zone_get_none(world, load, proxy, tracked, zone):
    def unknown_zone(request, forward):
        if not request.path.endswith("/query"):
            return changed(forward(request), datesInUnknownTimezone=True, editFieldsInfo=tracked)
        if request.query.get("timereferenceunknownclient") != "true":
            return as_json({"error": {"code": 400, "message": "Unable to complete operation."}})
        return forward(request, timereferenceunknownclient=None)

    proxy.fault = unknown_zone
    import_from(load, proxy)

    moments = world.source.column("SELECT DISTINCT editado FROM imported.area_imovel")
    assert moments == [datetime(1969, 3, 4, 5, 6, 7, tzinfo=zone)]


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
def test_arcgis_that_cannot_page_is_read_by_its_object_ids(world, load, proxy):
    refusal = as_json({"error": {"code": 400, "message": "Pagination is not supported."}})
    proxy.fault = lambda it, _: "resultrecordcount" in it.query and refusal

    import_from(load, proxy)

    assert_holds(world, grid(ROWS))


class SecuredSite:
    """ArcGIS's login in front of Koop. A token serves for two requests."""

    def __init__(self, proxy, login_url):
        self._login_url = login_url
        self._uses = {}
        self.logins = 0
        proxy.url = proxy.url.replace("/FeatureServer", "/arcgis/rest/services/Land/FeatureServer")
        proxy.fault = self._answer

    def _answer(self, request, forward):
        query = request.query
        if request.path == "/arcgis/rest/info":
            login = {"isTokenBasedSecurity": True, "tokenServicesUrl": self._login_url}
            return as_json({"authInfo": login})
        if request.path in ("/arcgis/tokens/generateToken", "/sharing/rest/generateToken"):
            self.logins += 1
            is_right = (query["username"], query["password"]) == ("clerk", "s3cret&é")
            if not (is_right and request.form == request.query_text):
                return as_json({"error": {"code": 400, "message": "Unable to generate token."}})
            token = f"s3cret-{self.logins}"
            self._uses[token, query["referer"]] = 2
            return as_json({"token": token, "expires": 0})
        if "token" not in query:
            return as_json({"error": {"code": 499, "message": "Token Required"}})
        if not self._uses.get(holder := (query["token"], request.headers["Referer"])):
            return as_json({"error": {"code": 498, "message": "Invalid Token"}})
        self._uses[holder] -= 1
        request.path = request.path.removeprefix("/arcgis/rest/services/Land")
        return forward(request, token=None)


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
@pytest.mark.parametrize("path", ["/arcgis/tokens/", "/sharing/rest/generateToken"])
def test_arcgis_login_is_renewed_and_a_wrong_one_is_tried_once(world, load, proxy, path):
    site = SecuredSite(proxy, proxy.url.removesuffix("/FeatureServer/0") + path)
    assert "wants a valid token" in import_from(load, proxy, code=1)

    world.environment |= {"DSP_IMPORT_USERNAME": "clerk", "DSP_IMPORT_PASSWORD": "s3cret"}
    assert "refused the login" in import_from(load, proxy, code=1)
    assert site.logins == 1

    world.environment["DSP_IMPORT_PASSWORD"] = "s3cret&é"
    import_from(load, proxy)
    assert_holds(world, grid(ROWS))
    assert site.logins > 3

    secured = proxy.fault
    proxy.fault = lambda it, forward: (
        Reply(it.query_text.encode(), 400) if is_page(it) and it.form else secured(it, forward)
    )
    errors = import_from(load, proxy, code=1)
    assert "token=" in errors
    assert "s3cret" not in errors


def test_arcgis_password_does_not_leave_https(world, load, started):
    world.environment |= {"DSP_IMPORT_USERNAME": "clerk", "DSP_IMPORT_PASSWORD": "s3cret"}
    world.environment["REQUESTS_CA_BUNDLE"] = str(world.folder / "cert.pem")
    server = started(Koop)
    with Proxy(server).running() as plain, Proxy(server).running(old_tls(world.folder)) as proxy:
        SecuredSite(proxy, plain.url)

        assert "offers no login over HTTPS" in import_from(load, proxy, code=1)

    assert plain.seen == []


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
def test_arcgis_password_does_not_follow_a_redirect(world, load, proxy):
    world.environment |= {"DSP_IMPORT_USERNAME": "clerk", "DSP_IMPORT_PASSWORD": "s3cret"}
    SecuredSite(proxy, "/arcgis/tokens/")
    secured, elsewhere = proxy.fault, []

    with serving(lambda request: elsewhere.append(request) or Reply(b"")) as host:
        moved = Reply(b"", 307, {"Location": host})
        proxy.fault = lambda it, forward: moved if it.form else secured(it, forward)

        assert "status 307" in import_from(load, proxy, code=1)

    assert elsewhere == []


@pytest.mark.parametrize("proxy", [Koop], indirect=True)
def test_arcgis_may_ask_for_a_token_by_its_status(world, load, proxy):
    world.environment |= {"DSP_IMPORT_USERNAME": "clerk", "DSP_IMPORT_PASSWORD": "s3cret&é"}
    SecuredSite(proxy, "/arcgis/tokens/")
    secured = proxy.fault

    def by_status(request, forward):
        reply = secured(request, forward)
        error = json.loads(reply.body).get("error")
        return Reply(b"<html>Token required</html>", error["code"]) if error else reply

    proxy.fault = by_status
    import_from(load, proxy)

    assert_holds(world, grid(ROWS))


@pytest.mark.parametrize("kind", [MariaDb, MySql])
def test_rarer_types_of_mysql_and_a_projected_geometry_arrive_exactly(world, load, started, kind):
    server = started(kind)
    server.execute(
        "CREATE TABLE registry.rare (id INT PRIMARY KEY, place POINT, large BIGINT UNSIGNED,"
        " uses SET('crop', 'wood'), season YEAR, facts JSON, flags BIT(9), edited TIMESTAMP NULL)"
    )
    server.execute(
        "INSERT INTO registry.rare VALUES (1, ST_GeomFromText('POINT(500000 7800000)', 31983),"
        " 18446744073709551615, 'crop,wood', 2024, '{\"n\": 1.5}', 257, NULL)"
    )
    try:
        load(server.url, "--layer", "rare")
    finally:
        server.execute("DROP TABLE registry.rare")

    [(place, *others)] = world.source.rows(
        "SELECT ST_AsEWKT(geom), large::text, uses, season, facts::text, flags, edited"
        " FROM imported.rare"
    )
    assert place == "SRID=31983;POINT(500000 7800000)"
    assert others == ["18446744073709551615", "crop,wood", 2024, '{"n": 1.5}', b"\1\1", None]


@pytest.mark.parametrize("layer", ["mixed", "mixed_view"])
@pytest.mark.parametrize("kind", [MariaDb, MySql])
def test_user_who_may_only_select_gets_geometries_and_moments_exactly(
    world, load, started, kind, layer
):
    server = started(kind)
    # MySQL takes the text of a geographic CRS latitude first.
    corner = "-20 -49" if kind is MySql else "-49 -20"
    server.execute(
        "CREATE TABLE registry.mixed (id INT UNSIGNED PRIMARY KEY, outline GEOMETRYCOLLECTION,"
        " seat POINT, edited TIMESTAMP(6) NULL, signed DATETIME, share DECIMAL(30, 20),"
        " ratio FLOAT, state ENUM('AT', 'CA'), note TEXT, scan BLOB)"
    )
    # The server's clock is three hours behind UTC.
    server.execute(
        "INSERT INTO registry.mixed VALUES"
        f" (4000000000, ST_GeomFromText('GEOMETRYCOLLECTION(POINT({corner}))', 4674),"
        f" ST_GeomFromText('POINT({corner})', 4674), '2024-05-06 22:08:09.123457',"
        " '2024-05-06 22:08:09', 0.12345678901234567891, 0.1, 'CA', 'Jaú', 'ab')"
    )
    server.execute("CREATE VIEW registry.mixed_view AS SELECT * FROM registry.mixed")
    try:
        load(server.url, "--layer", layer, "--table", "mixed")
    finally:
        server.execute("DROP VIEW registry.mixed_view")
        server.execute("DROP TABLE registry.mixed")

    [(outline, seat, edited, signed, *others)] = world.source.rows(
        "SELECT ST_AsEWKT(geom), seat, edited, signed::text, id, share::text, ratio, state, note,"
        " scan FROM imported.mixed"
    )
    assert (outline, seat) == ("SRID=4674;GEOMETRYCOLLECTION(POINT(-49 -20))", "POINT(-49 -20)")
    assert edited == datetime(2024, 5, 7, 1, 8, 9, 123457, UTC)
    assert signed == "2024-05-06 22:08:09"
    assert others == [4000000000, "0.12345678901234567891", 0.1, "CA", "Jaú", b"ab"]


def test_timestamp_that_was_stored_with_no_zone_is_mended_once_its_type_is(world, load, started):
    (server := started(MariaDb)).publish(grid(3).assign(editado=datetime(2024, 5, 6, tzinfo=UTC)))
    import_from(load, server, "--updated-at", "editado")
    server.execute("ALTER TABLE registry.area_imovel MODIFY editado TIMESTAMP NULL")
    assert "change the type there" in import_from(load, server, "--updated-at", "editado", code=2)

    world.source.execute("ALTER TABLE imported.area_imovel ALTER editado TYPE timestamptz")
    import_from(load, server, "--updated-at", "editado")

    moments = world.source.column("SELECT DISTINCT editado FROM imported.area_imovel")
    assert moments == [datetime(2024, 5, 6, 3, tzinfo=UTC)]
