import pytest

import modelzoo
from tests.server.running import serving


@pytest.fixture(scope="session")
def detector(made_once, small_config):
    """Of three channels of vibration."""
    settings = {"training.model_name": "Mahalanobis", "compilation.enable": False}
    return modelzoo.load_run(
        made_once("mahalanobis", lambda folder: modelzoo.run(small_config, folder, settings, True))
    )


@pytest.fixture
def client(diagnosis, detector, tmp_path):
    with serving([diagnosis.folder, detector.folder], tmp_path / "predictions.sqlite") as client:
        yield client
