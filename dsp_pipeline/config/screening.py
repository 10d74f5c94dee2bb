"""The blocks `pipeline.references` and `pipeline.rules`: what each property is screened against."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, PositiveInt, model_validator

from dsp_pipeline.config.base import Block, Text
from dsp_pipeline.config.tables import TableSettings

#: A reference's table is known by its name with this before it, which no layer's name can have.
REFERENCE_PREFIX = "reference:"


def _column_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError(
            "must be at most 40 small letters, digits and _, and begin with a letter, as it names "
            "columns. Put any other wording in `title`"
        )
    return name


class Screen(Block):
    """What a reference and a rule have in common."""

    name: Annotated[Text, AfterValidator(_column_name)]
    title: Text | None = None
    #: Its results name properties, so they are published only if this is true.
    public: bool = False

    @property
    def label(self) -> str:
        return self.title or self.name.replace("_", " ").capitalize()


class ReferenceSettings(Screen, TableSettings):
    """A layer that belongs to no property, such as protected areas."""

    label_column: Text | None = None
    srid: PositiveInt | None = None

    @property
    def table(self) -> str:
        return REFERENCE_PREFIX + self.name

    @property
    def columns(self) -> tuple[str, str]:
        """Names its two figures of each property."""
        return f"{self.name}_area", f"{self.name}_share"

    @model_validator(mode="after")
    def _has_both_dates_or_none(self) -> Self:
        if self.updated_at_column and not self.creation_date_column:
            raise ValueError(
                "has updated-at-column but no creation-date-column. Remove it, as a reference "
                "needs no dates"
            )
        return self


class Rule(Screen):
    #: This is an SQL condition on a property's columns and figures.
    when: Text
