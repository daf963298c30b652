"""report.html"""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from modelzoo.data.layout import ANOMALY
from modelzoo.report import diagnosis, evidence, summary

WORST_RECORDINGS = 8
SPLIT_PICTURE = "split.png"


def _pictures(folder: Path, results: dict[str, Any]) -> dict[str, str]:
    stage = folder / "training" / list(results.get("training", [""]))[-1]
    paths = [
        *(stage / "post_training_analysis" / f"{name}.png" for name in results["figures"]),
        folder / "dataset" / SPLIT_PICTURE,
    ]
    return {path.stem: b64encode(path.read_bytes()).decode() for path in paths if path.is_file()}


def write_report(folder: Path, results: dict[str, Any]) -> None:
    def wrong_share(recording: dict[str, Any]) -> float:
        if "right" in recording:
            return float(1 - recording["right"] / recording["windows"])
        return float(abs((recording["label"] == ANOMALY) - recording["flagged"] / recording["windows"]))

    loader = jinja2.PackageLoader("modelzoo.report", "")
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "report.html.j2"
    )
    text = page.render(
        results=results,
        summary=summary,
        evidence=evidence,
        diagnosis=diagnosis,
        pictures=_pictures(folder, results),
        worst=sorted(filter(wrong_share, results.get("recordings", [])), key=wrong_share, reverse=True)[
            :WORST_RECORDINGS
        ],
    )
    (folder / "report.html").write_text(text, "utf-8", "replace")
