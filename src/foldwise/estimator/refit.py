"""Choose the winner as `refit` says, and fit it on all the rows."""

from numbers import Integral
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.analysis.rows import best_first
from foldwise.analysis.selection import RefitRule
from foldwise.errors import warn
from foldwise.estimator.data import routing
from foldwise.estimator.data.folds import take, take_params
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.pipeline.cloning import silenced
from foldwise.estimator.pipeline.steps import build, fit_prefix, last_step
from foldwise.estimator.scoring.scorers import routing_enabled
from foldwise.models import adapter_for
from foldwise.results import Results
from foldwise.search.interrupts import check_interrupts


def winner_index(refit: Any, results: Results, table: dict[str, Any], metric: str) -> int:
    """Return the winner's row in `cv_results_`, by `metric` or by a rule or function in `refit`."""
    if isinstance(refit, RefitRule):
        chosen, undecided = refit.apply(results.snapshot)
        if undecided and results.stop_reason in ("on_result", "max_time"):
            reason = results.stop_reason
            warn(f"{reason} stopped the search before refit could finish simpler candidates.")
        return chosen
    snapshot, goal = results.snapshot, results.snapshot.goal
    complete = np.flatnonzero(snapshot.can_win)
    if goal.other_objectives:
        complete = np.array(snapshot.front)
    if not callable(refit):
        checks.one_of("refit metric", metric, results.metrics)
        rows = [results.rows[i] for i in complete]
        return int(complete[best_first(rows, goal, metric)[0]])
    # The function gets only rows that can win, since numpy.argmax would pick a NaN mean.
    eligible = {
        key: [column[i] for i in complete] if key == "params" else column[complete]
        for key, column in table.items()
    }
    index = refit(eligible)
    if not isinstance(index, Integral):
        raise TypeError(f"refit must return an integer index into its argument; got {index!r}.")
    if not 0 <= int(index) < len(complete):
        raise IndexError(
            f"refit returned {index}, which is out of range. It was given the {len(complete)} rows "
            "of cv_results_ that can win, and must return a place among those."
        )
    return int(complete[int(index)])


def refit(evaluator: FoldEvaluator, params: dict[str, Any]) -> Any:
    model = silenced(build(evaluator.estimator, params))
    X, y, keywords = evaluator.X, evaluator.y, routing.for_model(model, evaluator.params.fit)
    last = last_step(model)[1]
    if evaluator.patience:
        keywords = adapter_for(last).keywords_without_stopping(keywords)
    if (queries := evaluator.queries) is not None:
        rows = queries.in_order(np.arange(len(queries.numbers)))
        X, y, keywords = take(X, rows), take(y, rows), take_params(keywords, rows, len(rows))
        prefix = "" if routing_enabled() else fit_prefix(model)
        own = queries.keywords(last, rows, keywords.get(f"{prefix}sample_weight"))
        keywords |= {prefix + name: value for name, value in own.items()}
        if routing_enabled() and own:
            last.set_fit_request(**dict.fromkeys(own, True))
    model.fit(X, *(() if y is None else (y,)), **keywords)
    check_interrupts()
    return model
