"""Fit and score one candidate on one fold, with every short cut that changes no score."""

import contextlib
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from foldwise.backends.autolog import without_autolog
from foldwise.core.blobs import Split, Splits, pack, pack_arrays, unpack
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.stop_rules import BoostingStop
from foldwise.core.task import Task
from foldwise.errors import describe, is_from_outside
from foldwise.estimator.data import routing
from foldwise.estimator.data.folds import is_single_target, n_rows, take, take_params
from foldwise.estimator.data.queries import Queries
from foldwise.estimator.data.stopping_rows import hold_out
from foldwise.estimator.fitting import sizes
from foldwise.estimator.fitting.sizes import CheckedShortCuts, Ensemble, SizeScores
from foldwise.estimator.pipeline import preprocessing
from foldwise.estimator.pipeline.cloning import silenced
from foldwise.estimator.pipeline.preprocessing import Cache, Keywords, Prepared
from foldwise.estimator.pipeline.steps import Step, build, tuned_threshold, unroll
from foldwise.estimator.scoring import outputs
from foldwise.estimator.scoring.quick_metrics import QuickScorer
from foldwise.estimator.scoring.scorers import Scoring, WithOffset, routing_enabled
from foldwise.estimator.scoring.stand_ins import with_cached_outputs
from foldwise.models import Rows, adapter_for
from foldwise.text import printable

#: Fits that run side by side share a cache, and scikit-learn's ColumnTransformer resets the warning
#: filters as it goes. So they take turns at preprocessing.
_PREPROCESSING = threading.Lock()


class _Part(NamedTuple):
    """Rows to score: their features, their indices in the data, and any offsets."""

    X: Any
    rows: np.ndarray
    offset: Any


