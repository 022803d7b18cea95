"""The plot of the values that training runs reported."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from foldwise.analysis.runs import curves_of
from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import ORANGE, Canvas
from foldwise.report.marks import STATUSES, dot, star

#: Most runs are pruned in their first steps, which a linear axis would squeeze together.
_LOG_FROM_STEPS = 20


def curves(snapshot: Snapshot, canvas: Canvas) -> None:
    lines: dict[str, list[np.ndarray]] = {}
    for number, _, curve in curves_of(snapshot.rows):
        line = np.column_stack([curve.steps, curve.values])
        kind = "winner" if number == snapshot.winner else snapshot.rows[number].status
        if len(line := line[np.isfinite(line[:, 1])]):
            lines.setdefault(kind, []).append(line)
    if not lines:
        raise ValueError("There are no curves to plot. Call trial.report(value) in the objective.")
    every = [line for own in lines.values() for line in own]
    ax, style, worst = canvas.panel(), dot(len(every)), _worst_shown(every, snapshot.sign)
    for line in every:
        line[:, 1] = snapshot.sign * np.maximum(snapshot.sign * line[:, 1], worst)
    for status, (colour, marker) in STATUSES.items():
        if own := lines.get(status):
            faint = {"alpha": style["alpha"] * 0.6, "rasterized": style["rasterized"]}
            ax.add_collection(LineCollection(own, colors=colour, lw=0.9, **faint))
            x, y = np.array([line[-1] for line in own]).T
            ax.scatter(
                x, y, c=colour, marker=marker, lw=float(marker == "x"), label=status, **style
            )
    for line in lines.get("winner", []):
        ax.plot(*line.T, color=ORANGE, lw=2, zorder=4)
    if "winner" in lines:
        star(ax, *lines["winner"][0][-1])
    if np.isfinite(worst):
        ax.axhline(snapshot.sign * worst, color="0.6", linestyle=":", lw=1, label="or worse")
    if max(line[-1, 0] for line in every) >= _LOG_FROM_STEPS:
        ax.set_xscale("log", base=4)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="step", ylabel="reported value")
    canvas.legend(ax)


def _worst_shown(lines: list[np.ndarray], sign: float) -> float:
    """A few runs that diverged would flatten the rest. Higher is better here."""
    lowest = np.array([(sign * line[:, 1]).min() for line in lines])
    best = max((sign * line[:, 1]).max() for line in lines)
    reach = best - np.quantile(lowest, 0.25, method="higher")
    return best - 1.5 * reach if reach > 0 and best - lowest.min() > 3 * reach else -np.inf
