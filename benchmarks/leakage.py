"""Prints the leaky and the honest score of each method, on the CWRU bearings and the BLDC motors.

python benchmarks/leakage.py --cwru FOLDER --bldc FOLDER
"""

import argparse
import tempfile
from pathlib import Path

import yaml
from tables import header, row

import modelzoo

EXAMPLES = Path(__file__).parent.parent / "examples"
FEATURES = "data_processing_feature_extraction"
SPECTROGRAM = {"frame_size": 512, "hop_size": 256, "mel_filters": 48, "num_frame_concat": 24, "frame_skip": 8}
CNN = {"model_name": "CNN_2D", "model_parameters": {}}
LOG_MEL = {"feature_extraction_name": "LogMel_64x126", **SPECTROGRAM}
METHODS = {
    "Spectrum, MLP": ({"feature_extraction_name": "Vibration", "frame_size": 1024, "feature_size_per_frame": 64}, {}),
    "Envelope, MLP": (yaml.safe_load((EXAMPLES / "bearing_cwru" / "fault_size.yaml").read_text())[FEATURES], {}),
    "MFE, MLP": ({"feature_extraction_name": "MFE", "frame_skip": 25}, {}),
    "Log-mel, CNN": (LOG_MEL, CNN),
    "PCEN, CNN": ({"feature_extraction_name": "PCEN_64x126", **SPECTROGRAM}, CNN),
    "Log-mel, CNN, MixStyle": (LOG_MEL, CNN | {"mixstyle_probability": 0.5}),
}


def score_row(example, data, features, training, scratch):
    config = yaml.safe_load((EXAMPLES / example).read_text())
    sensor = {"variables": 1, "sampling_rate": 16000} | config[FEATURES]
    config[FEATURES] = features | {key: sensor[key] for key in ("variables", "sampling_rate")}
    if sensor["variables"] != 1:  # in g, and not in a converter's counts
        config[FEATURES]["scale"] = 1
    config["training"] |= training
    config["dataset"]["input_data_path"] = str(data.resolve())
    (path := scratch / "config.yaml").write_text(yaml.safe_dump(config))
    patterns = config["dataset"]["path_pattern"]
    leak = {
        "dataset.path_pattern": [
            each.replace("{group}", "*") for each in ([patterns] if isinstance(patterns, str) else patterns)
        ],
        "dataset.split_type": "within_files",
        "dataset.split_factor": [0.6, 0.2],
        "dataset.test_groups": [],
        "compilation.enable": False,
    }
    leaky = modelzoo.run(path, scratch / "leaky", leak, quiet=True).results["metrics"]["deployed"]
    honest = modelzoo.cross_validate(path, output=scratch / "honest", quiet=True)
    folds = sorted((fold["test_groups"], fold["metrics"]["balanced_accuracy"]) for fold in honest["folds"])
    each = ", ".join(f"{'+'.join(groups)}: {score:.1%}" for groups, score in folds)
    return f"{leaky['balanced_accuracy']:.1%}", f"{honest['mean']['balanced_accuracy']:.1%}", each


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cwru", type=Path, required=True, help="a folder or an archive")
    parser.add_argument("--bldc", type=Path, required=True, help="a folder or an archive")
    arguments = parser.parse_args()
    for example, data in (("bearing_cwru/fault_size.yaml", arguments.cwru), ("bldc_motor/config.yaml", arguments.bldc)):
        header(example, "Leaky", "Honest", "By held-out group")
        for name, (features, training) in METHODS.items():
            with tempfile.TemporaryDirectory() as scratch:
                row(name, *score_row(example, data, features, training, Path(scratch)))


if __name__ == "__main__":
    main()
