"""Fit and score one candidate on one fold, by the shortest way that changes no score."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from foldwise.core.blobs import pack_arrays
from foldwise.core.levels import LevelScore
from foldwise.core.splits import Splits
from foldwise.core.task import Task
from foldwise.errors import describe
from foldwise.estimator import cache, routing
from foldwise.estimator.cache import Cache, Prepared
from foldwise.estimator.curves import score_curve
from foldwise.estimator.fold_rows import FoldRows
from foldwise.estimator.folds import n_rows, take, take_params
from foldwise.estimator.neighbours import shared_neighbours
from foldwise.estimator.pipelines import Step, build, unroll
from foldwise.estimator.preprocessing import Keywords, cache_keys, copied, preprocess
from foldwise.estimator.quick_metrics import QuickScorer
from foldwise.estimator.scoring import Scoring, routing_enabled
from foldwise.estimator.smaller import smaller_ensemble
from foldwise.models import Rows, adapter_for
from foldwise.outside import is_from_outside


@dataclass
class FoldEvaluator:
    """Holds the data, and in each process a cache of preprocessed folds."""

    estimator: Any
    X: Any
    y: Any
    params: routing.Routed
    scoring: Scoring
    splits: Splits
    train_scores: bool
    patience: int | None
    stopping_fraction: float
    #: Whether an error in scoring is raised, or recorded.
    raises: bool
    #: Whether to keep the predictions for the validation rows.
    predicts: bool
    #: Whether the search is stored, so that a later run will check one of its fits.
    is_stored: bool
    #: The largest `n_neighbors` in the space, or 0.
    most_neighbours: int = 0
    _cache: Cache = field(default_factory=lambda: Cache(cache.CACHE_BYTES))

    def on(self, splits: Splits) -> "FoldEvaluator":
        """The same on other splits, with a cache of its own."""
        return replace(self, splits=splits, _cache=Cache(cache.CACHE_BYTES))

    def scores_last_step(self, steps: list[Step]) -> bool:
        """Whether scoring the last step on transformed rows is the same as scoring the model."""
        routed_to_steps = routing_enabled() and self.params.score and self.scoring.by_estimator
        return not self.scoring.custom and not (routed_to_steps and len(steps) > 1)

    @cached_property
    def rows(self) -> FoldRows:
        by_class = is_classifier(self.estimator) and np.size(self.y) == n_rows(self.X)
        labels, groups = self.y if by_class else None, self.params.split.get("groups")
        return FoldRows(self.splits, labels, groups, self.stopping_fraction)

    @cached_property
    def _quick_scorer(self) -> QuickScorer:
        return QuickScorer(self.scoring)

    @cached_property
    def _for_screening(self) -> "FoldEvaluator":
        """The same, with the same cache, but giving nothing beyond the validation scores."""
        return replace(self, train_scores=False, predicts=False, is_stored=False)

    def __call__(self, task: Task) -> list[LevelScore]:
        if task.share == 1:
            return self._evaluate(task)
        try:
            return self._for_screening._evaluate(task)
        except Exception as error:
            if is_from_outside(error):
                raise
            # What fails on a sample may well work on all the rows, so this must end no search.
            return [LevelScore(task.levels[-1], error=describe(error))]

    def _evaluate(self, task: Task) -> list[LevelScore]:
        model = build(self.estimator, task.params)
        steps = unroll(model, self.params.fit)
        last, adapter = steps[-1], adapter_for(steps[-1].estimator)
        train, test = self.rows.split(task.fold, task.share)

        rows = {"fit": train}
        if self.patience and adapter.can_stop(last.estimator):
            rows["fit"], rows["stop"] = self.rows.stopping_split(task.fold, task.share)
        scored = {"test": test} | ({"train": train} if self.train_scores else {})
        keywords = self._keywords(model, steps, rows["fit"])
        wanted = rows | scored if self.scores_last_step(steps) else rows
        y = take(self.y, rows["fit"])
        # A cached step that has no seed would hide its noise from a check.
        own_cache = Cache(0) if task.is_check else self._cache
        prepared = preprocess(
            steps,
            keywords,
            lambda: {part: self._X(model, rows["fit"], index) for part, index in wanted.items()},
            y,
            own_cache,
            cache_keys(task.params, (task.fold, task.share), steps, list(wanted)),
        )

        fit = Rows(prepared.parts.pop("fit"), y, keywords[-1]["fit"])
        fitted, blanks = [last.estimator], [LevelScore(level) for level in task.levels]
        if self.patience and "stop" in rows:
            stop_keywords = self._keywords(model, steps, rows["stop"])[-1]["fit"]
            stop = Rows(prepared.parts["stop"], take(self.y, rows["stop"]), stop_keywords)
            rounds, at_ceiling = adapter.fit_until_stopped(last.estimator, fit, stop, self.patience)
            blanks = [LevelScore(rounds, at_ceiling=at_ceiling)]
        elif task.is_curve and "test" in prepared.parts:

            def score(stand_in: Any, size: int) -> LevelScore:
                blank = LevelScore(size)
                return self._score(stand_in, prepared.parts, scored, blank, task, on_curve=True)

            return score_curve(last.estimator, fit, task, self.scoring.metric or "", score)
        elif smaller := task.levels[:-1]:
            predictor = adapter.fit_shared(last.estimator, fit, smaller)
            fitted[:0] = [smaller_ensemble(last.estimator, predictor, size) for size in smaller]
        elif self.y is None and last.owner is None:
            last.estimator.fit(fit.X, **fit.keywords)
        else:
            last.estimator.fit(fit.X, fit.y, **fit.keywords)

        if "test" in prepared.parts:
            pairs = zip(fitted, blanks, strict=True)
            X_test, most = prepared.parts["test"], self.most_neighbours
            with shared_neighbours(last.estimator, fit.X, X_test, most, own_cache):
                return [self._score(m, prepared.parts, scored, blank, task) for m, blank in pairs]
        scores = []
        for whole, blank in zip(_whole_models(model, steps, prepared, fitted), blanks, strict=True):
            raw = {part: self._X(model, rows["fit"], index) for part, index in scored.items()}
            scores.append(self._score(whole, raw, scored, blank, task))
        return scores

    def _keywords(self, model: Any, steps: list[Step], rows: np.ndarray) -> list[Keywords]:
        params = take_params(self.params.fit, rows, n_rows(self.X))
        return routing.for_steps(steps, routing.for_model(model, params))

    def _X(self, model: Any, fitted: np.ndarray, rows: np.ndarray) -> Any:
        if not (hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise):
            return take(self.X, rows)
        if (shape := np.shape(self.X))[1:2] != shape[:1]:
            raise ValueError(f"X should be a square kernel matrix; its shape is {shape}.")
        # A precomputed kernel has a column for each row that the model is fitted on.
        return take(take(self.X, rows), fitted, axis=1)

    def _score(
        self,
        model: Any,
        parts: dict[str, Any],
        scored: dict[str, np.ndarray],
        blank: LevelScore,
        task: Task,
        on_curve: bool = False,
    ) -> LevelScore:
        """Fill in the score of one level. If that fails, the fit's other levels keep theirs."""
        start, metrics, predictions = time.perf_counter(), {}, None
        # The quick one may predict twice, and a whole pipeline may draw random numbers each time.
        scorer = self._quick_scorer if on_curve else self.scoring
        for part, rows in scored.items():
            params = take_params(self.params.score, rows, n_rows(self.X))
            try:
                metrics[part] = scorer(model, parts[part], take(self.y, rows), params)
            except Exception as error:
                if self.raises or is_from_outside(error):
                    raise
                if part == "test":
                    seconds = time.perf_counter() - start
                    return replace(blank, error=describe(error), score_time=seconds)
                warnings.warn(f"The train score failed: {describe(error)}", stacklevel=1)
        if self.predicts and len(scored["test"]) and hasattr(model, "predict"):
            predictions = pack_arrays(_predictions(model, parts["test"]))
        # One fold serves the check, and the others are spared its cost.
        may_be_checked = task.is_check or (self.is_stored and task.fold == 0)
        return replace(
            blank,
            output_sum=_output_sum(model, parts["test"]) if may_be_checked else None,
            metrics=metrics["test"],
            train_metrics=metrics.get("train"),
            score_time=time.perf_counter() - start,
            predictions=predictions,
        )


