"""The C for cores that we cannot emulate whole: under QEMU's lx106, with a 16-bit int, and with a wide char."""

import re
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from codegen.detector import build_detector
from codegen.diagnosis import Rules
from codegen.golden import golden_files, golden_vectors
from codegen.importers.onnx import import_onnx
from codegen.library import detector_library
from codegen.project import project_files
from codegen.render import write_files
from codegen.watch import Status
from feature_extraction.frames import extract
from modelzoo.hosting import hosted
from modelzoo.models.families import size_model
from modelzoo.models.graph import Entry, network_of
from modelzoo.models.onnx_writer import export_network
from modelzoo.standardisation import fit_standardisation, over_window
from modelzoo.training.networks import build_network, to_graph
from modelzoo.training.stages import calibrated
from targets.board import boards
from targets.protocol import Frame, Kind, decode, encode
from targets.toolchain import run_tool
from tests.detectors import FAN, plain_watch, preset, vibration
from tests.machines import needs

HERE = Path(__file__).parent / "cores"
AUDIO = {"frame_size": 48, "hop_size": 32, "mel_filters": 6, "sampling_rate": 4000}
CASES = {
    "AD_1k": (preset(FAN, frame_size=32, feature_size_per_frame=5, num_frame_concat=2), {}),
    "AD_2D_51k": (preset("PCEN_64x126", **AUDIO, num_frame_concat=5, frame_skip=2), {}),
    "FAN": (
        preset("MFCC", **AUDIO, feature_size_per_frame=5, num_frame_concat=5, frame_skip=5),
        {"units": 9, "second_units": 8},
    ),
    "MLP+AD_1k": (preset(FAN, frame_size=32, feature_size_per_frame=5, num_frame_concat=2), {}),
    "RBFN": (preset("Envelope", frame_size=64, feature_size_per_frame=7), {"units": 11}),
    "CLS_1k_NPU": (preset("Generic_128Input_RAW_128Feature_1Frame", frame_size=45, feature_size_per_frame=45), {}),
    "CNN_2D": (
        preset("PCEN_64x126", **AUDIO, num_frame_concat=5, frame_skip=2),
        {"second_filters": 5, "third_filters": 7},
    ),
}
SMALL = [name for name in CASES if name != "AD_2D_51k"]  # an AVR's constants share its 16 KB of RAM


@cache
def untrained(name):
    (spec, sizes), rng = CASES[name], np.random.default_rng(0)
    torch.manual_seed(0)
    scaling = fit_standardisation(extract(spec, vibration(rng, spec.rows_for(40), spec.channels, 0)), spec)
    entry = Entry(over_window(scaling.mean, spec), over_window(scaling.deviation, spec), scaling.limit)
    networks, windows = {}, torch.randn(16, *spec.window_shape)
    for model in (size_model(each, sizes, spec, classes=3) for each in name.split("+")):
        graph = calibrated(to_graph(build_network(model), model), windows.numpy(), entry, model.scoring)
        networks[model.scoring] = import_onnx(network_of(export_network(graph, entry, model.scoring))[0])
    watch = replace(plain_watch(spec), faulty_classes=[0, 1, 2])
    detector = build_detector(spec, np.ones(spec.channels), scaling, networks, watch, name)
    classes, rules = ("a", "b", "c") * bool(detector.classifier), Rules(0.3, 0.4, 2, 5)
    return replace(detector, classes=classes, run_hash="89abcdef", threshold=0.3, rules=rules)


def sources(name, target, folder):
    """The target's own, with the harness in place of its main program."""
    detector, board, rng = untrained(name), boards()[target], np.random.default_rng(1)
    shape = detector.spec.rows_for(1), detector.spec.channels
    signals = {"real": vibration(rng, *shape, 0), "loud": rng.integers(-(2**27), 2**27, shape, np.int32)}
    golden = golden_files(detector, golden_vectors(detector, signals, hosted), board.core.isa)
    board = replace(board, name="any")
    project = project_files(board, detector, detector_library(detector, board.core.isa), golden, False)
    steps = [
        np.diff(rows, axis=0, prepend=0).ravel().tolist() for rows in np.split(signals["real"], range(16, shape[0], 16))
    ]
    frames = [
        (Kind.HELLO, []),
        (Kind.GOLDEN, [1]),
        *((Kind.SAMPLES, [16 * at, *each]) for at, each in enumerate(steps)),
    ]
    requests = b"".join(encode(Frame(0x89ABCDEF, -at, *frame)) for at, frame in enumerate(frames, 1))
    project["src/requests.h"] = f"static const uint_least8_t requests[] = {{{', '.join(map(str, requests))}}};\n"
    project["src/harness.c"] = (HERE / "harness.c").read_text()
    return [path for path in write_files(project, folder) if path.suffix == ".c" and path.stem != "main"]


def output(command, stream="stdout"):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.returncode
    return bytes.fromhex(
        "".join(re.findall(r"^(?:[0-9a-f]{2})+", re.sub(r"\x1b\[\d*m", "", getattr(done, stream)), re.M))
    )


def on_host(files, folder, *flags):
    checks = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover")
    run_tool(["gcc", *checks, *flags, *files, HERE / "host.c", "-o", folder / "program"])
    return output([folder / "program"])


