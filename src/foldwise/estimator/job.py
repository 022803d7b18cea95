"""One estimator's search on one table: what identifies it, and how it is run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from sklearn import get_config

from foldwise.core.blobs import pack_arrays
from foldwise.core.goal import Goal
from foldwise.core.problem import Problem
from foldwise.core.view import View
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.pipelines import essence
from foldwise.fingerprint import fingerprint
from foldwise.results import Results
from foldwise.running import finished_search
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.search import Search
from foldwise.space import Space


@dataclass
class Job:
    evaluator: FoldEvaluator
    #: The splitter's fingerprint.
    splitter: str
    space: Space
    options: Options
    plan: Plan

    def _problem(self) -> Problem:
        e = self.evaluator
        parts: list[Any] = [
            (essence(e.estimator), e.X, e.y, e.params.fit, e.params.score),
            (e.scoring.identity, e.train_scores, get_config()["transform_output"]),
            e.patience and (e.patience, e.stopping_fraction, e.params.split),
        ]
        truth = {}
        if e.predicts:
            # Scores without their predictions must not answer for this search.
            parts.append("predictions")
            truth = {"y": e.y, "groups": e.params.split.get("groups")}
            truth["weights"] = e.scoring.weights(e.params.score, e.scoring.metric)
        return Problem(
            (fingerprint(*parts),),
            Goal("maximize", e.scoring.metric),
            len(e.splits),
            self.splitter,
            e.splits,
            pack_arrays(truth) if truth else None,
        )

    def _evaluator_for(self, problem: Problem) -> FoldEvaluator:
        assert problem.splits is not None
        return self.evaluator.on(problem.splits)

    def run(self) -> AbstractContextManager[Search]:
        problem = self._problem()
        return finished_search(problem, self.space, self.options, self.plan, self._evaluator_for)

    def with_more_folds(
        self, results: Results, needs_folds: Callable[[View], Sequence[int]]
    ) -> Results:
        """A copy of the results, in which the candidates that need more folds have had them."""
        problem = self._problem()
        if not problem.same_as(results.record.problem):
            raise ValueError("The data or the estimator has changed since fit. Call fit again.")
        unobserved: dict[str, Any] = dict.fromkeys(["store", "on_result", "callbacks"])
        seed = None if self.options.random_state is None else self.options.seed
        options = replace(self.options, initial=results, random_state=seed, **unobserved)
        plan = replace(self.plan, needs_folds=needs_folds, has_budget=False)
        with finished_search(problem, self.space, options, plan, self._evaluator_for) as search:
            return Results(search.record)
