"""A table of any database that SQLAlchemy can reach."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy
import sqlalchemy as sa
from geoalchemy2 import Geography, Geometry
from sqlalchemy.dialects import mysql, postgresql

from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.imports.address import Address
from dsp_pipeline.imports.names import plain_name, suggests
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.readers.csv import split_wkt
from dsp_pipeline.imports.services.service import Page, Paging, Service, choose_layer
from dsp_pipeline.imports.spool import Feature

#: If a URL names no driver, this gives one, and the extra of this package that installs it.
_DRIVERS = {
    "mariadb": ("pymysql", "mariadb"),
    "mysql": ("pymysql", "mariadb"),
    "mssql": ("pymssql", "sqlserver"),
    "oracle": ("oracledb", "oracle"),
    "postgresql": ("psycopg", None),
}
_TYPES = {int: "bigint", float: "double precision", Decimal: "numeric", date: "date", str: "text"}
_TYPES |= {bool: "boolean", bytes: "bytea"}
_PLAIN_VALUES = (*_TYPES, datetime, time, list, dict)
_BATCH_ROWS = 500


def _plain(value: Any) -> Any:
    if isinstance(value, memoryview | bytearray):
        return bytes(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value), timedelta(minutes=1))
        sign = "-" if value < timedelta() else ""
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}{str(seconds)[4:]}"
    return value if isinstance(value, _PLAIN_VALUES) else str(value)


def _moment(seconds: Any) -> datetime | str:
    """Converts MySQL's seconds since 1970, in which zero stands for a date that is none."""
    return datetime.fromtimestamp(float(seconds), UTC) if seconds else "0000-00-00 00:00:00"


class _Attribute(NamedTuple):
    selected: Any
    type: str | None
    #: It turns the driver's value, unless that is NULL, into the one that is stored.
    convert: Callable[[Any], Any] = _plain


class SqlTable(Service):
    may_repeat = False

    def __init__(self, connection: sa.Connection, address: Address, options: ImportOptions) -> None:
        self._connection, self._address = connection, address
        # The user's own SQL, in which a colon begins no parameter.
        escaped = (options.where or "").replace(":", "\\:")
        self._where = [sa.text(f"({escaped}\n)")] if options.where else []
        # Without this option MySQL gives latitude first. MariaDB has none.
        dialect = connection.dialect
        is_mysql = dialect.name == "mysql" and not getattr(dialect, "is_mariadb", False)
        self._axis_order = ["axis-order=long-lat"] if is_mysql else []
        self._describe(options.layers)

    def _describe(self, layers: Sequence[str]) -> None:
        inspector = sa.inspect(self._connection)
        origin = self._address.origin
        schema = (layers[0].rpartition(".")[0] if layers else "") or None
        offered = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        with suppress(NotImplementedError):
            offered += inspector.get_materialized_view_names(schema)
        self.name = choose_layer([it.rpartition(".")[2] for it in layers], offered, origin)
        self.full_name = f"{schema or inspector.default_schema_name}.{self.name}"
        types, primary = _columns(self._connection, self.name, schema)
        spatial = [name for name, it in types.items() if isinstance(it, Geometry | Geography)]
        spelled = [
            name
            for name, it in types.items()
            if suggests(name, "geometry") and _python_type(it) in (str, bytes)
        ]
        if not (spatial or spelled):
            raise ConfigError(
                f"{origin}: {self.name} has no geometry that can be read. Make a view that gives "
                "it as WKB or WKT, in a column named geom, and import that with --crs."
            )
        self._table = sa.table(self.name, *map(sa.column, types), schema=schema)
        drawn = self._table.c[(spatial or spelled)[0]]
        #: These select the geometry and its SRID.
        self._shape_columns: list[Any] = [drawn, sa.null()]
        if spatial:
            as_binary = sa.func.ST_AsBinary(drawn, *self._axis_order)
            self._shape_columns = [as_binary, sa.func.ST_SRID(drawn)]
        del types[drawn.name]
        self._attributes = {name: self._attribute(name, type) for name, type in types.items()}
        self.declared = {name: it.type for name, it in self._attributes.items()}
        is_number = any(suggests(name, "row number") for name in primary)
        keys = [plain_name(name) for name in primary if len(primary) == 1]
        self.own_keys = ([], keys) if is_number else (keys, [])

    def _attribute(self, name: str, type: Any) -> _Attribute:
        """Returns how to select a column exactly, and its type in PostgreSQL."""
        column = self._table.c[name]
        match type:
            # A second geometry is an attribute, as in the downloads.
            case Geometry() | Geography():
                return _Attribute(sa.func.ST_AsText(column, *self._axis_order), "text")
            # The drivers would round JSON's numbers, and take a month for 30 days.
            case sa.JSON():
                return _Attribute(sa.cast(column, sa.Text), "jsonb")
            case postgresql.INTERVAL():
                return _Attribute(sa.cast(column, sa.Text), "text")
            # MariaDB would send only six digits. The shortest spelling is 0.1, not 0.10000000149.
            case mysql.FLOAT():
                widened = column.op("+")(sa.literal_column("0e0"))
                return _Attribute(widened, _TYPES[float], lambda it: float(str(numpy.float32(it))))
            # It would come as the time on the session's clock, with no zone.
            case mysql.TIMESTAMP():
                seconds = sa.func.unix_timestamp(column)
                return _Attribute(seconds, "timestamp with time zone", _moment)
            case sa.DateTime():
                return _Attribute(
                    column, f"timestamp with{'' if type.timezone else 'out'} time zone"
                )
        return _Attribute(column, _TYPES.get(_python_type(type)))

    def _select(self, only: list[str] | None, *tests: Any) -> Iterator[Page]:
        def feature(row: Any) -> Feature:
            *cells, drawn, srid = row
            values = {
                name: None if cell is None else self._attributes[name].convert(cell)
                for name, cell in zip(names, cells, strict=True)
            }
            return Feature(values, self._shape(drawn, srid))

        names = only or list(self.declared)
        columns = [self._attributes[name].selected for name in names]
        shape = [sa.null(), sa.null()] if only else self._shape_columns
        query = sa.select(*columns, *shape).where(*self._where, *tests)
        query = query.execution_options(yield_per=_BATCH_ROWS)
        with _explained(self._address), self._connection.execute(query) as result:
            for rows in result.partitions():
                yield list(map(feature, rows))

    def _shape(self, drawn: Any, srid: int | None) -> str | None:
        if not drawn:
            return None
        if isinstance(drawn, str):
            srid, drawn = split_wkt(drawn) or (None, drawn)
        if srid and self.crs not in (None, f"EPSG:{srid}"):
            raise ConfigError(
                f"{self._address.origin}: {self.name} has geometries of several SRIDs. Import "
                "each SRID's rows into a table of their own, with --where."
            )
        self.crs = f"EPSG:{srid}" if srid else self.crs
        return drawn if isinstance(drawn, str) else bytes(drawn).hex()

    def pagings(self, key: str | None) -> list[Paging]:
        """Offers a single query, which needs no order."""
        return [self._select]

    def count(self, read: int) -> int:
        query = sa.select(sa.func.count()).select_from(self._table).where(*self._where)
        with _explained(self._address):
            return int(self._connection.execute(query).scalar_one())

    def find(self, key: str, values: Sequence[str]) -> Page:
        typed = list(map(int, values)) if self.declared[key] == "bigint" else values
        # With no type of its own, a text is taken for whatever the column is, such as a UUID.
        wanted = self._table.c[key].in_([sa.literal(it, sa.types.NullType()) for it in typed])
        return [feature for page in self._select(None, wanted) for feature in page]


