"""Predict with a LightGBM booster that is still being trained."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from foldwise.models.curves import Curve, RunningSums

#: So few rows are not worth a validation set.
_FEW_ROWS = 16


class CurveCallback:
    """Visits the sizes of a curve as training passes them.

    The scikit-learn wrapper refuses to predict until its fit has ended, so this does what it does.
    Rows become a validation set, whose predictions the booster keeps up to date.
    """

    def __init__(self, curve: Curve, classes: np.ndarray | None) -> None:
        self._curve, self._classes = curve, classes
        self._margins = RunningSums(self._add_trees)
        self._validation_sets: dict[int, tuple[Any, Any]] = {}

    def __call__(self, environment: Any) -> None:
        self._booster = environment.model
        if (size := environment.iteration + 1) in self._curve.sizes:
            self._curve.visit(size, self._predict)

    def _predict(self, method: str, X: Any, size: int) -> Any:
        if method == "decision_function":
            # LightGBM discards a round that finds no split, so there may be fewer trees than that.
            return self._margins(X, self._booster.current_iteration()).copy()
        return as_wrapper_returns(method, self._output(X), self._classes)

    def _output(self, X: Any) -> np.ndarray:
        if id(X) not in self._validation_sets:
            # Holding X keeps its id from being reused by other rows.
            self._validation_sets[id(X)] = X, self._as_validation_set(_as_the_wrapper_passes(X))
        data = self._validation_sets[id(X)][1]
        return self._ask_booster(X) if data is None else self._read(data)

    def _as_validation_set(self, rows: Any) -> Any:
        """None if its predictions would not be those of `predict`."""
        if rows.shape[0] <= _FEW_ROWS or _has_infinity(rows):
            return None
        data = self._booster.train_set.create_valid(rows, params=self._booster.params)
        # If the first round found no split, a set that is added later misses a tree.
        first_rows = self._read(data)[:_FEW_ROWS]
        return data if np.array_equal(first_rows, self._ask_booster(rows[:_FEW_ROWS])) else None

    def _read(self, data: Any) -> np.ndarray:
        outputs = []

        def keep(output: np.ndarray, data: Any) -> list[Any]:
            outputs.append(output.copy())
            return []

        self._booster.eval(data, "curve", keep)
        return outputs[0]

    def _add_trees(self, X: Any, start: int, end: int, total: Any) -> np.ndarray:
        count = end - start
        more = self._ask_booster(X, raw_score=True, start_iteration=start, num_iteration=count)
        return more if total is None else total + more

    def _ask_booster(self, X: Any, **keywords: Any) -> np.ndarray:
        # A prediction sets the number of threads for the whole library, and so for the training.
        threads = self._booster.params["num_threads"]
        return self._booster.predict(_as_the_wrapper_passes(X), num_threads=threads, **keywords)


def as_wrapper_returns(method: str, output: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """What `predict` or `predict_proba` makes of the booster's output."""
    if classes is None:
        return output
    proba = output if output.ndim == 2 else np.column_stack([1 - output, output])
    return classes[proba.argmax(axis=1)] if method == "predict" else proba


def _as_the_wrapper_passes(X: Any) -> Any:
    is_table = hasattr(X, "columns")
    return X if is_table else check_array(X, accept_sparse="csr", ensure_all_finite=False)


def _has_infinity(X: Any) -> bool:
    """At a split on missing values, a validation set sends it another way than `predict` does."""
    values = X.tocsr().data if sparse.issparse(X) else X
    return bool(pd.DataFrame(values).eq(np.inf).any(axis=None))
