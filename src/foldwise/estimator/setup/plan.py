"""Build the `Plan` that tells a search about the model and the data, and run that search."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from foldwise.analysis.blending import Blender
from foldwise.analysis.selection import RefitRule, Selection
from foldwise.core.events import BaselineSet
from foldwise.core.record import Problem
from foldwise.core.view import View
from foldwise.estimator.baseline import family_defaults
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.setup.identity import fingerprint_of, identity_of, users_code
from foldwise.estimator.setup.levels import ModelLevels
from foldwise.estimator.setup.priors import priors_for
from foldwise.fingerprint import fingerprint
from foldwise.results import Results
from foldwise.running import run_search
from foldwise.search.options import Options
from foldwise.search.plan import FollowUp, Plan
from foldwise.search.search import Search
from foldwise.space import Space

#: Fits on at least this many training rows are slow enough to make an early result worth having.
_SLOW_FROM_ROWS = 4000


def plan_for(
    levels: ModelLevels,
    refit: Any,
    any_metric: bool,
    may_guide: Callable[[Problem], bool],
    baseline: BaselineSet | None,
    feature_variance: Callable[[], float],
    blender: Blender | None,
) -> Plan:
    evaluator, space, samples = levels.evaluator, levels.space, levels.samples
    X, y, splits = evaluator.X, evaluator.y, evaluator.splits
    # The folds of a time series grow, and the middle one is typical of them.
    n_training_rows = len(splits[len(splits) // 2][0])
    follow_ups = []
    if isinstance(refit, RefitRule):
        refit.check(space, len(splits))
    if is_rule := isinstance(refit, Selection):
        follow_ups.append(FollowUp(lambda view, _: refit.needs_folds(view)))
    if blender is not None:
        follow_ups.append(FollowUp(blender.worth_finishing, is_within_budget=True))
    return Plan(
        levels.own_level,
        levels.as_candidate,
        lambda: evaluator.estimator.get_params(deep=True),
        any_metric,
        tuple(follow_ups),
        prefers_simpler=is_rule or callable(refit),
        may_guide=may_guide,
        has_slow_fits=n_training_rows >= _SLOW_FROM_ROWS,
        priors=lambda: priors_for(space, samples, X, y, n_training_rows, feature_variance),
        family_defaults=lambda: family_defaults(evaluator.estimator, space, samples),
        baseline=baseline,
        may_converge=True,
        identity=lambda: identity_of(evaluator),
    )


@dataclass
class Job:
    evaluator: FoldEvaluator
    problem: Problem
    space: Space
    options: Options
    plan: Plan

    def __post_init__(self) -> None:
        # Only a search that saves its predictions can need its data again, for `corrected_score`.
        self._data_at_fit = self._data_fingerprint() if self.evaluator.predicts else None

    def _data_fingerprint(self) -> str:
        return fingerprint(self.evaluator.X, self.evaluator.y, self.evaluator.params)

    def _evaluator_for(self, problem: Problem) -> FoldEvaluator:
        assert problem.splits is not None
        cores = self.plan.cores
        return replace(self.evaluator.on(problem.splits), n_threads=cores and cores.n_threads)

    def run(self) -> AbstractContextManager[Search]:
        # Only the user's own code can change its fingerprint by running.
        may_change = bool(users_code(self.evaluator))
        identify = functools.partial(fingerprint_of, self.evaluator) if may_change else None
        return run_search(
            self.problem, self.space, self.options, self.plan, self._evaluator_for, identify
        )

    def with_more_folds(
        self, results: Results, needs_folds: Callable[[View], Sequence[int]]
    ) -> Results:
        """Return a copy of the results, after scoring the folds that `needs_folds` asks for."""
        if self._data_fingerprint() != self._data_at_fit:
            raise ValueError("The data has changed since fit. Call fit again.")
        options = self.options.changed(
            initial=results, resume="trust", store=None, on_result=None, callbacks=None
        )
        work = FollowUp(lambda view, _: needs_folds(view))
        plan = replace(self.plan, follow_ups=(work,), has_budget=False)
        problem = results.record.problem
        with run_search(problem, self.space, options, plan, self._evaluator_for) as search:
            return Results(search.record)
