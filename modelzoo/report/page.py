"""report.html, and TI's post-training analysis files."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from modelzoo.data.layout import ANOMALY
from modelzoo.evaluation.deployed import Evaluation
from modelzoo.evaluation.metrics import threshold_table, write_table
from modelzoo.evaluation.threshold import Threshold
from modelzoo.report import summary
from modelzoo.report.plots import Plotter

WORST_RECORDINGS = 8


def write_analysis(
    folder: Path, results: dict[str, Any], threshold: Threshold, evaluation: Evaluation | None
) -> dict[str, bytes]:
    """Adds the threshold table to `results`, and returns the pictures by name."""
    folder.mkdir()
    plot, figures = Plotter(results["data"]["simulated"]), {}
    if evaluation:
        scores, anomalous = evaluation.scores["deployed"], evaluation.anomalous
        results["threshold_table"] = threshold_table(scores, anomalous, threshold)
        write_table(results["threshold_table"], folder / "threshold_performance.csv")
        figures = {
            "reconstruction_error_log_scale": plot.histogram(scores, anomalous, threshold.value, logarithmic=True),
            "reconstruction_error": plot.histogram(scores, anomalous, threshold.value, logarithmic=False),
            "confusion_matrix": plot.confusion(evaluation.metrics["deployed"]),
            "roc_curve": plot.roc(evaluation.scores, anomalous, evaluation.metrics),
        }
    if "val_loss" in results["training"]["base"]:  # Gaussians are fitted without epochs
        figures["training_loss"] = plot.losses(results["training"])
    for name, picture in figures.items():
        (folder / f"{name}.png").write_bytes(picture)
    return figures


def write_report(path: Path, results: dict[str, Any], figures: dict[str, bytes]) -> None:
    def wrong_share(recording: dict[str, Any]) -> float:
        return float(abs((recording["label"] == ANOMALY) - recording["flagged"] / recording["windows"]))

    loader = jinja2.PackageLoader("modelzoo.report", "")
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "report.html.j2"
    )
    text = page.render(
        results=results,
        summary=summary,
        pictures={name: b64encode(picture).decode() for name, picture in figures.items()},
        worst=sorted(filter(wrong_share, results.get("recordings", [])), key=wrong_share, reverse=True)[
            :WORST_RECORDINGS
        ],
    )
    path.write_text(text, "utf-8", "replace")
