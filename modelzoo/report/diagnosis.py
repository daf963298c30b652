"""The sentences and table rows of a diagnosis's test."""

from typing import Any


def verdict_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Verdicts per test window", "Windows", "Normal", "Its own fault", "Another fault", "Unknown anomaly"]]
    faults = [results["data"]["classes"][at] for at in results["watch"]["faulty_classes"]]
    for name, each in results["diagnosis"]["verdicts"].items():
        own = f"{each['own_fault']:.1%}" if name in faults else "-"
        shares = f"{each['normal']:.1%}", own, f"{each['other_fault']:.1%}", f"{each['unknown']:.1%}"
        rows.append([name, f"{each['windows']:,}", *shares])
    return rows


def left_out_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Left out of training", "Windows", "Unknown anomaly", "A known fault", "Normal", "Mostly taken for"]]
    for name, each in results["diagnosis"]["left_out"].items():
        shares = (f"{each[key]:.1%}" for key in ("unknown", "other_fault", "normal"))
        rows.append([name, f"{each['windows']:,}", *shares, each["taken_for"] or "-"])
    return rows


def diagnosis_sentences(results: dict[str, Any]) -> list[str]:
    figures = results["diagnosis"]
    rules, calibration, tested = figures["rules"], figures["calibration"], figures["detector"]["metrics"]
    sentences = [
        f"A fault is named from a confidence of {rules['confidence']:.2%}. Its severity is medium above "
        f"{rules['medium']:g} times the threshold, and high above {rules['high']:g}."
    ]
    if calibration:
        sentences += [
            f"On test windows, confidence is {100 * calibration['error']:.1f} points from accuracy on average "
            f"({100 * calibration['error_before']:.1f} before calibration).",
            f"The detector alone, {results['detector_model']['name']}, flags {tested['deployed']['recall']:.1%} of "
            f"faulty windows and {tested['deployed']['false_positive_rate']:.1%} of healthy ones "
            f"(ROC-AUC {tested['deployed']['roc_auc']:.3f}).",
        ]
    return sentences


def diagnosis_verdict(results: dict[str, Any]) -> str:
    classes, faulty = list(results["diagnosis"]["verdicts"].values()), results["watch"]["faulty_classes"]

    def share(key: str, faults: bool) -> float:
        members = [each for at, each in enumerate(classes) if (at in faulty) == faults]
        return float(sum(each[key] * each["windows"] for each in members) / sum(each["windows"] for each in members))

    return (
        f"In the test split, the generated C names the right fault in {share('own_fault', True):.1%} of faulty windows "
        f"and misses {share('normal', True):.1%}. It calls {share('normal', False):.1%} of healthy ones normal."
    )
