"""One estimator's search on one table, which can be run and later given more folds."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from foldwise.core.problem import Problem
from foldwise.core.view import View
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.identity import fingerprint_of, users_code
from foldwise.fingerprint import fingerprint
from foldwise.results import Results
from foldwise.running import finished_search
from foldwise.search.options import Options
from foldwise.search.plan import FollowUp, Plan
from foldwise.search.search import Search
from foldwise.space import Space


@dataclass
class Job:
    evaluator: FoldEvaluator
    problem: Problem
    space: Space
    options: Options
    plan: Plan

    def __post_init__(self) -> None:
        # Only a search that saves its predictions goes back to its data.
        self._data_at_fit = self._data_fingerprint() if self.evaluator.predicts else None

    def _data_fingerprint(self) -> str:
        return fingerprint(self.evaluator.X, self.evaluator.y, self.evaluator.params)

    def _evaluator_for(self, problem: Problem) -> FoldEvaluator:
        assert problem.splits is not None
        return self.evaluator.on(problem.splits)

    def run(self) -> AbstractContextManager[Search]:
        # Only the user's own code can change its fingerprint by running.
        may_change = bool(users_code(self.evaluator))
        identify = functools.partial(fingerprint_of, self.evaluator) if may_change else None
        return finished_search(
            self.problem, self.space, self.options, self.plan, self._evaluator_for, identify
        )

    def with_more_folds(
        self, results: Results, needs_folds: Callable[[View], Sequence[int]]
    ) -> Results:
        """A copy of the results, in which the candidates that need more folds have had them."""
        if self._data_fingerprint() != self._data_at_fit:
            raise ValueError("The data has changed since fit. Call fit again.")
        options = self.options.changed(
            initial=results, resume="trust", store=None, on_result=None, callbacks=None
        )
        work = FollowUp(lambda view, _: needs_folds(view))
        plan = replace(self.plan, follow_ups=(work,), has_budget=False)
        problem = results.record.problem
        with finished_search(problem, self.space, options, plan, self._evaluator_for) as search:
            return Results(search.record)
