"""The projects' build files, under the real PlatformIO and CMake."""

import ctypes
import json
import os
import re
import shutil
import socket
import zipfile

import numpy as np
import pytest
from platformio.dependencies import get_core_dependencies
from platformio.project.config import ProjectConfig

import modelzoo
from targets.board import boards
from targets.toolchain import ARM_GCC, build_shared_library, run_tool
from tests.machines import needs

STAND_IN_TOOL = """#!/bin/sh
echo "$(basename "$0") $*" >>"$(dirname "$0")/log"
[ "$1" = r ] && touch "$2"
for word; do
    case "$word" in --output_file=*) touch "${word#*=}" ;; *.out) touch "$word" ;; esac
done
"""


@pytest.fixture(autouse=True)
def offline_platformio(tmp_path, monkeypatch):
    """With SCons from pip in place of its download, and a proxy that refuses every connection."""
    package = tmp_path / "platformio" / "packages" / "tool-scons"
    package.mkdir(parents=True)
    facts = {"name": "tool-scons", "version": get_core_dependencies()["tool-scons"].lstrip("~")}
    (package / "scons.py").write_text("import sys\nsys.path.pop(0)\nimport SCons.Script\nSCons.Script.main()\n")
    (package / "package.json").write_text(json.dumps(facts))
    owner = {"type": "tool", "spec": {"owner": "platformio", "name": "tool-scons"}}
    (package / ".piopm").write_text(json.dumps(facts | owner))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "https_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(
                    spelling, "" if name == "no_proxy" else f"http://127.0.0.1:{closed.getsockname()[1]}"
                )
        monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(tmp_path / "platformio"))
        yield


@pytest.fixture
def ti_tools(tmp_path, monkeypatch):
    """Stand-ins, which log their arguments."""
    if os.name == "nt":
        pytest.skip("needs a POSIX shell")
    (folder := tmp_path / "ti tools" / "bin").mkdir(parents=True)
    for name in ("cl2000", "ar2000", "DSLite"):
        (folder / name).write_text(STAND_IN_TOOL)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return lambda: (folder / "log").read_text().splitlines()


def test_platformio_parses_every_project(every_board):
    for name, target in every_board.results["targets"].items():
        config = ProjectConfig(str(every_board.folder / "firmware" / name / "platformio.ini"))
        assert config.validate(silent=True) and not config.warnings and config.default_envs() == [name]
        assert target["golden_match"] and target["fits"]
        for environment in (f"env:{each}" for each in config.envs()):
            assert config.get(environment, "board") == boards()[name].platformio.get("board", "qemu")
            assert re.search(r"@\d+\.\d+\.\d+$|#[0-9a-f]{40}$|^\./platform$", config.get(environment, "platform"))
            if boards()[name].project == "arduino":
                assert config.get(environment, "build_src_flags")[0].startswith("-O2")
                assert bool(config.get(environment, "build_unflags")) == (name in ("nano33ble", "portenta-h7"))


@needs(ARM_GCC, "qemu-system-arm")
@pytest.mark.slow
def test_platformio_builds_and_runs_the_bare_projects(own_run, capsys):
    for core in ("cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33"):
        modelzoo.flash(own_run.folder, core)
        assert re.search(f"(?s){core}, run .*vector 7: match.*PASS", capsys.readouterr().err)
    (binary,) = modelzoo.build(own_run.folder, ["MSPM0G3507"], quiet=True)["cortex-m0plus"]
    assert binary == own_run.folder / "firmware/cortex-m0plus/binaries/self-test/firmware.elf" and binary.is_file()
    header = own_run.folder / "firmware/cortex-m3/src/model.h"
    header.write_text(re.sub(r"SCORE_THRESHOLD \d+", "SCORE_THRESHOLD 1", header.read_text()))
    with pytest.raises(modelzoo.UserError, match="PlatformIO failed"):
        modelzoo.flash(own_run.folder, "cortex-m3", quiet=True)


@pytest.mark.parametrize(("target", "package"), [("esp32", "espressif32"), ("pico", "platform-raspberrypi")])
def test_a_platform_that_cannot_be_downloaded_is_named(own_run, target, package):
    with pytest.raises(modelzoo.UserError, match=f"needs to download .*{package}.*cannot reach"):
        modelzoo.build(own_run.folder, [target], quiet=True)


def test_a_wrong_target_or_program_is_named(every_board):
    for arguments, message in (
        ((), "Choose one with --target"),
        (("host",), "has PlatformIO projects for esp32"),
        (("f28p55", "adxl355"), "has no adxl355 program"),
    ):
        with pytest.raises(modelzoo.UserError, match=message):
            modelzoo.flash(every_board.folder, *arguments)


def test_the_f28p55_project_drives_the_tools_of_ti(own_run, ti_tools):
    modelzoo.flash(own_run.folder, "f28p55", "live", quiet=True)
    *compiles, link, upload = ti_tools()
    assert len(compiles) == 7 and all("--abi=eabi" in line and "-DMODEL_LIVE" in line for line in compiles)
    assert re.search(r" -z .*f28p55x\.cmd -lrts2800_fpu32_eabi\.lib", link)
    assert re.fullmatch(r"DSLite flash --config=.*launchxl\.ccxml --flash --verify --run .*firmware\.out", upload)
    assert (own_run.folder / "firmware/f28p55/binaries/live/firmware.out").is_file()


