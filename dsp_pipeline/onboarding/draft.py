"""Writes the settings that fit a source's tables, with every guess marked."""

import json
import re
import textwrap
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.publisher import language_codes, theme_title
from dsp_pipeline.config.tables import PLACEHOLDER_DATE
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.imports import names
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.migration.tables.selection import name_problem
from dsp_pipeline.onboarding.candidates import Candidate
from dsp_pipeline.onboarding.commented_yaml import Noted, commented_yaml, guess
from dsp_pipeline.onboarding.derived_levels import level_columns, territory_id
from dsp_pipeline.onboarding.meanings import Meanings, registration_date
from dsp_pipeline.onboarding.public_columns import DATES, is_registry_date, reason_to_keep_private
from dsp_pipeline.onboarding.roles import Roles
from dsp_pipeline.portal.states import plain_words
from dsp_pipeline.publishing.keys import slug

THEMES_FILE = "downloadThemesConfig.json"
_TAKEN = (
    "id",
    "created_at",
    "updated_at",
    "area",
    "label",
    "geom",
    "area_of_interest_id",
    "territory_level_3_id",
    "boundary_box",
    "centroid_coordinates",
    names.KEY,
    names.FILE,
    names.CREATED,
    names.UPDATED,
)
_PARENT, _CREATED = "dsp_parent", PLACEHOLDER_DATE


_IMPORT_DEFAULTS = {
    "cron": guess("0 2 * * *", "every night, once `dsp serve` runs. `dsp run` also imports first"),
    "database": Noted("source", "That is spring.datasource.source, whose user must own the table."),
}


