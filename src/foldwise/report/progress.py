"""Plots of how a search went: its scores, races, training curves and acceptance of steps."""

import functools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter
from scipy import special

from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import curves_of
from foldwise.report.canvas import BLACK, BLUE, ORANGE, RED, STATUSES, Canvas, dot, mark, star
from foldwise.report.gains import draw_best_so_far
from foldwise.report.scales import ScoreScale
from foldwise.strategies import Anneal, DiscreteAnneal

#: A search records the options that are numbers or None, so a `t0` that it lacks was "auto".
_ANNEALERS: dict[str, Any] = {
    "Anneal": Anneal,
    "DiscreteAnneal": functools.partial(DiscreteAnneal, t0="auto"),
}
_MOST_INTERVALS = 60
#: Most training runs are pruned in their first steps, which a linear axis would squeeze together.
_LOG_FROM_STEPS = 20


def is_walk(snapshot: Snapshot) -> bool:
    return snapshot.strategy.name in _ANNEALERS


def performance(snapshot: Snapshot, canvas: Canvas) -> None:
    ax, scale = canvas.panel(), ScoreScale(snapshot)
    x, y, bests = snapshot.number, scale.place(snapshot.estimates), snapshot.new_bests()
    rows = np.flatnonzero((snapshot.status == "complete") & snapshot.fitted).tolist()
    rows = sorted({*bests, *rows} if len(rows) <= _MOST_INTERVALS else bests)
    if rows and (k := snapshot.n_folds) > 1:
        half = special.stdtrit(k - 1, 0.975) * snapshot.scores[rows].std(axis=1, ddof=1) / k**0.5
        low, high = (scale.place(snapshot.estimates[rows] + side * half) for side in (-1, 1))
        ax.vlines(x[rows], low, high, color=BLUE, alpha=0.3, lw=1, label="95% interval")
    draw_best_so_far(ax, snapshot, x, y)
    mark(ax, snapshot, x, y, by_decision=is_walk(snapshot))
    scale.mark_failures(ax, x)
    scale.label(ax)
    ax.set_xlabel("candidate")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    canvas.legend(ax)


def race(snapshot: Snapshot, canvas: Canvas) -> None:
    """Plot each candidate's estimate after each fold: the winner's mean plus their difference."""
    ax, scale = canvas.panel(), ScoreScale(snapshot)
    fold_effects = np.zeros(snapshot.n_folds)
    if snapshot.winner is not None:
        fold_effects = snapshot.scores[snapshot.winner] - snapshot.scores[snapshot.winner].mean()

    def trail(id: int) -> np.ndarray:
        fits = sorted((fit for fit, _ in snapshot.rows[id].folds.values()), key=lambda fit: fit.id)
        scores = (snapshot.scores[id] - fold_effects)[[fit.fold for fit in fits]]
        folds = np.arange(1, np.isfinite(scores).sum() + 1)
        means = scores[np.isfinite(scores)].cumsum() / folds
        return np.column_stack([folds, scale.place(snapshot.sign * means)])

    style, rng = dot(int(snapshot.fitted.sum())), np.random.default_rng(0)
    for status in STATUSES:
        ids = np.flatnonzero(snapshot.fitted & (snapshot.status == status)).tolist()
        if trails := [line for id in ids if id != snapshot.winner and len(line := trail(id))]:
            for line in trails:
                line[:, 0] += rng.uniform(-0.12, 0.12)
            _draw_lines(ax, trails, status, style, fade=0.5)
    if snapshot.winner is not None:
        line = trail(snapshot.winner)
        ax.plot(*line.T, color=ORANGE, lw=2, zorder=4)
        star(ax, *line[-1])
    scale.label(ax)
    ax.set(xlabel="folds scored", xlim=(0.6, snapshot.n_folds + 0.4))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    canvas.legend(ax)