@contextmanager
def _explained(address: Address) -> Iterator[None]:
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        cause = address.scrubbed(getattr(error, "orig", None) or error)
        raise ServiceError(
            f"{address.origin} reported: {cause}. Nothing was changed. Check the address, the "
            "user and password, --layer and --where."
        ) from None


@contextmanager
def connected(address: Address, seconds: int) -> Iterator[sa.Connection]:
    """Connects in one transaction, so that the rows and their count are of one moment."""
    with _explained(address), _engine(address, seconds).connect() as connection:
        if connection.dialect.name in ("mariadb", "mysql", "postgresql"):
            connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        yield connection


def _engine(address: Address, seconds: int) -> sa.Engine:
    url = sa.make_url(address.location).set(
        username=address.username, password=address.password, query=dict(address.query)
    )
    backend = {"postgres": "postgresql"}.get(url.get_backend_name(), url.get_backend_name())
    driver, extra = _DRIVERS.get(backend, (None, None))
    if driver and "+" not in url.drivername:
        url = url.set(drivername=f"{backend}+{driver}")
    waits = {
        "pymysql": {"connect_timeout": min(seconds, 15), "read_timeout": seconds},
        "pymssql": {"login_timeout": min(seconds, 15), "timeout": seconds},
        "psycopg": {"connect_timeout": min(seconds, 15), "tcp_user_timeout": seconds * 1000},
    }.get(url.drivername.partition("+")[2], {})
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=waits)
    except (ImportError, sa.exc.NoSuchModuleError):
        remedy = f"Run pip install '.[{extra}]' in the clone" if extra else "Install one"
        raise ConfigError(
            f"There is no driver for {url.drivername}:// addresses. {remedy}."
        ) from None


def _columns(
    connection: sa.Connection, table: str, schema: str | None
) -> tuple[dict[str, Any], list[str]]:
    """Returns each column's type, and the columns of the primary key."""
    inspector = sa.inspect(connection)
    if not isinstance(connection.dialect, mysql.base.MySQLDialect):
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            types = {it["name"]: it["type"] for it in inspector.get_columns(table, schema)}
        return types, inspector.get_pk_constraint(table, schema)["constrained_columns"]
    # SQLAlchemy would ask for the definition, which takes more than the right to select.
    query = sa.text(statement("imports/select_mysql_columns").as_string())
    names = {"schema": schema or inspector.default_schema_name, "table": table}
    rows = connection.execute(query, names).all()
    known = connection.dialect.ischema_names | {"geomcollection": Geometry}
    types = {name: known.get(type, sa.types.NullType)() for name, type, _ in rows}
    return types, [name for name, _, is_key in rows if is_key]


def _python_type(type: Any) -> Any:
    try:
        # MariaDB's DOUBLE is declared as if its values were decimals.
        return float if isinstance(type, sa.Float) else type.python_type
    except NotImplementedError:
        return None
