"""What is kept of a fitted model's predictions, beside its scores."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from foldwise.estimator.folds import n_rows, take


def output_sum(model: Any, X: Any) -> float | None:
    """One number that changes with a classifier's probabilities or margins for the first rows."""
    try:
        method = getattr(model, "predict_proba", None) or model.decision_function
        outputs = np.abs(np.ravel(method(take(X, np.arange(min(n_rows(X) or 0, 16))))))
        # Probabilities add up to the number of rows, unless each has a weight of its own.
        total = float(outputs @ np.linspace(1, 2, len(outputs)))
    except Exception:
        # The model has no such outputs for these rows, and its score alone is checked.
        return None
    return total if np.isfinite(total) else None


def all_predictions(model: Any, X: Any) -> dict[str, Any]:
    saved = {"prediction": model.predict(X)}
    # With several targets, classes and probabilities come as lists of unequal arrays.
    if is_classifier(model) and isinstance(getattr(model, "classes_", None), np.ndarray):
        saved["classes"] = model.classes_
        for name, method in (("proba", "predict_proba"), ("decision", "decision_function")):
            if hasattr(model, method):
                saved[name] = getattr(model, method)(X)
    return saved


def outputs_to_blend(model: Any, X: Any) -> dict[str, Any]:
    if is_classifier(model) and hasattr(model, "predict_proba"):
        # Single precision halves what each level of each fit has to keep.
        return {"classes": model.classes_, "proba": np.float32(model.predict_proba(X))}
    return {"prediction": model.predict(X)} if is_regressor(model) else {}