def _draw_lines(ax: Axes, lines: list[np.ndarray], status: str, style: dict, fade: float) -> None:
    """Draw faint lines in the colour of a status, with its marker at the end of each."""
    colour, marker = STATUSES[status]
    faint = {"alpha": style["alpha"] * fade, "rasterized": style["rasterized"]}
    ax.add_collection(LineCollection(lines, colors=colour, lw=0.9, **faint))
    x, y = np.array([line[-1] for line in lines]).T
    ax.scatter(x, y, c=colour, marker=marker, lw=float(marker == "x"), label=status, **style)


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
    decisions, style = snapshot.notes("outcome")[steps], dot(len(steps))
    for name, colour, marker in (("accepted", "white", "o"), ("discarded", RED, "v")):
        if len(these := np.flatnonzero((decisions == name) & ~np.isnan(drops))):
            place = these + 1, drops[these].clip(*np.multiply(ax.get_ylim(), (1.2, 0.8)))
            ax.scatter(*place, c=colour, marker=marker, ec=BLACK, lw=0.5, label=name, **style)
    canvas.legend(ax)


def draw_acceptance(canvas: Canvas, rates: np.ndarray, unit: str) -> Axes:
    """Draw exp(-rates[i - 1] * d), the probability of accepting a drop of d at step i."""
    usable = rates[(rates > 0) & np.isfinite(rates)]
    # The axis spans from drops that are still accepted late to those refused from the start.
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
    """Return a figure of `draw_acceptance`, for an annealer that has not been used yet."""
    canvas = Canvas(ax)
    draw_acceptance(canvas, rates, drop_unit)
    return canvas.figure


def curves(snapshot: Snapshot, canvas: Canvas) -> None:
    lines: dict[str, list[np.ndarray]] = {}
    for number, _, curve in curves_of(snapshot.rows):
        line = np.column_stack([curve.steps, curve.values])
        kind = "winner" if number == snapshot.winner else snapshot.rows[number].status
        if len(line := line[np.isfinite(line[:, 1])]):
            lines.setdefault(kind, []).append(line)
    if not lines:
        raise ValueError(
            "There are no training curves to plot. They come from trial.report(value)."
        )
    every = [line for own in lines.values() for line in own]
    ax, style, worst = canvas.panel(), dot(len(every)), _worst_shown(every, snapshot.sign)
    for line in every:
        line[:, 1] = snapshot.sign * np.maximum(snapshot.sign * line[:, 1], worst)
    for status in STATUSES:
        if status in lines:
            _draw_lines(ax, lines[status], status, style, fade=0.6)
    if "winner" in lines:
        for line in lines["winner"]:
            ax.plot(*line.T, color=ORANGE, lw=2, zorder=4)
        star(ax, *lines["winner"][0][-1])
    if np.isfinite(worst):
        ax.axhline(snapshot.sign * worst, color="0.6", linestyle=":", lw=1, label="or worse")
    _set_axis_of_steps(ax, np.concatenate([line[:, 0] for line in every]))
    ax.set(xlabel="step", ylabel="reported value")
    canvas.legend(ax)


def _set_axis_of_steps(ax: Axes, steps: np.ndarray) -> None:
    first = steps[steps > 0].min(initial=np.inf)
    if steps.max() < _LOG_FROM_STEPS * first:
        is_whole = not (steps % 1).any()
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=is_whole, min_n_ticks=1))
        return
    if steps.min() > 0:
        ax.set_xscale("log", base=4)
    else:
        ax.set_xscale("symlog", base=4, linthresh=first, linscale=0.4)
        ax.set_xlim(-0.2 * first, 1.2 * steps.max())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def _worst_shown(lines: list[np.ndarray], sign: float) -> float:
    """Return where to clip the training curves (higher is better), if a few have diverged."""
    lowest = np.array([(sign * line[:, 1]).min() for line in lines])
    best = max((sign * line[:, 1]).max() for line in lines)
    gap = best - np.quantile(lowest, 0.25, method="higher")
    return best - 1.5 * gap if gap > 0 and best - lowest.min() > 3 * gap else -np.inf
