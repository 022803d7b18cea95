"""Metrics under many weightings of the rows at once, as a bootstrap needs them.

Each takes weights (resamples by rows), the labels and a fold's saved predictions. It gives a score
for each resample: higher is better, and NaN is undefined. scikit-learn's own would take a
millisecond for each of the millions that one correction needs.
"""

from collections.abc import Callable

import numpy as np

from foldwise.core.blobs import Arrays

Metric = Callable[[np.ndarray, np.ndarray, Arrays], np.ndarray]


def _mean_of(loss: Callable[[np.ndarray, Arrays], np.ndarray]) -> Metric:
    return lambda w, y, saved: w @ loss(y, saved) / w.sum(axis=1)


def _residual(y: np.ndarray, saved: Arrays) -> np.ndarray:
    return saved["prediction"].ravel().astype(float) - y


_squared_error = _mean_of(lambda y, saved: _residual(y, saved) ** 2)


def _r2(w: np.ndarray, y: np.ndarray, saved: Arrays) -> np.ndarray:
    # The variance of a few resampled labels can be near zero, so that of the whole fold is used.
    # Row 0 holds the weights of the whole fold.
    variance = np.average((y - np.average(y, weights=w[0])) ** 2, weights=w[0])
    return 1 - _squared_error(w, y, saved) / variance


def _log_likelihood(y: np.ndarray, saved: Arrays) -> np.ndarray:
    proba, tiny = saved["proba"], np.finfo(saved["proba"].dtype).eps
    return np.log((proba * (y[:, None] == saved["classes"])).sum(axis=1).clip(tiny, 1 - tiny))


def _brier(y: np.ndarray, saved: Arrays) -> np.ndarray:
    squares = ((saved["proba"] - (y[:, None] == saved["classes"])) ** 2).sum(axis=1)
    return -squares / (2 if len(saved["classes"]) == 2 else 1)


def _by_class(rate: str, average: str) -> Metric:
    def metric(w: np.ndarray, y: np.ndarray, saved: Arrays) -> np.ndarray:
        prediction = saved["prediction"].ravel()
        classes = np.array([1]) if average == "binary" else np.union1d(y, prediction)
        actual, predicted = y[:, None] == classes, prediction[:, None] == classes
        hits, n_actual, n_pred = w @ (actual & predicted), w @ actual, w @ predicted
        base = {"recall": n_actual, "precision": n_pred, "f1": (n_actual + n_pred) / 2}[rate]
        occurs = n_actual + n_pred > 0
        share = {"weighted": n_actual, "present": n_actual > 0}.get(average, occurs)
        rates = np.nan_to_num(hits / base)
        return rates[:, 0] if average == "binary" else (rates * share).sum(1) / share.sum(1)

    return metric


def _tallies(w: np.ndarray, positive: np.ndarray, score: np.ndarray) -> list[np.ndarray]:
    """Return the weights of positives and of negatives at each distinct score, highest first."""
    order = np.argsort(-score, kind="stable")
    starts = np.unique(-score[order], return_index=True)[1]
    return [np.add.reduceat((w * side)[:, order], starts, axis=1) for side in (positive, ~positive)]


def _binary(y: np.ndarray, saved: Arrays) -> tuple[np.ndarray, np.ndarray]:
    score = saved["decision"] if "decision" in saved else saved["proba"][:, 1]
    return y == saved["classes"][1], score


def _auc(w: np.ndarray, positive: np.ndarray, score: np.ndarray) -> np.ndarray:
    pos, neg = _tallies(w, positive, score)
    return (neg * (pos.cumsum(axis=1) - pos / 2)).sum(axis=1) / (pos.sum(axis=1) * neg.sum(axis=1))


def _auc_one_vs_rest(w: np.ndarray, y: np.ndarray, saved: Arrays) -> np.ndarray:
    pairs = zip(saved["classes"], saved["proba"].T, strict=True)
    return np.mean([_auc(w, y == label, proba) for label, proba in pairs], axis=0)


def _precision_of(w: np.ndarray, positive: np.ndarray, score: np.ndarray) -> np.ndarray:
    pos, neg = _tallies(w, positive, score)
    precision = np.nan_to_num(pos.cumsum(axis=1) / (pos + neg).cumsum(axis=1))
    return (pos * precision).sum(axis=1) / pos.sum(axis=1)


def _average_precision(w: np.ndarray, y: np.ndarray, saved: Arrays) -> np.ndarray:
    # With two classes, scikit-learn takes the label 1 as positive. With more, it averages.
    classes, scores = saved["classes"], saved.get("decision", saved.get("proba"))
    assert scores is not None
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    chosen = np.flatnonzero(classes == 1) if len(classes) == 2 else range(len(classes))
    return np.mean([_precision_of(w, y == classes[i], scores[:, i]) for i in chosen], axis=0)


METRICS: dict[str, Metric] = {
    "accuracy": _mean_of(lambda y, saved: saved["prediction"].ravel() == y),
    "balanced_accuracy": _by_class("recall", "present"),
    **{
        rate + suffix: _by_class(rate, suffix[1:] or "binary")
        for rate in ("f1", "precision", "recall")
        for suffix in ("", "_macro", "_weighted")
    },
    "roc_auc": lambda w, y, saved: _auc(w, *_binary(y, saved)),
    "roc_auc_ovr": _auc_one_vs_rest,
    "average_precision": _average_precision,
    "neg_log_loss": _mean_of(_log_likelihood),
    "neg_brier_score": _mean_of(_brier),
    "r2": _r2,
    "neg_mean_squared_error": lambda w, y, saved: -_squared_error(w, y, saved),
    "neg_root_mean_squared_error": lambda w, y, saved: -np.sqrt(_squared_error(w, y, saved)),
    "neg_mean_absolute_error": _mean_of(lambda y, saved: -np.abs(_residual(y, saved))),
}
