"""PostgreSQL with PostGIS, and SeaweedFS, fetched from conda-forge on first use."""

import asyncio
import hashlib
import platform
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dsp_pipeline.embedded.folders import cache_folder
from dsp_pipeline.embedded.private_files import locked, readable_by_all
from dsp_pipeline.errors import ServiceError

CHANNEL = "conda-forge"
# A data folder opens only under the major version of PostgreSQL that made it.
# Left alone, the solver adds an old sqlite that overwrites the library which PROJ needs.
POSTGIS = ("postgresql 18.*", "postgis 3.6.*", "sqlite >=3.50")
# 4.18 stalls every write for the first 15 to 20 seconds after each start.
SEAWEEDFS = ("seaweedfs ==4.09",)


def installed(specs: tuple[str, ...]) -> Path:
    """Returns the folder that holds these packages, and fetches them unless they are all there."""
    name = specs[0].split()[0]
    digest = hashlib.sha256(repr(specs).encode()).hexdigest()[:8]
    prefix = cache_folder() / f"{name}-{digest}"
    # Packages hold their own path, so a finished folder cannot be moved into place.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    from rattler.exceptions import SolverError

    try:
        with readable_by_all():
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with locked(prefix.with_suffix(".lock")):
                if not complete.exists():
                    print(f"Fetching {name} into {prefix} (first use only)", file=sys.stderr)
                    shutil.rmtree(prefix, ignore_errors=True)
                    prefix.mkdir()
                    asyncio.run(_fetch(specs, prefix))
                    complete.touch()
    except SolverError as error:
        raise ServiceError(
            f"conda-forge has no build of {', '.join(specs)} for this system, "
            f"{platform.system()} on {platform.machine()}, so the local servers cannot run here. "
            "Use your system's own PostgreSQL with PostGIS and any S3 store, as "
            "docs/production.md describes."
        ) from error
    # rattler's errors share no base class.
    except Exception as error:
        raise ServiceError(
            f"Could not install {name} from conda-forge into {prefix}: {error}. Check the network "
            "and try again, or set DSP_CACHE_DIR to a writable folder with 2 GB free."
        ) from error
    return prefix


async def _fetch(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler

    with TemporaryDirectory(prefix=".download-", dir=prefix) as downloads:
        records = await rattler.solve(
            [CHANNEL],
            specs,
            gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(downloads, "packages"))
