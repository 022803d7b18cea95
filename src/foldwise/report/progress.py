"""Plots of how a search went: its scores, its races and its cooling."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from scipy import special

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.acceptance import draw_acceptance
from foldwise.report.canvas import BLACK, BLUE, ORANGE, RED, Canvas
from foldwise.report.marks import STATUSES, dot, mark, mark_failures, star
from foldwise.report.scales import ScoreScale
from foldwise.strategies import Anneal, DiscreteAnneal

_ANNEALERS = {kind.__name__: kind for kind in (Anneal, DiscreteAnneal)}
_MOST_INTERVALS = 60


def is_walk(snapshot: Snapshot) -> bool:
    return snapshot.strategy.name in _ANNEALERS


def performance(snapshot: Snapshot, canvas: Canvas) -> None:
    ax, scale = canvas.panel(), ScoreScale(snapshot)
    x, y, records = snapshot.iteration, scale.place(snapshot.estimates), snapshot.records()
    barred = np.flatnonzero((snapshot.status == "complete") & snapshot.fitted).tolist()
    barred = sorted({*records, *barred} if len(barred) <= _MOST_INTERVALS else records)
    if barred and (k := snapshot.n_folds) > 1:
        half = special.stdtrit(k - 1, 0.975) * snapshot.scores[barred].std(axis=1, ddof=1) / k**0.5
        low, high = (scale.place(snapshot.estimates[barred] + side * half) for side in (-1, 1))
        ax.vlines(x[barred], low, high, color=BLUE, alpha=0.3, lw=1, label="95% interval")
    if records:
        steps = [*x[records], x.max()], [*y[records], y[records[-1]]]
        ax.step(*steps, where="post", color=BLACK, lw=1.1, label="best so far", zorder=4)
    mark(ax, snapshot, x, y, by_outcome=is_walk(snapshot))
    mark_failures(ax, snapshot, x)
    scale.label(ax)
    ax.set_xlabel("iteration")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    canvas.legend(ax)


def race(snapshot: Snapshot, canvas: Canvas) -> None:
    """Each candidate's estimate after each fold: the winner's mean plus their difference."""
    ax, scale = canvas.panel(), ScoreScale(snapshot)
    ease = np.zeros(snapshot.n_folds)
    if snapshot.winner is not None:
        ease = snapshot.scores[snapshot.winner] - snapshot.scores[snapshot.winner].mean()

    def trail(id: int) -> np.ndarray:
        fits = sorted((fit for fit, _ in snapshot.rows[id].folds.values()), key=lambda fit: fit.id)
        scores = (snapshot.scores[id] - ease)[[fit.fold for fit in fits]]
        folds = np.arange(1, np.isfinite(scores).sum() + 1)
        means = scores[np.isfinite(scores)].cumsum() / folds
        return np.column_stack([folds, scale.place(snapshot.sign * means)])

    style, rng = dot(int(snapshot.fitted.sum())), np.random.default_rng(0)
    for status, (colour, marker) in STATUSES.items():
        ids = np.flatnonzero(snapshot.fitted & (snapshot.status == status)).tolist()
        if trails := [line for id in ids if id != snapshot.winner and len(line := trail(id))]:
            for line in trails:
                line[:, 0] += rng.uniform(-0.12, 0.12)
            faint: dict[str, Any] = {"alpha": style["alpha"] / 2, "rasterized": style["rasterized"]}
            ax.add_collection(LineCollection(trails, colors=colour, lw=0.9, **faint))
            (x, y), edge = np.array([line[-1] for line in trails]).T, float(marker == "x")
            ax.scatter(x, y, c=colour, marker=marker, lw=edge, label=status, **style)
    if snapshot.winner is not None:
        line = trail(snapshot.winner)
        ax.plot(*line.T, color=ORANGE, lw=2, zorder=4)
        star(ax, *line[-1])
    scale.label(ax)
    ax.set(xlabel="folds scored", xlim=(0.6, snapshot.n_folds + 0.4))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    canvas.legend(ax)


def acceptance(snapshot: Snapshot, canvas: Canvas) -> None:
    if not is_walk(snapshot):
        raise ValueError(
            f"Only an annealer accepts worse steps, and this search used {snapshot.strategy.text}. "
            'Try plot("performance"), or fw.Anneal().plot("acceptance").'
        )
    chances = snapshot.notes("acceptance").astype(float)
    steps = np.flatnonzero(np.isfinite(chances))
    numbers: dict[str, Any] = snapshot.strategy.numbers
    annealer = _ANNEALERS[snapshot.strategy.name](**numbers)
    rates = annealer.rates(max(len(steps), 10))
    ax = draw_acceptance(canvas, rates, annealer.drop_unit)
    with np.errstate(divide="ignore", invalid="ignore"):
        drops = np.where(chances[steps], -np.log(chances[steps]) / rates[: len(steps)], np.inf)
    outcomes, style = snapshot.notes("outcome")[steps], dot(len(steps))
    for outcome, colour, marker in (("accepted", "white", "o"), ("discarded", RED, "v")):
        if len(these := np.flatnonzero((outcomes == outcome) & ~np.isnan(drops))):
            place = these + 1, drops[these].clip(*np.multiply(ax.get_ylim(), (1.2, 0.8)))
            ax.scatter(*place, c=colour, marker=marker, ec=BLACK, lw=0.5, label=outcome, **style)
    canvas.legend(ax)
