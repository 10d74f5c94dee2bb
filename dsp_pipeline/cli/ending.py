"""How a command ends when it fails or is stopped."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dsp_pipeline.errors import PipelineError


@contextmanager
def ending_cleanly() -> Iterator[None]:
    # As an exit, so that servers are stopped and scratch files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except PipelineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
