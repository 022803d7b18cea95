"""Plots of what a search has gained: on each fold, and over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from foldwise.analysis.comparison import earlier_winners_row
from foldwise.analysis.fronts import baseline_name
from foldwise.analysis.gains import challenger
from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import BLACK, GREY, ORANGE, PURPLE, Canvas, dot, font, literal, mark
from foldwise.report.scales import ScoreScale


def models_to_compare(snapshot: Snapshot) -> dict[str, np.ndarray]:
    """Return the fold scores of the winner or best challenger, and of what it is compared with."""
    if (row := challenger(snapshot)) is None:
        return {}
    scores = {"winner" if row == snapshot.winner else "best challenger": snapshot.scores[row]}
    if snapshot.baseline_outcomes is not None:
        scores[baseline_name(snapshot)] = snapshot.baseline_scores
    earlier = earlier_winners_row(snapshot)
    if earlier is not None and earlier != row and not snapshot.is_baseline(earlier):
        scores["earlier winner"] = snapshot.scores[earlier]
    return {name: snapshot.sign * values for name, values in scores.items()}


def folds(snapshot: Snapshot, canvas: Canvas) -> None:
    if not (scores := models_to_compare(snapshot)):
        raise ValueError("The folds plot shows the winner's scores, and this search has no winner.")
    ax, x, table = canvas.panel(), np.arange(snapshot.n_folds), np.array(list(scores.values()))
    ax.vlines(x, table.min(axis=0), table.max(axis=0), color="0.8", lw=2)
    style, looks = dot(snapshot.n_folds), [(ORANGE, "o"), (GREY, "s"), (PURPLE, "D")]
    for place, (name, values) in enumerate(scores.items()):
        colour, marker = looks[2 if name == "earlier winner" else place]
        # The winner's marks are drawn on top, and are smaller, so that equal scores show both.
        size = {"s": style["s"] * (2 if place else 1.4), "zorder": 5 - place}
        ax.scatter(x, values, c=colour, marker=marker, ec=BLACK, lw=0.4, label=name, **style | size)
    ax.set(xlabel="fold", xlim=(-0.5, snapshot.n_folds - 0.5))
    ax.set_ylabel(literal(snapshot.metric_name), **font())
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    canvas.legend(ax)


def progress(snapshot: Snapshot, canvas: Canvas) -> None:
    ax, scale = canvas.panel(), ScoreScale(snapshot)
    x, y = snapshot.seconds, scale.place(snapshot.estimates)
    draw_best_so_far(ax, snapshot, x, y)
    mark(ax, snapshot, x, y, with_free=False)
    scale.mark_failures(ax, x)
    scale.label(ax)
    ax.set_xlabel("seconds of fitting")
    ax.set_xlim(left=-0.03 * x.max() or None)
    canvas.legend(ax)


def draw_best_so_far(ax: Axes, snapshot: Snapshot, x: np.ndarray, y: np.ndarray) -> None:
    """Draw the steps of the best score along `x`, and the baseline's score as a line."""
    if bests := snapshot.new_bests(x):
        steps = [*x[bests], x.max()], [*y[bests], y[bests[-1]]]
        ax.step(*steps, where="post", color=BLACK, lw=1.1, label="best so far", zorder=4)
    if snapshot.baseline_outcomes is not None:
        score = snapshot.sign * snapshot.baseline_scores.mean()
        ax.axhline(score, color=GREY, linestyle="--", lw=1.4, label=baseline_name(snapshot))
