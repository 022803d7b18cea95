"""Put a classifier's outputs into the order of a given list of classes.

A model's columns follow its own `classes_`, which need not be sorted: CatBoost sorts "10" after
"5", and keeps the order of a dict of weights. A fold's training rows may also lack a class.
"""

from typing import Any

import numpy as np


def aligned(method: str, output: Any, own_classes: Any, classes: Any) -> np.ndarray | None:
    """Return a method's output with a column for each of `classes`, in that order.

    A class that the model lacks gets a probability of 0. A binary `decision_function` stays one
    column, for the second class. Return None if the output's columns are not the model's classes.
    """
    output, is_own = np.asarray(output), np.asarray(own_classes)[:, None] == np.asarray(classes)
    if not is_own.any(axis=1).all():
        return None
    places = is_own.argmax(axis=1)
    if method == "decision_function" and output.ndim == 1 and is_own.shape == (2, 2):
        return output if places[1] == 1 else -output
    if output.ndim != 2 or output.shape[1] != len(places):
        return None
    lacking = 0 if method == "predict_proba" else -np.inf
    dtype = np.result_type(output, np.float32)
    columns = np.full((len(output), is_own.shape[1]), lacking, dtype=dtype)
    columns[:, places] = output
    return columns


def to_average(saved: dict[str, Any], classes: Any, n_rows: int) -> np.ndarray | None:
    """Return the columns that a blend averages, or None if a model has no such outputs.

    They are the probabilities of `classes`; or if that is None, one column of predictions.
    """
    values = np.asarray(saved.get("prediction" if classes is None else "proba"))
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        return None
    if classes is None:
        return values.reshape(-1, 1) if values.size == n_rows else None
    columns = aligned("predict_proba", values, saved["classes"], classes)
    if columns is None or len(columns) != n_rows or columns.min(initial=0) < 0:
        return None
    return columns if np.allclose(columns.sum(axis=1), 1, atol=1e-4) else None