@dataclass
class Draft:
    roles: Roles
    meanings: Meanings
    #: This is the source's own time zone.
    zone: str
    imports: list[dict[str, Any]]
    is_unicode: bool
    #: The settings add these columns to a table through a subquery.
    _added: dict[Candidate, dict[str, Composable]] = field(default_factory=dict)

    @property
    def _srid(self) -> Noted:
        if srid := self.roles.properties.srid:
            return guess(srid, "that of the properties")
        return guess(4326, "the properties have no SRID, so their numbers are taken to be in this")

    def _dates(self, table: Candidate) -> tuple[str, str | None]:
        if names.CREATED in table.columns:
            return names.CREATED, names.UPDATED
        # These two are published, so a date of birth must not stand in for them.
        dates = [
            name
            for name, column in table.columns.items()
            if column.base in DATES and name not in table.withdrawn
            if is_registry_date(column, table.attributes[name])
        ]
        updated = [name for name in dates if suggests(name, "updated")]
        created = [name for name in dates if name not in updated]
        created.sort(key=lambda name: not suggests(name, "created"))
        if not dates:
            self._added.setdefault(table, {})[_CREATED] = SQL("'2000-01-01'::date")
        # With the same column in both roles, it is not taken for the date of creation.
        return [*created, *updated, _CREATED][0], next(iter(updated), None)

    def _key(self, table: Candidate, children: list[Candidate]) -> Noted:
        for child in children:
            if (link := child.link_to(table)) and link.key != table.primary_key:
                return guess(link.key, f"{child.written} refers to it")
        key = table.keys[0] if table not in self.roles.layers else table.primary_key
        if key and key == table.primary_key:
            return Noted(key, "")
        # A layer's link is unique only until one property has two features.
        link = table.link_to(self.roles.properties) if table in self.roles.layers else None
        key = min(table.keys, key=lambda name: bool(link and name == link.column))
        return guess(key, "its values look unique")

    def _source(self, table: Candidate) -> str:
        if not (added := self._added.get(table)):
            return table.written
        columns = listed(fragment("{} AS {}", sql, SQL(name)) for name, sql in added.items())
        return fragment("(SELECT *, {} FROM {}) AS t", columns, SQL(table.written)).as_string()

    def _block(self, table: Candidate, role: str, key: Noted) -> dict[str, Any]:
        created, updated = self._dates(table)
        sure = created == names.CREATED
        reason = "by its name and type"
        if created == _CREATED:
            reason = "no column dates the rows, so every run and sensor tick reads all of it"
        return {
            "source-table": guess(self._source(table), f"these {table.rows:,} rows are {role}"),
            "primary-key": key,
            "geometry-column": table.geometry,
            "creation-date-column": created if sure else guess(created, reason),
            "updated-at-column": updated if sure or not updated else guess(updated, reason),
            "srid": self._srid,
        }

    def _link(self, child: Candidate, parent: Candidate, key: str) -> Noted | None:
        link = next((it for it in child.links if (it.parent, it.key) == (parent, key)), None)
        if link is None:
            return None
        if not link.part:
            return guess(link.column, f"{link.share:.0%} of its values are in {parent.written}")
        self._added.setdefault(child, {})[_PARENT] = link.part
        reason = (
            f"a part of {link.column}, which is in {parent.written} for {link.share:.0%} of rows"
        )
        if child is self.roles.properties:
            reason += ". Remove this key to place properties by location instead"
        return guess(_PARENT, reason)

    def _attributes(self, table: Candidate, block: dict[str, Any]) -> dict[str, Any]:
        """Drafts the columns to publish, and names the one that dates a row's registration."""
        keys: dict[str, Any] = {"additional-columns": self._public(table, block)}
        created, updated = self._dates(table)
        is_stand_in = created in (names.CREATED, _CREATED, updated)
        if is_stand_in and (found := registration_date(table)):
            column, order = found
            keys["registration-date-column"] = guess(
                column, "by its name, this dates the rows. Of two that overlap, the older counts"
            )
            keys["registration-date-order"] = guess(order, "by its values and its name")
        return keys

    def _public(self, table: Candidate, block: dict[str, Any]) -> Noted:
        used = [value.value if isinstance(value, Noted) else value for value in block.values()]
        links = {link.column for link in table.links if link.parent not in self.roles.unused}
        links -= {link.column for link in table.links if link.part}
        cancellation = self.meanings.cancellation if table is self.roles.properties else None
        public: list[str] = []
        private: dict[str, list[str]] = {}
        for name, sample in table.attributes.items():
            if name in used or name.lower() in _TAKEN or name in table.withdrawn:
                continue
            if cancellation and name == cancellation.column:
                public.append(name)
            elif reason := reason_to_keep_private(table.columns[name], sample, name in links):
                private.setdefault(reason, []).append(name)
            else:
                public.append(name)
        note = "these become PUBLIC, as their first values look harmless"
        if private:
            groups = (f"{', '.join(its)} ({reason})" for reason, its in private.items())
            note += (
                f". Kept private: {'; '.join(groups)}. To publish one, read its values, and add "
                "its name to this list"
            )
        return guess(public, note)

    def _territories(self) -> dict[str, Any]:
        """Drafts the three levels.

        Levels with no table are made from the columns of the table below them.
        """
        chain = [self.roles.properties, *self.roles.territories]
        levels = {}
        top = chain[-1]
        missing = range(1, 5 - len(chain))
        if missing:
            self._added.setdefault(top, {})[_PARENT] = territory_id(
                top, missing[-1], self.is_unicode
            )
        for level in missing:
            levels[level] = self._derived(top, level)
        for depth, table in enumerate(self.roles.territories, 1):
            key = self._key(table, [chain[depth - 1]])
            name = min(table.named("name"), key=partial(_name_rank, key.value, 4 - depth))
            mapping = {key.value: "id", name: "name"}
            if table is not top:
                parent = chain[depth + 1]
                link = self._link(table, parent, self._key(parent, [table]).value)
                if link:
                    mapping[link.value] = "parent_id"
            elif missing:
                mapping[_PARENT] = "parent_id"
            levels[4 - depth] = self._block(table, f"level {4 - depth}", key) | {
                "target-table": f"dsp.territory_level_{4 - depth}",
                "persist-columns": list(mapping),
                "column-mapping": guess(mapping, "by their names and values"),
            }
        return {f"level-{level}": levels[level] for level in sorted(levels)}

    def _derived(self, table: Candidate, level: int) -> dict[str, Any]:
        columns = level_columns(table, level)
        titles = sorted(columns, key=lambda it: (not suggests(it, "name"), suggests(it, "key")))
        query = statement(
            "onboarding/derive_territories",
            id=territory_id(table, level, self.is_unicode),
            name=Identifier(titles[0]) if titles else "All",
            parent=territory_id(table, level - 1, self.is_unicode),
            geometry=Identifier(table.geometry),
            srid=self._srid.value,
            rows=SQL(table.written),
        )
        text = " ".join(re.sub(r"(?m)^--.*", "", query.as_string()).split())
        made = f"a box for each {columns[0]}" if columns else "one box for everything"
        reason = (
            f"there is no table for this level, so it has {made}. A box is no border, so the "
            "figures that need one are left out"
        )
        return {
            "source-table": guess(text, reason),
            "target-table": f"dsp.territory_level_{level}",
            "primary-key": "id",
            "geometry-column": "geom",
            "creation-date-column": "created_at",
            "srid": self._srid,
            "persist-columns": ["id", "name", "parent_id"] if level > 1 else ["id", "name"],
        }

    def _properties(self) -> dict[str, Any]:
        table, territories = self.roles.properties, self.roles.territories
        link: Noted | str | None = _PARENT
        if territories:
            link = self._link(table, territories[0], self._key(territories[0], [table]).value)
        block = self._block(table, "the properties", self._key(table, self.roles.layers))
        block["territory-level-3-column"] = link or guess(None, "none, so it is found by location")
        if declared := self.meanings.declared_area:
            block["total-area-column"] = guess(
                declared.column,
                f"the declared area, as it is within 5% of the measured {declared.unit} in "
                f"{declared.share:.0%} of the first rows. It becomes PUBLIC under the name `area`",
            )
        return block | self._attributes(table, block)

    @property
    def layers(self) -> dict[str, Candidate]:
        """Returns the layers' tables by the name that each layer gets."""
        named: dict[str, Candidate] = {}
        for number, table in enumerate(self.roles.layers, 1):
            name = slug(table.name)[:50]
            taken = name in named or name_problem(name.replace("-", "_"))
            named[f"layer-{number}" if taken else name] = table
        return named

    def _layer(self, name: str, table: Candidate) -> dict[str, Any]:
        properties = self.roles.properties
        key = self._key(properties, self.roles.layers).value
        own = table.link_to(properties)
        block = {"layer-name": name} | self._block(table, "a theme", self._key(table, []))
        block["area-of-interest-id-column"] = self._link(table, properties, key) or guess(
            own and own.column, f"it does not refer to {key}, so correct one of the two"
        )
        return block | self._attributes(table, block)

    @property
    def _unit(self) -> Noted:
        if declared := self.meanings.declared_area:
            return guess(declared.unit, f"that of {declared.column}, which is read in this unit")
        return guess("ha", "or m², km², ft²")

    @property
    def _filter(self) -> dict[str, Noted]:
        if not (cancellation := self.meanings.cancellation):
            return {}
        return {
            "statistics-filter": guess(
                cancellation.condition, "cancelled properties are published, but are in no figure"
            ),
            "statistics-filter-label": Noted("cancelled", "Pages say this of those left out."),
        }

    def settings(self, source: dict[str, str]) -> str:
        measured = [name for name, table in self.layers.items() if table.polygons]
        jobs = [f"admin-unit-level-{level}-geoserver-job" for level in (1, 2, 3)]
        jobs += ["area-of-interest-geoserver-job", "layer-jobs", "kpi-job"]
        imported = names.FILE in self.roles.properties.columns
        addresses = (
            "Each of source, target (dsp-db) and geo-target takes url, username and password, here "
            "or as SPRING_DATASOURCE_SOURCE_URL and the like, which `dsp stack env` prints."
        )
        tree: dict[str, Any] = {
            "spring": Noted({"datasource": {"source": source or None}}, addresses),
            "batch": {
                "source-timezone": guess(self.zone, "the server's, for dates that have no zone"),
                "admin-unit": self._territories(),
                "area-of-interest": self._properties(),
                "layers": [self._layer(name, table) for name, table in self.layers.items()],
            },
            "execution-jobs": dict.fromkeys(jobs, True)
            | {"reconciliation-jobs": Noted(imported, "true: every run looks for deleted rows.")},
            "kpis": {
                "area-unit-of-measurement": self._unit,
                "theme-count": len(measured),
                "themes": [
                    {"layer-name": n, "unit-of-measurement": "ha", "method": "union"}
                    for n in measured
                ],
            },
            "dsp": {"download-themes-file": THEMES_FILE},
            "pipeline": {
                "max-change-percent": Noted(
                    20, "A load stops if more of a table's rows would move away or lose a value."
                ),
                "statistics": Noted(True, "Net areas, overlaps and totals: see `dsp stats`."),
                **self._filter,
                "change-files": Noted(True, "Also publishes what changed in each state's files."),
                "catalogue": Noted(True, "Also publishes a site with maps: see `dsp browse`."),
                "publisher": Noted(
                    {"language": Noted("en", f"One of {', '.join(language_codes())}.")},
                    "Add the site's title, and your name, licence and contact.",
                ),
            },
        }
        if self.imports:
            tree["pipeline"]["imports"] = [entry | _IMPORT_DEFAULTS for entry in self.imports]
        heading = "Drafted by `dsp init`. Read each GUESS, and then run `dsp check`."
        if unused := ", ".join(table.written for table in self.roles.unused):
            heading += f" Not used, as no link to the properties was found: {unused}."
        return commented_yaml(heading, tree) + self._references()

    def _references(self) -> str:
        """Offers the unused tables of polygons as references, in comments that end `pipeline`."""
        offered = []
        for table in (it for it in self.roles.unused if it.polygons and it.keys):
            name = "_".join(re.findall(r"[a-z0-9]+", " ".join(plain_words(table.name))))
            entry = {
                "name": (name if name[:1].isalpha() else f"layer_{name}")[:40],
                "source-table": table.written,
                "primary-key": table.primary_key
                if table.primary_key in table.keys
                else table.keys[0],
                "geometry-column": table.geometry,
            }
            if labels := table.named("name"):
                entry["label-column"] = labels[0]
            offered.append(entry)
        if not offered:
            return ""
        heading = (
            "To have `dsp screen` say what land of these tables each property touches, remove the "
            "# and one space from the lines below. Results stay private without `public: true`."
        )
        note, _, block = commented_yaml(heading, {"references": offered}).partition("references:")
        return textwrap.indent(note + textwrap.indent(f"references:{block}", "# "), "  ")

    def themes(self) -> str:
        direct = {"strategy": "direct", "level3Field": "territory_level_3_id"}
        linked = {"strategy": "aoi_linked", "aoiLinkField": "area_of_interest_id"}
        themes = [
            {
                "code": name.replace("-", "_"),
                "name": theme_title(table.name, "en"),
                "enabled": True,
                "typeName": f"dsp:{name}",
                "formats": ["csv", "gpkg"],
                "territoryFilter": direct if table is self.roles.properties else linked,
            }
            for name, table in ({"area-of-interest": self.roles.properties} | self.layers).items()
        ]
        return json.dumps({"themes": themes}, indent=2, ensure_ascii=False) + "\n"


def _name_rank(key: str, level: int, column: str) -> bool:
    """Ranks a column of names last if it names a territory above the table's own."""
    if (own := names.admin_level(key)) is not None:
        return names.admin_level(column) != own
    return any(suggests(column, f"level {other}") for other in range(1, level))
