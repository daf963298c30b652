"""Counts the benchmark suite's models on three cores, beside the recorded counts of CMSIS-NN.

    python benchmarks/networks.py [--suite DIR] [--check | --record]

--check fails where a count is above the one in cycles.json, and --record rewrites that file.
"""

import argparse
import csv
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from tables import header, row

import modelzoo

RECORD = Path(__file__).with_name("cycles.json")
CORES = ("m4", "m3", "m0plus")


def count(model, core):
    return modelzoo.bench(model, [f"cortex-{core}"], toolchain="gcc")[f"cortex-{core}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suite", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "bench")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    with (arguments.suite / "peers.csv").open() as table:
        peers = sorted(csv.DictReader(table), key=lambda peer: CORES.index(peer["core"]))
    models = [arguments.suite / "models" / f"{peer['model']}.tflite" for peer in peers]
    with ProcessPoolExecutor() as pool:
        ours = list(pool.map(count, models, [peer["core"] for peer in peers]))

    header("Model", "Core", "Cycles", "CMSIS-NN", "Speed-up", "Flash B", "CMSIS-NN flash B", "RAM B")
    gains = {core: [] for core in CORES}
    for peer, costs in zip(peers, ours, strict=True):
        gain = int(peer["cycles"]) / costs["cycles"]
        gains[peer["core"]].append(gain)
        sizes = costs["flash_bytes"], int(peer["flash_bytes"]), costs["ram_bytes"]
        row(peer["model"], peer["core"], costs["cycles"], int(peer["cycles"]), f"{gain:.2f}", *sizes)
    print("\nGeometric means:", ", ".join(f"{core} {geometric_mean(gains[core]):.2f}" for core in CORES))

    counts = {f"{peer['model']} {peer['core']}": costs["cycles"] for peer, costs in zip(peers, ours, strict=True)}
    if arguments.record:
        RECORD.write_text(json.dumps({"compiler": ours[0]["compiler"], "cycles": counts}, indent=2) + "\n")
    if arguments.check:
        recorded = json.loads(RECORD.read_text())
        slower = [
            f"{name}: {recorded['cycles'][name]:,} to {now:,}"
            for name, now in counts.items()
            if now > recorded["cycles"][name]
        ]
        if slower:
            sys.exit(
                f"Slower with {ours[0]['compiler']} than recorded with {recorded['compiler']}:\n" + "\n".join(slower)
            )


if __name__ == "__main__":
    main()
