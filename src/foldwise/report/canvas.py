"""The figure or axes that a plot goes on, and the colours, markers and fonts of all plots."""

import functools
import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from foldwise.analysis.snapshot import Snapshot

# Colour-blind readers can tell Okabe and Ito's colours apart. Marker shapes differ as well.
BLUE, SKY, GREEN, ORANGE = "#0072B2", "#56B4E9", "#009E73", "#E69F00"
RED, PURPLE, GREY, BLACK = "#D55E00", "#CC79A7", "#8A8A8A", "#000000"
PALETTE = [BLUE, ORANGE, GREEN, PURPLE, RED, BLACK]

#: matplotlib's own font has no Chinese, Japanese, Korean or Indic letters.
_WIDER_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")
STATUSES = {
    "dropped": (SKY, "v"),
    "pending": (GREY, "s"),
    "infeasible": (GREY, "X"),
    "complete": (BLUE, "o"),
    "failed": (RED, "x"),
}
DECISIONS = {
    "discarded": (GREY, "v"),
    "initial": (BLACK, "s"),
    "accepted": (SKY, "D"),
    "better": (BLUE, "o"),
    "restart": (PURPLE, "P"),
    "new best": (GREEN, "^"),
}


@functools.cache
def _installed() -> list[str]:
    return [name for name in _WIDER_FONTS if name in font_manager.get_font_names()]


def font() -> dict[str, Any]:
    """Return the font keywords for text that holds the user's names or values."""
    return {"family": [*matplotlib.rcParams["font.family"], *_installed()], "usetex": False}


def literal(text: str, width: int = 34) -> str:
    """Return the user's text on one short line, escaped so that it is not read as mathtext."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(text) > width:
        # The middle is cut, because the names of a pipeline's parameters differ at their ends.
        text = f"{text[: width // 3]}…{text[width // 3 - width + 1 :]}"
    return text.replace("$", r"\$")


class _Figure(Figure):
    def _repr_html_(self) -> None:
        """Close the figure, or a notebook would show it both as a value and as an open figure."""
        from matplotlib import pyplot

        if "inline" in matplotlib.get_backend():
            pyplot.close(self)


class Canvas:
    """Where a plot goes: the user's axes, a given figure, or else a new pyplot figure."""

    def __init__(self, ax: Axes | None = None, figure: Figure | None = None) -> None:
        if not isinstance(ax, Axes | None):
            raise ValueError(f"ax must be one matplotlib Axes; got {ax!r}.")
        self._ax, self._sized = ax, figure is not None
        self._figure = ax.figure.figure if ax else figure

    @property
    def figure(self) -> Figure:
        if self._figure is None:
            from matplotlib import pyplot

            self._figure = pyplot.figure(FigureClass=_Figure)
        return self._figure

    def panels(
        self, n: int, size: tuple[float, float] = (3.6, 2.9), columns: int = 3
    ) -> list[Axes]:
        """Return n axes. Each has this `size` in inches, unless a figure was given."""
        if self._ax is not None:
            if n > 1:
                raise ValueError(f"ax takes one panel, and this plot has {n}. Leave ax out.")
            return [self._ax]
        columns = min(n, columns)
        rows = math.ceil(n / columns)
        if not self._sized:
            self.figure.set_size_inches(size[0] * columns, size[1] * rows)
        self.figure.set_layout_engine("constrained")
        axes = [self.figure.add_subplot(rows, columns, i + 1) for i in range(n)]
        for ax in axes:
            ax.spines[["top", "right"]].set_visible(False)
        return axes

    def panel(self, size: tuple[float, float] = (7.0, 4.4)) -> Axes:
        return self.panels(1, size)[0]

    def legend(self, *axes: Axes) -> None:
        """Add the longest legend of these axes. On our own figure it goes below, clear of data."""
        ax = max(axes, key=lambda ax: len(ax.get_legend_handles_labels()[1]))
        by_label = dict(zip(*reversed(ax.get_legend_handles_labels()), strict=True))
        handles, labels = list(by_label.values()), list(by_label)
        style: dict[str, Any] = {"fontsize": "small", "columnspacing": 1.0, "handletextpad": 0.4}
        if not handles:
            return
        if self._ax is not None:
            legend = ax.legend(handles, labels, **style)
        else:
            columns = max(int(self.figure.get_figwidth() / 1.35), 1)
            legend = self.figure.legend(
                handles, labels, loc="outside lower center", ncols=columns, frameon=False, **style
            )
        # The markers of a crowded plot are too small to tell apart in a legend.
        for handle in legend.legend_handles:
            if isinstance(handle, PathCollection):
                handle.set(sizes=handle.get_sizes().clip(28, 110), alpha=1)


def dot(count: int) -> dict[str, Any]:
    """Return `scatter` keywords for `count` points: the more points, the smaller and fainter."""
    size = float(np.clip(300 / np.sqrt(count + 1), 5, 32))
    alpha = 0.85 if count < 500 else 0.5
    return {"s": size, "alpha": alpha, "rasterized": count > 300, "zorder": 3}


def mark(
    ax: Axes,
    snapshot: Snapshot,
    x: np.ndarray,
    y: np.ndarray,
    by_decision: bool = False,
    with_free: bool = True,
) -> None:
    """Scatter the rows by status, or by an annealer's decision, and star the winner."""
    kinds, styles = snapshot.status.astype(object), STATUSES
    if by_decision:
        decisions = snapshot.notes("outcome")
        noted = np.array([o in DECISIONS for o in decisions], dtype=bool) & (kinds != "failed")
        kinds, styles = np.where(noted, decisions, kinds), STATUSES | DECISIONS
    shown, style = np.isfinite(x) & np.isfinite(y), dot(int(snapshot.fitted.sum()))
    if with_free and (free := shown & ~snapshot.fitted).any():
        small: dict[str, Any] = style | {"s": style["s"] / 3, "zorder": 2}
        label = snapshot.other_level
        ax.scatter(x[free], y[free], color="0.75", lw=0, label=label, **small)
    for kind, (colour, marker) in styles.items():
        if (these := shown & snapshot.fitted & (kinds == kind)).any():
            edge = float(marker == "x")
            ax.scatter(x[these], y[these], c=colour, marker=marker, lw=edge, label=kind, **style)
    if snapshot.winner is not None and shown[snapshot.winner]:
        star(ax, x[snapshot.winner], y[snapshot.winner])


def star(ax: Axes, x: float, y: float) -> None:
    ax.scatter(x, y, s=170, c=ORANGE, marker="*", ec=BLACK, lw=0.7, label="winner", zorder=5)
