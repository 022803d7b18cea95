"""How candidates are marked, alike in every plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY

STATUSES = {
    "dropped": (SKY, "v"),
    "pending": (GREY, "s"),
    "infeasible": (GREY, "X"),
    "complete": (BLUE, "o"),
    "failed": (RED, "x"),
}
OUTCOMES = {
    "discarded": (GREY, "v"),
    "initial": (BLACK, "s"),
    "accepted": (SKY, "D"),
    "better": (BLUE, "o"),
    "restart": (PURPLE, "P"),
    "new best": (GREEN, "^"),
}


def dot(count: int) -> dict[str, Any]:
    """Keywords for scattering one of `count` points: smaller and fainter in a crowd."""
    size = float(np.clip(300 / np.sqrt(count + 1), 5, 32))
    return {
        "s": size,
        "alpha": 0.85 if count < 500 else 0.5,
        "rasterized": count > 300,
        "zorder": 3,
    }


def mark(
    ax: Axes, snapshot: Snapshot, x: np.ndarray, y: np.ndarray, by_outcome: bool = False
) -> None:
    """Scatter the candidates by status, or a walk's by outcome, and star the winner."""
    kinds, styles = snapshot.status.astype(object), STATUSES
    if by_outcome:
        outcomes = snapshot.notes("outcome")
        noted = np.array([o in OUTCOMES for o in outcomes], dtype=bool) & (kinds != "failed")
        kinds, styles = np.where(noted, outcomes, kinds), STATUSES | OUTCOMES
    shown, style = np.isfinite(x) & np.isfinite(y), dot(int(snapshot.fitted.sum()))
    if (free := shown & ~snapshot.fitted).any():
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


def mark_failures(ax: Axes, snapshot: Snapshot, x: np.ndarray) -> None:
    """A failure has no score, so it goes along the worse edge of the panel."""
    if len(x := x[(snapshot.status == "failed") & np.isfinite(x)]):
        edge = np.full(len(x), 0.015 if snapshot.sign > 0 else 0.985)
        style: dict[str, Any] = {"ls": "", "marker": "x", "ms": 4, "rasterized": len(x) > 300}
        ax.plot(x, edge, c=RED, transform=ax.get_xaxis_transform(), label="failed", **style)
