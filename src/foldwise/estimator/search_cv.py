"""`SearchCV`: a scikit-learn search that works one candidate on one fold at a time."""

import copy
import functools
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.validation import check_is_fitted

from foldwise import checks
from foldwise.analysis.blending import Blender
from foldwise.analysis.bootstrap import CorrectedScore
from foldwise.analysis.champion import KeepUnlessBeaten
from foldwise.analysis.selection import RefitRule
from foldwise.backends.autolog import without_autolog
from foldwise.core.blobs import Split, Splits
from foldwise.core.events import Blended, Chosen
from foldwise.core.goal import Goal
from foldwise.errors import NoWinnerError
from foldwise.estimator.baseline import baseline_setup, warn_about_baseline
from foldwise.estimator.blend import blender_for, fit_blend, obstacle_to_blend
from foldwise.estimator.correction import correct
from foldwise.estimator.cv_results import cv_results
from foldwise.estimator.data import folds, routing
from foldwise.estimator.data.queries import default_scoring, queries_of
from foldwise.estimator.delegating import Delegating
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.pipeline.cloning import clone, cloneable
from foldwise.estimator.pipeline.samples import SampleModels, estimators_in
from foldwise.estimator.refit import refit, winner_index
from foldwise.estimator.scoring import scorers
from foldwise.estimator.scoring.outputs import offset_keyword, split_off_offset, with_offset
from foldwise.estimator.scoring.scorers import Scoring, routing_enabled
from foldwise.estimator.setup import preflight
from foldwise.estimator.setup.advice import advice_on
from foldwise.estimator.setup.cores import side_by_side
from foldwise.estimator.setup.default_space import (
    Table,
    default_ranges,
    default_space_for_stopping,
    occasional_params,
)
from foldwise.estimator.setup.goal import check_refit, scoring_and_goal
from foldwise.estimator.setup.identity import may_guide, problem_of
from foldwise.estimator.setup.levels import ModelLevels
from foldwise.estimator.setup.plan import Job, plan_for
from foldwise.estimator.setup.undefined_metric import default_metric, undefined_fold
from foldwise.results import Results
from foldwise.running import raise_or_warn, results_on_errors
from foldwise.search.options import (
    Callback,
    Limits,
    Metric,
    Observer,
    OnInterrupt,
    Options,
    Racing,
    Resume,
    Seed,
    StrategyName,
)
from foldwise.search.search import Search
from foldwise.space import Space, as_space
from foldwise.strategies import Strategy

_EXAMPLE_ROWS = 100


