"""The plot of a goal's metrics against each other: a front, or an objective and its limits."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import BLACK, GREEN, PURPLE, Canvas, font, literal
from foldwise.report.marks import mark
from foldwise.report.scales import worst_shown

#: Four metrics make six pairs.
_MOST_METRICS = 4


def pareto(snapshot: Snapshot, canvas: Canvas) -> None:
    goal = snapshot.goal
    means = goal.by_metric(np.where(np.isfinite(snapshot.outcomes), snapshot.outcomes, np.nan))
    if len(means) < 2:
        raise ValueError(
            "The pareto plot shows metrics against each other, and this search has one. Give "
            'metric a list, or set subject_to; or try plot("performance").'
        )
    pairs = list(itertools.combinations(list(means)[:_MOST_METRICS], 2))
    axes = canvas.panels(len(pairs)) if len(pairs) > 1 else [canvas.panel((6.4, 4.8))]
    baseline = snapshot.baseline_outcomes
    for ax, (y_name, x_name) in zip(axes, pairs, strict=True):
        x, y = (
            _on_axis(ax, side, snapshot, n, means[n]) for side, n in (("x", x_name), ("y", y_name))
        )
        mark(ax, snapshot, x, y)
        if goal.other_objectives:
            _front(ax, x[snapshot.front], y[snapshot.front], is_joined=len(means) == 2)
        if baseline is not None:
            own = goal.by_metric(baseline)
            style: dict[str, Any] = {"marker": "D", "ec": BLACK, "lw": 0.6, "zorder": 4}
            ax.scatter(own[x_name], own[y_name], c=PURPLE, label="untuned", **style)
    canvas.legend(max(axes, key=lambda ax: len(ax.get_legend_handles_labels()[1])))


def _front(ax: Axes, x: np.ndarray, y: np.ndarray, is_joined: bool) -> None:
    if is_joined:
        # The corners of these steps are dominated, so no line promises more than was found.
        ax.step(x, y, where="pre", color=GREEN, lw=1.2, zorder=2)
    ax.scatter(x, y, s=36, c=GREEN, ec=BLACK, lw=0.6, label="front", zorder=4)


def _on_axis(ax: Axes, side: str, snapshot: Snapshot, name: str, means: np.ndarray) -> np.ndarray:
    """Label an axis and draw its limits. Return the places of the rows along it."""
    goal, line = snapshot.goal, ax.axvline if side == "x" else ax.axhline
    title = literal(name, 24)
    if sign := goal.signs.get(name):
        title += " (higher is better)" if sign > 0 else " (lower is better)"
        scores = sign * means
        worst = min([worst_shown(scores), *scores[snapshot.front]])
        if (scores < worst).any():
            means = sign * np.maximum(scores, worst)
            line(sign * worst, color="0.6", linestyle=":", lw=1, label="or worse")
    getattr(ax, f"set_{side}label")(title, **font())
    bounds = [limit.bound for limit in goal.limits if limit.metric == name]
    for bound in bounds:
        line(bound, color=BLACK, linestyle="--", lw=1, label="limit")
    # Sizes and times span orders of magnitude.
    shown = np.append(means[np.isfinite(means)], bounds)
    if len(shown) and shown.min() > 0 and shown.max() > max(30 * shown.min(), 4 * np.median(shown)):
        ax.set(**{f"{side}scale": "log"})
    return means
