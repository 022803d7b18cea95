"""What a `SearchCV` tells its search of the model, the table and the way that it will refit."""

from collections.abc import Callable
from typing import Any

from foldwise.analysis.blending import Blender
from foldwise.analysis.selection import Selection
from foldwise.core.events import BaselineSet
from foldwise.core.problem import Problem
from foldwise.estimator.identity import identity_of
from foldwise.estimator.levels import ModelLevels
from foldwise.estimator.own_values import family_defaults
from foldwise.estimator.priors import priors_for
from foldwise.search.plan import FollowUp, Plan

#: On fewer training rows than this, nobody waits long for a first answer.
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
    X, y, splits = levels.evaluator.X, levels.evaluator.y, levels.evaluator.splits
    # The folds of a time series grow, and the middle one is typical of them.
    n_training_rows = len(splits[len(splits) // 2][0])
    is_rule = isinstance(refit, Selection)
    if is_rule:
        refit.check(levels.space, len(splits))
    estimator, space = levels.evaluator.estimator, levels.space

    follow_ups = [FollowUp(lambda view, _: refit.needs_folds(view))] if is_rule else []
    if blender is not None:
        follow_ups.append(FollowUp(blender.worth_finishing, is_within_budget=True))
    return Plan(
        levels.own_level,
        levels.as_candidate,
        any_metric,
        tuple(follow_ups),
        prefers_simpler=is_rule or callable(refit),
        may_guide=may_guide,
        has_slow_fits=n_training_rows >= _SLOW_FROM_ROWS,
        priors=lambda: priors_for(
            levels.space, levels.samples, X, y, n_training_rows, feature_variance
        ),
        family_defaults=lambda: family_defaults(estimator, space, levels.samples),
        baseline=baseline,
        identity=lambda: identity_of(levels.evaluator),
    )
