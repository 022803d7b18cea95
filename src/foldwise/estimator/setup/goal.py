"""The goal and the scorers that `scoring`, `metric`, `subject_to` and `refit` stand for."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from foldwise import checks
from foldwise.analysis.champion import KeepUnlessBeaten, keep_unless_beaten
from foldwise.analysis.selection import RefitRule
from foldwise.core.goal import TIMES, Goal
from foldwise.estimator.pipeline.samples import SampleModels
from foldwise.estimator.scoring.scorers import Scoring
from foldwise.estimator.setup.undefined_metric import default_metric


def check_refit(refit: Any, baseline: bool, blend: bool, goal: Goal) -> None:
    if refit is keep_unless_beaten:
        raise ValueError("refit must be fw.keep_unless_beaten(), with the brackets.")
    if not (isinstance(refit, Integral | np.bool_ | str | RefitRule) or callable(refit)):
        raise ValueError(
            "refit must be a bool, a metric, a function, or a rule such as "
            f"fw.select_one_std_err('max_depth'); got {refit!r}."
        )
    if goal.other_objectives and refit and not (isinstance(refit, str) or callable(refit)):
        raise ValueError(
            f"With several objectives, refit must say which candidate of the front wins: a metric "
            f"such as refit={goal.metric!r}, or a function. refit=False only finds the front."
        )
    if isinstance(refit, KeepUnlessBeaten) and not baseline:
        raise ValueError(
            "refit=keep_unless_beaten() must score the estimator as it was given. Leave baseline "
            "True."
        )
    if blend and not refit:
        raise ValueError("blend=True fits its members on all the rows, so it needs refit.")
    if blend and not goal.is_plain:
        raise ValueError(
            "blend=True mixes models for one score alone, and could undo a limit, a time or a "
            "second objective. Leave blend False."
        )


def scoring_and_goal(
    estimator: Any, samples: SampleModels, given: Any, goal: Goal, refit: Any, any_metric: bool
) -> tuple[Scoring, Goal]:
    """Return the scorers and goal. With `any_metric`, the first metric is the default objective."""
    named = refit if isinstance(refit, str) else None
    if goal.metric is None and named in TIMES:
        goal = replace(goal, metric=named, direction="minimize")
    scored = [name for name in goal.metrics if name not in TIMES]
    if not goal.is_plain:
        wanted = [named, *scored] if given is None and named and named not in TIMES else scored
        given = _with_metrics(given, wanted, samples, needs_objective=not (goal.metric or named))
    # `fit_time` and `score_time` are not scorers, so the first real metric is then the primary one.
    primary = goal.metric or named
    scoring = Scoring(estimator, given, next(iter(scored), None) if primary in TIMES else primary)
    lacking = [name for name in scored if name not in scoring.scorers]
    if lacking and (scoring.several or not scoring.custom):
        raise ValueError(f"metric={lacking[0]!r} must be among scoring; pass it there too.")
    if scoring.several and named:
        checks.one_of("refit metric", named, [*scoring.scorers, *goal.times])
    if scoring.several and scoring.metric is None:
        free = goal.unlimited(list(scoring.scorers))
        if not (any_metric or primary or (goal.limits and len(free) == 1)):
            raise ValueError(
                f"scoring has the metrics {list(scoring.scorers)}. Say which one chooses the "
                "winner, with refit= or metric=."
            )
        scoring.metric = free[0]
    _check_signs(scoring, goal)
    return scoring, replace(goal, metric=goal.metric or scoring.metric)


def _check_signs(scoring: Scoring, goal: Goal) -> None:
    """Raise if a `neg_*` metric is minimised or given a positive limit, as if it were a loss."""
    minimised = [objective.metric for objective in goal.objectives if objective.sign < 0]
    for name in [*minimised, *(limit.metric for limit in goal.limits if limit.bound > 0)]:
        if (scoring.builtin_name(name) or "").startswith("neg_"):
            raise ValueError(
                f"{name!r} is a negated loss: it is never above 0, and higher is better. Maximise "
                "it in metric; and for a loss of at most 0.5, give subject_to (-0.5, None)."
            )


def _with_metrics(
    given: Any, names: list[str], samples: SampleModels, needs_objective: bool
) -> Any:
    """Return the `scoring` that was given, with scikit-learn's scorers for the names it lacks."""
    if given is None and names:
        if needs_objective and default_metric(samples) is None:
            raise ValueError("subject_to needs an objective. Name one, with scoring= or metric=.")
        given = [default_metric(samples)] if needs_objective else []
    if not isinstance(given, str | list | tuple | set | Mapping):
        is_scikit_learns = type(given).__module__.startswith("sklearn.")
        lacks_some = is_scikit_learns and set(names) - {"score"}
        return _with_metrics({"score": given}, names, samples, False) if lacks_some else given
    listed = sorted(given) if isinstance(given, set) else given
    listed = [listed] if isinstance(listed, str) else listed
    lacking = [name for name in names if name not in listed]
    known = [*listed, *TIMES, *get_scorer_names()]
    for name in lacking:
        checks.one_of("metric in metric or subject_to", name, known)
    if not lacking:
        return given
    scorers = dict(listed) if isinstance(listed, Mapping) else {name: name for name in listed}
    return scorers | {name: name for name in lacking}
