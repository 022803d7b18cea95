"""Stand-ins for the smaller sizes of a fitted ensemble, which a scorer takes for real models."""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.metaestimators import available_if

from foldwise.models.curves import Predict


def smaller_ensemble(model: Any, predictor: Predict, size: int, classes: Any = None) -> Any:
    """`classes` stands in for those of a model that tells them only when its fit has ended."""
    kind = _SmallerClassifier if is_classifier(model) else _SmallerRegressor
    return kind(model, predictor, size, classes)


def remembering(model: Any) -> Any:
    """A stand-in for a whole model, which predicts each table of rows only once."""
    outputs: dict[tuple[str, int], tuple[Any, Any]] = {}

    def predict(method: str, X: Any, size: int) -> Any:
        if (method, id(X)) not in outputs:
            # Holding X keeps its id from being reused by other rows.
            outputs[method, id(X)] = X, getattr(model, method)(X)
        # A metric may write to the predictions that it is given.
        return outputs[method, id(X)][1].copy()

    return smaller_ensemble(model, predict, 0)


class _Smaller(BaseEstimator):
    def __init__(self, model: Any, predictor: Predict, size: int, classes: Any) -> None:
        self.model, self.predictor, self.size, self.classes = model, predictor, size, classes

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        # scikit-learn takes nothing for an estimator unless it has this method.
        raise NotImplementedError

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()

    def predict(self, X: Any) -> Any:
        return self.predictor("predict", X, self.size)


class _SmallerRegressor(RegressorMixin, _Smaller):
    pass


class _SmallerClassifier(ClassifierMixin, _Smaller):
    @property
    def classes_(self) -> Any:
        return self.model.classes_ if self.classes is None else self.classes

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self.predictor("predict_proba", X, self.size)

    @available_if(lambda self: hasattr(self.model, "predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        return self.predictor("predict_log_proba", X, self.size)

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self.predictor("decision_function", X, self.size)
