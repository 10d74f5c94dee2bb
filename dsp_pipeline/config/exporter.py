"""The shapefile exporter's settings. They may share a file with the other jobs'."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from dsp_pipeline.config.base import Block, Text, epsg_code
from dsp_pipeline.config.connections import Datasource
from dsp_pipeline.config.geoserver import GeoServerSettings, Name
from dsp_pipeline.config.settings import Dsp, PipelineSettings, Settings, Spring
from dsp_pipeline.config.settings_files import read_settings

_Lowered = BeforeValidator(lambda value: str(value).strip().lower().replace("-", "_"))
BatchId = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class OutputField(Block):
    column: Text
    name: Text
    type: Annotated[Literal["text", "double", "long"], _Lowered] = "text"

    @field_validator("name")
    @classmethod
    def _fits_a_shapefile(cls, name: str) -> str:
        if not re.fullmatch(r"\w+", name) or len(name.encode()) > 10 or name == "the_geom":
            raise ValueError("must be at most 10 bytes of letters, digits and _, and not the_geom")
        return name


_FIELDS = [
    OutputField.model_validate({"column": column, "name": name, "type": type})
    for column, name, type in (
        ("uid", "chnDtctId", "text"),
        ("map_id", "mpqd_no", "text"),
        ("probability", "chn_dtct_p", "double"),
        ("before_year", "cprs_yr", "long"),
        ("after_year", "crtr_yr", "long"),
        ("before_c", "bf_cls_cd", "text"),
        ("before_p", "bf_cls_pro", "double"),
        ("after_c", "af_cls_cd", "text"),
        ("after_p", "af_cls_pro", "double"),
    )
]


class Bounds(Block):
    """Where a row's centroid must lie, edges included."""

    min_x: FiniteFloat = 125_000
    max_x: FiniteFloat = 530_000
    min_y: FiniteFloat = -600_000
    max_y: FiniteFloat = 988_000

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        if self.min_x > self.max_x or self.min_y > self.max_y:
            raise ValueError("has a minimum above its maximum. Set all four keys")
        return self


class BatchLimits(Block):
    ignored = ("chunk-size", "fetch-size", "enable-partitioning", "partition-concurrency")

    skip_limit: NonNegativeInt = 100


class BatchSensor(Block):
    enabled: bool = False
    settle_seconds: NonNegativeInt = 600
    first_batch_id: BatchId = 0


class Converter(Block):
    inference_id: Name | None = None
    batch_ids: list[BatchId] = Field(default_factory=list)
    map_ids: list[Text] = Field(default_factory=list)
    mode: Annotated[Literal["merged", "map_ids", "resolve"], _Lowered] = "merged"
    output_base_dir: Path = Path("/data/model_output/export/")
    crs: Text = "EPSG:5186"
    batch: BatchLimits = BatchLimits()

    table: Text = "inference_results_testing"
    id_column: Text = "uid"
    batch_column: Text = "batch_id"
    map_column: Text = "map_id"
    geometry_column: Text = "geometry"
    fields: Annotated[list[OutputField], Field(min_length=1)] = _FIELDS
    bounds: Bounds = Bounds()
    multipolygon: Annotated[Literal["all", "first", "explode"], _Lowered] = "all"
    geojson_crs: Annotated[Literal["wgs84", "native"], _Lowered] = "wgs84"
    storage_prefix: Name = "inference"
    post_export_sql: Text | None = None
    sensor: BatchSensor = BatchSensor()

    @field_validator("crs")
    @classmethod
    def _is_an_epsg_code(cls, crs: str) -> str:
        return f"EPSG:{epsg_code(crs)}"

    @field_validator("fields")
    @classmethod
    def _names_differ(cls, fields: list[OutputField]) -> list[OutputField]:
        if len({field.name.lower() for field in fields}) < len(fields):
            raise ValueError("two fields have the same name, case aside. Rename one")
        return fields

    @property
    def srid(self) -> int:
        return epsg_code(self.crs)


class _Datasource(Datasource):
    ignored = (*Datasource.ignored, "source", "target", "geo-target", "batch")


class _Spring(Block):
    ignored = Spring.ignored

    datasource: _Datasource | None = None


class ExporterSettings(Block):
    ignored = (*Settings.ignored, *Settings.model_fields)

    spring: _Spring = _Spring()
    converter: Converter = Converter()
    geoserver: GeoServerSettings = GeoServerSettings()
    dsp: Dsp = Dsp()
    pipeline: PipelineSettings = PipelineSettings()

    _warnings: list[str] = PrivateAttr(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return self._warnings


def load_exporter_settings(
    config: str | None = None,
    environment: Mapping[str, str] = os.environ,
    arguments: Sequence[tuple[str, str]] = (),
    with_database: bool = True,
) -> ExporterSettings:
    """Reads and checks the exporter's settings.

    `arguments` are the keys and values of `--key=value`.
    """
    found = read_settings(ExporterSettings, config, environment, arguments, "prod")
    if not with_database:
        found.tree.pop("spring", None)
        found.problems[:] = [line for line in found.problems if not line.startswith("spring.")]
    settings = found.validate(ExporterSettings)
    settings._warnings = found.warnings
    return settings
