"""Check that a search's selection bias can be corrected, and run the extra fits that it needs."""

from typing import Any

from sklearn.base import is_classifier

from foldwise.analysis import bootstrap
from foldwise.analysis.metrics import METRICS
from foldwise.analysis.tables import saved_targets
from foldwise.estimator.setup.plan import Job
from foldwise.results import Results
from foldwise.running import interruption
from foldwise.strategies import STRATEGIES

_INSTEAD = "Use nested cross-validation, or held-out rows."


def correct(search: Any, results: Results, job: Job | None) -> bootstrap.CorrectedScore:
    """Return the corrected score. `job` is None for a pickled search, which has no data."""
    problem, snapshot = results.record.problem, results.snapshot
    if not problem.goal.is_plain or problem.goal.sign < 0:
        raise ValueError(f"corrected_score is for one score, maximised with no limits. {_INSTEAD}")
    truth, splits, best_score = saved_targets(problem), problem.splits, results.best_score
    assert splits is not None
    metric = _metric(search, results)
    if "y" not in truth or truth["y"].size != len(truth["y"]):
        raise ValueError(f"corrected_score needs one target, y, for each row. {_INSTEAD}")
    if len(splits) > 1 and splits.in_time_order:
        raise ValueError(
            "corrected_score resamples rows as if they were independent, and these folds are in "
            "time order. Score the winner on a later, held-out period."
        )
    strategy = results.record.strategy.name
    if strategy not in [kind.__name__ for kind in STRATEGIES.values()]:
        raise ValueError(f"corrected_score has not been validated for {strategy}. {_INSTEAD}")
    if snapshot.estimates[snapshot.winner] != snapshot.estimates[snapshot.best]:
        raise ValueError(
            f"corrected_score is for the best candidate by {results.metric}, and refit chose in "
            f"another way. {_INSTEAD}"
        )
    bootstrap.resampling_units(truth, splits)
    if bootstrap.rivals(results.record.view):
        if job is None:
            raise ValueError(
                "corrected_score must finish candidates that racing dropped, and a pickled search "
                "has no data. Call it once before pickling: the value is kept."
            )
        finished = job.with_more_folds(results, bootstrap.rivals)
        if finished.stop_reason == "interrupted":
            raise interruption(results)
        snapshot = finished.snapshot
    return bootstrap.corrected(snapshot, best_score, truth, splits, metric)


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
