import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import unicorn

from codegen.golden import golden_files, golden_vectors
from codegen.library import detector_library
from codegen.render import write_files
from targets.board import find_board
from targets.cores import CORES, TargetError
from targets.emulator import Emulator
from targets.toolchain import cross_compiler
from tests.detectors import FAN, preset, random_detector, vibration
from tests.machines import SHARED, TUNED_CORES, load, needs_arm_gcc, needs_shared

ASSEMBLY = ".syntax unified\n.thumb\n.global f\n.type f, %function\nf: "


@needs_shared
@needs_arm_gcc
@pytest.mark.parametrize("core", TUNED_CORES)
@pytest.mark.parametrize("integer", [True, False])
def test_counts_equal_those_of_mcucount(core, integer, tmp_path):
    rng, spec = np.random.default_rng(0), preset(FAN, num_frame_concat=2)
    detector = random_detector(rng, spec, integer)
    files = detector_library(detector, CORES[core].isa)
    files |= golden_files(detector, golden_vectors(detector, {"any": vibration(rng, 512, 3)}))
    files["bench.c"] = '#include "test_vector.h"\nvoid bench_run(void) { golden_failures(); }\n'
    sources = [path for path in write_files(files, tmp_path) if path.suffix != ".h"]
    command = [sys.executable, SHARED / "tools" / "mcucount", "--core", core.removeprefix("cortex-"), *sources]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    compiler = cross_compiler(CORES[core], "gcc")
    elf = compiler.link([compiler.compile(source, tmp_path) for source in sources], ["bench_run"], tmp_path / "a.elf")
    emulator = Emulator(elf, CORES[core])
    cost = emulator.measure("bench_run")
    ours = (cost.instructions, cost.cycles, emulator.flash_bytes, emulator.static_ram_bytes + cost.stack_bytes)
    assert ours == tuple(theirs[key] for key in ("instructions", "cycles", "flash_bytes", "ram_bytes"))


@pytest.mark.parametrize(("core", "cycles"), [("cortex-m0plus", 31), ("cortex-m4", 40)])
def test_a_loop_costs_what_the_manual_says(core, cycles, tmp_path):
    # One move, ten subtractions, nine taken branches and one not taken, and the return without its refill.
    loop = ASSEMBLY + "movs r0, #10\n1: subs r0, #1\nbne 1b\nbx lr\n"
    cost = load({"f.S": loop}, tmp_path, core, ["f"]).measure("f")
    assert (cost.instructions, cost.cycles) == (22, cycles)


def test_a_call_finishes_while_other_emulators_start(tmp_path):
    total = ASSEMBLY + "movs r1, #0\n1: adds r1, #3\nsubs r0, #1\nbne 1b\nmovs r0, r1\nbx lr\n"
    emulator = load({"f.S": total}, tmp_path, "cortex-m0plus", ["f"])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(emulator.call, "f", 500_000_000)
        while not running.done():
            unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB).mem_map(0, 4096)
    assert running.result() == 1_500_000_000


@pytest.mark.parametrize("way", [Emulator.call, Emulator.measure])
def test_an_endless_loop_is_stopped(way, tmp_path, monkeypatch):
    monkeypatch.setattr("targets.emulator.PATIENCE_SECONDS", 0.2)
    emulator = load({"f.S": ASSEMBLY + "b f\n"}, tmp_path, "cortex-m0plus", ["f"])
    with pytest.raises(TargetError, match="f did not return on the emulated cortex-m0plus"):
        way(emulator, "f")


def test_the_m0plus_faults_on_an_unaligned_load_and_the_m4_does_not(tmp_path):
    files = {"f.c": "int f(const int *p);\nint f(const int *p) { return *p; }\n"}
    m4 = load(files, tmp_path, "cortex-m4", ["f"])
    assert m4.call("f", m4.place(bytes([0, 7, 0, 0, 0])) + 1) == 7
    m0 = load(files, tmp_path, "cortex-m0plus", ["f"])
    with pytest.raises(TargetError, match="faulted in f"):
        m0.call("f", m0.place(bytes(8)) + 1)


def test_boards_are_found_in_any_case():
    assert find_board("F28P55").core.name == "c28x"
    with pytest.raises(TargetError, match="Did you mean nucleo-f401re"):
        find_board("nucleo_f401")
