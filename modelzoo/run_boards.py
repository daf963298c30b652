"""A run keeps its own copy of a user's board, so that it needs nothing outside its folder."""

import shutil
from pathlib import Path

from targets.board import Board, boards, find_board, read_board

BOARD_FILE = "board.yaml"


def keep_board(board: Board, project: Path) -> None:
    if board.file and board != boards().get(board.name):
        shutil.copyfile(board.file, project / BOARD_FILE)


def run_board(folder: Path, target: str) -> Board:
    own = folder / "firmware" / target.lower() / BOARD_FILE
    return read_board(own, own.parent.name) if own.is_file() else find_board(target)
