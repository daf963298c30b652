"""Counts every zoo model and front end on three cores, at sizes that no kernel was tuned for. Weights are random.

python benchmarks/zoo.py [--layers] [NAME...]     --layers prints the layers that are slow beside their neighbours
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tables import header, row

from codegen.golden import golden_vectors
from codegen.watch import Watch
from feature_extraction.frames import extract
from feature_extraction.spec import FeatureSpec
from modelzoo.catalogue import feature_presets, model_definitions
from modelzoo.models.families import size_model
from modelzoo.models.graph import Entry
from modelzoo.models.mixture import Mixture, fit_gaussians
from modelzoo.models.onnx_writer import export_network
from modelzoo.records import Run
from modelzoo.run_detector import assemble_detector
from modelzoo.standardisation import fit_standardisation, over_window
from modelzoo.subjects import RunSubject
from modelzoo.training.networks import build_network, to_graph
from modelzoo.training.stages import calibrated
from targets.board import find_board
from targets.machine import Builder

CORES = ("cortex-m4", "cortex-m3", "cortex-m0plus")
BINS, RAW = "Generic_256Input_FFTBIN_16Feature_8Frame", "Generic_128Input_RAW_128Feature_1Frame"
SOUND = {"frame_size": 300, "hop_size": 170, "mel_filters": 29, "num_frame_concat": 19, "frame_skip": 19}
FRONT_ENDS = {
    "Bins, 2 x 512": (BINS, {"variables": 2, "frame_size": 512, "feature_size_per_frame": 21, "num_frame_concat": 5}),
    "Bins, 2 x 200": (BINS, {"variables": 2, "frame_size": 200, "feature_size_per_frame": 20, "num_frame_concat": 5}),
    "Spectrum, 2,048": ("Generic_256Input_FFT_128Feature_1Frame", {"frame_size": 2048}),
    "Hann window and bins, 1,024": ("FFT1024Input_64Feature_4Frame_Half_Bandwidth", {}),
    "Raw, 3 x 150": (RAW, {"variables": 3, "frame_size": 150}),
    "Vibration, 2 x 512": ("Vibration", {"variables": 2, "frame_size": 512, "feature_size_per_frame": 21}),
    "Envelope, 1,024": ("Envelope", {"frame_size": 1024, "feature_size_per_frame": 43}),
    "MFE, 300": ("MFE", SOUND),
    "MFCC, 300": ("MFCC", SOUND | {"feature_size_per_frame": 13}),
    "Log-mel, 300": ("LogMel_64x126", SOUND),
    "PCEN, 300": ("PCEN_64x126", SOUND),
}
SIZES = {"units": 27, "second_units": 19, "components": 3, "filters": 10, "second_filters": 22, "last_filters": 44}
CLASSES, NOTABLE_SHARE = 5, 0.03


def subject(front_end, name):
    preset, changes = FRONT_ENDS[front_end]
    spec, rng = FeatureSpec(**feature_presets()[preset] | changes), np.random.default_rng(0)
    signal = rng.normal(0, 3000, (spec.rows_for(30), spec.channels)).astype(np.int32)
    scaling = fit_standardisation(extract(spec, signal), spec)
    entry = Entry(over_window(scaling.mean, spec), over_window(scaling.deviation, spec), scaling.limit)
    known = model_definitions()[name].get("parameters", {})
    model = size_model(name, {key: each for key, each in SIZES.items() if key in known}, spec, CLASSES)
    torch.manual_seed(0)
    if isinstance(model, Mixture):
        exported = model.export(
            fit_gaussians(rng.normal(size=(600, model.features)), model.components, 1e-3), entry, True
        )
    else:
        network, windows = build_network(model).train(), torch.randn(32, *spec.window_shape)
        for _ in range(30):
            network(windows)  # settles the batch statistics, so that no filter is dead
        graph = calibrated(to_graph(network, model), windows.numpy(), entry, model.scoring)
        exported = export_network(graph, entry, model.scoring)
    limits, states = ([each] * spec.channels for each in (10, 100, 6)), [[0.0] * scaling.mean.size]
    watch = Watch(3, 5, 1, max(32, spec.rows_per_step // 2), *limits, [], 20, 8, states)
    classes = tuple("abcde") * ("classifier" in model_definitions()[name])
    detector = assemble_detector([exported], spec, np.ones(spec.channels), scaling, watch, classes, name)
    vectors = golden_vectors(detector := replace(detector, threshold=1), {"noise": signal[: spec.rows_for(1)]})
    return RunSubject(Run(Path(), {"targets": {}}), detector, vectors)


def counted(front_end, name):
    chosen, results = subject(front_end, name), []
    for board in map(find_board, CORES):
        with tempfile.TemporaryDirectory() as scratch:
            (result,) = chosen.bench([board], True, Builder(board.core), Path(scratch))
        network = [
            each for each in result["layers"] if "_scorer_" in each["function"] or "_classifier_" in each["function"]
        ]
        results.append((result["cycles"], network, [each for each in result["layers"] if each not in network]))
    return results


def slow_layers(layers):
    """Those that take over twice the others' cycles per MAC, or multiply nothing, and are worth a look."""
    total, macs = (sum(each[key] for each in layers) for key in ("cycles", "macs"))
    for each in layers:
        others = sum(other["cycles"] for other in layers if other["macs"] and other is not each) / max(
            macs - each["macs"], 1
        )
        if each["cycles"] > NOTABLE_SHARE * total and (
            not each["macs"] or each["cycles"] / each["macs"] > 2 * others > 0
        ):
            rate = each["cycles"] / (each["macs"] or np.prod(each["shape"]))
            unit = "MAC" if each["macs"] else "value"
            cycles = f"{each['cycles']:,} ({each['cycles'] / total:.0%})"
            yield f"{each['function'][6:]} {each['shape']}: {cycles}, {rate:.1f} a {unit}"


def main(names, layers):
    def show(groups):
        for core, each in zip(CORES, groups * layers, strict=False):
            print(*(f"    {core} {line}\n" for line in slow_layers(each)), sep="", end="")

    header("Front end, and its frame", *(f"{core} cycles" for core in CORES))
    for front_end in (each for each in FRONT_ENDS if not names or each.split(",")[0] in names):
        results = counted(front_end, "MLP")
        row(front_end, *(whole - sum(each["cycles"] for each in network) for whole, network, _ in results))
        show([rest for *_, rest in results])
    header("Model", "Front end", "MACs", *(f"{core} chain (per MAC)" for core in CORES))
    for name, definition in model_definitions().items():
        if name != "Custom" and (not names or name in names):
            front_end = "Log-mel, 300" if "picture" in str(definition) else "Bins, 2 x 512"
            results = counted(front_end, name)
            macs = sum(each["macs"] for each in results[0][1])
            cells = (
                f"{whole:,} ({sum(each['cycles'] for each in network) / macs:.1f})" for whole, network, _ in results
            )
            row(name, front_end, macs, *cells)
            show([network for _, network, _ in results])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--layers", action="store_true")
    main(**vars(parser.parse_args()))
