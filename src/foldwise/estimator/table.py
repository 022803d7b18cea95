"""What a default space and a prior need to know of the rows that a model is fitted on."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from foldwise.estimator.cloning import clone
from foldwise.estimator.folds import n_rows, take
from foldwise.estimator.pipelines import models_within

_SAMPLED_ROWS = 1000


class Table:
    """The user's rows. X is None where a default space is asked for without them."""

    def __init__(self, X: Any = None, y: Any = None) -> None:
        self._X, self._y, self._variance = X, y, math.nan

    def variance_for(self, estimator: Any, may_fit: bool = True) -> float:
        """Return the variance of the features that the model gets, as the nearest power of ten.

        Rounding keeps the space the same for similar tables. It is 1 if it cannot be told, or if
        that would take a fit of the preprocessing and it may not make one.
        """
        if math.isnan(self._variance):
            pipelines = [part for part in models_within(estimator) if isinstance(part, Pipeline)]
            steps = [s for p in pipelines for _, s in p.steps[:-1] if hasattr(s, "transform")]
            variance = self._variance_after(steps) if may_fit or not steps else 1.0
            self._variance = 10.0 ** round(math.log10(variance)) if 0 < variance < math.inf else 1.0
        return self._variance

    def _variance_after(self, steps: list[Any]) -> float:
        if not (total := n_rows(self._X)):
            return 1.0
        rows = np.linspace(0, total - 1, min(total, _SAMPLED_ROWS)).astype(int)
        try:
            X, y = take(self._X, rows), take(self._y, rows)
            with warnings.catch_warnings(action="ignore"):
                for step in steps:
                    X = clone(step).fit(X, y).transform(X)
            if sparse.issparse(X):
                return float(X.multiply(X).mean() - X.mean() ** 2)
            return float(np.asarray(X, dtype=float).var())
        except Exception:
            # If the rows are at fault, the first fit says so best.
            return 1.0
