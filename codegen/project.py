"""A target's firmware folder: the library, its golden vectors, and a PlatformIO project that runs them."""

from codegen.detector import Detector, detector_library
from codegen.render import environment, render
from targets.board import Board


def project_files(board: Board, detector: Detector, golden: dict[str, str]) -> dict[str, str]:
    """Returns the text of each file by its path."""
    files = {f"src/{name}": text for name, text in (detector_library(detector, board.core.isa) | golden).items()}
    folders = ["projects/every/", f"projects/{board.project}/"] + (["projects/platformio/"] if board.platformio else [])
    for template in environment().list_templates(extensions=["j2"]):
        for folder in filter(template.startswith, folders):
            files[template.removeprefix(folder).removesuffix(".j2")] = render(
                template, board=board, source=detector.source
            )
    return files
