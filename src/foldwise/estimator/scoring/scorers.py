"""Score a fitted model on one or several metrics."""

import contextlib
import inspect
import math
import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config, metrics
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise import checks
from foldwise.backends.autolog import without_autolog
from foldwise.core.task import as_scores
from foldwise.errors import describe
from foldwise.estimator.ndcg import NDCG
from foldwise.estimator.scoring.outputs import with_sorted_classes
from foldwise.estimator.scoring.stand_ins import with_cached_outputs
from foldwise.text import printable


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _from_sklearn(scorer: Any) -> bool:
    return type(scorer).__module__.startswith("sklearn.")


def _made_from(scorer: Any) -> tuple[str, list[str]]:
    """Return the name of the function that `make_scorer` was given, and its response methods.

    A scorer makes these public only in its repr. Both are empty for any other kind of scorer.
    """
    pattern = r"make_scorer\((\w*).*?response_method=([(\[].*?[)\]]|'\w+')"
    match = re.match(pattern, repr(scorer)) if _from_sklearn(scorer) else None
    return (match[1], re.findall(r"\w+", match[2])) if match else ("", [])


class Scoring:
    """The scorers that a `scoring` argument stands for, and the `metric` to optimise."""

    def __init__(self, estimator: Any, scoring: Any, metric: str | None = None) -> None:
        self.several = isinstance(scoring, list | tuple | set | Mapping)
        self.by_estimator = scoring is None
        if self.several:
            names = sorted(scoring) if isinstance(scoring, set) else list(scoring)
            given = dict(scoring) if isinstance(scoring, Mapping) else {n: n for n in names}
            by_query = {name: NDCG.named(given[name]) for name in names}
            if any(by_query.values()):
                scoring = {name: by_query[name] or given[name] for name in names}
            self.combined = check_scoring(estimator, scoring)
            self.scorers = {n: by_query[n] or check_scoring(estimator, given[n]) for n in names}
            self._given = given
            self.metric = metric and checks.one_of("metric or refit", metric, names)
        else:
            self.combined = NDCG.named(scoring) or check_scoring(estimator, scoring)
            self.scorers = {scoring if isinstance(scoring, str) else "score": self.combined}
            self._given = dict.fromkeys(self.scorers, scoring)
            # A function may return a dict, whose keys are known only once it has run.
            self.metric = metric if self.custom else next(iter(self.scorers))
        self._estimator = estimator

    def builtin_name(self, metric: str) -> str | None:
        """Return the name of a metric's scorer, such as "f1", if it was given as a string."""
        given = self._given.get(metric)
        return given if isinstance(given, str) else None

    def name_of_function(self) -> str | None:
        """Return the name of the function behind the objective's scorer, if it has one."""
        scorer = self.scorers.get(self.metric or "", self.combined)
        name = _made_from(scorer)[0] or getattr(scorer, "__name__", "")
        is_loss = _from_sklearn(scorer) and "greater_is_better=False" in repr(scorer)
        return ("neg_" * is_loss + name) if name.isidentifier() else None

    def may_read_labels(self, metric: str) -> bool:
        """Return False only if a metric is known to read probabilities or margins, not labels."""
        methods = _made_from(self.scorers.get(metric))[1]
        return not methods or "predict" in methods

    @property
    def identity(self) -> Any:
        """The scorers for the fingerprint, sorted because their order changes no score."""
        return None if self.by_estimator else sorted(self.scorers.items())

    @property
    def custom(self) -> bool:
        """Whether a scorer is the user's own function of the model, which may look inside it."""
        return any(map(is_custom, self.scorers.values()))

    def takes_weights(self, scorer: Any) -> bool:
        return any(scorer is each for each in self._weighted)

    @cached_property
    def _weighted(self) -> list[Any]:
        if self.by_estimator:
            return [self.combined] if model_scores_with_weights(self._estimator) else []
        return list(filter(scorer_takes_weights, self.scorers.values()))

    def weights(self, params: dict[str, Any], metric: str | None) -> Any:
        """Return the sample weights that a metric uses, or None."""
        scorer = self.scorers.get(metric or "", self.combined)
        weights = params.get("sample_weight", 1)
        return weights if np.ndim(weights) and self.takes_weights(scorer) else None

    def __call__(
        self, model: Any, X: Any, y: Any, params: dict[str, Any], queries: Any = None
    ) -> dict[str, float]:
        """Return each metric's score. A ranker's `queries` go to the scorers that take `qid`."""
        data = (X,) if y is None else (X, y)
        if not self.several:
            return as_scores(self._one(self.combined, model, data, params, queries), self.metric)
        scorers = self.scorers.values()
        if all(model_for(scorer, model) is model for scorer in scorers) and not (
            queries is not None and any(map(takes_queries, scorers))
        ):
            # Scored in one call, the metrics share the model's predictions, as in GridSearchCV.
            with contextlib.suppress(Exception):
                return as_scores(self.combined(model, *data, **params), None)
        if isinstance(model, WithOffset):
            model = model._replace(stand_in=with_cached_outputs(model.stand_in))
        scores = {}
        for name, scorer in self.scorers.items():
            try:
                scores[name] = self._one(scorer, model, data, requested_by(scorer, params), queries)
            except Exception as error:
                if name == self.metric:
                    raise
                warnings.warn(printable(f"Metric {name!r} failed: {describe(error)}"), stacklevel=2)
                scores[name] = math.nan
        return as_scores(scores, None)

    def _one(
        self, scorer: Any, model: Any, data: tuple[Any, ...], params: dict[str, Any], queries: Any
    ) -> Any:
        wanted = params if params and (routing_enabled() or self.takes_weights(scorer)) else {}
        if queries is not None and takes_queries(scorer):
            wanted = wanted | {"qid": queries}
        return scorer(model_for(scorer, model), *data, **wanted)


class WithOffset(NamedTuple):
    """A fitted model, and a stand-in for it that adds the offsets of the rows to score."""

    model: Any
    stand_in: Any


def model_for(scorer: Any, model: Any) -> Any:
    """Return what a scorer is given for a model, which may be a `WithOffset`.

    The user's own function of the model may look inside it, and so gets the model itself.
    scikit-learn's metrics read the columns in the order of the sorted classes.
    """
    if isinstance(model, WithOffset):
        model = model.model if is_custom(scorer) else model.stand_in
    if (in_order := with_sorted_classes(model)) is model:
        return model
    return in_order if _made_from(scorer)[0] in metrics.__all__ else model


def requested_by(scorer: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords that a scorer has requested; without metadata routing, all of them."""
    if not (params and routing_enabled()):
        return params
    return {name: params[name] for name in get_routing_for_object(scorer).consumes("score", params)}


def is_custom(scorer: Any) -> bool:
    return not (_from_sklearn(scorer) or isinstance(scorer, NDCG))


def takes_queries(scorer: Any) -> bool:
    return "qid" in inspect.signature(scorer).parameters


class _NeverFitted(BaseEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        raise NotImplementedError


def scorer_takes_weights(scorer: Any) -> bool:
    """Return whether a scorer takes weights. Only a warning of `GridSearchCV` tells."""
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
    """Return whether a model's own `score` takes weights; for a pipeline, its last step's."""
    while isinstance(model, Pipeline) and hasattr(model[-1], "score"):
        model = model[-1]
    return "sample_weight" in inspect.signature(model.score).parameters
