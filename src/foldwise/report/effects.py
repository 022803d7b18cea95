"""Plots with a panel, or a bar, for each parameter."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import BLUE, Canvas, font, literal
from foldwise.report.marks import mark, mark_failures
from foldwise.report.scales import Scale, ScoreScale


def _panels(canvas: Canvas, names: list[str]) -> list[Axes]:
    if len(names) == 1:
        return [canvas.panel()]
    return canvas.panels(len(names), columns=2 if len(names) == 4 else 3 + (len(names) > 9))


def _legend(canvas: Canvas, axes: list[Axes]) -> None:
    canvas.legend(max(axes, key=lambda ax: len(ax.get_legend_handles_labels()[1])))


def parameters(snapshot: Snapshot, canvas: Canvas, names: list[str]) -> None:
    axes = _panels(canvas, names)
    for ax, name in zip(axes, names, strict=True):
        scale = Scale(snapshot, name)
        mark(ax, snapshot, snapshot.iteration, scale.positions())
        scale.label(ax, "y")
        last = snapshot.iteration.max(initial=1)
        ax.set(xlabel="iteration", xlim=(-0.04 * last, 1.04 * last))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    _legend(canvas, axes)


def marginals(snapshot: Snapshot, canvas: Canvas, names: list[str]) -> None:
    axes, scores = _panels(canvas, names), ScoreScale(snapshot)
    for ax, name in zip(axes, names, strict=True):
        scale = Scale(snapshot, name)
        if ax is not axes[0]:
            ax.sharey(axes[0])
        mark(ax, snapshot, scale.positions(), scores.place(snapshot.estimates))
        mark_failures(ax, snapshot, scale.positions())
        scale.label(ax, "x")
        scores.label(ax)
    _legend(canvas, axes)


def importance(snapshot: Snapshot, canvas: Canvas, names: list[str]) -> None:
    shares = snapshot.landscape.importance
    # A name that only tells the families apart has its share under theirs.
    varied = {d.name for d in snapshot.space.dimensions if d.parameter.size != 1}
    names = [name for name in names if name in varied] or names
    shares = shares[shares.index.isin(names) | ~shares.index.isin(snapshot.space.names)]
    ax, rows = canvas.panel((7.0, 1.2 + 0.3 * len(shares))), np.arange(len(shares))
    ax.bar_label(ax.barh(rows, shares, color=BLUE), fmt="{:.0%}", padding=3, fontsize="small")
    ax.set_yticks(
        rows, [literal(snapshot.names.short(name), 28) for name in shares.index], **font()
    )
    ax.set(xlabel="share of the variation", xlim=(0, 1.15 * shares.max() or 1))
    ax.set_title(snapshot.caution or "", fontsize="small", loc="right")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
