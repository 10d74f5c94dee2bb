"""`dsp browse`."""

from typing import Annotated

import typer

from dsp_pipeline.cli.options import Config
from dsp_pipeline.cli.terminal import say
from dsp_pipeline.errors import NotLoadedError


def browse(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port, on 127.0.0.1.")] = 8000,
    config: Config = None,
) -> None:
    """Serve the bucket's site on this machine, also if the bucket is private."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.publishing.outputs.catalogue_keys import FRONT_PAGE
    from dsp_pipeline.storage.bucket import open_bucket
    from dsp_pipeline.storage.preview import open_preview

    settings = load_settings(config)
    bucket = open_bucket(settings)
    if not bucket.head(FRONT_PAGE):
        remedy = "Run" if settings.pipeline.catalogue else "Set pipeline.catalogue to true, and run"
        raise NotLoadedError(f"Bucket {bucket.name} has no site yet. {remedy} `dsp run`.")
    with open_preview(bucket, port) as server:
        say(f"The site is at http://127.0.0.1:{server.server_port}/ until you press Ctrl+C.")
        server.serve_forever()
