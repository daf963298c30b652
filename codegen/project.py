"""A target's firmware folder: the library, its golden vectors, and the programs and build files around them."""

import io
import zipfile
from collections.abc import Mapping

from codegen.detector import Detector
from codegen.render import environment, render
from codegen.watch import Status
from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from targets import protocol
from targets.board import Board
from targets.ti_compiler import CL2000_FLAGS

FOLDERS = {  # of firmware_templates/projects
    "library": ("every",),
    "bare": ("every", "platformio", "application", "bare"),
    "c2000": ("every", "platformio", "application", "live", "c2000"),
    "arduino": ("every", "platformio", "application", "live", "arduino"),
}
PROGRAM_FLAGS = {"live": "-DMODEL_LIVE", "adxl355": "-DMODEL_LIVE -DSENSOR_ADXL355"}
ADXL355_RATES = [4000 / 2**code for code in range(11)]
ADXL355_COUNTS_PER_G = 256_000
ARDUINO_LIBRARY = "ModelZooDetector"


def project_files(
    board: Board, detector: Detector, library: dict[str, str], golden: dict[str, str], weights_in_ram: bool
) -> dict[str, str | bytes]:
    """Returns the content of each file by its path."""
    spec, folders = detector.spec, FOLDERS[board.project]
    if board.project == "arduino" and spec.channels == 3 and spec.sampling_rate in ADXL355_RATES:
        folders += ("adxl355",)
    sensor_file = "sensor.cpp" if board.project == "arduino" else "sensor.c"
    values = {
        "board": board,
        "detector": detector,
        "spec": spec,
        "source": detector.source,
        "library": library,
        "settings": _settings(board, weights_in_ram),
        "programs": {name: flags for name, flags in PROGRAM_FLAGS.items() if name in folders},
        "sensor_file": sensor_file,
        "protocol": protocol,
        "Kind": protocol.Kind,
        "Status": Status,
        "cl2000_flags": CL2000_FLAGS,
        "sensor_patience": round(1e6 * _sensor_patience(spec)),
        "adxl355_filter": sum(rate > spec.sampling_rate for rate in ADXL355_RATES),
        "counts_per_unit": 1 if (detector.sample_scale == 1).all() else ADXL355_COUNTS_PER_G,
    }
    files = {f"src/{name}": text for name, text in (library | golden).items()}
    for folder in folders:
        files |= {path.replace("sensor.c", sensor_file): text for path, text in _rendered(folder, values).items()}
    if board.project != "arduino":
        return dict(files)
    library = library | {"model.c": "#define MODEL_WEIGHTS_IN_RAM\n" * weights_in_ram + library["model.c"]}
    return {**files, "arduino_library.zip": _arduino_library(files, library, _rendered("arduino_library", values))}


def _sensor_patience(spec: FeatureSpec) -> float:
    """In seconds, within half the range of a board's microsecond timer."""
    if spec.sampling_rate == UNKNOWN_RATE:
        return 60
    return min(2 + 2 * max(spec.rows_for(1), spec.rows_per_step) / spec.sampling_rate, 2000)


def _rendered(folder: str, values: Mapping[str, object]) -> dict[str, str]:
    start = f"projects/{folder}/"
    templates = environment().list_templates(filter_func=lambda name: name.startswith(start) and name.endswith(".j2"))
    return {name.removeprefix(start).removesuffix(".j2"): render(name, **values) for name in templates}


def _settings(board: Board, weights_in_ram: bool) -> dict[str, str]:
    """Of platformio.ini."""
    if board.project == "bare":
        return {"platform": "./platform", "board": "qemu"}
    settings = {"monitor_speed": str(board.baud)}
    if board.project == "arduino":
        flags = ["-O2", *["-DMODEL_WEIGHTS_IN_RAM"] * weights_in_ram, board.platformio.get("build_src_flags", "")]
        settings |= {"framework": "arduino", "build_src_flags": " ".join(flags).strip()}
    return board.platformio | settings


def _arduino_library(project: dict[str, str], library: dict[str, str], properties: dict[str, str]) -> bytes:
    """Each program is an example. The IDE takes no flags, so its sources define them."""
    files = properties | {f"src/{name}": text for name, text in library.items()}
    sources = {path[4:]: text for path, text in project.items() if path.startswith("src/") and path[4:] not in library}
    shared = ("board.h", "link.h", "link.c", "main.cpp")
    live = (*shared, "live.c", "sensor.h", "sensor.cpp")
    for example, names, symbols in (
        ("SelfTest", (*shared, "self_test.c", "test_vector.h", "test_vector.c"), ()),
        ("Live", live, ("MODEL_LIVE",)),
        ("ADXL355", (*live, "adxl355.cpp"), ("MODEL_LIVE", "SENSOR_ADXL355")),
    ):
        if names[-1] in sources:
            start = "".join(f"#define {symbol}\n" for symbol in symbols)
            for name in names:
                path = f"{example}.ino" if name == "main.cpp" else name
                files[f"examples/{example}/{path}"] = start * (not name.endswith(".h")) + sources[name]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(f"{ARDUINO_LIBRARY}/{path}"), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()
