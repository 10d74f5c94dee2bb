"""The file by which the Java download job, and scripts, learn that the first load is done."""

from dsp_pipeline.config.settings import Settings


def mark_first_load(settings: Settings) -> None:
    """The default path is a volume of the Java containers, and is not created elsewhere."""
    marker = settings.dsp.first_data_load_marker
    wanted = "first_data_load_marker" in settings.dsp.model_fields_set or marker.parent.is_dir()
    if wanted and not marker.exists():
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
