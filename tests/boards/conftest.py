import shutil

import pytest

import modelzoo
from targets.board import boards

TARGETS = [name for name, board in boards().items() if board.project != "library"]


@pytest.fixture(scope="session")
def every_board(small_config, made_once):
    settings = {"common.target_device": TARGETS, "deployment.commissioning_windows": 10}
    return modelzoo.load_run(
        made_once("every board é", lambda folder: modelzoo.run(small_config, folder, settings, True))
    )


@pytest.fixture
def own_run(every_board, tmp_path):
    return modelzoo.load_run(shutil.copytree(every_board.folder, tmp_path / "my run"))
