"""`modelzoo fieldeval`: the scores of runs' C on labelled clips that none of them has met."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve, roc_auc_score

from codegen.detector import Detector
from codegen.ir import Array
from modelzoo.config.schema import Dataset
from modelzoo.data.fingerprints import FILE, is_known
from modelzoo.data.layout import ANOMALY, dataset_files, find_entries
from modelzoo.data.manifests import Entry
from modelzoo.decisions import FAULTY, Decision, decide, label_names, probabilities
from modelzoo.deployed_run import DeployedRun, run_dataset
from modelzoo.errors import UserError, some_of
from modelzoo.records import RESULTS_FORMAT, Run
from modelzoo.reporter import Reporter

ENOUGH_CLIPS, UNEVEN, ENOUGH_TAKES = 300, 2, 3


def evaluate_field(runs: Sequence[Run], field: Path, reporter: Reporter) -> dict[str, Any]:
    if not field.is_dir():
        raise UserError(f"{field} is not a folder. `modelzoo record` makes one.")
    root, names = dataset_files(field)
    clips = find_entries(root, names, (), Dataset(input_data_path=str(field)), reporter, one_class_level=True)
    if len({clip.label.lower() for clip in clips}) < 2:
        raise UserError(f"{field} needs clips of at least two classes, in folders or in a labels.csv. Record some.")
    scored = [_evaluate(run, root, clips, reporter) for run in runs]
    return {"format": RESULTS_FORMAT, "field": str(field), "runs": scored}


def _protocol_notes(clips: list[Entry], labels: list[str]) -> list[str]:
    counts, takes, notes = Counter(labels), defaultdict(set), []
    for clip, label in zip(clips, labels, strict=True):
        takes[label].add(clip.group or clip.file)
    if few := [f"{label} has {count}" for label, count in counts.items() if count < ENOUGH_CLIPS]:
        notes.append(f"aim for {ENOUGH_CLIPS} clips of each class: {some_of(few)}.")
    if max(counts.values()) > UNEVEN * min(counts.values()):
        notes.append(f"one class has over {UNEVEN} times another's clips, which moves PR-AUC and F1.")
    if narrow := [label for label, each in takes.items() if len(each) < ENOUGH_TAKES]:
        notes.append(f"fewer than {ENOUGH_TAKES} takes cannot cover the conditions: {some_of(narrow)}.")
    return notes


def _true_classes(clips: list[Entry], run: Run, classes: tuple[str, ...]) -> Array:
    """By a class's name, by the run's `dataset.labels`, or by its number."""
    known = {str(at): at for at in range(len(classes))} | {name.lower(): at for at, name in enumerate(classes)}
    known |= {
        found.lower(): known[label.lower()]
        for found, label in run_dataset(run).labels.items()
        if label.lower() in known
    }
    if unknown := dict.fromkeys(clip.label for clip in clips if clip.label.lower() not in known):
        raise UserError(
            f"{run.folder} knows {some_of(classes, 12)}, but the field clips have the label {some_of(unknown)}."
        )
    return np.array([known[clip.label.lower()] for clip in clips])


def _evaluate(run: Run, root: Path, clips: list[Entry], reporter: Reporter) -> dict[str, Any]:
    deployed = DeployedRun(run)
    detector, classes = deployed.detector, label_names(deployed.detector)
    faulty = list(detector.watch.faulty_classes) if detector.classes else [1]
    if detector.diagnoses and ANOMALY.lower() not in map(str.lower, classes):  # for a fault that it was not taught
        faulty, classes = [*faulty, len(classes)], (*classes, ANOMALY)
    truth = _true_classes(clips, run, classes)
    scores, decided = _scores(deployed, root, clips, reporter)
    # Faulty against healthy where the run knows which is which. Else each class against the rest.
    positives = [faulty] if faulty else [[at] for at in np.unique(truth)]
    rows = []
    for each in positives:
        if len(np.unique(wanted := np.isin(truth, each))) < 2:
            raise UserError(f"the field clips must hold both healthy and faulty classes of {run.folder}.")
        if faulty:
            suspicion = scores[:, 0] if detector.scorer else scores[:, each].sum(axis=1)
            rows.append(_metrics(wanted, suspicion, np.array([one.verdict in FAULTY for one in decided])))
        else:
            rows.append(_metrics(wanted, scores[:, each[0]], np.array([one.index in each for one in decided])))
    labels = [classes[at] for at in truth]
    return {
        "run": str(run.folder),
        "model": run.results["model"]["name"],
        "positive": [classes[at] for at in faulty] or None,
        "clips": dict(Counter(labels)),
        "notes": _protocol_notes(clips, labels),
    } | {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def _scores(deployed: DeployedRun, root: Path, clips: list[Entry], reporter: Reporter) -> tuple[Array, list[Decision]]:
    run, detector = deployed.run, deployed.detector
    if not (path := run.folder / "dataset" / FILE).is_file():
        raise UserError(f"{run.folder} has no dataset/{FILE}, which tells its training data from new. Run it again.")
    fingerprints, scores, decided, known = np.load(path), [], [], []
    with reporter.progress("Scoring clips", len(clips)) as advance:
        for clip in clips:
            signal = deployed.read(root / clip.file, clip.file, clip.rows)
            reports = deployed.reports(signal.rows)
            decision, _ = decide(reports, detector)
            scores.append(_suspicion(reports, decision, detector))
            decided.append(decision)
            known += [clip.file] * is_known(signal.raw, fingerprints)
            advance(advance=1)
    if known:
        raise UserError(
            f"{len(known):,} field clips are in the training or validation data of {run.folder}, so they would flatter "
            f"it. Remove them: {some_of(known)}."
        )
    return np.array(scores), decided


def _suspicion(reports: Array, decision: Decision, detector: Detector) -> Array:
    """A classifier's probabilities, or one figure. A diagnosis's is how near either network comes to its limit."""
    if not detector.scorer:
        return np.asarray(probabilities(reports, detector).mean(axis=0))
    if not detector.diagnoses:
        return np.array([decision.figure])
    fault = probabilities(reports, detector)[:, detector.watch.faulty_classes].max(axis=1) / detector.rules.confidence
    return np.array([np.median(np.maximum(fault, detector.errors(reports) / detector.threshold))])


def _metrics(wanted: Array, scores: Array, flagged: Array) -> dict[str, float]:
    precision, recall, _ = precision_recall_curve(wanted, scores)
    return {
        "roc_auc": roc_auc_score(wanted, scores),
        "pr_auc": average_precision_score(wanted, scores),
        "f1": f1_score(wanted, flagged),
        "optimistic_f1": (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max(),
    }