@dataclass
class FoldEvaluator:
    """The function from a task to its scores. It holds the data, and a preprocessing cache."""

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
    #: The threads that the model is given, if fits run side by side.
    n_threads: int | None = None
    _cache: Cache = field(default_factory=lambda: Cache(preprocessing.CACHE_BYTES))

    def __post_init__(self) -> None:
        self._quick_scorer = QuickScorer(self.scoring)
        self._short_cuts = CheckedShortCuts(uses_own_score=self.scoring.by_estimator)
        self._stopping_splits: dict[int, bytes] = {}

    def on(self, splits: Splits) -> "FoldEvaluator":
        """Return a copy for other splits, with a cache of its own."""
        return replace(self, splits=splits, _cache=Cache(preprocessing.CACHE_BYTES))

    def scores_last_step(self, steps: list[Step]) -> bool:
        """Return whether the last step scores the same on transformed rows as the whole model."""
        routed_to_steps = routing_enabled() and self.params.score and self.scoring.by_estimator
        needs_whole_model = self.scoring.custom or self.goal.times
        return not needs_whole_model and not (routed_to_steps and len(steps) > 1)

    def can_share(self, steps: list[Step]) -> bool:
        """Return whether one fit of the last step gives the exact scores of its smaller sizes."""
        model, adapter = steps[-1].estimator, adapter_for(steps[-1].estimator)
        keywords = (name.rpartition("__")[2] for name in self.params.fit)
        return (
            all(name in adapter.plain_keywords for name in keywords)
            and adapter.can_share(model)
            and self.scores_last_step(steps)
            and not self._needs_rankers_own_score(model)
        )

    def _needs_rankers_own_score(self, model: Any) -> bool:
        """Return whether a ranker's `score` is needed, as a stand-in's is only accuracy or R²."""
        return self.scoring.by_estimator and adapter_for(model).is_ranker(model)

    def stopping_split(self, fold: int) -> Split:
        """Return a fold's rows to fit and its rows for early stopping, which are drawn once."""
        if fold not in self._stopping_splits:
            train, ordered = self.splits[fold][0], self.splits.in_time_order
            by_class = is_classifier(self.estimator) and is_single_target(self.y)
            labels = np.asarray(self.y).ravel()[train] if by_class else None
            if (groups := self.params.split.get("groups")) is None and self.queries is not None:
                groups = self.queries.numbers
            groups = None if groups is None else np.asarray(groups).ravel()[train]
            split = hold_out(train, self.stopping_fraction, labels, groups, ordered, seed=fold)
            self._stopping_splits[fold] = pack(split)
        return unpack(self._stopping_splits[fold])

    @cached_property
    def _for_rough_scores(self) -> "FoldEvaluator":
        """A copy that shares the cache, and computes nothing but the validation scores."""
        return replace(self, train_scores=False, predicts=False, blends=False, is_stored=False)

    @without_autolog()
    def __call__(self, task: Task) -> list[LevelScore]:
        model, steps = self._build(task.params)
        last = steps[-1].estimator
        train, test = self.splits[task.fold]
        scored = {"test": test} | ({"train": train} if self.train_scores else {})
        # A cached step would hide its fit time from the goal, and its randomness from a check.
        cache = Cache(0) if task.is_check or self.goal.times else self._cache
        start = time.perf_counter()
        fitted_on = self._rows_to_fit(task, last, train)
        with _PREPROCESSING if self.n_threads else contextlib.nullcontext():
            prepared, fit, stop = self._prepare(model, steps, task, fitted_on, scored, cache)

        is_transformed = "test" in prepared.parts
        offsets = self._offsets(model, steps, scored)
        has_thresholds = len(task.levels) > 1 and bool(tuned_threshold(steps, task.params))
        # A level that is a pair has a size and a threshold.
        has_pairs = has_thresholds and isinstance(task.levels[0], tuple)

        def score(fitted: Any, blank: LevelScore, is_rough: bool) -> LevelScore:
            threshold = blank.level[1] if has_pairs else blank.level if has_thresholds else None
            if is_transformed:
                whole = preprocessing.wrapped(fitted, steps, prepared, threshold)
                X = prepared.parts
            else:
                whole = preprocessing.whole_model(model, fitted, steps, prepared, threshold)
                X = self._take_X(model, fitted_on["fit"], scored)
            parts = {part: _Part(X[part], scored[part], offsets.get(part)) for part in scored}
            # The quick scorer may predict twice, so it is not used with random transformers.
            is_quick = is_transformed and (has_thresholds or task.scores_during_fit) and not offsets
            scorer = self._quick_scorer if is_quick else self.scoring
            if is_rough:
                parts = {"test": parts["test"]}
            evaluator = self._for_rough_scores if is_rough else self
            return evaluator._score(whole, parts, blank, task, scorer)

        def score_all(fitted: Any, blanks: list[LevelScore], is_rough: bool) -> list[LevelScore]:
            if has_thresholds and is_transformed and not offsets:
                fitted = with_cached_outputs(fitted)
            return [score(fitted, blank, is_rough) for blank in blanks]

        if has_pairs or (len(task.levels) > 1 and not has_thresholds):
            return self._score_sizes(last, fit, prepared.parts.get("test"), task, score_all)
        blank = self._fit(steps[-1], fit, stop, task.time_limit)
        if "fit_time" in self.goal.times:
            blank = replace(blank, metrics={"fit_time": time.perf_counter() - start})
        blanks = [replace(blank, level=level) for level in task.levels]
        return score_all(last, blanks, is_rough=False)

    def _build(self, params: dict[str, Any]) -> tuple[Any, list[Step]]:
        model = silenced(build(self.estimator, params))
        steps = unroll(model, self.params.fit)
        if self.n_threads:
            last = steps[-1].estimator
            if (name := adapter_for(last).threads_name(last)) in last.get_params(deep=False):
                last.set_params(**{name: self.n_threads})
        return model, steps

    def _score_sizes(
        self, model: Any, rows: Rows, X_test: Any, task: Task, score_all: Callable[..., Any]
    ) -> list[LevelScore]:
        """Score each size. `X_test` is None if the rows cannot be transformed before scoring."""
        scores_during_fit = task.scores_during_fit and X_test is not None
        has_rule = scores_during_fit and isinstance(task.stop_rule, BoostingStop)
        stop_rule: Any = task.stop_rule if has_rule else None
        if X_test is None:
            X_test = take(rows.X, np.arange(len(self.splits[task.fold][1])) % len(rows.y))

        def new_model() -> Any:
            return self._build(task.params)[1][-1].estimator

        blanks: dict[int, list[LevelScore]] = {}
        for level in task.levels:
            size = int(level[0] if isinstance(level, tuple) else level)
            blanks.setdefault(size, []).append(LevelScore(level))
        ensemble = Ensemble(model, new_model, rows, list(blanks), validation_X=X_test)

        def new_visit(is_rough: bool = False) -> SizeScores:
            def score_size(fitted: Any, size: int) -> list[LevelScore]:
                return score_all(fitted, blanks[size], is_rough)

            return SizeScores(score_size, ensemble, stop_rule, self.goal)

        if stop_rule is not None:
            rate = adapter_for(model).learning_rate(model) or 0
            ensemble = replace(ensemble, earliest_end=stop_rule.earliest_end(rate))
            ensemble = replace(ensemble, rough_visit=new_visit(is_rough=True))
        short_cut = sizes.by_curve if scores_during_fit else sizes.by_shared_fit
        return self._short_cuts.scores(short_cut, ensemble, task.params, new_visit)

    def _offsets(
        self, model: Any, steps: list[Step], scored: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        """Return the offsets of each part to score. Empty if the fit has none."""
        last, offsets = steps[-1].estimator, {}
        if not self.params.fit or self._needs_rankers_own_score(last):
            return {}
        for part, rows in scored.items():
            keywords = self._keywords(model, steps, rows)[-1]["fit"]
            offsets[part] = outputs.split_off_offset(last, keywords)[0]
        return {part: offset for part, offset in offsets.items() if offset is not None}

    def _rows_to_fit(self, task: Task, last: Any, train: np.ndarray) -> dict[str, np.ndarray]:
        """Return the indices of the rows to fit, and of any for early stopping."""
        rows = {"fit": train}
        if self.patience and task.may_stop_early and adapter_for(last).can_stop(last):
            rows["fit"], rows["stop"] = self.stopping_split(task.fold)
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
        cache: Cache,
    ) -> tuple[Prepared, Rows, Rows | None]:
        """Fit the leading steps. Return them, and the last step's rows to fit and to stop on."""
        keywords = {part: self._keywords(model, steps, rows) for part, rows in fitted_on.items()}
        targets = {part: take(self.y, rows) for part, rows in fitted_on.items()}
        wanted = fitted_on | scored if self.scores_last_step(steps) else fitted_on
        keys = preprocessing.cache_keys(task.params, task.fold, steps, list(wanted))
        raw_parts = partial(self._take_X, model, fitted_on["fit"], wanted)
        prepared = preprocessing.preprocess(steps, keywords["fit"], raw_parts, targets, cache, keys)
        targets, for_last = targets | prepared.targets, {}
        for part, rows in fitted_on.items():
            own = keywords[part][-1]["fit"]
            if self.queries is not None:
                weights = own.get("sample_weight")
                own = own | self.queries.keywords(steps[-1].estimator, rows, weights)
            for_last[part] = Rows(prepared.parts.pop(part), targets[part], own)
        return prepared, for_last["fit"], for_last.get("stop")

    def _fit(self, last: Step, fit: Rows, stop: Rows | None, seconds: float | None) -> LevelScore:
        """Fit the last step within any time limit. Return a blank score with where it stopped."""
        model = last.estimator
        if self.patience and stop is not None:
            end = adapter_for(model).fit_until_stopped(model, fit, stop, self.patience)
            notes = end.chosen or None
            return LevelScore(rounds=end.rounds, at_ceiling=end.at_ceiling, notes=notes)
        if self.y is None and last.owner is None:
            model.fit(fit.X, **fit.keywords)
        elif seconds:
            adapter_for(model).fit_within(model, fit, seconds)
        else:
            model.fit(fit.X, fit.y, **fit.keywords)
        return LevelScore()

    def _keywords(self, model: Any, steps: list[Step], rows: np.ndarray) -> list[Keywords]:
        params = take_params(self.params.fit, rows, n_rows(self.X))
        return routing.for_steps(steps, routing.for_model(model, params))

    def _take_X(self, model: Any, fitted: np.ndarray, parts: dict[str, Any]) -> dict[str, Any]:
        """Return the features of each part's rows, for a model that is fitted on `fitted`."""
        if not (hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise):
            return {part: take(self.X, rows) for part, rows in parts.items()}
        if (shape := np.shape(self.X))[1:2] != shape[:1]:
            raise ValueError(f"X should be a square kernel matrix; its shape is {shape}.")
        # A precomputed kernel has a column for each row that the model is fitted on.
        return {part: take(take(self.X, rows), fitted, axis=1) for part, rows in parts.items()}

    def _score(
        self,
        model: Any,
        parts: dict[str, _Part],
        blank: LevelScore,
        task: Task,
        scorer: Scoring | QuickScorer,
    ) -> LevelScore:
        """Fill in the score of one level. If that fails, the fit's other levels keep theirs."""
        start, metrics, predictions = time.perf_counter(), {}, None
        for part, (X, rows, offset) in parts.items():
            params = take_params(self.params.score, rows, n_rows(self.X))
            queries = None if self.queries is None else self.queries.numbers[rows]
            shifted = outputs.with_offset(model, offset)
            scored = model if offset is None else WithOffset(model, shifted)
            try:
                metrics[part] = scorer(scored, X, take(self.y, rows), params, queries)
                if part == "test" and "score_time" in self.goal.times:
                    metrics[part].setdefault("score_time", time.perf_counter() - start)
            except Exception as error:
                if self.raises or is_from_outside(error):
                    raise
                if part == "test":
                    seconds = time.perf_counter() - start
                    return replace(blank, error=describe(error), score_time=seconds)
                warnings.warn(printable(f"The train score failed: {describe(error)}"), stacklevel=1)
        X, rows, offset = parts["test"]
        if self.predicts and len(rows) and hasattr(model, "predict"):
            shifted = outputs.with_offset(model, offset)
            predictions = pack_arrays(outputs.all_predictions(shifted, X))
        elif self.blends and len(rows):
            predictions = pack_arrays(outputs.outputs_to_blend(model, X))
        # A resumed search checks only the first fold, so the others skip the checksum.
        may_be_checked = task.is_check or (self.is_stored and task.fold == 0)
        return replace(
            blank,
            output_sum=outputs.output_sum(model, X) if may_be_checked else None,
            metrics=metrics["test"] | blank.metrics,
            train_metrics=metrics.get("train"),
            score_time=time.perf_counter() - start,
            predictions=predictions,
        )
