"""Shared fits: the first k members of a fitted ensemble score as a fit of size k would.

That holds only for the models in `ADAPTERS`, and each has a test of equality. To add one, say
what its size is called, when it may share, and how it predicts from its first k members.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.metaestimators import available_if

from foldwise.estimator.models import class_name

#: Given a method's name, the rows and a size: the prediction of the first members.
Predict = Callable[[str, Any, int], Any]

#: LightGBM's other names for the size, and for stopping early.
LIGHTGBM_SIZE = {"num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "nrounds"}
LIGHTGBM_SIZE |= {"num_round", "num_rounds", "num_boost_round", "max_iter"}
LIGHTGBM_STOPPING = {"early_stopping_round", "early_stopping_rounds", "early_stopping"}
LIGHTGBM_STOPPING |= {"n_iter_no_change"}


@dataclass(frozen=True)
class Adapter:
    size: str
    #: Takes the fitted model and the sizes that will be asked for.
    predictor: Callable[[Any, list[int]], Predict]
    may_share: Callable[[Any], bool] = lambda model: True


def _sliced(model: Any, sizes: list[int]) -> Predict:
    def predict(method: str, X: Any, size: int) -> Any:
        head = copy.copy(model)
        head.estimators_, head.n_estimators = model.estimators_[:size], size
        return getattr(head, method)(X)

    return predict


def _staged(model: Any, sizes: list[int]) -> Predict:
    passes: dict[tuple[str, int], tuple[Any, dict[int, Any]]] = {}
    wanted = {min(size, model.n_iter_) for size in sizes}

    def predict(method: str, X: Any, size: int) -> Any:
        if (method, id(X)) not in passes:
            stages = zip(
                range(1, max(wanted) + 1), getattr(model, f"staged_{method}")(X), strict=False
            )
            passes[method, id(X)] = X, {k: stage for k, stage in stages if k in wanted}
        return passes[method, id(X)][1][min(size, model.n_iter_)]

    return predict


def _xgboost(model: Any, sizes: list[int]) -> Predict:
    return lambda method, X, size: getattr(model, method)(X, iteration_range=(0, size))


def _xgboost_may_share(model: Any) -> bool:
    extras = (model.early_stopping_rounds, model.callbacks, getattr(model, "kwargs", None))
    return model.booster in (None, "gbtree") and not any(extras)


def _lightgbm(model: Any, sizes: list[int]) -> Predict:
    return lambda method, X, size: getattr(model, method)(X, num_iteration=size)


def _lightgbm_may_share(model: Any) -> bool:
    overrides = LIGHTGBM_SIZE | LIGHTGBM_STOPPING | {"boosting", "boost"}
    return model.boosting_type == "gbdt" and overrides.isdisjoint(model.get_params())


ADAPTERS = {
    f"{family}{task}": adapter
    for family, adapter in {
        "sklearn.RandomForest": Adapter("n_estimators", _sliced),
        "sklearn.ExtraTrees": Adapter("n_estimators", _sliced),
        "sklearn.GradientBoosting": Adapter("n_estimators", _sliced),
        "sklearn.HistGradientBoosting": Adapter("max_iter", _staged),
        "xgboost.XGB": Adapter("n_estimators", _xgboost, _xgboost_may_share),
        "lightgbm.LGBM": Adapter("n_estimators", _lightgbm, _lightgbm_may_share),
    }.items()
    for task in ("Classifier", "Regressor")
}


def adapter_for(model: Any) -> Adapter | None:
    adapter = ADAPTERS.get(class_name(model))
    return adapter if adapter and adapter.may_share(model) else None


def heads(model: Any, sizes: list[int]) -> list[Any]:
    """For each size, something that a scorer can take for a model of that size."""
    predict = ADAPTERS[class_name(model)].predictor(model, sizes)
    kind = _ClassifierHead if is_classifier(model) else _RegressorHead
    return [kind(model, predict, size) for size in sizes]


class _Head(BaseEstimator):
    def __init__(self, model: Any, predictor: Predict, size: int) -> None:
        self.model, self.predictor, self.size = model, predictor, size

    def predict(self, X: Any) -> Any:
        return self.predictor("predict", X, self.size)


class _RegressorHead(RegressorMixin, _Head):
    pass


class _ClassifierHead(ClassifierMixin, _Head):
    @property
    def classes_(self) -> Any:
        return self.model.classes_

    def predict_proba(self, X: Any) -> Any:
        return self.predictor("predict_proba", X, self.size)

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self.predictor("decision_function", X, self.size)
