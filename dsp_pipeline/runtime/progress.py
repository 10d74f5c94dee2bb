"""How long work tells its caller what is going on."""

import logging

_log = logging.getLogger("dsp_pipeline")


class Progress:
    """Sends everything to the log. Dagster and the terminal each have their own subclass."""

    def info(self, message: str) -> None:
        _log.info("%s", message)

    def warn(self, message: str) -> None:
        _log.warning("%s", message)

    def advance(self, task: str, done: int, total: int) -> None:
        """Reports how far a task is. It is called often, from any thread, so it logs nothing."""
