"""examples/exporter.yaml, alone and beside the pipeline's own example."""

import pytest

from dsp_pipeline.config.exporter import load_exporter_settings
from dsp_pipeline.config.settings import load_settings
from dsp_pipeline_tests.model import uid
from dsp_pipeline_tests.processes import PROJECT

EXAMPLE = PROJECT / "examples/exporter.yaml"


def test_example_loads_without_a_warning_alone_and_beside_the_pipelines():
    both = f"{PROJECT / 'examples/application.yaml'},{EXAMPLE}"

    for files in (str(EXAMPLE), both):
        settings = load_exporter_settings(files, {})

        assert settings.warnings == []
        assert settings.spring.datasource.parameters()["dbname"] == "results"
    assert load_settings(both, {}).warnings == []


@pytest.mark.slow
def test_command_in_the_example_exports_its_four_fields(model):
    model.add(1, probability=0.5, after_year=2024)
    model.add(2, "m2", batch_id=253, probability=0.25, after_year=2025)
    model.add(3, batch_id=254)
    environment = model.world.environment
    for ours, its in (("URL", "URL"), ("USERNAME", "USER"), ("PASSWORD", "PASSWORD")):
        environment[f"RESULTS_DB_{its}"] = environment.pop(f"SPRING_DATASOURCE_{ours}")
    environment["EXPORT_DIR"] = str(model.base)

    model.export(
        "--config", EXAMPLE, "--converter.inference-id=run1", "--converter.batch-ids=252,253"
    )

    assert [row for row, _ in model.rows("merge/run1.shp")] == [
        {"id": uid(1), "map": "m1", "certainty": 0.5, "year": 2024},
        {"id": uid(2), "map": "m2", "certainty": 0.25, "year": 2025},
    ]
