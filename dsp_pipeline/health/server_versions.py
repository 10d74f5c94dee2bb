"""The oldest PostgreSQL and PostGIS that the tests run on."""

import re

#: The source is only read, so it may be older than the targets.
_OLDEST_SOURCE = ("12", "3.0")
_OLDEST_TARGET = ("15", "3.3")


def version_problems(datasource: str, postgres: str, postgis: str | None) -> list[str]:
    """Says what must be upgraded or installed in one of the three databases."""
    oldest_postgres, oldest_postgis = _OLDEST_SOURCE if datasource == "source" else _OLDEST_TARGET
    problems = []
    if _numbers(postgres) < _numbers(oldest_postgres):
        problems.append(
            f"PostgreSQL {postgres} is too old. Upgrade the server to {oldest_postgres} or later."
        )
    if postgis is None:
        problems.append("PostGIS is not installed. Run CREATE EXTENSION postgis there.")
    elif _numbers(postgis) < _numbers(oldest_postgis):
        problems.append(
            f"PostGIS {postgis} is too old. Install {oldest_postgis} or later, and run "
            "ALTER EXTENSION postgis UPDATE there."
        )
    return [f"spring.datasource.{datasource}: {problem}" for problem in problems]


def _numbers(version: str) -> list[int]:
    """A version may have a maker's suffix, which is not of Python's kind."""
    return [int(number) for number in re.findall(r"\d+", version)]
