"""Guesses which tables are the properties, their layers and their territories."""

from dataclasses import dataclass

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import names
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.onboarding.candidates import Candidate


@dataclass(frozen=True)
class Roles:
    properties: Candidate
    layers: list[Candidate]
    #: They go from level 3 upwards, as far as the source has tables for them.
    territories: list[Candidate]
    unused: list[Candidate]


def guess_roles(tables: list[Candidate], named: str | None) -> Roles:
    properties = _named(tables, named) if named else _guess_properties(tables)
    if not properties.keys:
        raise ConfigError(
            f"{properties.written} has no column that tells its rows apart and may be public, "
            "which tax numbers and e-mail addresses may not. Add a primary key, or name another "
            "table with --properties."
        )
    others = [table for table in tables if table is not properties and table.keys]
    layers = [table for table in others if (link := table.link_to(properties)) and not link.part]
    larger = [
        table
        for table in others
        if table not in layers and table.polygons and table.named("name")
        if table.size > properties.size or properties.link_to(table)
        # A protected area is large and has a name too.
        if not suggests(table.name, "reference") or properties.link_to(table)
    ]
    territories: list[Candidate] = []
    child = properties
    while len(territories) < 3:
        parents = [table for table in larger if table not in territories and child.link_to(table)]
        if child is properties:
            # Properties need no link, since their level 3 can be found by location.
            parents += [t for t in larger if suggests(t.name, "level 3") or t.links or not parents]
        if not parents:
            break
        child = max(parents, key=_depth)
        territories.append(child)
    used = [properties, *layers, *territories]
    return Roles(properties, layers, territories, [table for table in tables if table not in used])


def _depth(table: Candidate) -> tuple[float, ...]:
    """Sorts the tables of smaller territories last, even if each region has only one state."""
    return table.rows, names.admin_level(table.keys[0]) or 0, -table.size, len(table.columns)


def _named(tables: list[Candidate], name: str) -> Candidate:
    for table in tables:
        if name.lower() in (table.name.lower(), table.written.lower()):
            return table
    known = ", ".join(table.written for table in tables)
    raise ConfigError(f"--properties: the source has no table {name!r}. Use one of: {known}.")


def _guess_properties(tables: list[Candidate]) -> Candidate:
    def children(table: Candidate) -> int:
        return sum(bool((link := other.link_to(table)) and not link.part) for other in tables)

    polygons = [table for table in tables if table.polygons] or tables
    # A table whose key is like adm3_pcode is one of borders.
    polygons = [
        t for t in polygons if not (t.keys and names.admin_level(t.keys[0]) is not None)
    ] or polygons
    if hinted := [table for table in polygons if suggests(table.name, "properties")]:
        return max(hinted, key=lambda table: (children(table), table.rows))
    nameless = [table for table in polygons if not table.named("name")]
    if nameless:
        return max(nameless, key=lambda table: (children(table), table.rows))
    return max(polygons, key=lambda table: table.rows)
