"""A failed download of the local servers is given its real cause."""

import platform

import pytest

from dsp_pipeline.embedded import programs
from dsp_pipeline.errors import ServiceError
from dsp_pipeline_tests.geoserver_double import Answer, serving


def failure(channel, folder, monkeypatch):
    monkeypatch.setenv("DSP_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setattr(programs, "CHANNEL", channel)
    with pytest.raises(ServiceError) as raised:
        programs.installed(programs.SEAWEEDFS)
    return str(raised.value)


def test_a_system_with_no_build_is_named_and_the_network_is_not_blamed(tmp_path, monkeypatch):
    (tmp_path / "noarch").mkdir()
    (tmp_path / "noarch/repodata.json").write_text('{"packages": {}, "packages.conda": {}}')

    message = failure(tmp_path.as_uri(), tmp_path, monkeypatch)

    assert "no build of seaweedfs" in message and platform.machine() in message
    assert "network" not in message


def test_a_refused_download_points_at_the_network(tmp_path, monkeypatch):
    def refuse(method, path, headers, body):
        raise Answer(403)

    with serving(refuse) as address:
        message = failure(f"{address}/channel", tmp_path, monkeypatch)

    assert "Check the network" in message and "no build" not in message
