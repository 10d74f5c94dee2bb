import psycopg
from psycopg import sql


class Database:
    """A superuser's connection."""

    def __init__(self, url):
        self.url = url
        self.connection = self.connect(autocommit=True)

    def connect(self, autocommit=False):
        return psycopg.connect(self.url, autocommit=autocommit, options="-c TimeZone=UTC")

    def execute(self, query, *values):
        return self.connection.execute(query, values or None)

    def rows(self, query, *values):
        return self.execute(query, *values).fetchall()

    def column(self, query, *values):
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query, *values):
        [value] = self.column(query, *values)
        return value

    def ids(self, table="area_of_interest"):
        return set(self.column(sql.SQL("SELECT id FROM {}").format(sql.Identifier("dsp", table))))

    def insert(self, table, **row):
        query = sql.SQL("INSERT INTO {} ({}) VALUES ({})").format(
            sql.Identifier(*table.split(".")),
            sql.SQL(", ").join(map(sql.Identifier, row)),
            sql.SQL(", ").join(map(sql.Literal, row.values())),
        )
        self.execute(query)
