"""What the C's reports say, in words: for each window, and for a whole recording."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.special import softmax

from codegen import diagnosis
from codegen.detector import Detector
from codegen.ir import Array
from codegen.watch import Status
from modelzoo.data.layout import ANOMALY, NORMAL
from modelzoo.records import Reading


class Verdict(StrEnum):
    """The first three are in the order of the C's."""

    NORMAL = "NORMAL"
    ANOMALY = "ANOMALY"
    UNKNOWN_ANOMALY = "UNKNOWN_ANOMALY"
    CLASSIFIED = "CLASSIFIED"  # by a classifier none of whose classes is known to be healthy
    SENSOR_FAULT = "SENSOR_FAULT"


FAULTY = (Verdict.ANOMALY, Verdict.UNKNOWN_ANOMALY)
FAULTY_PLACES, NO_CLASS = [[*Verdict].index(each) for each in FAULTY], -1


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    label: str  # the likeliest class, or a detector's Normal or Anomaly; empty for a recording's sensor fault
    index: int
    confidence: float | None  # the probability of that class
    score: float | None  # of the anomaly detector
    severity: str | None

    @property
    def figure(self) -> float:
        """For where one number must do."""
        return (self.confidence if self.score is None else self.score) or 0.0


def label_names(detector: Detector) -> tuple[str, ...]:
    return detector.classes or (NORMAL, ANOMALY)


def probabilities(reports: Array, detector: Detector) -> Array:
    return np.asarray(softmax(detector.logits(reports) / detector.rules.temperature, axis=-1))


def window_verdicts(reports: Array, detector: Detector) -> Array:
    """As places in `Verdict`."""
    if detector.scorer:
        verdicts = reports["verdict" if detector.diagnoses else "anomaly"]
    elif faulty := detector.watch.faulty_classes:
        verdicts = np.isin(reports["label"], faulty)
    else:
        verdicts = np.full(len(reports), [*Verdict].index(Verdict.CLASSIFIED))
    return np.where(reports["status"] >= Status.SENSOR_STUCK, [*Verdict].index(Verdict.SENSOR_FAULT), verdicts)


def window_columns(reports: Array, detector: Detector) -> dict[str, list[Any]]:
    """Each field of `Decision`, for each window."""
    verdicts, labels = window_verdicts(reports, detector), reports[detector.decisions[0]]
    columns = dict.fromkeys(("confidence", "score", "severity"), np.full(len(reports), None))
    if detector.scorer:
        columns["score"] = detector.errors(reports)
    if detector.diagnoses:
        severities = np.array([each.name for each in diagnosis.Severity], object)[reports["severity"]]
        columns["severity"] = np.where(reports["status"] < Status.SENSOR_STUCK, severities, columns["severity"])
        columns["confidence"] = reports["confidence"] / diagnosis.CERTAIN
    elif detector.classifier:
        columns["confidence"] = probabilities(reports, detector).max(axis=1)
    names = np.array(label_names(detector), object)[labels]
    columns |= {"verdict": np.array([*Verdict], object)[verdicts], "label": names, "index": labels}
    return {name: each.tolist() for name, each in columns.items()}


def window_decision(report: Array, detector: Detector) -> Decision:
    return Decision(**{name: each[0] for name, each in window_columns(report[None], detector).items()})


def reading(report: Array, row: int, detector: Detector, channels: list[str]) -> Reading:
    each, status = window_decision(report, detector), Status(int(report["status"]))
    at_fault = channels[report["channel"]] if status >= Status.SENSOR_STUCK else None
    return Reading(row, status.words, each.label, each.figure, at_fault, each.verdict, each.confidence, each.severity)


def decide(reports: Array, detector: Detector) -> tuple[Decision, Array]:
    """A recording's decision, and which of its windows agree with it. docs/runs.md gives the rules."""
    verdicts, sound = window_verdicts(reports, detector), reports["status"] < Status.SENSOR_STUCK
    if sound.mean() < 0.5:
        score = float(np.median(detector.errors(reports))) if detector.scorer else None
        return Decision(Verdict.SENSOR_FAULT, "", NO_CLASS, None, score, None), ~sound
    flagged, labels = np.isin(verdicts, FAULTY_PLACES), reports[detector.decisions[0]]
    alarmed = (flagged & (reports["status"] == Status.ALARM)).any()
    if not detector.scorer:
        faults, chances = detector.watch.faulty_classes, probabilities(reports, detector)
        means = chances[sound].mean(axis=0)
        if alarmed and means.argmax() not in faults:
            means = chances[flagged].mean(axis=0) * np.isin(np.arange(len(means)), faults)
        index = int(means.argmax())
        verdict = Verdict.ANOMALY if index in faults else Verdict.NORMAL if faults else Verdict.CLASSIFIED
        decision = Decision(verdict, detector.classes[index], index, float(means[index]), None, None)
        return decision, sound & (labels == index)

    mostly = flagged[sound].mean() > 0.5
    agreeing = sound & (flagged == (mostly or alarmed))
    if not detector.diagnoses:
        index = int(mostly or alarmed)
        score = float(np.median(detector.errors(reports[agreeing if alarmed and not mostly else sound])))
        return Decision([*Verdict][index], (NORMAL, ANOMALY)[index], index, None, score, None), agreeing

    agreeing &= verdicts == np.bincount(verdicts[agreeing]).argmax()
    alike = np.flatnonzero(agreeing & (labels == np.bincount(labels[agreeing]).argmax()))
    middle = alike[np.argsort(reports["score"][alike], kind="stable")[len(alike) // 2]]
    decision = window_decision(reports[middle], detector)
    if decision.verdict is Verdict.NORMAL and decision.index in (faults := detector.watch.faulty_classes):
        chances = probabilities(reports[middle], detector)  # a fault that is in doubt must not be named
        index = int(np.where(np.isin(np.arange(len(chances)), faults), -1, chances).argmax())
        decision = replace(decision, label=detector.classes[index], index=index, confidence=float(chances[index]))
    return decision, agreeing & ((labels == decision.index) | (decision.verdict is not Verdict.ANOMALY))
