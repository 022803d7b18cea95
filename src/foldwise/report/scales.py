"""Place a parameter's values, or scores, along an axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from foldwise.analysis.snapshot import Snapshot
from foldwise.report.canvas import RED, font, literal
from foldwise.space import Point
from foldwise.space import values as plain
from foldwise.space.parameters import Listed, is_number

_MOST_TICKS = 12


class Scale:
    """The axis of one parameter over all its families. It is numeric, or else categorical."""

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.name, self._rows, self._space = name, snapshot.rows, snapshot.space
        self._title = snapshot.names.short(name)
        dimensions = [d for d in snapshot.space.dimensions if d.name == name]
        self.conditional = any(name not in row.params for row in self._rows)
        values: list[Any] = []
        for p in (dimension.parameter for dimension in dimensions):
            ends = map(p.value, p.from_unit(np.array([0, 0.5, 1])))
            values += p.values if isinstance(p, Listed) else ends
        # Early stopping may have ended a fit below the range of its ceiling.
        stopped = (row for row in self._rows if row.candidate.levels.rounds_parameter == name)
        values += [row.rounds for row in stopped if row.rounds]
        self.numeric = all(is_number(value) and np.isfinite(float(value)) for value in values)
        self._whole = all(isinstance(value, int) for value in values)
        self.log = False
        if self.numeric:
            self.low, middle, self.high = np.quantile(np.array(values, dtype=float), [0, 0.5, 1])
            skewed = self.high >= 20 * self.low and middle < self.high / 4
            self.log = self.low > 0 and any(getattr(d.parameter, "log", skewed) for d in dimensions)
        else:
            if not all(isinstance(d.parameter, Listed) for d in dimensions):
                values += [row.params[name] for row in self._rows if name in row.params]
            shown = (snapshot.space.shown({name: value})[name] for value in values)
            self._labels = dict(zip(map(plain.token, values), map(plain.label, shown), strict=True))
            classes = {token: plain.without_arguments(text) for token, text in self._labels.items()}
            if len(set(classes.values())) == len(classes):
                self._labels = classes
            self._places = {token: i for i, token in enumerate(self._labels)}

    def place(self, value: Any) -> float:
        return float(value) if self.numeric else self._places.get(plain.token(value), np.nan)

    def _category(self, point: Point) -> float:
        i = self._space.index(point).get(self.name)
        if i is None or (code := point[i]) is None:
            return np.nan
        return self._places[self._space.dimensions[i].parameter.token(code)]

    def positions(self) -> np.ndarray:
        """Return each row's coordinate, or NaN if inactive. Categories get a little jitter."""
        if self.numeric:
            values = (row.params.get(self.name) if row.is_in_space else None for row in self._rows)
            return np.array(list(values), dtype=float)
        places = np.array([self._category(row.point) for row in self._rows])
        rng = np.random.default_rng(list(self.name.encode(errors="replace")))
        return places + rng.uniform(-0.18, 0.18, len(places))

    def label(self, ax: Axes, side: str) -> None:
        """Set the scale, limits, ticks and title of the "x" or "y" axis."""
        axis = ax.xaxis if side == "x" else ax.yaxis
        title = literal(self._title, 28) + (" (if active)" if self.conditional else "")
        axis.set_label_text(title, **font())
        if self.numeric:
            ends = np.log([self.low, self.high]) if self.log else np.array([self.low, self.high])
            ends = ends + np.array([-1, 1]) * (0.04 * np.ptp(ends) or 0.5)
            ax.set(**{f"{side}scale": "log" if self.log else "linear"})
            ax.set(**{f"{side}lim": np.exp(ends) if self.log else ends})
            if self.log and self.high < 200 * self.low:
                # Under two decades, the powers of ten alone would leave one tick or none.
                marks = (1, 2, 3, 5, 7) if self.high < 5 * self.low else (1, 3)
                axis.set_major_locator(LogLocator(subs=marks))
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axis.set_minor_formatter(NullFormatter())
            elif not self.log:
                axis.set_major_locator(MaxNLocator(5, integer=self._whole))
            return
        every = -(-len(self._labels) // _MOST_TICKS)
        labels = [literal(label, 30) for label in self._labels.values()][::every]
        slanted = side == "x" and sum(map(len, labels)) > 26
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if slanted else {}
        axis.set_ticks(range(0, len(self._labels), every), labels, **slant, **font())
        ax.set(**{f"{side}lim": (-0.5, len(self._labels) - 0.5)})


def worst_shown(scores: np.ndarray) -> float:
    """Return where to clip an axis if a few scores would flatten the rest. Higher is better."""
    scores = scores[np.isfinite(scores)]
    if len(scores) < 8:
        return -np.inf
    usual_gap = scores.max() - np.quantile(scores, 0.2)
    return scores.max() - 4 * usual_gap if 0 < 8 * usual_gap < np.ptp(scores) else -np.inf


class ScoreScale:
    """Scores on the y axis. A few that diverged would flatten the rest, so they are clipped."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._sign, self._metric = snapshot.sign, snapshot.metric_name
        self._floor = worst_shown(self._sign * snapshot.estimates)
        self._failed = snapshot.status == "failed"

    def place(self, scores: np.ndarray) -> np.ndarray:
        return self._sign * np.maximum(self._sign * scores, self._floor)

    def mark_failures(self, ax: Axes, x: np.ndarray) -> None:
        """Mark the failed rows along the worse edge of the panel, since they have no score."""
        if len(x := x[self._failed & np.isfinite(x)]):
            edge = np.full(len(x), 0.015 if self._sign > 0 else 0.985)
            style: dict[str, Any] = {"ls": "", "marker": "x", "ms": 4, "rasterized": len(x) > 300}
            ax.plot(x, edge, c=RED, transform=ax.get_xaxis_transform(), label="failed", **style)

    def label(self, ax: Axes) -> None:
        ax.set_ylabel(literal(self._metric), **font())
        if np.isfinite(self._floor):
            end = self._sign * self._floor
            ax.axhline(end, color="0.6", linestyle=":", linewidth=1, label="or worse")
