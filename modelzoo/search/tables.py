"""A study as sweep.csv, as a table of models by boards, and as Pareto plots."""

import csv
from pathlib import Path
from typing import Any

from modelzoo.config.loading import PRESET
from modelzoo.config.names import FEATURES
from modelzoo.report.plots import Plotter
from modelzoo.search.plan import Plan
from modelzoo.search.space import applied
from modelzoo.search.strategies import choose
from modelzoo.search.study import State, Trial
from modelzoo.spreadsheets import as_text

COSTS = ("flash_bytes", "ram_bytes", "latency_seconds", "microjoules", "cycles_per_second", "cycles_per_row")
PLOTS = {
    "latency": ("latency_seconds", 1000, "Latency, ms"),
    "flash": ("flash_bytes", 1e-3, "Flash, kB"),
    "energy": ("microjoules", 1, "Energy of a decision, µJ"),
}


def _names(plan: Plan, trial: Trial) -> tuple[str, str]:
    sections = applied(plan.base, trial.choice)
    return str(sections["training"].get("model_name")), str(sections.get(FEATURES, {}).get(PRESET, "custom"))


def trial_rows(plan: Plan, trials: list[Trial], winner: Trial | None) -> list[dict[str, Any]]:
    keys, boards = dict.fromkeys(key for each in trials for key in each.choice), plan.boards
    return [
        {"trial": each.number, "state": each.state.value, "chosen": each is winner}
        | dict(zip(("model", "features"), _names(plan, each), strict=True))
        | {"validation_score": each.result.get("score"), "parameters": each.result.get("parameters")}
        | {key: each.choice.get(key) for key in keys}
        | {
            f"{board.name}.{name}": each.result.get("costs", {}).get(board.name, {}).get(name)
            for board in boards
            for name in COSTS
        }
        | {"seconds": round(each.result.get("seconds", 0), 2), "note": each.result.get("note", "")}
        for each in trials
    ]


def board_rows(plan: Plan, trials: list[Trial]) -> list[list[str]]:
    """The trial that the sweep would choose of each model and front end, with its latency on each board."""
    families: dict[tuple[str, str], list[Trial]] = {}
    for each in trials:
        if "costs" in each.result:
            families.setdefault(_names(plan, each), []).append(each)

    def cell(figures: dict[str, Any]) -> str:
        latency = figures["latency_seconds"]
        return "does not fit" if figures["problem"] else f"{1000 * latency:.3g} ms" if latency else "fits"

    boards = [board.name for board in plan.boards]
    rows = [["Model", "Features", "Trial", "Validation", *boards]]
    for names, members in families.items():
        trial = choose(members, plan.settings.tolerance) or members[0]
        score = f"{trial.result['score']:.4f}" if trial.state is State.COMPLETE else trial.state.value
        rows.append([*names, str(trial.number), score, *(cell(trial.result["costs"][board]) for board in boards)])
    return rows


def write_outputs(folder: Path, plan: Plan, rows: list[dict[str, Any]], boards: list[list[str]], plot: Plotter) -> None:
    for name, table in (("sweep.csv", [list(rows[0]), *(row.values() for row in rows)]), ("boards.csv", boards)):
        with (folder / name).open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(
                [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in table
            )
    metric = "Validation balanced accuracy" if plan.first.classifies else "Validation ROC-AUC"
    for name, (key, factor, title) in PLOTS.items():
        for board in plan.boards:
            points = [
                (factor * row[f"{board.name}.{key}"], row["validation_score"], row["model"], row["chosen"])
                for row in rows
                if row["state"] == State.COMPLETE and row[f"{board.name}.{key}"]
            ]
            if points:
                (folder / f"pareto_{name}.png").write_bytes(plot.pareto(points, board.name, title, metric))
                break
