"""The coordinates that a swarm moves in, and how they become points of the space."""

import numpy as np

from foldwise.space import Point, Space, as_point

_TINY = np.finfo(float).eps


def shifted(probabilities: np.ndarray, level: int, shift: float) -> np.ndarray:
    """Probabilities moved by `shift` of the way towards certainty of one level."""
    result = (1 - shift) * probabilities
    result[level] += shift
    return result


class Layout:
    """An ordered parameter is one unit coordinate; a choice of K values is K probabilities."""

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
        """A position at a point, with probabilities drawn evenly from the simplex."""
        unit = self.space.encode([point])[0]
        x = rng.exponential(size=self.width)
        x[self._ordered] = np.where(np.isnan(unit), rng.random(len(unit)), unit)[
            ~self.space.nominal
        ]
        for block in self._choices.values():
            x[block] /= x[block].sum()
        return x

    def confine(self, x: np.ndarray) -> np.ndarray:
        """The nearest position inside the cube whose probabilities sum to one."""
        x = x.clip(0, 1)
        for block in self._choices.values():
            x[block] = np.maximum(x[block], _TINY)
            x[block] /= x[block].sum()
        return x

    def point(self, x: np.ndarray, rng: np.random.Generator) -> Point:
        """The point to evaluate at a position: each choice is drawn from its probabilities."""
        unit = x[self._starts]
        for i, block in self._choices.items():
            level = rng.choice(len(x[block]), p=x[block])
            unit[i] = (level + 0.5) / len(x[block])
        return as_point(self.space.decode(unit[None])[0])

    def remembered(self, x: np.ndarray, point: Point, shift: float) -> np.ndarray:
        """A position as a personal best: leaning towards the choices that were drawn there."""
        x = x.copy()
        for i, block in self._choices.items():
            if (code := point[i]) is not None:
                x[block] = shifted(x[block], int(code), shift)
        return x