def _whole_models(
    model: Any, steps: list[Step], prepared: Prepared, fitted: list[Any]
) -> Iterator[Any]:
    """The model with each of these as its last step, after fresh copies of the fitted steps."""
    if steps[-1].owner is None:
        yield from fitted
        return
    for last in fitted:
        for step, transformer in zip(steps, prepared.transformers, strict=False):
            step.replace(copied(transformer))
        steps[-1].replace(last)
        yield model


def _output_sum(model: Any, X: Any) -> float | None:
    """One number that changes with a classifier's probabilities or margins for the first rows."""
    try:
        method = getattr(model, "predict_proba", None) or model.decision_function
        outputs = np.abs(np.ravel(method(take(X, np.arange(min(n_rows(X) or 0, 16))))))
        # Probabilities add up to the number of rows, unless each has a weight of its own.
        total = float(outputs @ np.linspace(1, 2, len(outputs)))
    except Exception:
        # The model has no such outputs for these rows, and its score alone is checked.
        return None
    return total if np.isfinite(total) else None


def _predictions(model: Any, X: Any) -> dict[str, Any]:
    saved = {"prediction": model.predict(X)}
    # With several targets, classes and probabilities come as lists of unequal arrays.
    if is_classifier(model) and isinstance(getattr(model, "classes_", None), np.ndarray):
        saved["classes"] = model.classes_
        for name, method in (("proba", "predict_proba"), ("decision", "decision_function")):
            if hasattr(model, method):
                saved[name] = getattr(model, method)(X)
    return saved
