"""What fits on other tables say of a model's params: a score, how it varies, and a cost.

Each is a polynomial in the params, on the unit scale of the ranges that it was learnt on.

For boosted trees the best params depend on how much there is to learn from a table. The *turn*
measures that: the log of a curve's best size, less what is usual for the same params. It is
negative for a noisy table, which is soon overfitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

#: How the turn varies between tables, and between the fits of one; and the range that was seen.
_OFFSET_DEVIATION, _OFFSET_NOISE, _OFFSET_RANGE = 0.8, 0.5, (-1.8, 1.1)
#: The score that each param loses at an end of its range. A fitted polynomial is least reliable
#: there, and without this its top lies in a corner.
EDGE_PENALTY = 0.2


def polynomials(unit: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """For rows of the unit cube, a column for each row of `degrees`.

    They are products of Legendre polynomials, scaled to be orthonormal on the cube.
    """
    top = int(degrees.max())
    each = legendre.legvander(2 * unit - 1, top) * np.sqrt(2 * np.arange(top + 1) + 1)
    return each[:, np.arange(unit.shape[1]), degrees].prod(axis=2)


@dataclass(frozen=True)
class Axis:
    """Where the values of one param lie on the prior's own scale."""

    #: The dimension of the search's space, or None if the param is fixed at `positions[0]`.
    dimension: int | None
    #: Places on that dimension's unit scale, and their positions on the prior's.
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
        #: Those that the prior has something to say about.
        self.dimensions = [axis.dimension for axis in self._axes if axis.dimension is not None]
        self._degrees, self._log_size = np.array(data["degrees"]), np.array(data["log_size"])
        #: Each has the coefficients for a usual turn, and their change with it.
        self._score, self._log_cost = np.array(data["score"]), np.array(data["log_cost"])
        self._components = np.array(data["components"])
        self._best_rounds_offset, self._offset_std = 0.0, _OFFSET_DEVIATION

    def observe_sizes(self, x: np.ndarray, best_sizes: np.ndarray, at_ceiling: np.ndarray) -> None:
        """Estimate the turn from the best sizes of candidates."""
        turns = np.log(best_sizes) - self._polynomials(x) @ self._log_size
        # A curve that was cut off might have turned at any later size.
        turns = np.where(at_ceiling, np.maximum(turns, 0), turns)[self.applies(x)]
        precision = _OFFSET_DEVIATION**-2 + len(turns) * _OFFSET_NOISE**-2
        estimate = turns.sum() * _OFFSET_NOISE**-2 / precision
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
        """For rows of the unit cube: the mean score, then the ways in which tables differ from it.

        A table's score is the mean plus a standard normal multiple of each other column. All are 0
        in the rows of another model.
        """
        usual, by_offset = self._score
        mean = usual + self._best_rounds_offset * by_offset
        columns = mean, self._offset_std * by_offset, *self._components
        terms = self._polynomials(x) @ np.column_stack(columns)
        nearness_to_ends = ((2 * x[:, self.dimensions] - 1) ** 2).sum(axis=1)
        terms[:, 0] -= EDGE_PENALTY * nearness_to_ends * self.applies(x)
        return terms

    def log_cost(self, x: np.ndarray) -> np.ndarray:
        """Of a fit, where 0 is the average over the ranges that the prior was learnt on."""
        usual, by_offset = self._log_cost
        return self._polynomials(x) @ (usual + self._best_rounds_offset * by_offset)


def gain_for_portfolio(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How much each setting would add to the best score of the chosen ones, on the mean table.

    Both arguments are settings by tables.
    """
    return np.maximum(scores - chosen.max(axis=0), 0).mean(axis=1)
