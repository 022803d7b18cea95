"""The chance that an annealer takes a worse step, by the size of the drop and the step."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from foldwise.report.canvas import Canvas


def draw_acceptance(canvas: Canvas, rates: np.ndarray, unit: str) -> Axes:
    """At step i, a drop of d in `unit` is taken with probability exp(-rates[i - 1] * d)."""
    usable = rates[(rates > 0) & np.isfinite(rates)]
    # The scale runs from drops that are taken late to those that are refused from the start.
    high = 10 / usable.min() if len(usable) else 100.0
    low = max(0.03 / usable.max(), high * 1e-7) if len(usable) else 0.1
    edges = np.geomspace(low, high, 121)
    with np.errstate(over="ignore"):
        chance = np.exp(-np.sqrt(edges[1:] * edges[:-1])[:, None] * rates)
    ax, steps = canvas.panel(), np.arange(len(rates) + 1) + 0.5
    mesh = ax.pcolormesh(steps, edges, chance, vmin=0, vmax=1, cmap="cividis", rasterized=True)
    ax.set(xlabel="step of the walk", ylabel=f"drop, {unit}", yscale="log", ylim=(low, high))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.figure.colorbar(mesh, ax=ax, label="probability of acceptance")
    return ax


def plot_acceptance(rates: np.ndarray, drop_unit: str, ax: Axes | None) -> Figure:
    """Return the same as a figure, for an annealer that has not run yet."""
    canvas = Canvas(ax)
    draw_acceptance(canvas, rates, drop_unit)
    return canvas.figure
