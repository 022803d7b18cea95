"""Plots with a panel or a bar for each parameter, or for each pair of metrics."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import BLACK, BLUE, GREEN, PURPLE, Canvas, font, literal, mark
from foldwise.report.scales import Scale, ScoreScale, worst_shown

#: Four metrics make six pairs.
_MOST_METRICS = 4


def _panels(canvas: Canvas, names: list[str]) -> list[Axes]:
    if len(names) == 1:
        return [canvas.panel()]
    return canvas.panels(len(names), columns=2 if len(names) == 4 else 3 + (len(names) > 9))


def parameters(snapshot: Snapshot, canvas: Canvas, names: list[str]) -> None:
    axes = _panels(canvas, names)
    for ax, name in zip(axes, names, strict=True):
        scale = Scale(snapshot, name)
        mark(ax, snapshot, snapshot.number, scale.positions())
        scale.label(ax, "y")
        last = snapshot.number.max(initial=1)
        ax.set(xlabel="candidate", xlim=(-0.04 * last, 1.04 * last))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    canvas.legend(*axes)


def marginals(snapshot: Snapshot, canvas: Canvas, names: list[str]) -> None:
    axes, scores = _panels(canvas, names), ScoreScale(snapshot)
    for ax, name in zip(axes, names, strict=True):
        scale = Scale(snapshot, name)
        if ax is not axes[0]:
            ax.sharey(axes[0])
        mark(ax, snapshot, scale.positions(), scores.place(snapshot.estimates))
        scores.mark_failures(ax, scale.positions())
        scale.label(ax, "x")
        scores.label(ax)
    canvas.legend(*axes)


def importance(snapshot: Snapshot, canvas: Canvas, names: list[str]) -> None:
    shares = snapshot.landscape.importance
    # A param that only differs between families is counted in the importance of the family.
    varied = {d.name for d in snapshot.space.dimensions if d.parameter.size != 1}
    names = [name for name in names if name in varied] or names
    shares = shares[shares.index.isin(names) | ~shares.index.isin(snapshot.space.names)]
    ax, rows = canvas.panel((7.0, 1.2 + 0.3 * len(shares))), np.arange(len(shares))
    ax.bar_label(ax.barh(rows, shares, color=BLUE), fmt="{:.0%}", padding=3, fontsize="small")
    labels = [literal(snapshot.names.short(name), 28) for name in shares.index]
    ax.set_yticks(rows, labels, **font())
    ax.set(xlabel="share of the variation", xlim=(0, 1.15 * shares.max() or 1))
    ax.set_title(snapshot.caution or "", fontsize="small", loc="right")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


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
        x = _on_axis(ax, "x", snapshot, x_name, means[x_name])
        y = _on_axis(ax, "y", snapshot, y_name, means[y_name])
        mark(ax, snapshot, x, y)
        if goal.other_objectives:
            front = x[snapshot.front], y[snapshot.front]
            if len(means) == 2:
                # The line's corners are dominated, so it promises no more than was found.
                ax.step(*front, where="pre", color=GREEN, lw=1.2, zorder=2)
            ax.scatter(*front, s=36, c=GREEN, ec=BLACK, lw=0.6, label="front", zorder=4)
        if baseline is not None:
            own = goal.by_metric(baseline)
            style: dict[str, Any] = {"marker": "D", "ec": BLACK, "lw": 0.6, "zorder": 4}
            ax.scatter(own[x_name], own[y_name], c=PURPLE, label="untuned", **style)
    canvas.legend(*axes)


def _on_axis(ax: Axes, side: str, snapshot: Snapshot, name: str, means: np.ndarray) -> np.ndarray:
    """Label an axis, draw the goal's limits on it, and return the rows' coordinates along it."""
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
