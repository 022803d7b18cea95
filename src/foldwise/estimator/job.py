"""One estimator's search on one table: what identifies it, and how it is run."""

import copy
from dataclasses import dataclass
from typing import Any

from sklearn import get_config

from foldwise.driver import Runtime, drive
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.pipelines import essence
from foldwise.findings.predictions import pack_arrays
from foldwise.fingerprint import fingerprint
from foldwise.record import Problem
from foldwise.results import Results
from foldwise.space import Space
from foldwise.splits import pack, unpack
from foldwise.tuner import Options
from foldwise.tuner.options import Unsettled


@dataclass
class Job:
    evaluator: FoldEvaluator
    #: The splitter's fingerprint.
    splitter: str
    space: Space
    options: Options
    runtime: Runtime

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
            [fingerprint(*parts)],
            "maximize",
            len(e.splits),
            e.scoring.metric,
            self.splitter,
            pack(e.splits),
            pack_arrays(truth) if truth else "",
        )

    def run(self) -> Results:
        return self._drive(self._problem(), self.options)

    def settle(self, results: Results, unsettled: Unsettled) -> Results:
        """A copy of the results, in which only the unsettled candidates have had more folds."""
        problem, options = self._problem(), copy.copy(self.options)
        if not problem.same_as(results.record.problem):
            raise ValueError("The data or the estimator has changed since fit. Call fit again.")
        options.initial, options.store, options.on_result = results, None, None
        options.unsettled, options.only_settle = unsettled, True
        return self._drive(problem, options)

    def _drive(self, problem: Problem, options: Options) -> Results:
        def evaluator_for(taken_up: Problem) -> FoldEvaluator:
            return self.evaluator.on(unpack(taken_up.splits))

        sharing = self.evaluator.size_name
        return drive(problem, self.space, options, self.runtime, evaluator_for, sharing)
