"""What a `SearchCV` tells its search of the model, the table and the way that it will refit."""

from collections.abc import Callable
from typing import Any

from foldwise.analysis.selection import Selection
from foldwise.core.problem import Problem
from foldwise.estimator.levels import ModelLevels
from foldwise.estimator.priors import priors_for
from foldwise.estimator.row_samples import shares_to_screen
from foldwise.search.plan import Plan

#: On fewer training rows than this, nobody waits long for a first answer.
_SLOW_FROM_ROWS = 4000


def plan_for(
    levels: ModelLevels, refit: Any, any_metric: bool, may_guide: Callable[[Problem], bool]
) -> Plan:
    X, y, splits = levels.evaluator.X, levels.evaluator.y, levels.evaluator.splits
    # The folds of a time series grow, and the middle one is typical of them.
    n_training_rows = len(splits[len(splits) // 2][0])
    is_rule = isinstance(refit, Selection)
    if is_rule:
        refit.check(levels.space, len(splits))
    return Plan(
        levels.own_level,
        levels.least_level,
        levels.as_candidate,
        any_metric,
        refit.needs_folds if is_rule else None,
        prefers_simpler=is_rule or callable(refit),
        may_guide=may_guide,
        shares=shares_to_screen(n_training_rows),
        has_slow_fits=n_training_rows >= _SLOW_FROM_ROWS,
        priors=lambda: priors_for(levels.space, levels.samples, X, y, n_training_rows),
    )
