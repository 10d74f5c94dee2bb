"""When the Java jobs' containers would run: DSP_MIGRATION_* and DSP_GEO_FILE_GENERATION_*."""

from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from croniter import croniter
from pydantic import AfterValidator, BeforeValidator, model_validator

from dsp_pipeline.config.base import Block, Text
from dsp_pipeline.config.tables import Zone

_Lowered = BeforeValidator(lambda value: str(value).strip().lower().replace("_", "-"))


def _five_fields(cron: str) -> str:
    # Docker's env files keep the quotes that a shell would take off.
    fields = cron.strip("\"'").split()
    if len(fields) != 5 or not croniter.is_valid(" ".join(fields), strict=True):
        raise ValueError(
            "needs five valid fields: minute, hour, day, month and weekday, as 0 3 * * *"
        )
    return " ".join(fields)


Cron = Annotated[Text, AfterValidator(_five_fields)]


class MigrationTimes(Block):
    #: If no mode is set, the sensor decides when to run.
    execution_mode: Annotated[Literal["once", "scheduled-once", "continuous"], _Lowered] | None = (
        None
    )
    cron: Cron = "0 22 * * *"
    scheduled_at: datetime | None = None
    tz: Zone = "UTC"

    @model_validator(mode="after")
    def _has_its_time(self) -> Self:
        if self.execution_mode == "scheduled-once" and not self.scheduled_at:
            raise ValueError(
                "scheduled-once needs DSP_MIGRATION_SCHEDULED_AT, as YYYY-MM-DD HH:MM:SS"
            )
        return self

    @property
    def start(self) -> datetime | None:
        """Returns the time before which nothing runs by itself, if one is set."""
        if self.scheduled_at is None or self.execution_mode in (None, "once"):
            return None
        return self.scheduled_at.replace(tzinfo=self.scheduled_at.tzinfo or ZoneInfo(self.tz))

    @property
    def repeats(self) -> bool:
        return self.execution_mode not in ("once", "scheduled-once")

    @property
    def runs_once(self) -> bool:
        return self.execution_mode == "once" or self.start is not None


class DownloadTimes(Block):
    execution_mode: (
        Annotated[Literal["once", "wait-for-first-load", "continuous"], _Lowered] | None
    ) = None
    cron: Cron = "0 2 * * *"
    tz: Zone | None = None

    @property
    def mode(self) -> str | None:
        """Returns the execution mode. A cron alone means `continuous`, the Java job's default."""
        return self.execution_mode or ("continuous" if "cron" in self.model_fields_set else None)
