"""How a search scores the estimator as it was given, and what it says if that does better."""

from dataclasses import replace
from typing import Any

from foldwise.analysis.baseline import compare
from foldwise.analysis.fronts import at_threshold
from foldwise.core.events import BaselineSet
from foldwise.core.levels import LevelContext
from foldwise.errors import warn
from foldwise.estimator.levels import ModelLevels
from foldwise.estimator.own_values import baseline_point
from foldwise.estimator.pipelines import threshold_name, threshold_wrapper, unroll
from foldwise.estimator.wrappers import is_on_probabilities
from foldwise.levels import Thresholds
from foldwise.results import Results
from foldwise.space.parameters import is_number


def baseline_setup(levels: ModelLevels, can_win: bool) -> BaselineSet:
    estimator, space, splits = levels.evaluator.estimator, levels.space, levels.evaluator.splits
    train, test = splits[len(splits) // 2]
    setup = BaselineSet(baseline_point(estimator, space), len(test) / max(len(train), 1))
    if can_win:
        own = estimator.get_params(deep=True)
        # CatBoost has only the params that it was given, and no value stands for the others.
        params = {name: own[name] for name in space.names if name in own}
        return replace(setup, levels=levels.own_level({}), can_win=True, params=params)
    name = threshold_name(unroll(estimator))
    # If the threshold is all that is tuned, the question is whether that beats the model's own.
    if name is None or name not in space.names or space.names == [name]:
        return setup
    own_threshold, context = _threshold_of(estimator), LevelContext(space, levels.evaluator.goal)
    axes = [axis for axis, dimension in enumerate(space.dimensions) if dimension.name == name]
    tuned = [value for axis in axes for value in Thresholds().wanted((), axis, context)]
    values = tuple(sorted({own_threshold, *filter(is_number, tuned)}))
    own_level = levels.own_level({name: own_threshold})
    # Its fits score every threshold, so any of the space's gives it a place there.
    points = (baseline_point(estimator, space, {name: value}) for value in [own_threshold, *tuned])
    return replace(
        setup,
        point=setup.point or next(filter(None, points), None),
        levels=replace(own_level, values=values),
        params={name: own_threshold},
    )


def _threshold_of(estimator: Any) -> float:
    decider = threshold_wrapper(estimator)
    if is_number(decider.threshold):
        return decider.threshold
    return 0.5 if is_on_probabilities(decider) else 0.0


def warn_if_baseline_wins(results: Results) -> None:
    snapshot = results.snapshot
    # A rule or another metric may pick a lower score on purpose.
    if snapshot.winner is None or snapshot.winner != snapshot.best:
        return
    comparison, outcomes = compare(snapshot), snapshot.baseline_outcomes
    if comparison is None or comparison.verdict != "loses" or outcomes is None:
        return
    if snapshot.goal.other_objectives or snapshot.goal.shortfall(outcomes):
        return
    # Paired folds can show a loss that is too small to appear in the summary's rounded scores.
    if abs(comparison.score - results.best_score) > snapshot.standard_error(snapshot.winner) / 10:
        warn(
            f"The winner scores {results.best_score:.4g}, and the estimator as you gave it scores "
            f"{comparison.score:.4g}{at_threshold(snapshot)}. Keep that, or widen the space to its "
            "values."
        )
