"""Times each command and its Python function on three sizes of simulated data, with the command's peak memory.

python benchmarks/commands.py [--sizes tiny usual large] [--only run predict ...] [--keep FOLDER]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from tables import header, row

import modelzoo
from modelzoo.data.fan_simulator import write_fan_dataset
from modelzoo.reporter import Reporter

SIZES = {"tiny": (10, 2), "usual": (100, 30), "large": (1000, 300)}  # healthy files, and those of each of two faults
ROWS = 10_000
CONFIG = {
    "common": {"task_type": "generic_timeseries_anomalydetection", "target_device": "nucleo-f401re"},
    "dataset": {"input_data_path": "data", "split_factor": [0.6, 0.2], "validation_anomalies": 0.3},
    "data_processing_feature_extraction": {
        "feature_extraction_name": "Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1",
        "num_frame_concat": 4,
        "sampling_rate": 4000,
    },
    "training": {"model_name": "AD_4k", "training_epochs": 10, "optimizer": "adam"},
    "sweep": {"space": {"training.model_name": ["Mahalanobis", "GMM", "AD_Linear"]}},
}
PICO = {"common.target_device": "pico"}
MODEL, FAULT = "run/training/quantization/model.onnx", "data/classes/Anomaly/imbalance_001.csv"
# A title, the command, the same through Python, and whether it starts with an empty cache.
JOBS = [
    ("`--help`", "--help", None, False),
    ("`list models`", "list models", None, False),
    ("`list targets`", "list targets", None, False),
    ("`init --data`", "init out --data data", lambda: modelzoo.init("out", data="data", quiet=True), True),
    ("`audit`", "audit config.yaml", lambda: modelzoo.audit("config.yaml", quiet=True), True),
    ("`run`", "run config.yaml --output run", lambda: modelzoo.run("config.yaml", "run", quiet=True), True),
    (
        "`run`, for another target",
        "run config.yaml --output out --set common.target_device=pico",
        lambda: modelzoo.run("config.yaml", "out", PICO, quiet=True),
        False,
    ),
    ("`bench`", "bench run", lambda: modelzoo.bench("run"), False),
    ("`verify`", "verify run", lambda: modelzoo.verify("run"), False),
    (
        "`compile`",
        f"compile {MODEL} --target pico --output out",
        lambda: modelzoo.compile_model(MODEL, "pico", "out"),
        False,
    ),
    ("`predict`, every file", "predict run data --output out", lambda: modelzoo.predict("run", "data", "out"), False),
    (
        "`predict --explain`, one file",
        f"predict run {FAULT} --explain --output out",
        lambda: modelzoo.predict("run", FAULT, "out", explain=True),
        False,
    ),
    ("`fieldeval`, 20 clips", "fieldeval run --field field", lambda: modelzoo.field_eval("run", "field", True), False),
    ("`serve`, until it listens", "serve run --port 0", None, False),
    (
        "`crossval`, 2 folds",
        "crossval config.yaml --folds 2 --output out",
        lambda: modelzoo.cross_validate("config.yaml", 2, "out", quiet=True),
        True,
    ),
    (
        "`sweep`, 3 trials",
        "sweep config.yaml --output out",
        lambda: modelzoo.sweep("config.yaml", "out", quiet=True),
        True,
    ),
]


def write_project(size):
    healthy, faulty = SIZES[size]
    write_fan_dataset(Path("data"), Reporter(True), {"normal": healthy, "imbalance": faulty, "damage": faulty}, ROWS)
    # Kinds are seeded by their places, so these are other recordings.
    write_fan_dataset(Path("field"), Reporter(True), {"a": 0, "b": 0, "c": 0, "normal": 10, "imbalance": 10}, ROWS)
    Path("config.yaml").write_text(yaml.safe_dump(CONFIG))


def clear(command, cold):
    for folder in ("out", *["run"] * command.endswith("--output run"), *["cache"] * cold):
        shutil.rmtree(folder, ignore_errors=True)


def time_command(command):
    """Seconds, and the peak memory of its largest process in MB."""
    # Through a small process, because a child's peak starts from its parent's.
    probe = (
        "import os, subprocess, sys, time; start = time.perf_counter()\n"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)\n"
        "said = [line for line in child.stderr if not (line.startswith('Serving') and child.kill())]\n"
        "_, status, usage = os.wait4(child.pid, 0); assert status in (0, 9), said\n"
        "print(time.perf_counter() - start, usage.ru_maxrss / 1024)"
    )
    arguments = [sys.executable, "-c", probe, sys.executable, "-m", "modelzoo", *command.split()]
    return map(float, subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout.split())


def measure(command, function, cold, python):
    clear(command, cold)
    seconds, megabytes = time_command(command)
    cell = f"{seconds:.{2 if seconds < 1 else 1}f} s, {megabytes:,.0f} MB"
    if not (function and python):
        return cell
    clear(command, cold)
    start = time.perf_counter()
    function()
    return f"{cell} ({time.perf_counter() - start:.1f} s)"


def main(sizes, only, keep, no_python):
    with tempfile.TemporaryDirectory() as scratch:
        root = (keep or Path(scratch)).resolve()
        header("Command", *sizes)
        for title, command, function, cold in JOBS:
            if only and command.split()[0] not in only:
                continue
            cells = []
            for size in sizes:
                (root / size).mkdir(parents=True, exist_ok=True)
                os.chdir(root / size)
                os.environ["MODELZOO_CACHE"] = str(root / size / "cache")
                if not Path("config.yaml").exists():
                    write_project(size)
                cells.append(measure(command, function, cold, not no_python))
            row(title, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--keep", type=Path, help="Keep the data here, for the next time.")
    parser.add_argument("--no-python", action="store_true", help="Time the commands alone.")
    main(**vars(parser.parse_args()))
