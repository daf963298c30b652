"""report.html"""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from modelzoo.data.layout import ANOMALY
from modelzoo.report import summary

WORST_RECORDINGS = 8


def write_report(path: Path, results: dict[str, Any], figures: dict[str, bytes]) -> None:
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
        pictures={name: b64encode(picture).decode() for name, picture in figures.items()},
        worst=sorted(filter(wrong_share, results.get("recordings", [])), key=wrong_share, reverse=True)[
            :WORST_RECORDINGS
        ],
    )
    path.write_text(text, "utf-8", "replace")
