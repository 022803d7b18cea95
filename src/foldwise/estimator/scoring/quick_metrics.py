"""Common metrics without scikit-learn's input validation, for scoring a fit's many levels.

The validation takes milliseconds, which is longer than fitting trees on a small table. Each
function here keeps scikit-learn's order of operations, and so gives the same last digit. For
unusual input it returns NaN, and scikit-learn's scorer is used instead.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate
from sklearn.base import is_classifier
from sklearn.metrics import mean_absolute_error

from foldwise.estimator.scoring.scorers import Scoring
from foldwise.estimator.scoring.stand_ins import with_cached_outputs

#: This many scores are checked against scikit-learn, as another release may round differently.
_N_COMPARED = 8


def _accuracy(model: Any, X: Any, y: np.ndarray) -> float:
    predicted = model.predict(X)
    is_plain = predicted.shape == y.shape and np.isin(y, model.classes_).all()
    return float(np.mean(predicted == y)) if is_plain else math.nan


def _of_counts(metric: Callable[[int, int, int], float]) -> Callable[..., float]:
    """Return a scorer for class 1, from `metric(true positives, actual, predicted positives)`."""

    def scorer(model: Any, X: Any, y: np.ndarray) -> float:
        predicted = model.predict(X)
        is_plain = predicted.shape == y.shape and y.dtype.kind in "biu"
        if not (is_plain and list(model.classes_) == [0, 1]):
            return math.nan
        is_actual, is_predicted = y == 1, predicted == 1
        if not (is_actual.any() and (is_actual | (y == 0)).all()):
            return math.nan
        counts = (int(rows.sum()) for rows in (is_actual & is_predicted, is_actual, is_predicted))
        return metric(*counts)

    return scorer


def _roc_auc(model: Any, X: Any, y: np.ndarray) -> float:
    if len(model.classes_) != 2 or not np.array_equal(np.unique(y), model.classes_):
        return math.nan
    has_margins = hasattr(model, "decision_function")
    scores = model.decision_function(X) if has_margins else model.predict_proba(X)[:, 1]
    if scores.shape != y.shape or not np.isfinite(scores).all():
        return math.nan
    order = np.argsort(-scores)
    last_of_ties = np.append(np.flatnonzero(np.diff(scores[order])), len(y) - 1)
    true = np.cumsum(y[order] == model.classes_[1])[last_of_ties]
    false = 1 + last_of_ties - true
    is_corner = np.ones(len(true), dtype=bool)
    is_corner[1:-1] = (np.diff(true, 2) != 0) | (np.diff(false, 2) != 0)
    rates = (np.append(0, counts[is_corner]) / counts[-1] for counts in (true, false))
    return float(integrate.trapezoid(*rates))


def _neg_log_loss(model: Any, X: Any, y: np.ndarray) -> float:
    classes, encoded = np.unique(y, return_inverse=True)
    proba = model.predict_proba(X)
    if not np.array_equal(classes, model.classes_) or proba.shape != (len(y), len(classes)):
        return math.nan
    if not ((proba >= 0) & (proba <= 1)).all():
        return math.nan
    if len(classes) == 2:
        proba = np.column_stack([1 - proba[:, 1], proba[:, 1]])
    eps = np.finfo(proba.dtype).eps
    return float(np.mean(np.log(proba[np.arange(len(y)), encoded].clip(eps, 1 - eps))))


@functools.cache
def _rounds_labels() -> bool:
    """Return whether labels get the precision of the predictions, as from scikit-learn 1.10."""
    return bool(mean_absolute_error(np.array([1 + 1e-12]), np.ones(1, np.float32)) == 0)


def _of_errors(metric: Callable[[np.ndarray, np.ndarray], Any]) -> Callable[..., float]:
    """Return a scorer, from a function of the true values and the errors."""

    def scorer(model: Any, X: Any, y: np.ndarray) -> float:
        predicted = model.predict(X)
        if predicted.shape != y.shape or y.dtype.kind not in "iuf":
            return math.nan
        keeps_digits = y.dtype.kind == "f" and not _rounds_labels()
        truth = y.astype(np.result_type(y, predicted) if keeps_digits else predicted.dtype)
        with np.errstate(all="ignore"):
            return float(metric(truth, truth - predicted))

    return scorer


METRICS: dict[str, Callable[[Any, Any, np.ndarray], float]] = {
    "accuracy": _accuracy,
    # With no predicted positives scikit-learn gives 0 too, but warns at each high threshold.
    "precision": _of_counts(lambda tp, actual, predicted: tp / max(predicted, 1)),
    "recall": _of_counts(lambda tp, actual, predicted: tp / actual),
    "f1": _of_counts(lambda tp, actual, predicted: 2 * tp / (actual + predicted)),
    "roc_auc": _roc_auc,
    "neg_log_loss": _neg_log_loss,
    "neg_mean_absolute_error": _of_errors(lambda y, e: -np.mean(np.abs(e))),
    "neg_mean_squared_error": _of_errors(lambda y, e: -np.mean(e**2)),
    "neg_root_mean_squared_error": _of_errors(lambda y, e: -np.sqrt(np.mean(e**2))),
    "r2": _of_errors(lambda y, e: 1 - np.sum(e**2) / np.sum((y - np.mean(y)) ** 2)),
}
_NEED_CLASSES = ("accuracy", "precision", "recall", "f1", "roc_auc", "neg_log_loss")


class QuickScorer:
    """A faster `Scoring` for sizes and thresholds, which defers to it once the two differ."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring, self._n_agreed, self._has_differed = scoring, 0, False

    def __call__(
        self, model: Any, X: Any, y: Any, params: dict[str, Any], queries: Any = None
    ) -> dict[str, float]:
        scores = None if params or self._has_differed else self._quickly(model, X, np.asarray(y))
        if scores is not None and self._n_agreed >= _N_COMPARED:
            return scores
        theirs = self._scoring(model, X, y, params, queries)
        self._n_agreed += scores == theirs
        self._has_differed |= scores not in (None, theirs)
        return theirs

    def _quickly(self, model: Any, X: Any, y: np.ndarray) -> dict[str, float] | None:
        scoring, by_class, scores = self._scoring, is_classifier(model), {}
        model = with_cached_outputs(model) if len(scoring.scorers) > 1 else model
        for metric in scoring.scorers:
            default = "accuracy" if by_class else "r2"
            name = default if scoring.by_estimator else scoring.builtin_name(metric)
            if name not in METRICS or (name in _NEED_CLASSES) != by_class or y.ndim != 1:
                return None
            scores[metric] = METRICS[name](model, X, y) if len(y) > 1 else math.nan
        return scores if all(map(math.isfinite, scores.values())) else None
