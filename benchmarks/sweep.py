"""Times the UAV sweep on one worker and on two, from cold caches, and sets its winner beside config.yaml.

python benchmarks/sweep.py --data FOLDER
"""

import argparse
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import yaml
from tables import header, row

import modelzoo

EXAMPLES = Path(__file__).parents[1] / "examples" / "uav_propeller"
BOARD = "stm32f103c"
SPACE = yaml.safe_load((EXAMPLES / "sweep.yaml").read_text())["sweep"]["space"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder or an archive")
    settings = {"dataset.input_data_path": parser.parse_args().data, "common.target_device": BOARD}
    with tempfile.TemporaryDirectory() as name:
        header("Workers", "Trials", "Trials a minute", "Whole command s")
        for seeds, workers in product(([1, 2], [42]), (1, 2)):
            os.environ["MODELZOO_CACHE"] = (folder := f"{name}/{len(seeds)}-{workers}") + "-cache"
            keys = settings | {"sweep.space": SPACE | {"training.seed": seeds}}
            started = time.perf_counter()
            sweep = modelzoo.sweep(EXAMPLES / "sweep.yaml", folder, keys, workers=workers, quiet=True)
            whole = time.perf_counter() - started
            with closing(sqlite3.connect(sweep.folder / "study.sqlite")) as study:
                (seconds,) = study.execute("SELECT seconds FROM study").fetchone()
            row(workers, len(sweep.trials), f"{60 * len(sweep.trials) / seconds:.1f}", round(whole))
        plain = modelzoo.run(EXAMPLES / "config.yaml", f"{name}/plain", settings, quiet=True)
        header("Model", "Test accuracy", "Cycles per second", "Flash B", "RAM B", "Fits")
        for title, run in (("config.yaml", plain), ("The sweep's winner", sweep.best)):
            accuracy, target = run.results["metrics"]["deployed"]["accuracy"], run.results["targets"][BOARD]
            sizes = target["cycles"]["per_second"], target["flash_bytes"], target["ram_bytes"]
            row(title, f"{accuracy:.2%}", *sizes, "yes" if target["fits"] else "no")


if __name__ == "__main__":
    main()
