"""A fitted model's outputs: with its offset, in the order of the sorted classes, and as saved."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from foldwise.analysis.columns import aligned
from foldwise.errors import is_from_outside
from foldwise.estimator.data.folds import n_rows, take
from foldwise.estimator.pipeline import wrappers
from foldwise.estimator.pipeline.steps import last_step
from foldwise.estimator.scoring.stand_ins import stand_in
from foldwise.models import adapter_for


def output_sum(model: Any, X: Any) -> float | None:
    """Return a checksum of a classifier's probabilities or margins for the first rows."""
    try:
        method = getattr(model, "predict_proba", None) or model.decision_function
        outputs = np.abs(np.ravel(method(take(X, np.arange(min(n_rows(X) or 0, 16))))))
        # The sum is weighted, since plain probabilities always add up to the number of rows.
        total = float(outputs @ np.linspace(1, 2, len(outputs)))
    except Exception:
        # The model has no such outputs for these rows, so a resumed search checks only its score.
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
    """Return the outputs that a blend averages. A model with none keeps only its scores."""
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


def offset_keyword(model: Any, keywords: dict[str, Any]) -> str | None:
    """Return the name of the keyword that holds an offset, with any step's prefix; else None."""
    last = last_step(model)[1]
    own = adapter_for(last).offset_keyword(last)
    given = (name for name, value in keywords.items() if value is not None)
    return next((name for name in given if name.rpartition("__")[2] == own), None)


def split_off_offset(model: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the offset among some keywords, or None, and the other keywords."""
    name = offset_keyword(model, keywords)
    return keywords.get(name or ""), {n: value for n, value in keywords.items() if n != name}


def with_offset(model: Any, offset: Any) -> Any:
    """Return a fitted model whose last step adds an offset, given for each row to predict.

    The trees learn only the difference from the offset, so predictions without it are wrong.
    """
    if offset is None:
        return model
    if isinstance(model, Pipeline):
        model, (*leading, (name, last)) = copy.copy(model), model.steps
        model.steps = [*leading, (name, with_offset(last, offset))]
        return model
    if name := wrappers.inner_name(model):
        return wrappers.around(with_offset(getattr(model, f"{name}_"), offset), model, model, None)

    def respond(method: str, X: Any) -> Any:
        if np.shape(offset)[:1] != (n_rows(X),):
            raise ValueError(
                f"The offset has the shape {np.shape(offset)}. Give one for each of the "
                f"{n_rows(X):,} rows of X."
            )
        return adapter_for(model).predict_with_offset(model, method, X, offset)

    return stand_in(model, respond)