@needs("gcc")
def test_the_f28p55_start_up_is_valid_c(every_board):
    options = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", "-Wno-int-to-pointer-cast")
    intrinsics = ("-D__eallow()=", "-D__edis()=")
    run_tool(["gcc", *options, *intrinsics, "-fsyntax-only", every_board.folder / "firmware/f28p55/src/main.c"])


@pytest.mark.skipif(bool(shutil.which("cl2000")), reason="needs a computer without cl2000")
def test_without_cl2000_there_is_a_message_and_no_archive(own_run):
    assert not (own_run.folder / "compilation/artifacts/mod.a").exists()
    with pytest.raises(modelzoo.UserError, match="cl2000 is not on the PATH"):
        modelzoo.build(own_run.folder, ["f28p55"], quiet=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"training.quantization": 2},
        {"training.model_name": "GMM", "training.quantization": 0},
        {"training.model_name": "CLS_1k_NPU", "common.task_type": "motor_fault"},
        {"training.model_name": "AD_Linear", "data_processing_feature_extraction.stacking": "1D"},
    ],
    ids=range(4),
)
@pytest.mark.sampled
def test_the_interface_of_ti_gives_our_scores(small_config, settings, ti_tools, tmp_path):
    run = modelzoo.run(small_config, tmp_path / "run", settings | {"common.target_device": "F28003"}, quiet=True)
    artifacts, (vectors,) = run.folder / "compilation" / "artifacts", run.folder.glob("training/*/golden_vectors")
    assert (artifacts / "mod.a").exists() and re.search(r"model\.obj .*tvmgen_default\.obj", ti_tools()[-1])
    library = ctypes.CDLL(str(build_shared_library([*artifacts.glob("*.c"), vectors / "test_vector.c"], tmp_path)))
    size = int(re.search(r"FE_NN_OUT_SIZE (\d+)", (vectors / "user_input_config.h").read_text())[1])
    frame, features, golden = (
        np.array((ctypes.c_float * count).in_dll(library, name))
        for name, count in (("raw_input_test", 3 * 256), ("model_test_input", 192), ("golden_output", size))
    )
    output = np.zeros(size, "f4")
    pointers = (ctypes.byref(ctypes.c_void_p(each.ctypes.data)) for each in (features, output))
    assert library.tvmgen_default_run(*pointers) == 0
    np.testing.assert_allclose(output, golden, atol=1e-3)
    score = output if run.results["data"]["classes"] else np.square(features - output).mean()
    assert score == pytest.approx(run.results["golden_vectors"][0]["score"], rel=0.03, abs=0.03)
    bands = np.abs(np.fft.rfft(frame.reshape(3, 256)))[:, 1:].reshape(3, 16, 8).mean(axis=2)
    np.testing.assert_allclose(features.reshape(3, 4, 16)[:, -1], 20 * np.log10(bands), atol=1e-3)


@needs("cmake", "make", ARM_GCC, "gcc")
@pytest.mark.parametrize("target", ["esp32", "nucleo-f401re"])
def test_the_folder_is_a_cmake_library(every_board, target, tmp_path):
    project = shutil.copytree(every_board.folder / "firmware" / target, tmp_path / "detector")
    (tmp_path / "main.c").write_text('#include "test_vector.h"\nint main(void) { return golden_failures(); }\n')
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(mine C)\nadd_subdirectory(detector)\n"
        "add_executable(mine main.c detector/src/test_vector.c)\ntarget_link_libraries(mine model)\n"
    )
    options = []
    if (core := boards()[target].core).is_arm:
        options = [f"-DCMAKE_{language}_FLAGS={' '.join(core.gcc_flags)}" for language in ("C", "ASM")]
        options += [f"-DCMAKE_C_COMPILER={ARM_GCC}", "-DCMAKE_SYSTEM_NAME=Generic"]
        options += ["-DCMAKE_EXE_LINKER_FLAGS=--specs=nosys.specs"]
    run_tool(["cmake", "-S", tmp_path, "-B", tmp_path / "build", *options])
    run_tool(["cmake", "--build", tmp_path / "build"])
    if not core.is_arm:
        run_tool([tmp_path / "build" / "mine"])

    (tmp_path / "idf.cmake").write_text(
        'set(ESP_PLATFORM 1)\nmacro(idf_component_register)\nmessage(STATUS "${ARGV}")\nendmacro()\n'
        f'macro(target_compile_options)\nendmacro()\ninclude("{project.as_posix()}/CMakeLists.txt")\n'
    )
    assert re.search("SRCS;src/model.c;.*INCLUDE_DIRS;src", run_tool(["cmake", "-P", tmp_path / "idf.cmake"]))


@needs(ARM_GCC)
@pytest.mark.parametrize(
    ("example", "symbol"), [("SelfTest", "golden_check"), ("Live", "on_report"), ("ADXL355", "wired")]
)
def test_each_example_of_the_arduino_library_links(every_board, example, symbol, tmp_path):
    emulated = pytest.importorskip("tests.boards.emulated")
    with zipfile.ZipFile(every_board.folder / "firmware/nucleo-f401re/arduino_library.zip") as archive:
        archive.extractall(tmp_path)
    library = tmp_path / "ModelZooDetector"
    assert "name=ModelZooDetector" in (library / "library.properties").read_text()
    shutil.copytree(library / "examples" / example, library / "src", dirs_exist_ok=True)
    (library / "src" / f"{example}.ino").rename(library / "src" / "sketch.cpp")
    shutil.copy(every_board.folder / "firmware/nucleo-f401re/platformio.ini", library)
    assert (
        symbol.encode() in emulated.link_firmware(library, boards()["nucleo-f401re"], tmp_path / "built").read_bytes()
    )
