"""The two wrappers that a search sees through: of a transformed target, and of a threshold.

Each is fitted around a model that only notes what it is given. That shows what the real model is to
be fitted on, and leaves a fitted wrapper that any size of that model can be put into.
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
    """The param that holds a wrapper's model. None for any other model, and for a subclass."""
    name = _INNER_NAMES.get(type(model))
    return name if name and hasattr(getattr(model, name), "fit") else None


def decides(wrapper: Any) -> bool:
    return type(wrapper) is FixedThresholdClassifier


def is_on_probabilities(decider: Any) -> bool:
    """Whether a wrapper that decides compares its threshold with probabilities, and not margins."""
    return hasattr(decider, "predict_proba") and decider.response_method != "decision_function"


def can_unroll(model: Any, fit_params: Collection[str]) -> bool:
    # Without routing, a threshold's wrapper refuses fit parameters, and says so best itself.
    refuses = decides(model) and fit_params and not get_config()["enable_metadata_routing"]
    return inner_name(model) is not None and not refuses


class _Recorder(BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.given_ = X, y
        return self

    def predict(self, X: Any) -> Any:
        # The wrappers take nothing for a model unless it has such methods.
        raise NotImplementedError

    predict_proba = predict


def fit_alone(wrapper: Any, X: Any, targets: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The fitted wrapper, the rows that it gives its model, and any targets that it has changed."""
    name, fitted = _INNER_NAMES[type(wrapper)], copy.copy(wrapper)
    setattr(fitted, name, _Recorder())
    X, y = vars(fitted.fit(X, targets["fit"])).pop(f"{name}_").given_
    if decides(wrapper):
        return fitted, X, {}
    changed = {"fit": y}
    if "stop" in targets:
        columns = np.asarray(targets["stop"]).reshape(len(targets["stop"]), -1)
        changed["stop"] = np.reshape(fitted.transformer_.transform(columns), (-1, *y.shape[1:]))
    return fitted, X, changed


def around(inner: Any, wrapper: Any, fitted: Any, threshold: float | None) -> Any:
    """The fitted wrapper with the params of `wrapper`, around a fitted model."""
    name, result = _INNER_NAMES[type(wrapper)], copy.copy(fitted)
    vars(result).update(wrapper.get_params(deep=False), **{name: inner, f"{name}_": inner})
    if decides(wrapper) and threshold is not None:
        result.threshold = threshold
    return result
