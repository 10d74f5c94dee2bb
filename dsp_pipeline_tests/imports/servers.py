"""Other makers' servers on loopback, each of which offers one layer of properties.

`publish` takes a GeoDataFrame with the key cod_imovel, and `prefix`, `url` and `arguments`
are what `dsp import` is given.
"""

import getpass
import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import numpy
import pymysql
import pytest
import yaml

from dsp_pipeline.embedded.folders import cache_folder
from dsp_pipeline.embedded.private_files import locked
from dsp_pipeline.embedded.programs import installed
from dsp_pipeline_tests.imports.proxy import Reply, serving
from dsp_pipeline_tests.processes import free_port, is_listening, kill
from dsp_pipeline_tests.waiting import wait_for

#: No server gives more rows at once.
CAP = 150
_KOOP = ("@koopjs/featureserver@9.3", "express@5")


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"needs {name} on the PATH")


@contextmanager
def _started(folder, command, port, **variables):
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(
            command, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            wait_for(lambda: is_listening(port), explain=(folder / "server.log").read_text)
            yield
        finally:
            kill(process)


class MapServer:
    prefix, arguments = "WFS:", ("--layer", "area_imovel")

    def __init__(self, folder):
        self._folder, self._program = folder, program("mapserv")
        (folder / "mapserver.conf").write_text(
            f'CONFIG ENV MS_MAPFILE "{folder}/layer.map" END END'
        )

    def publish(self, frame):
        (path := self._folder / "layer.gpkg").unlink(missing_ok=True)
        frame.to_file(path, layer="area_imovel")
        code, extent = (
            frame.crs.to_epsg(),
            " ".join(map(str, frame.total_bounds + numpy.array([-1, -1, 1, 1]))),
        )
        (self._folder / "layer.map").write_text(f"""
            MAP
              EXTENT {extent}
              PROJECTION "init=epsg:{code}" END
              WEB METADATA
                "wfs_onlineresource" "{self.url}" "wfs_enable_request" "*"
                "wfs_srs" "EPSG:{code}" "wfs_maxfeatures" "{CAP}"
              END END
              LAYER
                NAME "area_imovel" TYPE POLYGON STATUS ON
                CONNECTIONTYPE OGR CONNECTION "{path}" DATA "area_imovel"
                PROJECTION "init=epsg:{code}" END
                METADATA
                  "gml_include_items" "all" "gml_types" "auto" "gml_featureid" "cod_imovel"
                  "wfs_geometry_precision" "15"
                END
              END
            END""")

    def _answer(self, request):
        variables = {
            "MAPSERVER_CONFIG_FILE": str(self._folder / "mapserver.conf"),
            "REQUEST_METHOD": "GET",
            "QUERY_STRING": request.query_text,
        }
        if request.form:
            variables |= {
                "REQUEST_METHOD": "POST",
                "QUERY_STRING": request.query_text.removesuffix(request.form),
                "CONTENT_TYPE": request.headers["Content-Type"],
                "CONTENT_LENGTH": str(len(request.form)),
            }
        printed = subprocess.run(
            [self._program], input=request.form.encode(), env=variables, capture_output=True
        ).stdout
        head, _, body = printed.partition(b"\r\n\r\n")
        return Reply(body, 400 if b"Status: 400" in head else 200, {"Content-Type": "text/xml"})

    @contextmanager
    def running(self):
        with serving(self._answer) as self.host:
            self.url = f"{self.host}/wfs"
            yield self


class Pygeoapi:
    prefix, arguments = "OAPIF:", ("--layer", "area_imovel")

    def __init__(self, folder):
        self._folder = folder

    def publish(self, frame):
        (self._folder / "layer.json").write_text(frame.to_json(drop_id=True, default=str))

    @contextmanager
    def running(self):
        port, folder = free_port(), self._folder
        self.url = self.host = f"http://127.0.0.1:{port}"
        provider = {"type": "feature", "name": "GeoJSON", "id_field": "cod_imovel"}
        described = {"title": "Properties", "description": "Properties", "keywords": []}
        settings = {
            "server": {
                "url": self.url,
                "languages": ["en-US"],
                "encoding": "utf-8",
                "limits": {"default_items": 10, "max_items": CAP},
            },
            "logging": {"level": "ERROR"},
            "metadata": {"identification": described, "license": {}, "provider": {}, "contact": {}},
            "resources": {
                "area_imovel": described
                | {
                    "type": "collection",
                    "extents": {"spatial": {"bbox": [-180, -90, 180, 90]}},
                    "providers": [provider | {"data": str(folder / "layer.json")}],
                }
            },
        }
        (folder / "settings.yml").write_text(yaml.dump(settings))
        (folder / "openapi.yml").write_text("{openapi: 3.0.2, paths: {}}")
        serve = f"from pygeoapi.flask_app import APP; APP.run('127.0.0.1', {port})"
        files = {"PYGEOAPI_CONFIG": "settings.yml", "PYGEOAPI_OPENAPI": "openapi.yml"}
        variables = {name: str(folder / file) for name, file in files.items()}
        with _started(folder, [sys.executable, "-c", serve], port, **variables):
            yield self


class Tipg:
    """It serves the tables of one schema of a PostGIS database, as they are when it starts."""

    def __init__(self, folder, database_url, schema):
        self._folder = folder
        self._variables = {"DATABASE_URL": database_url, "TIPG_DB_SCHEMAS": json.dumps([schema])}

    @contextmanager
    def running(self):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "uvicorn", "tipg.main:app"]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        with _started(self._folder, command, port, **self._variables):
            yield self


