"""Fit `TransformedTargetRegressor` and `FixedThresholdClassifier` apart from their inner model.

Each wrapper is fitted around a dummy that only records its X and y. That gives the data for the
real model, and leaves a fitted wrapper that any size of that model can be put into.
"""

import copy
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier

_INNER_NAMES = {TransformedTargetRegressor: "regressor", FixedThresholdClassifier: "estimator"}


def inner_name(model: Any) -> str | None:
    """Return the param that holds a wrapper's model; None for other models and for subclasses."""
    name = _INNER_NAMES.get(type(model))
    return name if name and hasattr(getattr(model, name), "fit") else None


def has_threshold(wrapper: Any) -> bool:
    return type(wrapper) is FixedThresholdClassifier


def is_on_probabilities(wrapper: Any) -> bool:
    """Return whether a threshold is compared with probabilities, and not with margins."""
    return hasattr(wrapper, "predict_proba") and wrapper.response_method != "decision_function"


def can_unroll(model: Any, fit_params: Collection[str]) -> bool:
    # Without routing, `FixedThresholdClassifier` rejects fit parameters with an error of its own.
    refuses = has_threshold(model) and fit_params and not get_config()["enable_metadata_routing"]
    return inner_name(model) is not None and not refuses


class _Recorder(BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.given_ = X, y
        return self

    def predict(self, X: Any) -> Any:
        # The wrappers accept only a model that has these methods.
        raise NotImplementedError

    predict_proba = predict


def fit_alone(wrapper: Any, X: Any, targets: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Return the fitted wrapper, the X that it gives its model, and any targets that it changed."""
    name, fitted = _INNER_NAMES[type(wrapper)], copy.copy(wrapper)
    setattr(fitted, name, _Recorder())
    X, y = vars(fitted.fit(X, targets["fit"])).pop(f"{name}_").given_
    if has_threshold(wrapper):
        return fitted, X, {}
    changed = {"fit": y}
    if "stop" in targets:
        columns = np.asarray(targets["stop"]).reshape(len(targets["stop"]), -1)
        changed["stop"] = np.reshape(fitted.transformer_.transform(columns), (-1, *y.shape[1:]))
    return fitted, X, changed


def around(inner: Any, wrapper: Any, fitted: Any, threshold: float | None) -> Any:
    """Return a copy of `fitted` with the params of `wrapper`, around the fitted model `inner`."""
    name, result = _INNER_NAMES[type(wrapper)], copy.copy(fitted)
    vars(result).update(wrapper.get_params(deep=False), **{name: inner, f"{name}_": inner})
    if has_threshold(wrapper) and threshold is not None:
        result.threshold = threshold
    return result
