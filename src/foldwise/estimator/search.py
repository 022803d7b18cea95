"""`SearchCV`: a scikit-learn search that works one candidate on one fold at a time."""

import copy
import math
import os
import statistics
import time
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object, process_routing
from sklearn.utils.validation import check_is_fitted

from foldwise import checks
from foldwise.driver import Runtime, interruption
from foldwise.errors import warn
from foldwise.estimator import folds, preflight, routing
from foldwise.estimator.correction import correct
from foldwise.estimator.cv_results import cv_results
from foldwise.estimator.default_space import default_space, default_space_for_stopping
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.fitted import Delegating
from foldwise.estimator.job import Job
from foldwise.estimator.pipelines import build, unroll
from foldwise.estimator.samples import Samples
from foldwise.estimator.scoring import Scoring, routing_enabled
from foldwise.estimator.undefined_metric import default_metric, undefined_fold
from foldwise.findings.bootstrap import CorrectedScore
from foldwise.findings.selection import Selection
from foldwise.models import adapter_for
from foldwise.results import Results
from foldwise.space import Space, as_space
from foldwise.splits import Split, unpack
from foldwise.tuner import Options


class SearchCV(Delegating):
    """Tune an estimator by cross-validation; a replacement for `GridSearchCV` and its kin.

    Parameters
    ----------
    estimator
        A scikit-learn estimator or pipeline.
    space
        A dict of parameters, a list of such dicts (model families), a `Space`, or None for
        `default_space(estimator)`.
    strategy
        "bayes", "anneal", "discrete_anneal", "swarm", "adaptive_swarm", "grid", "sequential_grid",
        "random", "space_filling", or a strategy object.
    racing
        "auto" for the strategy's default, None for every fold, "paired", "anova", "win_loss", or a
        rule object.
    n_iter, max_fits, max_time
        Budgets in candidates, fold fits and seconds. The first one reached stops the search. With
        none, a grid runs whole, and any other strategy gets 50 fits per fold.
    n_iter_no_change
        Stop after this many candidates without a new best.
    cv, scoring, return_train_score
        As for `GridSearchCV`.
    refit
        As for `GridSearchCV`, or `select_one_std_err(...)` or `select_pct_loss(...)`.
    metric
        Which of several metrics steers the search. It defaults to a string `refit`.
    error_score
        "raise" raises a failed fit's error. With a number the search goes on, and `cv_results_`
        shows that number for the candidate, which ranks last whatever it is.
    initial
        Earlier work: a `Results`, a store's path, a fitted search, a DataFrame, or a list of
        parameter dicts to try first.
    store, name
        A SQLite file that keeps every result, and this search's name in it.
    n_jobs
        The number of worker processes; -1 for every core.
    backend
        "dask" for the current Dask client, or a scheduler's address.
    fit_timeout
        The seconds after which a fit is killed and counts as failed.
    early_stopping_rounds, validation_fraction
        Stop boosting after this many rounds without gain on this share of each training fold.
    save_predictions
        Keep every out-of-fold prediction, for `results_.predictions()` and `corrected_score()`.
    on_result
        Called with the results after each candidate; returning True stops the search.
    on_interrupt
        After Ctrl-C has set the result attributes, "raise" or "return".
    verbose
        0 is silent, 1 a bar, 2 a line per candidate, None a bar if interactive.
    random_state
        Seeds the search, and a shuffling `cv` that has no seed of its own.

    Attributes
    ----------
    results_
        The `Results`.
    best_params_, best_score_, best_index_, best_estimator_, cv_results_
        As for `GridSearchCV`.
    scorer_, n_splits_, refit_time_, multimetric_
        As for `GridSearchCV`.
    splits_
        The training and validation rows of each fold.
    best_rounds_
        Under early stopping, the rounds of the refit: the median over the folds.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        strategy: Any = "bayes",
        racing: Any = "auto",
        n_iter: int | None = None,
        max_fits: int | None = None,
        max_time: float | None = None,
        n_iter_no_change: int | None = None,
        cv: Any = 5,
        scoring: Any = None,
        metric: str | None = None,
        refit: bool | str | Selection | Callable[[dict[str, Any]], int] = True,
        error_score: float | str = math.nan,
        initial: Any = None,
        store: str | os.PathLike[str] | None = None,
        name: str | None = None,
        n_jobs: int | None = None,
        backend: str | None = None,
        fit_timeout: float | None = None,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        save_predictions: bool = False,
        return_train_score: bool = False,
        on_result: Callable[[Results], Any] | None = None,
        on_interrupt: str = "raise",
        verbose: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.strategy = strategy
        self.racing = racing
        self.n_iter = n_iter
        self.max_fits = max_fits
        self.max_time = max_time
        self.n_iter_no_change = n_iter_no_change
        self.cv = cv
        self.scoring = scoring
        self.metric = metric
        self.refit = refit
        self.error_score = error_score
        self.initial = initial
        self.store = store
        self.name = name
        self.n_jobs = n_jobs
        self.backend = backend
        self.fit_timeout = fit_timeout
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
        self.save_predictions = save_predictions
        self.return_train_score = return_train_score
        self.on_result = on_result
        self.on_interrupt = on_interrupt
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        # A clone of a fitted search would forget its results, and a copy of a callback would
        # report to a copy of its owner.
        bare = copy.copy(self)
        bare.initial = bare.on_result = None
        new = super(SearchCV, bare).__sklearn_clone__()
        new.initial, new.on_result = self.initial, self.on_result
        return new

    def __getstate__(self) -> dict[str, Any]:
        # A pickle of a model must not carry the table that it was trained on.
        state = super().__getstate__()
        return state | {"_job": None} if "_job" in state else state

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the keywords of `fit` and `score` go when metadata routing is on."""
        return routing.router(self)

    @property
    def splits_(self) -> list[Split]:
        return unpack(self.results_.record.problem.splits)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, then refit the winner on all the rows.

        `groups` goes to the splitter, `sample_weight` to the model and the scorer, and any other
        keyword to the model's `fit`. With metadata routing on, each goes where it was requested.
        """
        options, runtime = (
            Options.pick(vars(self)),
            Runtime.pick(vars(self) | self._failure_handling()),
        )
        space, samples = self._checked_space(options)
        scoring = self._checked_scoring(options)
        X, y = self._checked_data(X, y)
        routed = routing.route(self, scoring, params)
        splitter, splits = folds.draw(self.cv, self.estimator, X, y, routed.split, options.seed)
        self._check_folds(scoring, samples, y, routed, splits)

        patience = self.early_stopping_rounds and int(self.early_stopping_rounds)
        evaluator = FoldEvaluator(
            clone(self.estimator),
            X,
            y,
            routed,
            scoring,
            splits,
            self.return_train_score,
            patience,
            self.validation_fraction,
            raises=self.error_score == "raise",
            predicts=bool(self.save_predictions),
        )
        if patience:
            preflight.check_stopping_rows(evaluator)
        if isinstance(self.refit, Selection):
            self.refit.check(space, len(splits))
            options.unsettled = self.refit.unsettled
        job = Job(evaluator, splitter, space, options, runtime)
        results = job.run()
        # Only the correction goes back to the data.
        self._job = job if self.save_predictions else None
        self._corrected: CorrectedScore | None = None
        self._set_results(results, scoring)
        if results.stop_reason == "interrupted":
            if self.on_interrupt == "raise":
                raise interruption(results)
            warn(f"Interrupted after {results.n_fits} fits; these are the results so far.")
        if self.refit and results.has_winner:
            try:
                self._refit(X, y, routed.fit)
            except KeyboardInterrupt:
                raise interruption(results) from None
        return self

    def corrected_score(self) -> CorrectedScore:
        """The winner's score less selection bias: a float with an `interval` and a `bias`.

        It needs `save_predictions=True`. The first call finishes, on a copy of the results, those
        candidates that racing dropped and that could have won on other rows.
        """
        check_is_fitted(self, "results_")
        if self._corrected is None:
            self._corrected = correct(self, self.results_, self._job)
        return self._corrected

    def _failure_handling(self) -> dict[str, Any]:
        """A number as `error_score` only fills `cv_results_`, so the search treats it as NaN."""
        return {"error_score": math.nan} if isinstance(self.error_score, Real) else {}

    def _checked_space(self, options: Options) -> tuple[Space, Samples]:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise ValueError(f"estimator must be an object such as SVC(); got {self.estimator!r}.")
        checks.one_of("on_interrupt", self.on_interrupt, ["raise", "return"])
        checks.number("validation_fraction", self.validation_fraction, 0, 1, "()")
        if self.early_stopping_rounds is not None:
            checks.whole("early_stopping_rounds", self.early_stopping_rounds)
        default = default_space_for_stopping if self.early_stopping_rounds else default_space
        space = as_space(default(self.estimator) if self.space is None else self.space)
        samples = Samples(self.estimator, space)
        preflight.check_names(self.estimator, samples)
        if self.save_predictions:
            preflight.check_predicts(samples)
        if self.early_stopping_rounds:
            preflight.check_can_stop(samples)
        if options.n_workers > 1 and self.backend is None:
            preflight.check_threads(samples, options.n_workers)
        return space, samples

    def _check_folds(
        self,
        scoring: Scoring,
        samples: Samples,
        y: Any,
        routed: routing.Routed,
        splits: list[Split],
    ) -> None:
        """Refuse folds on which the steering metric is undefined.

        Where any of several metrics may steer, the first that is defined does.
        """
        free_choice = scoring.several and not (self.metric or isinstance(self.refit, str))
        faults = []
        for metric in scoring.scorers if free_choice else [scoring.metric or ""]:
            name = default_metric(samples) if scoring.by_estimator else scoring.builtin_name(metric)
            weights = scoring.weights(routed.score, metric)
            if name is None or not (fault := undefined_fold(name, samples, y, weights, splits)):
                if free_choice:
                    scoring.metric = metric
                return
            faults.append(fault)
        raise ValueError(faults[0])

    def _checked_scoring(self, options: Options) -> Scoring:
        if not (
            isinstance(self.refit, Integral | np.bool_ | str | Selection) or callable(self.refit)
        ):
            raise ValueError(
                "refit must be a bool, a metric, a function, or a rule such as "
                f"fw.select_one_std_err('max_depth'); got {self.refit!r}."
            )
        if not isinstance(self.metric, str | None):
            raise ValueError(f"metric must be the name of one of the scores; got {self.metric!r}.")
        named = self.refit if isinstance(self.refit, str) else None
        scoring = Scoring(self.estimator, self.scoring, self.metric or named)
        if not (scoring.several or scoring.custom) and self.metric not in (None, scoring.metric):
            raise ValueError(f"metric={self.metric!r} must be among scoring; pass it there too.")
        if scoring.several and named:
            checks.one_of("refit metric", named, scoring.scorers)
        steers = options.proposer.adaptive or options.rule or options.n_iter_no_change
        options.any_metric = not steers and (not self.refit or callable(self.refit))
        if scoring.several and scoring.metric is None:
            if not options.any_metric:
                raise ValueError(
                    f"scoring has the metrics {list(scoring.scorers)}. Say which one chooses the "
                    "winner, with refit= or metric=."
                )
            scoring.metric = next(iter(scoring.scorers))
        return scoring

    def _checked_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        X, y = map(folds.indexed, indexable(X, y))
        if not folds.n_rows(X):
            raise ValueError("X has 0 samples. Give it rows, as an array, a table or a list.")
        return X, y

    def _set_results(self, results: Results, scoring: Scoring) -> None:
        for name in [name for name in vars(self) if name.startswith(("best_", "refit_"))]:
            delattr(self, name)
        metrics = results.metrics or [results.metric or "score"]
        self.multimetric_ = scoring.several or metrics != [scoring.metric or "score"]
        labels = {metric: metric if self.multimetric_ else "score" for metric in metrics}
        self.results_, self.n_splits_ = results, results.n_folds
        self.scorer_ = scoring.scorers if scoring.several else scoring.combined
        failed_score = math.nan if self.error_score == "raise" else float(self.error_score)
        table = cv_results(results, labels, self.return_train_score, failed_score)
        self.cv_results_ = table
        if not results.has_winner or not (self.refit or self.metric or not self.multimetric_):
            return
        if isinstance(self.refit, Selection):
            chosen, unsettled = self.refit.apply(results.snapshot.history)
            if unsettled and results.stop_reason == "on_result":
                warn("on_result stopped the search before refit could finish simpler candidates.")
            self.best_index_ = chosen.id
            self.best_score_ = float(results.snapshot.estimates[self.best_index_])
        elif callable(self.refit):
            self.best_index_ = self._chosen(self.refit(table))
        else:
            label = labels[checks.one_of("refit metric", self._deciding_metric(), labels)]
            self.best_index_ = self._chosen(int(table[f"rank_test_{label}"].argmin()))
            self.best_score_ = float(table[f"mean_test_{label}"][self.best_index_])
        self.best_params_ = table["params"][self.best_index_]
        if rounds := [
            o.rounds for _, o in results.rows[self.best_index_].folds.values() if o.rounds
        ]:
            self.best_rounds_ = math.ceil(statistics.median(rounds))

    def _deciding_metric(self) -> str:
        named = isinstance(self.refit, str) and self.multimetric_
        return str(self.refit if named else self.results_.metric)

    def _chosen(self, index: Any) -> int:
        rows = self.results_.rows
        if not isinstance(index, Integral):
            raise TypeError(f"refit must return an integer index into cv_results_; got {index!r}.")
        if not 0 <= int(index) < len(rows):
            raise IndexError(f"refit returned {index}, which is out of range for cv_results_.")
        if rows[int(index)].status != "complete":
            raise ValueError(
                f"refit chose candidate {index}, which has no score on some folds. Choose among "
                "the rows whose mean is not NaN (numpy.nanargmax does), or set racing=None."
            )
        return int(index)

    def _refit(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        model = build(self.estimator, self.best_params_)
        last = unroll(model)[-1].estimator
        if self.early_stopping_rounds and (adapter := adapter_for(last)).can_stop(last):
            size = {adapter.size_name(last): self.best_rounds_}
            last.set_params(**size, **adapter.params_without_stopping(last))
            params = adapter.keywords_without_stopping(params)
        start = time.perf_counter()
        model.fit(X, *(() if y is None else (y,)), **routing.for_model(model, params))
        self.best_estimator_, self.refit_time_ = model, time.perf_counter() - start

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator with the metric that chose it."""
        self._best("fit")
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        scorer = self.scorer_
        if isinstance(scorer, Mapping):
            scorer = scorer[self._deciding_metric()]
            if routing_enabled():
                wanted = get_routing_for_object(scorer).consumes("score", params)
                params = {name: params[name] for name in wanted}
        score = scorer(self.best_estimator_, X, y, **params)
        return score[self._deciding_metric()] if isinstance(score, Mapping) else score
