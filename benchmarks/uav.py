"""Runs the UAV examples over split seeds and architectures, and prints their test figures as Markdown.

python benchmarks/uav.py [--data FOLDER] [--only examples|architectures]
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from tables import header, row

import modelzoo

EXAMPLES = Path(__file__).parents[1] / "examples" / "uav_propeller"
FEATURES = "data_processing_feature_extraction"
SEEDS = (1, 2, 3)
STUDY_FEATURES = {"frame_size": 400, "hop_size": 160, "num_frame_concat": 198, "frame_skip": 100}
TRAINING = {
    "MLP": {},
    "FAN": {},
    "CNN": {"training_epochs": 12},
    "KAN": {"training_epochs": 20},
    "RBFN": {"learning_rate": 0.01, "weight_decay": 0.001},
}
HELD_POSITIONS = {"1_broken": "0001", "2_broken": "0011"}


def run(config, *settings):
    with tempfile.TemporaryDirectory() as output:
        overrides = {key: value for each in settings for key, value in each.items()}
        results = modelzoo.run(EXAMPLES / config, output, overrides, quiet=True).results
    assert all(target["golden_match"] for target in results["targets"].values())
    return results


def examples(data):
    header("Config", "Metric", *(f"Split seed {seed}" for seed in SEEDS), "Mean", "Baseline's mean")
    plain = data | {"compilation.enable": False}
    for config, key in (("config.yaml", "accuracy"), ("anomaly.yaml", "roc_auc")):
        runs = [run(config, plain, {"dataset.split_seed": seed})["metrics"] for seed in SEEDS]
        ours, theirs = ([each[name][key] for each in runs] for name in ("deployed", "baseline"))
        row(config, key, *(f"{value:.4f}" for value in (*ours, mean(ours), mean(theirs))))
    held = {label: f"{label}/{position}/**/*.wav" for label, position in HELD_POSITIONS.items()}
    sets = run("config.yaml", plain, {"dataset.extra_sets": held})["extra_sets"]
    print("\nRecall on positions held out:", ", ".join(f"{label} {sets[label][label]:.1%}" for label in held))


def architectures(data):
    cores = ("cortex-m4", "cortex-m3", "cortex-m0plus")
    header(
        "Model",
        "Features",
        "Parameters",
        "MACs",
        "Float",
        "Deployed",
        "M4 cycles",
        "M3 cycles",
        "M0+ cycles",
        "M3 flash B",
        "M3 RAM B",
    )
    for preset, filters in (("MFCC", 40), ("MFE", 30)):
        features = STUDY_FEATURES | {"feature_extraction_name": preset, "mel_filters": filters}
        for name, changes in TRAINING.items():
            results = run(
                "config.yaml",
                data | {"common.target_device": cores, "training.model_name": name, "training.model_parameters": {}},
                {f"{FEATURES}.{key}": value for key, value in features.items()},
                {f"training.{key}": value for key, value in changes.items()},
            )
            model, targets = results["model"], results["targets"]
            accuracies = (f"{results['metrics'][form]['accuracy']:.2%}" for form in ("float", "deployed"))
            cycles = (targets[core]["cycles"]["network"] for core in cores)
            sizes = (targets["cortex-m3"][key] for key in ("flash_bytes", "ram_bytes"))
            row(name, preset, model["parameters"], model["macs"], *accuracies, *cycles, *sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a local copy of the dataset")
    parser.add_argument("--only", choices=["examples", "architectures"])
    arguments = parser.parse_args()
    for table in (examples, architectures):
        if arguments.only in (None, table.__name__):
            table({"dataset.input_data_path": arguments.data} if arguments.data else {})


if __name__ == "__main__":
    main()
