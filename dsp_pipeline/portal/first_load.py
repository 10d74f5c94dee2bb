"""The file by which the Java download job, and scripts, learn that the first load is done."""

from dsp_pipeline.config.settings import Dsp


def announce_first_load(settings: Dsp) -> None:
    """Creates the marker file.

    The default path is a volume of the Java containers, and is not created elsewhere.
    """
    path = settings.first_data_load_marker
    wanted = "first_data_load_marker" in settings.model_fields_set or path.parent.is_dir()
    if wanted and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
