"""Whether a scorer takes `sample_weight`, as `GridSearchCV` would decide it."""

import contextlib
import inspect
import warnings
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from foldwise.autolog import without_autolog


class _NeverFitted(BaseEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        raise NotImplementedError


def scorer_takes_weights(scorer: Any) -> bool:
    """Before 1.9, scikit-learn tells this only by a warning at the start of its own search."""
    search = GridSearchCV(_NeverFitted(), {}, scoring=scorer, cv=2, n_jobs=1, error_score="raise")
    with (
        without_autolog(),
        config_context(enable_metadata_routing=False),
        warnings.catch_warnings(record=True, action="always") as caught,
        contextlib.suppress(NotImplementedError),
    ):
        search.fit([[0], [1]], [0, 1], sample_weight=[1, 1])
    return not any("sample_weight" in str(warning.message) for warning in caught)


def model_scores_with_weights(model: Any) -> bool:
    """Whether a model's own `score` takes weights. A pipeline's hands them to its last step's."""
    while isinstance(model, Pipeline) and hasattr(model[-1], "score"):
        model = model[-1]
    return "sample_weight" in inspect.signature(model.score).parameters
