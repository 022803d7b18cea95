"""A particle's position: where it lies in the unit cube, and its probability of each choice."""

import numpy as np

from foldwise.space import Point, Space, as_point

_TINY = np.finfo(float).eps


def shifted(probabilities: np.ndarray, level: int, shift: float) -> np.ndarray:
    """Return probabilities that are moved `shift` of the way towards certainty of one value."""
    result = (1 - shift) * probabilities
    result[level] += shift
    return result


class Layout:
    """A particle's coordinates: one for an ordered parameter, and K probabilities for K choices."""

    def __init__(self, space: Space) -> None:
        self.space = space
        widths = [(d.parameter.size or 1) if d.parameter.nominal else 1 for d in space.dimensions]
        self._starts = np.cumsum([0, *widths[:-1]])
        self.width = sum(widths)
        self._ordered = self._starts[~space.nominal]
        self._choices = {
            int(i): slice(self._starts[i], self._starts[i] + widths[i])
            for i in np.flatnonzero(space.nominal)
        }

    def position(self, point: Point, rng: np.random.Generator) -> np.ndarray:
        """Return a position at a point, with probabilities drawn uniformly from the simplex."""
        unit = self.space.encode([point])[0]
        x = rng.exponential(size=self.width)
        unit = np.where(np.isnan(unit), rng.random(len(unit)), unit)
        x[self._ordered] = unit[~self.space.nominal]
        for block in self._choices.values():
            x[block] /= x[block].sum()
        return x

    def confine(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest position inside the cube whose probabilities sum to one."""
        x = x.clip(0, 1)
        for block in self._choices.values():
            x[block] = np.maximum(x[block], _TINY)
            x[block] /= x[block].sum()
        return x

    def point(self, x: np.ndarray, rng: np.random.Generator) -> Point:
        """Return the point to evaluate at a position, with each choice drawn at random."""
        unit = x[self._starts]
        for i, block in self._choices.items():
            level = rng.choice(len(x[block]), p=x[block])
            unit[i] = (level + 0.5) / len(x[block])
        return as_point(self.space.decode(unit[None])[0])

    def ordered(self, x: np.ndarray) -> np.ndarray:
        """Return rows of the unit cube for positions. The columns of choices mean nothing."""
        return x[..., self._starts]

    def moved(self, x: np.ndarray, by: np.ndarray) -> np.ndarray:
        """Return a position for each row of `by`, which has a move for each dimension."""
        rows = np.tile(x, (len(by), 1))
        rows[:, self._ordered] = (rows[:, self._ordered] + by[:, ~self.space.nominal]).clip(0, 1)
        return rows

    def towards(self, x: np.ndarray, point: Point, shift: float) -> np.ndarray:
        """Return a position with its probabilities shifted towards the choices drawn there."""
        x = x.copy()
        for i, block in self._choices.items():
            if (code := point[i]) is not None:
                x[block] = shifted(x[block], int(code), shift)
        return x
