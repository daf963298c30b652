"""Runs the examples from a cold cache, and prints their time, accuracy and cost as Markdown.

python benchmarks/runs.py [--ceiling-fan ARCHIVE] [--only NAME]
"""

import argparse
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import header, row

import modelzoo
from modelzoo.data.fan_simulator import write_fan_dataset
from modelzoo.report.listing import aligned_rows
from modelzoo.report.summary import commissioning_rows
from modelzoo.reporter import Reporter
from targets.toolchain import ARM_GCC

EXAMPLES = Path(__file__).parents[1] / "examples"
CORES = "common.target_device=[cortex-m4, cortex-m3, cortex-m0plus]"


def timed_run(config, folder, cache, *settings):
    """Returns the results, wall seconds, and CPU seconds of the command and all that it starts."""
    command = [sys.executable, "-m", "modelzoo", "run", EXAMPLES / config, "--output", folder]
    command += [word for setting in settings for word in ("--set", setting)]
    caches = {name: str(cache / name) for name in ("MODELZOO_CACHE", "ZIG_GLOBAL_CACHE_DIR", "MPLCONFIGDIR")}
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, time.perf_counter() - wall
    return modelzoo.load_run(folder).results, wall, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ceiling-fan", type=Path, help="a local copy of the ceiling-fan archive")
    parser.add_argument("--only", choices=["fan", "ceiling", "mixture", "ti"])
    arguments = parser.parse_args()
    local_copy = [f"dataset.input_data_path={arguments.ceiling_fan}"] if arguments.ceiling_fan else []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_fan_dataset(scratch / "files", Reporter(quiet=True))
        runs = {
            "fan": ("fan_blade/config.yaml", []),
            "ceiling": ("ceiling_fan/autoencoder.yaml", local_copy),
            "mixture": ("ceiling_fan/config.yaml", local_copy),
            "ti": ("fan_blade/config_ti_dataset.yaml", [f"dataset.input_data_path={scratch / 'files'}"]),
        }
        header(
            "Config", "Wall s", "CPU s", "Float ROC-AUC", "Deployed ROC-AUC", "Recall", "False alarms", "Golden vectors"
        )
        finished = {}
        for key, (config, settings) in runs.items():
            if arguments.only in (None, key):
                results, wall, cpu = timed_run(config, scratch / key, scratch / f"{key}-cache", *settings)
                before, after = results["metrics"]["float"], results["metrics"]["deployed"]
                aucs = (f"{metrics['roc_auc']:.4f}" for metrics in (before, after))
                rates = (f"{after[rate]:.1%}" for rate in ("recall", "false_positive_rate"))
                match = all(target["golden_match"] for target in results["targets"].values())
                row(config, f"{wall:.0f}", f"{cpu:.0f}", *aucs, *rates, "match" if match else "FAIL")
                finished[key] = results

        header("Config", "Rule", "False alarms", "Healthy s", "Faults caught", "Median delay s")
        for key, results in finished.items():
            if not results["alarms"]["healthy_seconds"]:
                continue  # it has no sampling rate
            alarms, rule = results["alarms"], "{votes} of {windows}".format(**results["watch"])
            caught = f"{alarms['faults_alarmed']} of {alarms['faults']}"
            delay = f"{alarms['median_delay_seconds'] or math.nan:.2f}"
            row(runs[key][0], rule, alarms["false_alarms"], round(alarms["healthy_seconds"]), caught, delay)
        if "mixture" in finished:
            print("\n" + aligned_rows(commissioning_rows(finished["mixture"])))

        if arguments.only in (None, "fan"):
            header(
                "Core",
                "Compiler",
                "Cycles per frame",
                "Watch per frame",
                "Cycles per inference",
                "Flash B",
                "RAM B",
                "Golden vectors",
            )
            for toolchain in ["gcc"] * bool(shutil.which(ARM_GCC)) + ["zig"]:
                settings = (CORES, f"compilation.toolchain={toolchain}")
                results, _, _ = timed_run(runs["fan"][0], scratch / toolchain, scratch / "fan-cache", *settings)
                for core, cost in results["targets"].items():
                    counts = (
                        cost["cycles"]["features"],
                        cost["cycles"]["watch"],
                        cost["cycles"]["network"],
                        cost["flash_bytes"],
                        cost["ram_bytes"],
                    )
                    row(core, cost["compiler"], *counts, "match" if cost["golden_match"] else "FAIL")


if __name__ == "__main__":
    main()
