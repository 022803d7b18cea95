"""Choose a plot, and the parameters that it shows."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foldwise import checks
from foldwise.analysis.snapshot import Snapshot
from foldwise.report import Names, effects, gains, maps, progress
from foldwise.report.canvas import Canvas

MOST_PANELS = 24

OF_SEARCH: dict[str, Callable[[Snapshot, Canvas], None]] = {
    "performance": progress.performance,
    "progress": gains.progress,
    "folds": gains.folds,
    "race": progress.race,
    "curves": progress.curves,
    "pareto": effects.pareto,
    "acceptance": progress.acceptance,
}
OF_EACH: dict[str, Callable[[Snapshot, Canvas, list[str]], None]] = {
    "parameters": effects.parameters,
    "marginals": effects.marginals,
    "importance": effects.importance,
}
MAPS = {"surrogate": maps.surrogate, "path": maps.path}


def plot(snapshot: Snapshot, kind: str, params: Names, ax: Axes | None) -> Figure:
    canvas = Canvas(ax)
    draw(snapshot, canvas, kind, params)
    return canvas.figure


def draw(snapshot: Snapshot, canvas: Canvas, kind: str, params: Names = None) -> None:
    checks.one_of("kind of plot", kind, [*OF_SEARCH, *OF_EACH, *MAPS])
    if not snapshot.rows:
        raise ValueError("There is nothing to plot: the search has no candidate yet.")
    if kind not in OF_SEARCH and not snapshot.space.names:
        raise ValueError(f"The {kind} plot shows parameters, and this search has none.")
    if kind in MAPS:
        MAPS[kind](snapshot, canvas, map_names(snapshot, params))
    elif kind in OF_EACH:
        OF_EACH[kind](snapshot, canvas, panel_names(snapshot, params))
    elif params is not None:
        raise ValueError(f"The {kind} plot shows no parameters; leave params out.")
    else:
        OF_SEARCH[kind](snapshot, canvas)


def _checked(snapshot: Snapshot, params: Names, most: int) -> list[str]:
    names = list(dict.fromkeys(params)) if isinstance(params, list | tuple) else [params]
    if not 1 <= len(names) <= most:
        raise ValueError(f"params must name from 1 to {most} parameters; got {params!r}.")
    return [checks.one_of("parameter in params", name, snapshot.space.names) for name in names]


def _by_importance(snapshot: Snapshot) -> list[str]:
    names = snapshot.names.varied
    ranked = snapshot.landscape.importance.index if snapshot.has_landscape else names
    return [name for name in ranked if name in names]


def panel_names(snapshot: Snapshot, params: Names = None) -> list[str]:
    if params is not None:
        return _checked(snapshot, params, MOST_PANELS)
    names = snapshot.names.varied or snapshot.space.names[:MOST_PANELS]
    return names if len(names) <= MOST_PANELS else _by_importance(snapshot)[:MOST_PANELS]


def map_names(snapshot: Snapshot, params: Names = None) -> list[str]:
    """Return `params`, or else the two most important parameters of the best candidate."""
    if params is not None:
        return _checked(snapshot, params, 2)
    space, best = snapshot.space, snapshot.rows[maps.best_row_with(snapshot, [])]
    index = space.index(best.point)
    searched = list(space.params(best.point))
    names = [name for name in searched if space.dimensions[index[name]].parameter.size != 1]
    if len(names) > 2:
        # A map of two ranges says more than one of a few categories.
        ranked = [name for name in _by_importance(snapshot) if name in names]
        names = sorted(ranked, key=lambda name: bool(space.nominal[index[name]]))
    return names[:2] or (searched or space.names)[:1]
