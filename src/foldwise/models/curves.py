"""Score a boosted ensemble at each of several sizes while it is being fitted."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

#: Given a method's name, the rows and a size, it predicts as an ensemble of that size would.
Predict = Callable[[str, Any, int], Any]


class Curve(NamedTuple):
    """What a fit is asked to show on its way."""

    #: In ascending order. The last is the model's own.
    sizes: Sequence[int]
    #: Called for each size in turn. It may raise, and that ends the fit.
    visit: Callable[[int, Predict], None]
    #: No visit to a smaller size than this will end the fit.
    earliest_end: float
    #: For a library that predicts only once its fit has ended: the validation rows, and whether
    #: the fit should end at a size, by rough predictions for them. None if it is to run whole.
    validation_X: Any = None
    should_end: Callable[[int, Predict], bool] | None = None


class RunningSums:
    """For each table of rows, the sum of the trees so far, so that no tree predicts twice."""

    def __init__(self, extend: Callable[[Any, int, int, Any], Any]) -> None:
        #: Given rows, a range of trees and the sum before them (or None), the sum after them.
        self._extend = extend
        self._sums: dict[int, tuple[Any, int, Any]] = {}

    def __call__(self, X: Any, n_trees: int) -> Any:
        """The sum of the first trees, or None for no trees. `n_trees` must never fall."""
        _, done, total = self._sums.get(id(X), (X, 0, None))
        if n_trees > done:
            total = self._extend(X, done, n_trees, total)
            # Holding X keeps its id from being reused by other rows.
            self._sums[id(X)] = X, n_trees, total
        return total