class SearchCV(Delegating):
    """Tune an estimator by cross-validation; a replacement for `GridSearchCV` and the like.

    Parameters
    ----------
    estimator
        A scikit-learn estimator or pipeline.
    space
        A dict of parameters, a list of such dicts (model families), a `Space`, or None for
        `default_space(estimator, X=X, y=y)`.
    strategy
        "bayes", "anneal", "discrete_anneal", "swarm", "adaptive_swarm", "grid", "sequential_grid",
        "random", "space_filling", or a strategy object.
    racing
        How to drop weak candidates before their last fold: "auto" for the strategy's default,
        "paired", "anova", "win_loss", or a rule object. None scores every fold.
    n_iter, max_fits, max_time
        Budgets in candidates, fold fits and seconds. The first one reached stops the search. With
        none, a grid is searched in full, and any other strategy gets 50 fits per fold. Bayes
        stops sooner if the later half of its search has found no clear gain.
    n_iter_no_change
        Stop after this many candidates without a new best.
    cv, scoring, return_train_score
        As for `GridSearchCV`.
    refit
        As for `GridSearchCV`, or a rule: `keep_unless_beaten()`, `select_one_std_err(...)` or
        `select_pct_loss(...)`. A function gets only the rows of `cv_results_` that can win: those
        with a score on every fold that meet any limits. With several objectives, a metric or a
        function picks from the front.
    baseline
        Also score the estimator as it was given, and compare the winner with it. With `space=None`
        it can win. It is skipped for grids, and for budgets of fewer than five candidates.
    blend
        Also make `blend_`, a weighted mix of candidates, which `predict` and `score` then use.
    metric
        Which of several metrics to optimise. It defaults to `refit`, if that is a string. A list
        names several objectives, and a dict gives each "minimize" or "maximize".
    subject_to
        A dict of metrics and the (low, high) limits on their means, with None for no limit.
        "fit_time" and "score_time" are metrics here and in `metric`.
    error_score
        "raise" raises a failed fit's error. With a number the search goes on, and `cv_results_`
        shows that number for the candidate, which ranks last whatever it is.
    initial
        Earlier work: a `Results`, a store's path, a fitted search, an Optuna study, a DataFrame,
        or a list of parameter dicts to try first. A dict may be partial; the search starts near it.
    store, name
        A SQLite file that keeps every result, and this search's name in it.
    resume
        "check" repeats one stored fit before earlier scores count. "trust" takes them unchecked,
        even if the code has changed. "new" starts again, and keeps the stored searches.
    n_jobs
        The number of worker processes; -1 for every core. With None, a booster that would take
        every core has its fits run side by side in threads. 1 runs one fit at a time.
    repeatable
        True uses results in a fixed order, whichever fit ends first. False uses them as they
        arrive, so that no worker waits. None means True with a `random_state` and no `max_time`.
    backend
        "dask" for the current Dask client, or a scheduler's address.
    worker_env
        For each worker, the environment variables that it starts with, such as its GPU.
    fit_timeout
        The seconds after which a fit is killed and counts as failed.
    early_stopping_rounds, validation_fraction
        Stop boosting after this many rounds without gain on this share of each training fold.
    save_predictions
        Keep every out-of-fold prediction, for `results_.predictions()` and `corrected_score()`.
    on_result
        Called with the results after each candidate; returning True stops the search.
    callbacks
        Functions that are each called with every event of the search; see `foldwise.events`.
        Or `MLflow()` and `LiveReport(path)`.
    on_interrupt
        Whether `fit` should "raise" or "return" after Ctrl-C. Both set the result attributes first.
    verbose
        0 is silent, 1 shows progress, and 2 prints a line per candidate. None is 1 if interactive.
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
    blend_
        With `blend=True`, a fitted voting model; or `best_estimator_`, if no mix does better.
    splits_
        The training and validation rows of each fold.
    best_rounds_
        With early stopping, the boosting rounds in `best_params_`: the median over the folds.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = SearchCV(SVC(), {"C": [0.01, 10]}).fit(*load_iris(return_X_y=True))
    >>> search.best_params_
    {'C': 10}
    """

    _is_clone = False
    _offset_name: str | None = None
    results_: Results
    _corrected: CorrectedScore | None

    @checks.suggesting_keywords
    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        strategy: StrategyName | Strategy = "bayes",
        racing: Racing = "auto",
        n_iter: int | None = None,
        max_fits: int | None = None,
        max_time: float | None = None,
        n_iter_no_change: int | None = None,
        cv: Any = 5,
        scoring: Any = None,
        metric: Metric = None,
        subject_to: Limits = None,
        refit: bool | str | RefitRule | Callable[[dict[str, Any]], int] = True,
        baseline: bool = True,
        blend: bool = False,
        error_score: Literal["raise"] | float = math.nan,
        initial: Any = None,
        store: str | os.PathLike[str] | None = None,
        name: str | None = None,
        resume: Resume = "check",
        n_jobs: int | None = None,
        repeatable: bool | None = None,
        backend: Literal["dask"] | str | None = None,
        worker_env: Sequence[Mapping[str, str]] | None = None,
        fit_timeout: float | None = None,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        save_predictions: bool = False,
        return_train_score: bool = False,
        on_result: Callable[[Results], Any] | None = None,
        callbacks: Sequence[Callback | Observer] | None = None,
        on_interrupt: OnInterrupt = "raise",
        verbose: int | None = None,
        random_state: Seed = None,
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
        self.subject_to = subject_to
        self.refit = refit
        self.baseline = baseline
        self.blend = blend
        self.error_score = error_score
        self.initial = initial
        self.store = store
        self.name = name
        self.resume = resume
        self.n_jobs = n_jobs
        self.repeatable = repeatable
        self.backend = backend
        self.worker_env = worker_env
        self.fit_timeout = fit_timeout
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
        self.save_predictions = save_predictions
        self.return_train_score = return_train_score
        self.on_result = on_result
        self.callbacks = callbacks
        self.on_interrupt = on_interrupt
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        # These options are shared, not cloned: a fitted search in `initial` would lose its results,
        # and a copy of a callback would report to a copy of its owner.
        bare = copy.copy(self)
        bare.initial = bare.on_result = bare.callbacks = None
        bare.estimator, bare.space = cloneable(self.estimator), cloneable(self.space)
        new = super(SearchCV, bare).__sklearn_clone__()
        new.initial, new.on_result, new.callbacks = self.initial, self.on_result, self.callbacks
        new._is_clone = True
        return new

    def __getstate__(self) -> dict[str, Any]:
        # The job holds the training data, which must not end up in a pickled model.
        state = super().__getstate__()
        if isinstance(results := getattr(self.initial, "results_", None), Results):
            # An earlier search would bring its fitted model, and those of all before it.
            state = state | {"initial": results}
        return state | {"_job": None} if "_job" in state else state

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where the keywords of `fit` and `score` go when metadata routing is on."""
        return routing.router(self).add_self_request(routing.own_request(self))

    def _requested_for(self, method: str) -> Callable[[list[str]], Any]:
        """Return a filter for the keywords that the model, scorer or splitter has requested."""
        return lambda names: (
            routing.router(self).consumes(method, names) if routing_enabled() else ()
        )

    @property
    def splits_(self) -> list[Split]:
        return list(self.results_.record.problem.splits or [])

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, then refit the winner on all the rows.

        `groups` goes to the splitter, `sample_weight` to the model and the scorer, and any other
        keyword to the model's `fit`. With metadata routing on, each goes where it was requested.
        Validation rows are predicted with their own `base_margin`, `init_score` or `baseline`.
        A ranker takes its queries as `qid` or `groups`, a label for each row, or as `group`, sizes.
        """
        options = self._options()
        self._check_own_options(options)
        X, y = map(folds.indexed, indexable(X, y))
        if not folds.n_rows(X):
            raise ValueError("X has 0 samples. Give it rows, as an array, a table or a list.")
        table = Table(self.estimator, X, y, may_fit=self.space is None)
        space, samples = self._checked_space(options, table)
        reads_scores = options.reads_scores(drops=options.rule is not None)
        any_metric = not reads_scores and (not self.refit or callable(self.refit))
        given = default_scoring(self.estimator, X) if self.scoring is None else self.scoring
        scoring, goal = scoring_and_goal(
            self.estimator, samples, given, options.goal(), self.refit, any_metric
        )
        if self.save_predictions:
            preflight.check_predicts(samples, y)
        queries, params = queries_of(samples.models, X, params, self._requested_for("fit"))
        routed, cv = routing.route(self, scoring, params), self.cv
        if queries is not None:
            cv, routed.split = queries.for_splitter(cv, routed.split)
        cv_name, splitter, splits = folds.draw(cv, self.estimator, X, y, routed.split, options.seed)
        is_random = functools.partial(folds.is_random, cv, X, y, routed.split, splits)
        goal = self._checked_on_folds(goal, scoring, samples, y, routed, splits)

        used = self._metrics_used(goal, scoring)
        preflight.check_threshold_matters(space, samples, scoring, used)
        preflight.check_offset_is_scored(samples, scoring, routed.fit)
        obstacle = obstacle_to_blend(samples, y, routed.fit) if self.blend else None
        patience = self.early_stopping_rounds and int(self.early_stopping_rounds)
        evaluator = FoldEvaluator(
            clone(self.estimator),
            X,
            y,
            routed,
            scoring,
            goal,
            splits,
            self.return_train_score,
            patience,
            self.validation_fraction,
            raises=self.error_score == "raise",
            predicts=bool(self.save_predictions),
            is_stored=self.store is not None,
            blends=bool(self.blend) and obstacle is None,
            queries=queries,
        )
        if patience:
            preflight.check_stopping_rows(evaluator)
        levels = ModelLevels(evaluator, space, samples)
        problem = problem_of(evaluator, cv_name, splitter, advice_on(levels))
        guides = functools.partial(may_guide, X, problem, is_clone=self._is_clone)
        is_champion = self._has_champion
        has_baseline = is_champion or (self.baseline and not options.proposing_strategy.finite)
        blender = blender_for(evaluator) if evaluator.blends else None
        baseline = baseline_setup(levels, self.space is None, is_champion) if has_baseline else None
        plan = plan_for(levels, self.refit, any_metric, guides, baseline, table.variance, blender)
        cores = side_by_side(evaluator, samples, options)
        plan = replace(plan, has_random_splits=is_random, cores=cores)
        job = Job(evaluator, problem, space, options, plan)
        with job.run() as search:
            # Only `corrected_score` needs the data again.
            self._job = job if self.save_predictions else None
            names = (offset_keyword(model, routed.fit) for model in samples.models)
            self._offset_name = next(filter(None, names), None)
            self._set_results(search, scoring, levels)
            with results_on_errors(lambda: self.results_):
                raise_or_warn(self.results_, options)
                if self.refit and self.results_.has_winner:
                    with without_autolog():
                        self._refit(search, levels, blender, obstacle)
                warn_about_baseline(self.results_)
        return self

    def corrected_score(self) -> CorrectedScore:
        """Return the winner's score minus selection bias: a float with `interval` and `bias`.

        It needs `save_predictions=True`. The first call finishes, on a copy of the results, those
        candidates that racing dropped and that could have won on other rows.
        """
        check_is_fitted(self, "results_")
        if self._corrected is None:
            self._corrected = correct(self, self.results_, self._job)
        return self._corrected

    def __getattr__(self, name: str) -> Any:
        """Explain a missing `best_*` attribute by the reason that there is no winner."""
        results = vars(self).get("results_")
        if name.startswith("best_") and results is not None and not results.has_winner:
            try:
                results.require_winner()
            except NoWinnerError as error:
                raise AttributeError(f"There is no {name}. {error}") from None
        return self.__getattribute__(name)

    def _options(self) -> Options:
        names = (name for name in Options.names() if name not in ("pruning", "max_steps"))
        given = {name: getattr(self, name) for name in names}
        if isinstance(self.error_score, Real):
            # A number only fills `cv_results_`, so for the search it is the same as NaN.
            given["error_score"] = math.nan
        return Options(**given)

    @property
    def _has_champion(self) -> bool:
        return isinstance(self.refit, KeepUnlessBeaten)

    def _check_own_options(self, options: Options) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise ValueError(f"estimator must be an object such as SVC(); got {self.estimator!r}.")
        parts = estimators_in(self.estimator).values() if self._has_champion else ()
        if any(hasattr(part, "cv_results_") for part in parts):
            raise ValueError(
                "estimator is or holds a fitted search, which would search again on each fold. "
                "Give its best_estimator_ as the champion, and the search itself as initial."
            )
        for name in ("baseline", "blend"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        check_refit(self.refit, self.baseline, self.blend, options.goal())
        checks.number("validation_fraction", self.validation_fraction, 0, 1, "()")
        if self.early_stopping_rounds is not None:
            checks.whole("early_stopping_rounds", self.early_stopping_rounds)

    def _checked_space(self, options: Options, table: Table) -> tuple[Space, SampleModels]:
        if self.space is not None:
            space = as_space(self.space)
        elif self.early_stopping_rounds:
            space = as_space(default_space_for_stopping(self.estimator, table, self._has_champion))
        else:
            space = as_space(default_ranges(self.estimator, table))
        if self.space is None:
            space.implied = occasional_params(self.estimator)
        samples = SampleModels(self.estimator, space)
        preflight.check_names(self.estimator, samples)
        if self.early_stopping_rounds:
            preflight.check_can_stop(samples)
        if options.n_workers > 1 and self.backend is None:
            preflight.check_threads(samples, options.n_workers)
        return space, samples

    def _checked_on_folds(
        self,
        goal: Goal,
        scoring: Scoring,
        samples: SampleModels,
        y: Any,
        routed: routing.Routed,
        splits: Splits,
    ) -> Goal:
        """Return the goal, or raise if one of its metrics is undefined on some fold.

        If none of several metrics was named, the first that is defined becomes the objective.
        """

        def why_undefined(metric: str) -> str | None:
            name = default_metric(samples) if scoring.by_estimator else scoring.builtin_name(metric)
            weights = scoring.weights(routed.score, metric)
            return name and undefined_fold(name, samples, y, weights, splits)

        is_named = self.metric or isinstance(self.refit, str) or not goal.is_plain
        if scoring.several and not is_named:
            defined = (metric for metric in scoring.scorers if not why_undefined(metric))
            scoring.metric = next(defined, scoring.metric)
            goal = replace(goal, metric=scoring.metric)
        for metric in goal.metrics:
            if metric not in goal.times and (reason := why_undefined(metric)):
                raise ValueError(reason)
        return goal

    def _metrics_used(self, goal: Goal, scoring: Scoring) -> list[str]:
        """Return the metrics that can affect which candidate wins."""
        if callable(self.refit) or not self.refit:
            return list(scoring.scorers)
        named = [name for name in scoring.scorers if name == self.refit]
        return [name for name in dict.fromkeys([*goal.metrics, *named]) if name not in goal.times]

    def _set_results(self, search: Search, scoring: Scoring, levels: ModelLevels) -> None:
        for name in [name for name in vars(self) if name.startswith(("best_", "refit_", "blend_"))]:
            delattr(self, name)
        self._corrected = None
        self.results_ = results = Results(search.record)
        self.n_splits_ = results.n_folds
        self.scorer_ = scoring.scorers if scoring.several else scoring.combined
        times = results.snapshot.goal.times
        metrics = [name for name in results.metrics if name not in times]
        metrics = metrics or [scoring.metric or "score"]
        self.multimetric_ = scoring.several or metrics != [scoring.metric or "score"]
        labels = {metric: metric if self.multimetric_ else "score" for metric in metrics}
        failed_score = math.nan if self.error_score == "raise" else float(self.error_score)
        table = cv_results(results, labels, self.return_train_score, failed_score)
        self.cv_results_ = table
        wants_winner = self.refit or not results.snapshot.goal.other_objectives
        is_clear = self.refit or self.metric or self.subject_to or not self.multimetric_
        if not (wants_winner and is_clear and results.snapshot.front):
            return

        metric = self._deciding_metric()
        self.best_index_ = index = winner_index(self.refit, results, table, metric)
        row = results.rows[index]
        changes = levels.changes_for_refit(row)
        if row.rounds:
            self.best_rounds_ = row.rounds
        level = row.candidate.levels.values[row.level]
        search.conclude(Chosen(row.candidate.id, level, changes))
        self.results_ = Results(search.record)
        self.best_params_ = table["params"][index] = row.params | changes
        if not callable(self.refit):
            key = f"mean_test_{labels[metric]}" if metric in labels else f"mean_{metric}"
            self.best_score_ = float(table[key][index])

    def _deciding_metric(self) -> str:
        is_time = self.refit in self.results_.record.view.goal.times
        named = isinstance(self.refit, str) and (self.multimetric_ or is_time)
        return str(self.refit if named else self.results_.metric)

    def _refit(
        self, search: Search, levels: ModelLevels, blender: Blender | None, obstacle: str | None
    ) -> None:
        start = time.perf_counter()
        self.best_estimator_ = refit(levels.evaluator, self.best_params_)
        search.models["best_estimator"] = self.best_estimator_
        if self.callbacks:
            rows = levels.evaluator.splits[0][0][:_EXAMPLE_ROWS]
            search.example_rows = folds.take(levels.evaluator.X, rows)
        if self.blend:
            blend, event = self.best_estimator_, Blended(obstacle=obstacle)
            if blender is not None:
                blend, event = fit_blend(blender, levels, self.results_, self.best_estimator_)
            search.conclude(event)
            self.blend_, self.results_ = blend, Results(search.record)
            search.models["blend"] = blend
        self.refit_time_ = time.perf_counter() - start

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the blend, or else the best estimator, with the metric that chose it.

        If a booster was fitted with an offset, pass the offset of `X` under the same keyword.
        """
        self._best("fit")
        offset, params = split_off_offset(self.best_estimator_, params)
        if offset is None and self._offset_name:
            raise ValueError(
                f"The search was fitted with an offset, so pass {self._offset_name} to score too. "
                "An outer cross-validation passes it only with metadata routing on."
            )
        queries, params = queries_of(
            [self.best_estimator_], X, params, self._requested_for("score"), is_required=False
        )
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        scorer, results = self.scorer_, self.results_
        # `fit_time` and `score_time` are not scorers, so the first real metric is used instead.
        goal, metric = results.record.view.goal, self._deciding_metric()
        if metric in goal.times:
            metric = next(n for n in (*goal.metrics, *results.metrics) if n not in goal.times)
        if isinstance(scorer, Mapping):
            scorer = scorer[metric]
            params = scorers.requested_by(scorer, params)
        if queries is not None and scorers.takes_queries(scorer):
            params = params | {"qid": queries.numbers}
        model = self._model_with("predict")
        if offset is not None:
            model = scorers.WithOffset(model, with_offset(model, offset))
        score = scorer(scorers.model_for(scorer, model), X, y, **params)
        return score[metric] if isinstance(score, Mapping) else score
