"""An explanation as pixels, and as a figure with axes."""

from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from codegen.ir import Array
from modelzoo.explaining.explanation import Explanation, Span

HEAT_COLOURS, GREYS = "inferno", (0.05, 0.62)
MEL_TICKS = np.outer(10.0 ** np.arange(-4, 7), [1, 2, 5]).ravel()
LEAST_TICK_GAP = 0.1  # of the axis


def overlay(explanation: Explanation) -> Array:
    """RGB rows, from the highest frequency down: a grey spectrogram under the heat."""
    levels, heat = explanation.levels.T[::-1], explanation.heat.T[::-1]
    low, high = np.quantile(levels, [0.02, 0.999])
    grey, cover = np.interp(levels, [low, max(high, low + 1e-6)], GREYS)[..., None], np.sqrt(heat)[..., None]
    colours = colormaps[HEAT_COLOURS](0.3 + 0.7 * heat)[..., :3]
    return np.asarray(255 * (grey * (1 - cover) + colours * cover), np.uint8)


def frequency_places(explanation: Explanation, frequencies: Array | Span) -> Array:
    """From 0 at the bottom to 1 at the top. Each band has the same height."""
    edges = explanation.band_edges
    return np.interp(frequencies, edges, np.linspace(0, 1, len(edges)))


def frequency_ticks(explanation: Explanation) -> list[tuple[float, str]]:
    edges, ticks = explanation.band_edges, list[tuple[float, str]]()
    widths = np.diff(edges)
    values = MEL_TICKS if widths[-1] > 2.5 * widths[0] else MaxNLocator(5).tick_values(edges[0], edges[-1])
    values = np.array([each for each in values if edges[0] <= each <= edges[-1]])
    for place, value in zip(frequency_places(explanation, values), values, strict=True):
        if not ticks or place - ticks[-1][0] >= LEAST_TICK_GAP:
            ticks.append((float(place), f"{value:,g}"))
    return ticks


def figure_png(explanation: Explanation, title: str) -> bytes:
    figure = Figure((9, 4.2), 130, layout="constrained")
    axes = figure.add_subplot(xlabel=explanation.time_title, ylabel=explanation.frequency_title)
    axes.imshow(overlay(explanation), extent=(*explanation.extent, 0, 1), aspect="auto", interpolation="nearest")
    axes.set_yticks(*zip(*frequency_ticks(explanation) or [(0, "")], strict=True))
    if explanation.frequencies and explanation.times:
        (start, end), (low, high) = explanation.times, frequency_places(explanation, explanation.frequencies)
        axes.add_patch(Rectangle((start, low), end - start, high - low, fill=False, color="#4dd8ff", linewidth=1.2))
    axes.set_title(f"{title}\n{explanation.method}, on {explanation.channel}", loc="left", size=10, parse_math=False)
    colours = colormaps[HEAT_COLOURS]
    bar = figure.colorbar(ScalarMappable(cmap=colours), ax=axes, label="Weight in the decision", pad=0.02)
    bar.ax.set_ylim(0.3, 1)
    bar.set_ticks([0.3, 1], labels=["low", "high"])
    figure.savefig(picture := BytesIO(), format="png")
    return picture.getvalue()