class Koop:
    prefix, arguments = "", ("--table", "area_imovel")

    def __init__(self, folder):
        self._folder, self._modules = folder, cache_folder() / "koop"
        install = [program("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", *_KOOP]
        self._modules.mkdir(parents=True, exist_ok=True)
        with locked(self._modules / "lock"):
            if not (self._modules / "package-lock.json").exists():
                (self._modules / "package.json").write_text("{}")
                subprocess.run(install, cwd=self._modules, check=True, capture_output=True)

    def publish(self, frame):
        types = {"i": "Integer", "f": "Double", "M": "Date"}
        frame = frame.assign(OBJECTID=frame.index + 1)
        fields = [
            {"name": name, "type": types.get(type.kind, "String")}
            for name, type in frame.dtypes.items()
            if name != "geometry"
        ]
        data = json.loads(frame.to_json(drop_id=True, default=lambda moment: moment.isoformat()))
        data.pop("crs", None)
        data["metadata"] = {"idField": "OBJECTID", "maxRecordCount": CAP, "fields": fields}
        data["metadata"] |= {"name": "Properties", "geometryType": "Polygon"}
        (self._folder / "layer.json").write_text(json.dumps(data))

    @contextmanager
    def running(self):
        port, script = free_port(), Path(__file__).with_name("koop.js")
        self.host = f"http://127.0.0.1:{port}"
        self.url = f"{self.host}/FeatureServer/0"
        command = [program("node"), script, self._folder / "layer.json", str(port)]
        with _started(self._folder, command, port, NODE_PATH=str(self._modules / "node_modules")):
            yield self


class MariaDb:
    prefix, arguments = "", ("--layer", "area_imovel")
    _scheme, _axis_order = "mariadb", ""

    def __init__(self, folder):
        self._folder, self.password = folder, f"p@ss/{secrets.token_hex(6)}"

    def execute(self, statement, rows=((),)):
        with closing(pymysql.connect(**self._login, autocommit=True)) as connection:
            for row in rows:
                connection.cursor().execute(statement, row or None)

    def publish(self, frame):
        types = {"i": "BIGINT", "f": "DOUBLE", "M": "DATETIME"}
        values = frame.drop(columns="geometry")
        columns = [f"{n} {types.get(t.kind, 'VARCHAR(200)')}" for n, t in values.dtypes.items()]
        self.execute("DROP TABLE IF EXISTS registry.area_imovel")
        self.execute(
            "CREATE TABLE registry.area_imovel "
            f"({', '.join(columns)}, outline GEOMETRY, PRIMARY KEY (cod_imovel))"
        )
        values = values.apply(lambda it: it.dt.tz_localize(None) if it.dtype.kind == "M" else it)
        cells = values.astype(object).where(values.notna(), None).itertuples(index=False)
        outline = f"ST_GeomFromWKB(%s, {frame.crs.to_epsg()}{self._axis_order})"
        self.execute(
            f"INSERT INTO registry.area_imovel VALUES ({'%s, ' * len(columns)} {outline})",
            [(*row, shape.wkb) for row, shape in zip(cells, frame.geometry, strict=True)],
        )

    def _install(self, shared):
        """Makes the data folder, and gives the command that serves it."""
        # The installer needs it, and Debian has it in another package.
        program("my_print_defaults")
        # With --force, it does not look up the machine's name.
        install = [program("mariadb-install-db"), *shared, "--skip-test-db", "--force"]
        subprocess.run(install, check=True)
        return [program("mariadbd"), *shared]

    @contextmanager
    def running(self):
        port, data = free_port(), self._folder / "data"
        command = self._install(
            ["--no-defaults", f"--datadir={data}", f"--user={getpass.getuser()}"]
        )
        (self._folder / "start.sql").write_text(
            "CREATE DATABASE registry CHARACTER SET utf8mb4;\n"
            f"CREATE USER clerk@'127.0.0.1' IDENTIFIED BY '{self.password}';\n"
            "GRANT ALL ON registry.* TO clerk@'127.0.0.1';\n"
            f"CREATE USER reader@'127.0.0.1' IDENTIFIED BY '{self.password}';\n"
            "GRANT SELECT ON registry.* TO reader@'127.0.0.1';\n"
        )
        command += [f"--port={port}", "--bind-address=127.0.0.1", "--default-time-zone=-03:00"]
        command += [f"--init-file={self._folder / 'start.sql'}", "--socket=own.sock"]
        command += ["--skip-name-resolve", "--innodb-flush-log-at-trx-commit=0"]
        self._login = {
            "host": "127.0.0.1",
            "port": port,
            "user": "clerk",
            "password": self.password,
        }
        password = quote(self.password, safe="")
        self.url = f"{self._scheme}://reader:{password}@127.0.0.1:{port}/registry"
        with _started(self._folder, command, port):
            yield self


class MySql(MariaDb):
    """It has no TLS, so its default login sends the password under the server's RSA key."""

    _scheme, _axis_order = "mysql", ", 'axis-order=long-lat'"

    def _install(self, shared):
        server = installed(("mysql-server 8.4.*",)) / "bin/mysqld"
        subprocess.run([server, *shared, "--initialize-insecure"], check=True)
        return [server, *shared, "--mysqlx=OFF", "--tls-version=", "--skip-log-bin"]
