"""Stand-ins: objects that look like a fitted model to a scorer, but predict in another way."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.metaestimators import available_if

#: Every method that a scorer can ask a stand-in for.
METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")

#: Takes the name of one of those methods and the rows, and returns that method's output.
Respond = Callable[[str, Any], Any]


def stand_in(model: Any, respond: Respond, classes: Any = None) -> Any:
    """Return an estimator with the model's methods, whose outputs come from `respond`.

    `classes` replaces the model's `classes_`, which some models set only after their fit.
    """
    kind = _Classifier if is_classifier(model) else _Regressor
    return kind(model, respond, classes)


def with_cached_outputs(model: Any) -> Any:
    """Return a stand-in for a whole model, which predicts each table of rows only once."""
    outputs: dict[tuple[str, int], tuple[Any, Any]] = {}

    def respond(method: str, X: Any) -> Any:
        if (method, id(X)) not in outputs:
            # Holding X keeps its id from being reused by other rows.
            outputs[method, id(X)] = X, getattr(model, method)(X)
        # A metric may write to the predictions that it is given.
        return outputs[method, id(X)][1].copy()

    return stand_in(model, respond)


class _StandIn(BaseEstimator):
    def __init__(self, model: Any, respond: Respond, classes: Any) -> None:
        self.model, self.respond, self.classes = model, respond, classes

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        # scikit-learn accepts an object as an estimator only if it has this method.
        raise NotImplementedError

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()

    def predict(self, X: Any) -> Any:
        return self.respond("predict", X)


class _Regressor(RegressorMixin, _StandIn):
    pass


class _Classifier(ClassifierMixin, _StandIn):
    @property
    def classes_(self) -> Any:
        return self.model.classes_ if self.classes is None else self.classes

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self.respond("predict_proba", X)

    @available_if(lambda self: hasattr(self.model, "predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        return self.respond("predict_log_proba", X)

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self.respond("decision_function", X)
