"""A prior learnt from fits on other datasets: a model's score, its variation, and a fit's cost.

Each is a polynomial in the params, on the unit scale of the ranges that it was learnt on.

For boosted trees the best params depend on how much there is to learn from a dataset. The *offset*
of the best number of rounds measures that: it is the log of the best number of rounds, minus the
usual log for the same params. It is negative for a noisy dataset, which is soon overfitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

#: The offset's deviation between datasets and between fits on one dataset, and its seen range.
_OFFSET_DEVIATION, _OFFSET_NOISE, _OFFSET_RANGE = 0.8, 0.5, (-1.8, 1.1)
#: The score that each param loses at an end of its range. A fitted polynomial is least reliable
#: there, and without this penalty its maximum lies in a corner.
EDGE_PENALTY = 0.2


def polynomials(unit: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Return a column for each row of `degrees`, evaluated at rows of the unit cube.

    The columns are products of Legendre polynomials, scaled to be orthonormal on the cube.
    """
    top = int(degrees.max())
    each = legendre.legvander(2 * unit - 1, top) * np.sqrt(2 * np.arange(top + 1) + 1)
    return each[:, np.arange(unit.shape[1]), degrees].prod(axis=2)


@dataclass(frozen=True)
class Axis:
    """Where the values of one param lie on the prior's own scale."""

    #: The dimension of the search's space, or None if the param is fixed at `positions[0]`.
    dimension: int | None
    #: Positions on that dimension's unit scale, and the matching positions on the prior's.
    knots: Sequence[float]
    positions: Sequence[float]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.dimension is None:
            return np.full(len(x), self.positions[0])
        return np.interp(x[:, self.dimension], self.knots, self.positions)


class Prior:
    """One model's prior, in the coordinates of a search. It is made from plain data."""

    def __init__(self, data: dict[str, Any]) -> None:
        #: The dimensions that pick this model, each with the places on its unit scale that do.
        self.needs: list[tuple[int, list[float]]] = data["needs"]
        self._axes = [Axis(**axis) for axis in data["axes"]]
        #: The dimensions that the prior depends on.
        self.dimensions = [axis.dimension for axis in self._axes if axis.dimension is not None]
        self._degrees, self._log_size = np.array(data["degrees"]), np.array(data["log_size"])
        #: Both have two rows: the coefficients at an offset of 0, and their slopes in the offset.
        self._score, self._log_cost = np.array(data["score"]), np.array(data["log_cost"])
        self._components = np.array(data["components"])
        self._best_rounds_offset, self._offset_std = 0.0, _OFFSET_DEVIATION

    def observe_sizes(self, x: np.ndarray, best_sizes: np.ndarray, at_ceiling: np.ndarray) -> None:
        """Estimate the offset from the best numbers of rounds of some candidates."""
        offsets = np.log(best_sizes) - self._polynomials(x) @ self._log_size
        # If the best number of rounds was the most allowed, the true best may be any larger one.
        offsets = np.where(at_ceiling, np.maximum(offsets, 0), offsets)[self.applies(x)]
        precision = _OFFSET_DEVIATION**-2 + len(offsets) * _OFFSET_NOISE**-2
        estimate = offsets.sum() * _OFFSET_NOISE**-2 / precision
        self._best_rounds_offset = float(np.clip(estimate, *_OFFSET_RANGE))
        self._offset_std = precision**-0.5

    def applies(self, x: np.ndarray) -> np.ndarray:
        mask = np.ones(len(x), dtype=bool)
        for dimension, places in self.needs:
            mask &= np.isclose(x[:, [dimension]], places).any(axis=1)
        return mask

    def _polynomials(self, x: np.ndarray) -> np.ndarray:
        columns = polynomials(np.column_stack([axis(x) for axis in self._axes]), self._degrees)
        return columns * self.applies(x)[:, None] if self.needs else columns

    def terms(self, x: np.ndarray) -> np.ndarray:
        """Return a column of mean scores, then one for each way in which datasets differ.

        A dataset's score is the mean plus a standard normal multiple of each other column. All
        columns are 0 in the rows of `x` that belong to another model.
        """
        usual, by_offset = self._score
        mean = usual + self._best_rounds_offset * by_offset
        columns = mean, self._offset_std * by_offset, *self._components
        terms = self._polynomials(x) @ np.column_stack(columns)
        nearness_to_ends = ((2 * x[:, self.dimensions] - 1) ** 2).sum(axis=1)
        terms[:, 0] -= EDGE_PENALTY * nearness_to_ends * self.applies(x)
        return terms

    def log_cost(self, x: np.ndarray) -> np.ndarray:
        """Return the log cost of a fit, where 0 is the average over the prior's own ranges."""
        usual, by_offset = self._log_cost
        return self._polynomials(x) @ (usual + self._best_rounds_offset * by_offset)


def gain_for_portfolio(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return how much each point would add to the best of the chosen ones, on average.

    Both arguments are scores of shape (n_points, n_datasets).
    """
    return np.maximum(scores - chosen.max(axis=0), 0).mean(axis=1)
