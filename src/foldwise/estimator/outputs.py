"""A fitted model's outputs: in the order of the sorted classes, and as they are saved."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from foldwise.analysis.columns import aligned
from foldwise.estimator.folds import n_rows, take
from foldwise.estimator.stand_ins import stand_in
from foldwise.outside import is_from_outside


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


def with_sorted_classes(model: Any) -> Any:
    """Return the model, or if its `classes_` are not sorted, a stand-in whose columns are."""
    own = getattr(model, "classes_", None)
    # With several targets, the classes come as a list of arrays.
    if not isinstance(own, np.ndarray) or own.ndim != 1 or (own[:-1] <= own[1:]).all():
        return model
    classes = np.sort(own)

    def respond(method: str, X: Any) -> Any:
        output = getattr(model, method)(X)
        columns = None if method == "predict" else aligned(method, output, own, classes)
        return output if columns is None else columns

    return stand_in(model, respond, classes)


def all_predictions(model: Any, X: Any) -> dict[str, Any]:
    model = with_sorted_classes(model)
    saved = {"prediction": model.predict(X)}
    if is_classifier(model) and isinstance(getattr(model, "classes_", None), np.ndarray):
        saved["classes"] = model.classes_
        for name, method in (("proba", "predict_proba"), ("decision", "decision_function")):
            if hasattr(model, method):
                saved[name] = getattr(model, method)(X)
    return saved


def outputs_to_blend(model: Any, X: Any) -> dict[str, np.ndarray]:
    """Empty for a model that has none. It keeps its scores, and stays out of the blend."""
    try:
        if is_regressor(model):
            return {"prediction": np.asarray(model.predict(X))}
        # Single precision halves what each level of each fit has to keep.
        proba = np.asarray(model.predict_proba(X), dtype=np.float32)
        return {"classes": np.asarray(model.classes_), "proba": proba}
    except Exception as error:
        if is_from_outside(error):
            raise
        return {}
