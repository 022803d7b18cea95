"""Plots over one or two parameters: the surrogate, and the path of the search.

In an animation, `snapshot` is one frame and `final` is the whole search, which fixes the scales.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import BLACK, PALETTE, RED, SKY, Canvas, dot, font, literal, mark, star
from foldwise.report.progress import is_walk
from foldwise.report.scales import Scale, ScoreScale

_CELLS = {1: 200, 2: 50}


def is_swarm(snapshot: Snapshot) -> bool:
    return any(particle is not None for particle in snapshot.notes("particle"))


def best_row_with(snapshot: Snapshot, names: list[str]) -> int:
    """Return the best row in which all these parameters are active."""
    order = np.argsort(-snapshot.sign * snapshot.estimates, kind="stable").tolist()
    for id in order if snapshot.winner is None else [snapshot.winner, *order]:
        row = snapshot.rows[id]
        if row.is_in_space and all(name in row.params for name in names):
            return id
    raise ValueError(
        f"No candidate has {' and '.join(map(repr, names))} active. Give other params."
    )


def _slice(final: Snapshot, scales: list[Scale]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a grid in the unit cube through the best candidate, and its coordinates by axis."""
    space, id = final.space, best_row_with(final, [scale.name for scale in scales])
    columns = [space.index(final.rows[id].candidate.point)[scale.name] for scale in scales]
    units, places = [], []
    for column, scale in zip(columns, scales, strict=True):
        parameter, cells = space.dimensions[column].parameter, _CELLS[len(scales)]
        codes = np.unique(parameter.from_unit(np.linspace(0, 1, cells)))
        place = np.array([scale.place(parameter.value(code)) for code in codes])
        place, first = np.unique(place, return_index=True)
        units.append(parameter.to_unit(codes[first]))
        places.append(place)
    grid = np.meshgrid(*units)
    rows = np.tile(np.nan_to_num(final.unit[id], nan=0.5), (grid[0].size, 1))
    rows[:, columns] = np.column_stack([axis.ravel() for axis in grid])
    return rows, places


def surrogate(
    snapshot: Snapshot, canvas: Canvas, names: list[str], final: Snapshot | None = None
) -> None:
    final, scales = final or snapshot, [Scale(snapshot, name) for name in names]
    rows, places = _slice(final, scales)
    values, means = snapshot.landscape.at(rows), final.landscape.at(rows)[0]
    metric = literal(snapshot.metric_name, 22)
    titles = f"predicted {metric}", "its standard deviation", "its expected improvement"
    axes = canvas.panels(3, (4.2, 3.7))
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontsize="medium", **font())
        for scale, side in zip(scales, "xy", strict=False):
            scale.label(ax, side)
    if len(names) == 1:
        _draw_profiles(axes, snapshot, scales[0], places[0], values)
    else:
        cmap = "viridis" if snapshot.sign > 0 else "viridis_r"
        mean_style: dict[str, Any] = {"cmap": cmap, "vmin": means.min(), "vmax": means.max()}
        styles = mean_style, {"cmap": "cividis", "vmin": 0}, {"cmap": "magma", "vmin": 0}
        edges = [_edges(place, scale) for place, scale in zip(places, scales, strict=True)]
        for ax, value, style in zip(axes, values, styles, strict=True):
            cells = value.reshape(-1, len(places[0]))
            mesh = ax.pcolormesh(*edges, cells, rasterized=True, **style)
            ax.figure.colorbar(mesh, ax=ax, pad=0.02)
            _mark_tried(ax, snapshot, *(scale.positions() for scale in scales))
    if any(row.params.keys() - set(names) for row in final.rows):
        note = "Other parameters are held at their best values."
        canvas.figure.suptitle(note, x=0.99, ha="right", fontsize="small", color="0.35")
    canvas.legend(axes[0])


def _edges(places: np.ndarray, scale: Scale) -> np.ndarray:
    x = np.log(places) if scale.log else places
    gaps = np.diff(x) if len(x) > 1 else np.ones(1)
    edges = np.concatenate([[x[0] - gaps[0] / 2], (x[1:] + x[:-1]) / 2, [x[-1] + gaps[-1] / 2]])
    return np.exp(edges) if scale.log else edges