def check(name, sent, folder):
    """The vectors and the streamed window are the interpreter's. The watch is held to this computer's."""
    detector, frames = untrained(name), decode(sent)[0]
    assert sent.count(b": match\r\n") == 2 and b"golden vectors: PASS" in sent
    signal = vibration(np.random.default_rng(1), detector.spec.rows_for(1), detector.spec.channels, 0)
    streamed = [frame for frame in frames if frame.kind == Kind.SAMPLES][-1]
    expected = detector.interpret(signal)[1]
    scores = np.concatenate([expected[each].ravel() for each in detector.measures])
    assert streamed.values[2 + len(detector.decisions) :] == scores.tolist()
    assert [frame for frame in frames if frame.kind == Kind.REPORT][-1].values[0] == Status.SENSOR_STUCK
    assert sent == on_host(sources(name, "esp32", folder / "host"), folder)


def on_xtensa(files, folder):
    """QEMU allows narrow loads from flash, so each is given a check of its address. Flash has bit 30 set."""
    compiler = ("xtensa-lx106-elf-gcc", "-O2", "-ffreestanding", "-mtext-section-literals", "-mlongcalls")
    assembly = [folder / f"{path.stem}.s" for path in files]
    for path, target in zip(files, assembly, strict=True):
        text = run_tool([*compiler, "-S", path, "-o", "-"])
        guard = r"\tbbci \1, 30, 1f\n\tcall0 narrow_load_from_flash\n1:\n\g<0>"
        target.write_text(re.sub(r"\tl(?:8ui|16ui|16si)\t\w+, (\w+)", guard, text))
    flash = ". = 0x40100000; .text : { *(.text*) *(.irom.text.*) }"
    ram = ". = 0x3FFE8000; .data : { *(.rodata*) *(.data*) *(.bss*) *(COMMON) }"
    (folder / "memory.ld").write_text(f"SECTIONS {{ {flash} {ram} }}")
    layout = ["-nostdlib", "-T", folder / "memory.ld", "-Wl,-e,start", "-lgcc", "-o", folder / "firmware.elf"]
    run_tool([*compiler, HERE / "xtensa.c", *assembly, *layout])
    machine = ("qemu-system-xtensa", "-M", "sim", "-cpu", "lx106", "-display", "none", "-semihosting")
    return output([*machine, "-device", f"loader,file={folder / 'firmware.elf'},cpu-num=0"])


@needs("gcc", "xtensa-lx106-elf-gcc", "qemu-system-xtensa")
@pytest.mark.parametrize(
    ("name", "target"), [*((name, "esp8266") for name in CASES), ("AD_1k", "esp32"), ("FAN", "esp32")]
)
@pytest.mark.sampled
def test_xtensa_passes_with_no_narrow_load_from_flash(name, target, tmp_path):
    check(name, on_xtensa(sources(name, target, tmp_path), tmp_path), tmp_path)
    symbols = run_tool(["xtensa-lx106-elf-nm", tmp_path / "firmware.elf"])
    large = re.findall(r"^(\w)\w+ . (?:golden_samples\d|model_scorer\w+_weights)$", symbols, re.M)
    assert set(large) == {"4" if target == "esp8266" else "3"}


@needs("xtensa-lx106-elf-gcc", "qemu-system-xtensa")
def test_a_narrow_load_from_flash_would_be_caught(tmp_path):
    files, library = sources("AD_1k", "esp8266", tmp_path), tmp_path / "src" / "model.c"
    library.write_text(library.read_text().replace("word0 = w[0]", "word0 = *(const volatile uint8_t *)w"))
    with pytest.raises(AssertionError, match=r"^9\b"):
        on_xtensa(files, tmp_path)


@needs("gcc", "avr-gcc", "simavr")
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.sampled
def test_the_c28x_code_passes_with_a_16_bit_int(name, tmp_path):
    command = ("avr-gcc", "-mmcu=atmega1284p", "-std=c99", "-O2", "-Wall", "-Werror")
    run_tool([*command, *sources(name, "f28p55", tmp_path), HERE / "avr.c", "-o", tmp_path / "firmware.elf"])
    check(
        name, output(["simavr", "-m", "atmega1284p", "-f", "16000000", tmp_path / "firmware.elf"], "stderr"), tmp_path
    )


@needs("gcc")
@pytest.mark.parametrize("name", CASES)
@pytest.mark.sampled
def test_the_c28x_code_passes_with_wide_bytes_and_even_rows(name, tmp_path):
    files = sources(name, "f28p55", tmp_path)
    wide = "#include <stddef.h>\n#include <stdint.h>\n#define int_least8_t int16_t\n#define uint_least8_t uint16_t\n"
    (tmp_path / "wide.h").write_text(wide + "#pragma GCC poison int8_t uint8_t\n")
    for path in (tmp_path / "src" / "model.c", tmp_path / "src" / "test_vector.c"):
        text = path.read_text().replace("__attribute__((aligned(2)))", "__attribute__((aligned(4)))")  # in our bytes
        text = text.replace("_nassert((long)(pointer) % 2 == 0)", "if ((long)(pointer) % 4) __builtin_trap()")
        path.write_text("#pragma GCC poison char\n#define __TMS320C28XX__\n" + text)
    check(name, on_host(files, tmp_path, "-include", tmp_path / "wide.h"), tmp_path)
