"""Predict with the offset that a booster was fitted with, such as the log of an exposure.

The trees only learn what the offset leaves, so a prediction without it is not the model's.
"""

import copy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from foldwise.estimator import wrappers
from foldwise.estimator.folds import n_rows
from foldwise.estimator.pipelines import last_step
from foldwise.estimator.stand_ins import stand_in
from foldwise.models import adapter_for


def offset_keyword(model: Any, keywords: dict[str, Any]) -> str | None:
    """Return the keyword that gives an offset: the library's name, with or without its step's."""
    last = last_step(model)[1]
    own = adapter_for(last).offset_keyword(last)
    given = (name for name, value in keywords.items() if value is not None)
    return next((name for name in given if name.rpartition("__")[2] == own), None)


def split_off_offset(model: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the offset among some keywords, or None, and the other keywords."""
    name = offset_keyword(model, keywords)
    return keywords.get(name or ""), {n: value for n, value in keywords.items() if n != name}


def with_offset(model: Any, offset: Any) -> Any:
    """Return a fitted model whose last step adds an offset, given for each row to predict."""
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
