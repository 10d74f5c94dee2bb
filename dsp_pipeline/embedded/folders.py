"""Where the embedded stack keeps its programs and its data."""

import os
from pathlib import Path

import platformdirs

_APPLICATION = "dsp-pipeline"


def cache_folder() -> Path:
    """Returns the folder of the downloaded programs. It is safe to delete while no stack runs."""
    return _choose("DSP_CACHE_DIR", Path("/var/cache"), platformdirs.user_cache_path(), "")


def stack_folder() -> Path:
    """Returns the folder that holds the data of `dsp stack up`."""
    return _choose("DSP_STACK_DIR", Path("/var/lib"), platformdirs.user_data_path(), "stack")


def _choose(variable: str, for_root: Path, for_others: Path, name: str) -> Path:
    if override := os.environ.get(variable):
        return Path(override).expanduser().resolve()
    # Root's home is closed to the unprivileged user that PostgreSQL then runs as.
    return (for_root if os.geteuid() == 0 else for_others) / _APPLICATION / name
