"""The methods by which `SearchCV` acts as its best estimator, or as its blend."""

import copy
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from foldwise.estimator.scoring.outputs import split_off_offset, with_offset

_PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function", "classes_")


def _has(attribute: str) -> Callable[["Delegating"], bool]:
    def check(search: "Delegating") -> bool:
        search._require_refit(attribute)
        getattr(search._model_with(attribute), attribute)
        return True

    return check


class Delegating(MetaEstimatorMixin, BaseEstimator):
    """Passes predictions, tags and fitted attributes on to `best_estimator_`, or to `blend_`."""

    estimator: Any
    refit: Any
    best_estimator_: Any
    blend_: Any

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = copy.deepcopy(inner.classifier_tags)
        tags.regressor_tags = copy.deepcopy(inner.regressor_tags)
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.sparse = inner.input_tags.sparse
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_" if self.refit else "results_")

    def _require_refit(self, attribute: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{attribute} needs the best model, and refit=False fits none. Set refit=True, or "
                "fit one yourself with best_params_."
            )

    def _model_with(self, attribute: str) -> Any:
        if attribute in _PREDICTING and hasattr(self, "blend_"):
            return self.blend_
        return getattr(self, "best_estimator_", self.estimator)

    def _best(self, attribute: str) -> Any:
        self._require_refit(attribute)
        check_is_fitted(self)
        return getattr(self._model_with(attribute), attribute)

    def _predict(self, method: str, X: Any, keywords: dict[str, Any]) -> Any:
        predict = self._best(method)
        if not keywords:
            return predict(X)
        offset, others = split_off_offset(self.best_estimator_, keywords)
        if others:
            raise TypeError(
                f"{method} takes no keyword but a booster's offset; got {list(others)}. Call "
                f"best_estimator_.{method} for the model's other keywords."
            )
        return getattr(with_offset(self._model_with(method), offset), method)(X)

    @available_if(_has("predict"))
    def predict(self, X: Any, **offset: Any) -> Any:
        """Call `predict` of the blend, or else of the best estimator.

        If a booster was fitted with an offset, pass the offset of `X` under the same keyword:
        `base_margin`, `init_score` or `baseline`. `predict_proba`, `predict_log_proba` and
        `decision_function` take it too.
        """
        return self._predict("predict", X, offset)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any, **offset: Any) -> Any:
        """Call `predict_proba` of the blend, or else of the best estimator."""
        return self._predict("predict_proba", X, offset)

    @available_if(_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **offset: Any) -> Any:
        """Call `predict_log_proba` of the best estimator."""
        return self._predict("predict_log_proba", X, offset)

    @available_if(_has("decision_function"))
    def decision_function(self, X: Any, **offset: Any) -> Any:
        """Call `decision_function` of the best estimator."""
        return self._predict("decision_function", X, offset)

    @available_if(_has("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """Call `score_samples` of the best estimator."""
        return self._best("score_samples")(X)

    @available_if(_has("transform"))
    def transform(self, X: Any) -> Any:
        """Call `transform` of the best estimator."""
        return self._best("transform")(X)

    @available_if(_has("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Call `inverse_transform` of the best estimator."""
        return self._best("inverse_transform")(X)

    @property
    def classes_(self) -> Any:
        """The class labels of the best estimator."""
        return self._best("classes_")

    @property
    def n_features_in_(self) -> int:
        """The number of features that the best estimator saw."""
        return self._best("n_features_in_")

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the best estimator saw."""
        return self._best("feature_names_in_")
