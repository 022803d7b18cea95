"""Whether a search's selection bias can be corrected, and the fits that this takes first."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.driver import interruption
from foldwise.estimator.job import Job
from foldwise.estimator.stopping_rows import in_time_order
from foldwise.findings import bootstrap
from foldwise.findings.metrics import METRICS
from foldwise.findings.predictions import truth_of
from foldwise.results import Results
from foldwise.splits import unpack
from foldwise.strategies import STRATEGIES

_INSTEAD = "Use nested cross-validation, or held-out rows."


def correct(search: Any, results: Results, job: Job | None) -> bootstrap.CorrectedScore:
    """`job` is None for a search that has been pickled, and so has no data to fit."""
    problem, history = results.record.problem, results.snapshot.history
    truth, splits, best_score = truth_of(problem), unpack(problem.splits), results.best_score
    metric = _metric(search, results)
    if "y" not in truth or truth["y"].size != len(truth["y"]):
        raise ValueError(f"corrected_score needs one target, y, for each row. {_INSTEAD}")
    if len(splits) > 1 and in_time_order(splits):
        raise ValueError(
            "corrected_score resamples rows as if they were independent, and these folds are in "
            "time order. Score the winner on a later, held-out period."
        )
    strategy = results.record.strategy.partition("(")[0]
    if strategy not in [kind.__name__ for kind in STRATEGIES.values()]:
        raise ValueError(f"corrected_score has not been validated for {strategy}. {_INSTEAD}")
    if not np.isclose(getattr(search, "best_score_", np.nan), best_score, 1e-12, 0):
        raise ValueError(
            f"corrected_score is for the best candidate by {results.metric}, and refit chose in "
            f"another way. {_INSTEAD}"
        )
    bootstrap.units_of(truth, splits)
    if bootstrap.rivals(history):
        if job is None:
            raise ValueError(
                "corrected_score must finish candidates that racing dropped, and a pickled search "
                "has no data. Call it once before pickling: the value is kept."
            )
        settled = job.settle(results, bootstrap.rivals)
        if settled.stop_reason == "interrupted":
            raise interruption(results)
        history = settled.snapshot.history
    return bootstrap.corrected(history, best_score, truth, splits, metric)


def _metric(search: Any, results: Results) -> str:
    scoring = search.scoring
    if scoring is None:
        return "accuracy" if is_classifier(search.estimator) else "r2"
    name = scoring[results.metric] if isinstance(scoring, dict) else results.metric
    if not isinstance(name, str) or name not in METRICS or callable(scoring):
        raise ValueError(
            f"corrected_score works for scoring named as one of: {', '.join(METRICS)}. {_INSTEAD}"
        )
    return name
