"""The limits on deletes, drastic changes and rejects: counts in, a verdict out."""

from dataclasses import dataclass

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.errors import ChangeGuardError, DeleteGuardError, GuardError

#: Up to this many drastic changes pass, unless they are most of their table or territory.
_MANY_CHANGES = 100
#: Up to this many drastic changes always pass.
FEW_CHANGES = 10
_CONFIRM_CHANGES = "If this is right, run the job again with `--confirm-changes`."


@dataclass(frozen=True)
class Tally:
    #: This run would delete, change or reject so many rows.
    rows: int
    #: They are a share of this many rows.
    total: int
    #: It counts those of the last 24 hours that nobody has confirmed.
    earlier: int = 0
    #: These two count the earlier deletes whose rows have come back, and those whose have not.
    returned: int = 0
    gone: int = 0
    #: It is true if the table would be left with no row.
    empties: bool = False
    is_estimate: bool = False


@dataclass(frozen=True)
class Guard:
    verb: str
    setting: str
    percent: float
    #: So many rows pass, whatever their share.
    allowed_rows: int
    remedy: str
    error: type[GuardError]
    #: If it is set, only so many pass where they are over half of the rows.
    allowed_majority: int | None = None

    def stops(self, tally: Tally) -> bool:
        if not tally.rows or self.percent == 100:
            return False
        # Rows that came back count half. So a reload that refills each part before it empties the
        # next is stopped too, and yet one that has ended leaves room for ordinary deletes.
        rows = tally.rows + tally.earlier - tally.returned / 2
        total = tally.total + tally.gone
        allowed = self.allowed_rows
        if self.allowed_majority is not None and rows > total / 2:
            allowed = self.allowed_majority
        return tally.empties or (rows > allowed and rows * 100 > total * self.percent)

    def safe_total(self, rows: int) -> int | None:
        """Returns a total among which so many rows pass, so that counting can end there."""
        return int(rows * 100 / self.percent) + 1 if self.percent else None

    def check(self, tally: Tally, actor: str, place: str, details: str = "") -> None:
        """Raises the guard's error if it stops this. `place` follows the word "rows"."""
        if not self.stops(tally):
            return
        about = "about " if tally.is_estimate else ""
        besides = f", besides {tally.earlier:,} in the last 24 hours" if tally.earlier else ""
        sentences = [
            f"The {actor} would {self.verb} {about}{tally.rows:,} of the {tally.total:,} rows "
            f"{place}{besides}.",
            f"That is over pipeline.{self.setting} ({self.percent:g}), so it was stopped.",
            details,
            self.remedy,
        ]
        raise self.error(" ".join(filter(None, sentences)))


def on_deletes(limits: PipelineSettings, confirmation: str) -> Guard:
    """Returns the guard on deletes.

    `confirmation` completes the advice "If the rows are meant to go, run ...".
    """
    return Guard(
        verb="delete",
        setting="max-delete-percent",
        percent=limits.max_delete_percent,
        allowed_rows=limits.max_delete_rows,
        remedy="If the source is being reloaded, wait. "
        f"If the rows are meant to go, run {confirmation}.",
        error=DeleteGuardError,
    )


def on_changes(limits: PipelineSettings) -> Guard:
    return Guard(
        verb="drastically change",
        setting="max-change-percent",
        percent=limits.max_change_percent,
        allowed_rows=_MANY_CHANGES,
        allowed_majority=FEW_CHANGES,
        remedy=f"Mend the source. {_CONFIRM_CHANGES}",
        error=ChangeGuardError,
    )


def on_rejects(limits: PipelineSettings) -> Guard:
    return Guard(
        verb="reject",
        setting="max-reject-percent",
        percent=limits.max_reject_percent,
        allowed_rows=limits.max_reject_rows,
        remedy=f"List them with `dsp rejects`, and mend the source or the settings. "
        f"{_CONFIRM_CHANGES}",
        error=ChangeGuardError,
    )
