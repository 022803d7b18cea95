"""Set up the baseline, the estimator as it was given, and warn if it beats the winner."""

from dataclasses import replace
from typing import Any

from foldwise.analysis.fronts import at_threshold
from foldwise.analysis.gains import loses_to_baseline
from foldwise.core.events import BaselineSet
from foldwise.core.levels import ONE_LEVEL, LevelContext
from foldwise.errors import warn
from foldwise.estimator.pipeline import steps
from foldwise.estimator.pipeline.samples import Sample, SampleModels
from foldwise.estimator.pipeline.wrappers import is_on_probabilities
from foldwise.estimator.setup.levels import ModelLevels
from foldwise.levels import Thresholds
from foldwise.models import adapter_for
from foldwise.redaction import redacted
from foldwise.results import Results
from foldwise.space import Point, Space
from foldwise.space.parameters import is_number
from foldwise.space.values import is_data, token


def baseline_setup(levels: ModelLevels, can_win: bool, is_champion: bool) -> BaselineSet:
    estimator, space, splits = levels.evaluator.estimator, levels.space, levels.evaluator.splits
    train, test = splits[len(splits) // 2]
    setup = BaselineSet(baseline_point(estimator, space), len(test) / max(len(train), 1))
    if can_win or is_champion:
        own = estimator.get_params(deep=True)
        # CatBoost's `get_params` omits unset params, and no value can stand for "unset".
        params = {name: own[name] for name in space.names if name in own}
        # These params are shown and stored, and the model is built the same way without them.
        params = {
            n: v for n, v in params.items() if is_data(v) and token(redacted(v, n)) == token(v)
        }
        setup = replace(setup, levels=levels.own_level({}), params=params)
        if is_champion and setup.levels.stops_early and not _stops_by_itself(estimator):
            # A champion that is kept must keep its number of trees.
            setup = replace(setup, point=None, levels=ONE_LEVEL)
        return replace(setup, can_win=True, is_champion=is_champion)
    name = steps.threshold_name(steps.unroll(estimator))
    # If only the threshold is tuned, the baseline keeps the model's own threshold.
    if name is None or name not in space.names or space.names == [name]:
        return setup
    own_threshold, context = _threshold_of(estimator), LevelContext(space, levels.evaluator.goal)
    axes = [axis for axis, dimension in enumerate(space.dimensions) if dimension.name == name]
    tuned = [value for axis in axes for value in Thresholds().wanted((), axis, context)]
    values = tuple(sorted({own_threshold, *filter(is_number, tuned)}))
    own_level = levels.own_level({name: own_threshold})
    # The baseline is scored at every threshold, so a point with any of them can represent it.
    points = (baseline_point(estimator, space, {name: value}) for value in [own_threshold, *tuned])
    return replace(
        setup,
        point=setup.point or next(filter(None, points), None),
        levels=replace(own_level, values=values),
        params={name: own_threshold},
    )


def _stops_by_itself(estimator: Any) -> bool:
    last = steps.last_step(estimator)[1]
    return adapter_for(last).needs_stopping_rows(last)


def _threshold_of(estimator: Any) -> float:
    wrapper = steps.threshold_wrapper(estimator)
    if is_number(wrapper.threshold):
        return wrapper.threshold
    return 0.5 if is_on_probabilities(wrapper) else 0.0


def warn_about_baseline(results: Results) -> None:
    """Warn if the winner clearly loses to the baseline, or replaces a champion that failed."""
    snapshot, gain = results.snapshot, results.baseline_gain
    if snapshot.has_champion and snapshot.baseline_error and snapshot.winner is not None:
        warn(
            "The estimator as you gave it could not be kept, and the winner was not compared with "
            f"it. It failed with {snapshot.baseline_error}"
        )
    # A selection rule or another metric may pick a lower score on purpose.
    if snapshot.winner is None or snapshot.winner != snapshot.best:
        return
    outcomes = snapshot.baseline_outcomes
    if gain is None or outcomes is None or not loses_to_baseline(snapshot, snapshot.winner):
        return
    if snapshot.goal.other_objectives or snapshot.goal.shortfall(outcomes):
        return
    # Paired folds can show a loss that is too small to appear in the summary's rounded scores.
    if -gain > snapshot.standard_error(snapshot.winner) / 10:
        warn(
            f"The winner scores {results.best_score:.4g}, and the estimator as you gave it scores "
            f"{results.baseline_score:.4g}{at_threshold(snapshot)}. Keep that, or widen the space "
            "to its values."
        )


def baseline_point(
    estimator: Any, space: Space, changes: dict[str, Any] | None = None
) -> Point | None:
    """Return the point with the estimator's own params and `changes`, if the space has one."""
    own = estimator.get_params(deep=True) | (changes or {})
    for family in range(len(space.families)):
        codes: list[float | None] = [float(family)] if space.picks_family else []
        for dimension in space.dimensions[len(codes) :]:
            code, name, parameter = None, dimension.name, dimension.parameter
            if dimension.active(codes):
                code = parameter.code(own[name]) if name in own else None
                # To scikit-learn, max_features=1 and max_features=1.0 are different models.
                if code is None or token(parameter.value(code)) != token(own[name]):
                    break
            codes.append(code)
        else:
            if space.feasible(tuple(codes)):
                return tuple(codes)
    return None


def family_defaults(estimator: Any, space: Space, samples: SampleModels) -> list[Point]:
    """Return, for each of several models that has no prior, the point nearest to its own params."""
    families: dict[tuple[Any, ...], Sample] = {}
    for sample in (sample for sample in samples.all if sample.error is None):
        number = sample.point[0] if space.picks_family else None
        families.setdefault((number, type(steps.last_step(sample.model)[1])), sample)
    points = []
    for sample in families.values() if len(families) > 1 else ():
        last = steps.last_step(sample.model)[1]
        if adapter_for(last).prior_name(last) is None:
            points.append(_nearest(estimator, space, sample))
    return points


def _nearest(estimator: Any, space: Space, sample: Sample) -> Point:
    objects = {name: value for name, value in sample.params.items() if not is_data(value)}
    own = steps.build(estimator, objects).get_params(deep=True) | objects
    codes: list[float | None] = list(sample.point[:1]) if space.picks_family else []
    for dimension in space.dimensions[len(codes) :]:
        is_active = dimension.active(codes)
        codes.append(dimension.parameter.nearest(own.get(dimension.name)) if is_active else None)
    return tuple(codes)
