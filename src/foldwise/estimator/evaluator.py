"""Fit and score one candidate on one fold, by the shortest way that changes no score."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from foldwise.errors import describe
from foldwise.estimator import cache, routing
from foldwise.estimator.cache import Cache, Prepared
from foldwise.estimator.folds import n_rows, take, take_params
from foldwise.estimator.pipelines import Step, build, unroll
from foldwise.estimator.preprocessing import Keywords, cache_keys, copied, preprocess
from foldwise.estimator.scoring import Scoring, routing_enabled
from foldwise.estimator.smaller import smaller_ensemble
from foldwise.estimator.stopping_rows import hold_out, in_time_order
from foldwise.findings.predictions import pack_arrays
from foldwise.history import Outcome
from foldwise.models import Rows, adapter_for
from foldwise.splits import Split
from foldwise.tuner import Task


@dataclass
class FoldEvaluator:
    """Holds the data, and in each process a cache of preprocessed folds."""

    estimator: Any
    X: Any
    y: Any
    params: routing.Routed
    scoring: Scoring
    splits: list[Split]
    train_scores: bool
    patience: int | None
    stopping_fraction: float
    #: Whether an error in scoring is raised, or recorded.
    raises: bool
    #: Whether to keep the predictions for the validation rows.
    predicts: bool
    _cache: Cache = field(default_factory=lambda: Cache(cache.CACHE_BYTES))
    _held_out: dict[int, Split] = field(default_factory=dict)

    def on(self, splits: list[Split]) -> "FoldEvaluator":
        """The same on other splits, with a cache of its own."""
        return replace(self, splits=splits, _cache=Cache(cache.CACHE_BYTES), _held_out={})

    def _scores_last_step(self, steps: list[Step]) -> bool:
        """Whether scoring the last step on transformed rows is the same as scoring the model."""
        routed_to_steps = routing_enabled() and self.params.score and self.scoring.by_estimator
        return not self.scoring.custom and not (routed_to_steps and len(steps) > 1)

    def size_name(self, params: dict[str, Any]) -> str | None:
        """The param whose smaller values a fit of this candidate can score too, if any."""
        # Any other fit parameter might stop the fit early or continue an earlier one.
        if self.patience or not all(name.endswith("sample_weight") for name in self.params.fit):
            return None
        try:
            steps = unroll(build(self.estimator, params))
        except Exception:
            # The candidate's first fit will meet this error again, and record it.
            return None
        last, adapter = steps[-1], adapter_for(steps[-1].estimator)
        if not (adapter.can_share(last.estimator) and self._scores_last_step(steps)):
            return None
        name = last.prefix + adapter.size_name(last.estimator)
        return name if name in params else None

    def stopping_split(self, fold: int) -> Split:
        """A fold's training rows, parted into those to fit and those to stop on."""
        if fold not in self._held_out:
            train, groups = self.splits[fold][0], self.params.split.get("groups")
            by_class = is_classifier(self.estimator) and np.size(self.y) == n_rows(self.X)
            self._held_out[fold] = hold_out(
                train,
                self.stopping_fraction,
                np.asarray(self.y).ravel()[train] if by_class else None,
                None if groups is None else np.asarray(groups).ravel()[train],
                in_time_order(self.splits),
                seed=fold,
            )
        return self._held_out[fold]

    def __call__(self, task: Task) -> list[Outcome]:
        model = build(self.estimator, task.params)
        steps = unroll(model, self.params.fit)
        last, adapter = steps[-1], adapter_for(steps[-1].estimator)
        train, test = self.splits[task.fold]

        rows = {"fit": train}
        if self.patience and adapter.can_stop(last.estimator):
            rows["fit"], rows["stop"] = self.stopping_split(task.fold)
        scored = {"test": test} | ({"train": train} if self.train_scores else {})
        keywords = self._keywords(model, steps, rows["fit"])
        wanted = rows | scored if self._scores_last_step(steps) else rows
        prepared = preprocess(
            steps,
            keywords,
            lambda: {part: self._X(model, rows["fit"], index) for part, index in wanted.items()},
            lambda: take(self.y, rows["fit"]),
            self._cache,
            cache_keys(task.params, task.fold, steps, list(wanted)),
        )

        fit = Rows(prepared.parts.pop("fit"), take(self.y, rows["fit"]), keywords[-1]["fit"])
        fitted, rounds = [last.estimator], None
        if self.patience and "stop" in rows:
            stop_keywords = self._keywords(model, steps, rows["stop"])[-1]["fit"]
            stop = Rows(prepared.parts["stop"], take(self.y, rows["stop"]), stop_keywords)
            rounds = adapter.fit_until_stopped(last.estimator, fit, stop, self.patience).rounds
        elif task.smaller:
            name = last.prefix + adapter.size_name(last.estimator)
            sizes = [params[name] for params in task.smaller]
            predictor = adapter.fit_shared(last.estimator, fit, sizes)
            fitted += [smaller_ensemble(last.estimator, predictor, size) for size in sizes]
        elif self.y is None and last.owner is None:
            last.estimator.fit(fit.X, **fit.keywords)
        else:
            last.estimator.fit(fit.X, fit.y, **fit.keywords)

        if "test" in prepared.parts:
            return [self._outcome(each, prepared.parts, scored, rounds) for each in fitted]
        return [
            self._outcome(
                whole,
                {p: self._X(model, rows["fit"], r) for p, r in scored.items()},
                scored,
                rounds,
            )
            for whole in _whole_models(model, steps, prepared, fitted)
        ]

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

    def _outcome(
        self, model: Any, parts: dict[str, Any], scored: dict[str, np.ndarray], rounds: int | None
    ) -> Outcome:
        """Score one model. If that fails, the other sizes of the fit keep their scores."""
        start, outcome = time.perf_counter(), Outcome(rounds=rounds)
        for part, rows in scored.items():
            params = take_params(self.params.score, rows, n_rows(self.X))
            try:
                scores = self.scoring(model, parts[part], take(self.y, rows), params)
            except Exception as error:
                if self.raises:
                    raise
                if part == "test":
                    outcome.error = describe(error)
                    break
                warnings.warn(f"The train score failed: {describe(error)}", stacklevel=1)
            else:
                (outcome.scores if part == "test" else outcome.train_scores).update(scores)
        if (
            self.predicts
            and not outcome.error
            and len(scored["test"])
            and hasattr(model, "predict")
        ):
            outcome.predictions = pack_arrays(_predictions(model, parts["test"]))
        outcome.score_time = time.perf_counter() - start
        return outcome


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


def _predictions(model: Any, X: Any) -> dict[str, Any]:
    saved = {"prediction": model.predict(X)}
    # With several targets, classes and probabilities come as lists of unequal arrays.
    if is_classifier(model) and isinstance(getattr(model, "classes_", None), np.ndarray):
        saved["classes"] = model.classes_
        for name, method in (("proba", "predict_proba"), ("decision", "decision_function")):
            if hasattr(model, method):
                saved[name] = getattr(model, method)(X)
    return saved