def _mark_tried(ax: Axes, snapshot: Snapshot, x: np.ndarray, y: np.ndarray) -> None:
    failed, style = snapshot.status == "failed", dot(int(snapshot.fitted.sum()))
    tried = snapshot.fitted & ~failed
    style["s"] /= 2 if tried.sum() < 500 else 5
    edge = 0.4 * (tried.sum() < 500)
    ax.scatter(x[tried], y[tried], c="white", ec=BLACK, lw=edge, label="tried", **style)
    if failed.any():
        ax.scatter(x[failed], y[failed], c=RED, marker="x", lw=1, label="failed", **style)
    if snapshot.winner is not None:
        star(ax, x[snapshot.winner], y[snapshot.winner])


def _draw_profiles(
    axes: list[Axes], snapshot: Snapshot, scale: Scale, x: np.ndarray, values: Sequence[np.ndarray]
) -> None:
    low, high = values[0] - 2 * values[1], values[0] + 2 * values[1]
    band = axes[0].fill_between if scale.numeric else axes[0].vlines
    band(x, low, high, color=SKY, alpha=0.4, label="± 2 SD")
    for ax, value in zip(axes, values, strict=True):
        ax.plot(x, value, "-" if scale.numeric else "D", color=BLACK, lw=1.3, zorder=4)
    scores = ScoreScale(snapshot)
    mark(axes[0], snapshot, scale.positions(), scores.place(snapshot.estimates))
    scores.label(axes[0])


def path(
    snapshot: Snapshot, canvas: Canvas, names: list[str], final: Snapshot | None = None
) -> None:
    ax, scales = canvas.panel((6.4, 5.4)), [Scale(snapshot, name) for name in names]
    x = scales[0].positions()
    scales[0].label(ax, "x")
    if len(names) == 2:
        y = scales[1].positions()
        scales[1].label(ax, "y")
    else:
        scores = ScoreScale(final or snapshot)
        y = scores.place(snapshot.estimates)
        scores.label(ax)
        ax.update_datalim([(x[0], v) for v in scores.place((final or snapshot).estimates)], False)
    points, (label, trails) = np.column_stack([x, y]), _trails(snapshot)
    lines = [line[np.isfinite(line).all(axis=1)] for line in (points[ids] for ids in trails)]
    colours = PALETTE if len(lines) > 1 else [BLACK]
    crowded = sum(map(len, lines)) > 300
    style: dict[str, Any] = {"alpha": 0.15 if crowded else 0.55, "rasterized": crowded}
    ax.add_collection(LineCollection(lines, colors=colours, lw=0.9, label=label, **style))
    mark(ax, snapshot, x, y, by_decision=is_walk(snapshot))
    canvas.legend(ax)


def _trails(snapshot: Snapshot) -> tuple[str, list[list[int]]]:
    """Return the legend's label for the lines, and the rows along each line."""
    if is_swarm(snapshot):
        trails: dict[int, list[int]] = {}
        for id, particle in enumerate(snapshot.notes("particle")):
            if particle is not None:
                trails.setdefault(particle, []).append(id)
        return "particles", list(trails.values())
    if not is_walk(snapshot):
        return "new bests", [snapshot.new_bests()]
    decisions, scores = snapshot.notes("outcome"), snapshot.sign * snapshot.estimates
    steps = np.flatnonzero(np.isfinite(snapshot.notes("acceptance").astype(float))).tolist()
    first = min(steps, default=len(decisions))
    best = max((id for id in snapshot.new_bests() if id < first), key=scores.item, default=None)
    walk = [] if best is None else [best]
    # `Anneal` restarts by going back to the best; `DiscreteAnneal` goes on from the new point.
    returns = snapshot.strategy.name == "Anneal"
    for id in steps:
        best = id if decisions[id] == "new best" else best
        if decisions[id] == "restart" and returns and best is not None:
            walk.append(best)
        elif decisions[id] != "discarded":
            walk.append(id)
    return "walk", [walk]
