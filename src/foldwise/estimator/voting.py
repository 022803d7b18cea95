"""Make a scikit-learn voting model of fitted members. It pickles without foldwise."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from foldwise.estimator.cloning import clone


def voting_model(models: dict[str, Any], weights: list[float], X: Any, y: Any) -> Any:
    """Return the weighted mean of these models, which have been fitted on X and y."""
    # A voting model's own fit would encode the labels, and could not give each member its keywords.
    frozen = [(name, FrozenEstimator(model)) for name, model in models.items()]
    members = list(models.values())
    if is_classifier(members[0]):
        voting = VotingClassifier(frozen, voting="soft", weights=weights).fit(X, y)
        members = [_in_order_of(voting.classes_, member) for member in members]
    else:
        voting = VotingRegressor(frozen, weights=weights).fit(X, y)
    # With frozen members, a clone would not learn from the rows that it is fitted on.
    voting.estimators = [(name, clone(model)) for name, model in models.items()]
    voting.estimators_, voting.named_estimators_ = members, Bunch(**models)
    return voting


def _in_order_of(classes: np.ndarray, model: Any) -> Any:
    """A voting model averages columns by their place, whatever each member's `classes_` says."""
    if np.array_equal(model.classes_, classes):
        return model
    # A stand-in of ours would make the pickle need foldwise.
    reorder = make_pipeline(
        FunctionTransformer(model.predict_proba),
        FunctionTransformer(np.take, kw_args={"indices": np.argsort(model.classes_), "axis": 1}),
    ).set_output(transform="default")
    return SimpleNamespace(
        classes_=classes,
        n_features_in_=getattr(model, "n_features_in_", None),
        predict=model.predict,
        predict_proba=reorder.transform,
    )
