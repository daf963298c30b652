import shutil

import pytest
from filelock import FileLock

import modelzoo
from targets.board import boards

TARGETS = [name for name, board in boards().items() if board.project != "library"]


@pytest.fixture(scope="session")
def every_board(small_config, tmp_path_factory, worker_id):
    """Made once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "every board é"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            settings = {"common.target_device": TARGETS, "deployment.commissioning_windows": 10}
            modelzoo.run(small_config, folder, settings, quiet=True)
    return modelzoo.load_run(folder)


@pytest.fixture
def own_run(every_board, tmp_path):
    return modelzoo.load_run(shutil.copytree(every_board.folder, tmp_path / "my run"))
