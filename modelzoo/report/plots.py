"""The report's pictures, as PNG."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import auc, roc_curve

from codegen.ir import Array

HEALTHY, FAULTY, NEUTRAL = "#2166ac", "#d6604d", "#555555"
SIZE, DPI = (5.4, 3.5), 150
MOST_NAMED = 16  # classes in a picture
SPLIT_MARKS = {"train": ("o", "Training"), "val": ("^", "Validation"), "test": ("x", "Test")}
DISTURBANCES = {"snr_db": "Signal to noise, dB", "gain_db": "Gain, dB", "clock_error_percent": "Clock error, %"}


def _literal(name: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return name[:20].replace("$", r"\$")


class Plotter:
    def __init__(self, simulated: bool) -> None:
        self._note = " (simulated data)" if simulated else ""

    def _axes(self, title: str, x: str, y: str) -> Axes:
        axes = Figure(SIZE, DPI, layout="constrained").add_subplot(xlabel=x, ylabel=y)
        axes.set_title(title + self._note, loc="left", fontsize=10, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        return axes

    @staticmethod
    def _png(axes: Axes, beside: bool = False) -> bytes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(frameon=False, fontsize=8, loc=(1.01, 0) if beside else "best")
        picture = BytesIO()
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(picture, format="png")
        return picture.getvalue()

    def histogram(self, scores: Array, anomalous: Array, threshold: float, logarithmic: bool) -> bytes:
        axes = self._axes("Test scores" + ", log scales" * logarithmic, "Score (mean squared error)", "Windows")
        highest = max(scores.max(), threshold, 1e-6) * 1.02
        bins = np.linspace(0, highest, 81)
        if logarithmic:
            bins = np.geomspace(max(min(scores.min(), threshold), highest * 1e-5) / 1.02, highest, 81)
            axes.set(xscale="log", yscale="log")
            axes.xaxis.set_major_formatter("{x:g}")
        for name, chosen, colour in (("Normal", ~anomalous, HEALTHY), ("Anomaly", anomalous, FAULTY)):
            counts = np.histogram(scores[chosen].clip(bins[0]), bins)[0]
            axes.stairs(counts, bins, fill=True, alpha=0.6, color=colour, label=name)
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label=f"Threshold {threshold}")
        return self._png(axes)

    def roc(self, scores: dict[str, Array], anomalous: Array, metrics: dict[str, dict[str, float]]) -> bytes:
        axes = self._axes("ROC curve", "False-alarm rate", "Recall")
        for name, line, colour in (("deployed", "-", FAULTY), ("float", ":", NEUTRAL), ("baseline", "--", HEALTHY)):
            false_alarms, recall, _ = roc_curve(anomalous, scores[name])
            label = f"{name.title()}, AUC {metrics[name]['roc_auc']:.4f}"
            axes.plot(false_alarms, recall, line, color=colour, label=label)
        axes.plot(
            metrics["deployed"]["false_positive_rate"], metrics["deployed"]["recall"], "ko", label="Deployed threshold"
        )
        return self._png(axes)

    def class_rocs(self, curves: list[tuple[Array, ...]], classes: Sequence[str], unit: str) -> bytes:
        axes = self._axes(f"Each class against the rest, per {unit}", "False-alarm rate", "Recall")
        for (false_alarms, recall, _), name in zip(curves, map(_literal, classes), strict=True):
            label = f" {name}, AUC {auc(false_alarms, recall):.4f}"  # the space keeps a name that starts with _
            axes.plot(false_alarms, recall, label=label if len(classes) <= MOST_NAMED else None)
        return self._png(axes)

    def confusion(self, matrix: Sequence[Sequence[float]], classes: Sequence[str], unit: str) -> bytes:
        axes, counts = self._axes(f"Decisions of the generated C, per {unit}", "Decided", "Truth"), np.array(matrix)
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        if len(classes) <= MOST_NAMED:
            size = min(10, 60 / len(classes))
            for (row, column), share in np.ndenumerate(shares):
                text = f"{counts[row, column]:,}" + f"\n{share:.1%}" * (len(classes) < 6)
                axes.text(column, row, text, ha="center", va="center", size=size, c="white" if share > 0.5 else "black")
            names = list(map(_literal, classes))
            axes.set_xticks(range(len(classes)), names, size=size, rotation=90 * (len(classes) > 4))
            axes.set_yticks(range(len(classes)), names, size=size)
        return self._png(axes)

    def split(self, points: Array, labels: Array, splits: Array) -> bytes:
        axes = self._axes("Each recording's mean spectrum", "First component, dB", "Second component, dB")
        names, size = np.unique(labels), 30 if len(points) < 500 else 8
        for at, name in enumerate(names):
            for split, (marker, _) in SPLIT_MARKS.items():
                chosen = points[(labels == name) & (splits == split)].T
                axes.scatter(
                    chosen[0],
                    chosen[1],
                    s=size,
                    c=f"C{at}",
                    marker=marker,
                    alpha=0.9 if split == "test" else 0.4,
                    linewidths=1,
                )
            axes.plot([], "s", color=f"C{at}", label=f" {_literal(name)}" if len(names) <= 10 else None)
        for marker, title in SPLIT_MARKS.values():
            axes.plot([], marker, color=NEUTRAL, label=title)
        return self._png(axes, beside=True)

    def robustness(self, results: dict[str, Any]) -> bytes:
        figure = Figure((2 * SIZE[0], 0.8 * SIZE[1]), DPI, layout="constrained")
        panels = figure.subplots(1, len(DISTURBANCES), sharey=True)
        for axes, (name, title) in zip(panels, DISTURBANCES.items(), strict=True):
            points = sorted([*results["curves"][name], *[[0, results["undisturbed"]]] * (name != "snr_db")])
            axes.plot(*np.transpose(points), "o-", color=FAULTY)
            axes.axhline(results["undisturbed"], color=NEUTRAL, linestyle=":", label="Undisturbed")
            axes.set(xlabel=title, ylim=(0, 1.03))
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_title(f"Balanced accuracy{self._note}", loc="left", fontsize=10, fontweight="bold")
        return self._png(panels[0])

    def pareto(self, points: Sequence[tuple[float, float, str, bool]], board: str, cost: str, metric: str) -> bytes:
        """A point is a trial's cost, score and model, and whether it was chosen."""
        axes = self._axes(f"Trials on {board}, modelled", cost, metric)
        costs, scores = np.array(sorted(each[:2] for each in points)).T
        axes.step(costs, np.maximum.accumulate(scores), where="post", color=NEUTRAL, linewidth=1, label="Pareto front")
        for name in dict.fromkeys(each[2] for each in points):
            axes.plot(*np.transpose([each[:2] for each in points if each[2] == name]), "o", alpha=0.8, label=name)
        for x, y, *_ in (each for each in points if each[3]):
            axes.plot(x, y, "o", markersize=13, fillstyle="none", color="black", label="Chosen")
        if costs[-1] > 20 * costs[0]:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        return self._png(axes, beside=True)

    def losses(self, stages: dict[str, dict[str, Any]]) -> bytes:
        axes, start = self._axes("Training", "Epoch", "Loss"), 0
        for index, history in enumerate(stages.values()):
            epochs = start + np.arange(len(history["val_loss"]))
            for key, name, colour in (("train_loss", "Training", NEUTRAL), ("val_loss", "Validation", HEALTHY)):
                axes.plot(epochs, history[key], color=colour, linewidth=1.2, label=None if index else name)
            best = history["best_epoch"]
            axes.plot(epochs[best], history["val_loss"][best], "o", color=FAULTY, label=None if index else "Kept")
            if index:
                axes.axvline(start, color="black", linestyle=":", linewidth=1, label="int8 from here")
            start = epochs[-1]
        return self._png(axes)
