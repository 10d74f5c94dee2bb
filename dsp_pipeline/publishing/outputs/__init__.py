"""Every output of the bucket. A new one is a module in this folder and a line in `ALL`."""

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.publishing.output import DocumentOutput, Output, RowOutput
from dsp_pipeline.publishing.outputs.change_files.output import ChangeFiles
from dsp_pipeline.publishing.outputs.dataset import NationalDataset
from dsp_pipeline.publishing.outputs.downloads import Downloads
from dsp_pipeline.publishing.outputs.manifest import Manifest
from dsp_pipeline.publishing.outputs.screening import ScreeningFiles
from dsp_pipeline.publishing.outputs.site.maps import Maps
from dsp_pipeline.publishing.outputs.site.output import SitePages
from dsp_pipeline.publishing.outputs.stac.output import Stac
from dsp_pipeline.publishing.outputs.statistics_csv import StatisticsCsv

#: An output may link to the objects of those before it.
ALL: list[type[Output]] = [
    Downloads,
    ChangeFiles,
    NationalDataset,
    Maps,
    Manifest,
    StatisticsCsv,
    ScreeningFiles,
    SitePages,
    Stac,
]


def prefixes() -> list[str]:
    """Gives the beginnings of the keys of every output, whether or not it is on."""
    return sorted({prefix for output in ALL for prefix in output.prefixes})


def turned_on(settings: Settings) -> list[type[Output]]:
    return [output for output in ALL if output.is_on(settings)]


def of_rows(settings: Settings) -> list[type[RowOutput]]:
    return [output for output in turned_on(settings) if issubclass(output, RowOutput)]


def of_documents(settings: Settings) -> list[type[DocumentOutput]]:
    return [output for output in turned_on(settings) if issubclass(output, DocumentOutput)]
