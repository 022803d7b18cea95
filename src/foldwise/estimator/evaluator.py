"""Fit and score one candidate on one fold, by the shortest way that changes no score."""

import time
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from foldwise.autolog import without_autolog
from foldwise.core.blobs import pack_arrays
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.splits import Splits
from foldwise.core.task import Task
from foldwise.errors import describe
from foldwise.estimator import cache, routing
from foldwise.estimator.cache import Cache, Prepared
from foldwise.estimator.curves import score_curve
from foldwise.estimator.fold_rows import FoldRows
from foldwise.estimator.folds import is_single_target, n_rows, take, take_params
from foldwise.estimator.outputs import all_predictions, output_sum, outputs_to_blend
from foldwise.estimator.pipelines import Step, build, tuned_threshold, unroll
from foldwise.estimator.preprocessing import Keywords, cache_keys, preprocess, whole_model, wrapped
from foldwise.estimator.quick_metrics import QuickScorer
from foldwise.estimator.ranking import Queries
from foldwise.estimator.scoring import Scoring, routing_enabled
from foldwise.estimator.smaller import remembering, smaller_ensemble
from foldwise.models import Rows, adapter_for
from foldwise.outside import is_from_outside
from foldwise.text import printable


@dataclass
class FoldEvaluator:
    """Holds the data, and in each process a cache of preprocessed folds."""

    estimator: Any
    X: Any
    y: Any
    params: routing.Routed
    scoring: Scoring
    goal: Goal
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
    #: Whether to keep what a blend needs of the predictions.
    blends: bool = False
    #: For a ranker, the query of each row.
    queries: Queries | None = None
    _cache: Cache = field(default_factory=lambda: Cache(cache.CACHE_BYTES))

    def on(self, splits: Splits) -> "FoldEvaluator":
        """The same on other splits, with a cache of its own."""
        return replace(self, splits=splits, _cache=Cache(cache.CACHE_BYTES))

    def scores_last_step(self, steps: list[Step]) -> bool:
        """Whether scoring the last step on transformed rows is the same as scoring the model."""
        routed_to_steps = routing_enabled() and self.params.score and self.scoring.by_estimator
        needs_whole_model = self.scoring.custom or self.goal.times
        return not needs_whole_model and not (routed_to_steps and len(steps) > 1)

    def can_share(self, steps: list[Step]) -> bool:
        """Whether stand-ins for the smaller sizes of the last step give their exact scores."""
        model, adapter = steps[-1].estimator, adapter_for(steps[-1].estimator)
        keywords = (name.rpartition("__")[2] for name in self.params.fit)
        return (
            all(name in adapter.plain_keywords for name in keywords)
            and adapter.can_share(model)
            and self.scores_last_step(steps)
            and not (self.scoring.by_estimator and adapter.is_ranker(model))
        )

    @cached_property
    def rows(self) -> FoldRows:
        by_class = is_classifier(self.estimator) and is_single_target(self.y)
        labels, groups = self.y if by_class else None, self.params.split.get("groups")
        if groups is None and self.queries is not None:
            groups = self.queries.numbers
        return FoldRows(self.splits, labels, groups, self.stopping_fraction)

    @cached_property
    def _quick_scorer(self) -> QuickScorer:
        return QuickScorer(self.scoring)

    @cached_property
    def _for_screening(self) -> "FoldEvaluator":
        """The same, with the same cache, but giving nothing beyond the validation scores."""
        return replace(self, train_scores=False, predicts=False, blends=False, is_stored=False)

    def __call__(self, task: Task) -> list[LevelScore]:
        with without_autolog():
            return self._evaluate(task) if task.share == 1 else self._screen(task)

    def _screen(self, task: Task) -> list[LevelScore]:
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
        last = steps[-1].estimator
        train, test = self.rows.split(task.fold, task.share)
        scored = {"test": test} | ({"train": train} if self.train_scores else {})
        # A cached step would hide its time from the goal, and its noise from a check.
        own_cache = Cache(0) if task.is_check or self.goal.times else self._cache
        start = time.perf_counter()
        fitted_on = self._rows_to_fit(task, last, train)
        prepared, fit, stop = self._prepare(model, steps, task, fitted_on, scored, own_cache)

        def score(fitted: Any, blank: LevelScore, threshold: float | None = None) -> LevelScore:
            if "test" in prepared.parts:
                whole, parts = wrapped(fitted, steps, prepared, threshold), prepared.parts
            else:
                whole = whole_model(model, fitted, steps, prepared, threshold)
                parts = {part: self._X(model, fitted_on["fit"], i) for part, i in scored.items()}
            is_quick = threshold is not None and "test" in prepared.parts
            scorer = self._quick_scorer if is_quick else self.scoring
            return self._score(whole, parts, scored, blank, task, scorer)

        def score_on_curve(stand_in: Any, size: int, is_rough: bool) -> LevelScore:
            # The quick scorer may predict twice, so it is kept from pipelines that draw numbers.
            whole, blank = wrapped(stand_in, steps, prepared, None), LevelScore(size)
            own, rows = (self._for_screening, {"test": test}) if is_rough else (self, scored)
            return own._score(whole, prepared.parts, rows, blank, task, own._quick_scorer)

        if task.is_curve and "test" in prepared.parts:
            X_test, objective = prepared.parts["test"], self.goal.objectives[0]
            return score_curve(last, fit, X_test, task, objective, score_on_curve)
        has_thresholds = len(task.levels) > 1 and bool(tuned_threshold(steps, task.params))
        *smaller, blank = (LevelScore(level) for level in task.levels)
        if smaller and not has_thresholds:
            sizes = [int(each.level) for each in smaller]
            predictor = adapter_for(last).fit_shared(last, fit, sizes)
            stand_ins = [smaller_ensemble(last, predictor, size) for size in sizes]
            return list(map(score, [*stand_ins, last], [*smaller, blank]))

        blank = self._fit(steps[-1], fit, stop, blank, task.time_limit)
        if "fit_time" in self.goal.times:
            blank = replace(blank, metrics={"fit_time": time.perf_counter() - start})
        if not has_thresholds:
            return [score(last, blank)]
        fitted = remembering(last) if "test" in prepared.parts else last
        return [score(fitted, replace(blank, level=level), level) for level in task.levels]

    def _rows_to_fit(self, task: Task, last: Any, train: np.ndarray) -> dict[str, np.ndarray]:
        """The rows to fit, and any to stop on."""
        rows = {"fit": train}
        if self.patience and adapter_for(last).can_stop(last):
            rows["fit"], rows["stop"] = self.rows.stopping_split(task.fold, task.share)
        if self.queries is None:
            return rows
        return {part: self.queries.in_order(index) for part, index in rows.items()}

    def _prepare(
        self,
        model: Any,
        steps: list[Step],
        task: Task,
        fitted_on: dict[str, np.ndarray],
        scored: dict[str, np.ndarray],
        own_cache: Cache,
    ) -> tuple[Prepared, Rows, Rows | None]:
        """The leading steps with the parts to score, and what the last step fits and stops on."""
        keywords = {part: self._keywords(model, steps, rows) for part, rows in fitted_on.items()}
        targets = {part: take(self.y, rows) for part, rows in fitted_on.items()}
        wanted = fitted_on | scored if self.scores_last_step(steps) else fitted_on
        prepared = preprocess(
            steps,
            keywords["fit"],
            lambda: {part: self._X(model, fitted_on["fit"], i) for part, i in wanted.items()},
            targets,
            own_cache,
            cache_keys(task.params, (task.fold, task.share), steps, list(wanted)),
        )
        targets, for_last = targets | prepared.targets, {}
        for part, rows in fitted_on.items():
            own = keywords[part][-1]["fit"]
            if self.queries is not None:
                own = own | self.queries.keywords(steps[-1].estimator, rows, own)
            for_last[part] = Rows(prepared.parts.pop(part), targets[part], own)
        return prepared, for_last["fit"], for_last.get("stop")

    def _fit(
        self, last: Step, fit: Rows, stop: Rows | None, blank: LevelScore, time_limit: float | None
    ) -> LevelScore:
        """Fit the last step, and note in the blank score where it stopped."""
        model = last.estimator
        if self.patience and stop is not None:
            end = adapter_for(model).fit_until_stopped(model, fit, stop, self.patience)
            notes = end.chosen or None
            return replace(blank, rounds=end.rounds, at_ceiling=end.at_ceiling, notes=notes)
        data = (fit.X,) if self.y is None and last.owner is None else (fit.X, fit.y)
        with adapter_for(model).bounded(model, n_rows(fit.X) or 1, time_limit):
            model.fit(*data, **fit.keywords)
        return blank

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
        scorer: Scoring | QuickScorer,
    ) -> LevelScore:
        """Fill in the score of one level. If that fails, the fit's other levels keep theirs."""
        start, metrics, predictions = time.perf_counter(), {}, None
        for part, rows in scored.items():
            params = take_params(self.params.score, rows, n_rows(self.X))
            queries = None if self.queries is None else self.queries.numbers[rows]
            try:
                metrics[part] = scorer(model, parts[part], take(self.y, rows), params, queries)
                if part == "test" and "score_time" in self.goal.times:
                    metrics[part].setdefault("score_time", time.perf_counter() - start)
            except Exception as error:
                if self.raises or is_from_outside(error):
                    raise
                if part == "test":
                    seconds = time.perf_counter() - start
                    return replace(blank, error=describe(error), score_time=seconds)
                warnings.warn(printable(f"The train score failed: {describe(error)}"), stacklevel=1)
        if self.predicts and len(scored["test"]) and hasattr(model, "predict"):
            predictions = pack_arrays(all_predictions(model, parts["test"]))
        elif self.blends and len(scored["test"]):
            predictions = pack_arrays(outputs_to_blend(model, parts["test"]))
        # One fold serves the check, and the others are spared its cost.
        may_be_checked = task.is_check or (self.is_stored and task.fold == 0)
        return replace(
            blank,
            output_sum=output_sum(model, parts["test"]) if may_be_checked else None,
            metrics=metrics["test"] | blank.metrics,
            train_metrics=metrics.get("train"),
            score_time=time.perf_counter() - start,
            predictions=predictions,
        )
