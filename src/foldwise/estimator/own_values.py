"""Where a model's own, untuned values lie in a space."""

from typing import Any

import numpy as np

from foldwise.estimator.pipelines import build, last_step
from foldwise.estimator.samples import Sample, Samples
from foldwise.models import adapter_for
from foldwise.space import Point, Space
from foldwise.space.parameters import Parameter, Range, is_number
from foldwise.space.values import is_data, token


def baseline_point(
    estimator: Any, space: Space, changes: dict[str, Any] | None = None
) -> Point | None:
    """The point that leaves the estimator as given, but for `changes`, if the space has one."""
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


def family_defaults(estimator: Any, space: Space, samples: Samples) -> list[Point]:
    """Among several models, the point nearest to the own values of each that has no prior."""
    families: dict[tuple[Any, ...], Sample] = {}
    for sample in (sample for sample in samples.all if sample.error is None):
        number = sample.point[0] if space.picks_family else None
        families.setdefault((number, type(last_step(sample.model)[1])), sample)
    points = []
    for sample in families.values() if len(families) > 1 else ():
        last = last_step(sample.model)[1]
        if adapter_for(last).prior_name(last) is None:
            points.append(_nearest(estimator, space, sample))
    return points


def _nearest(estimator: Any, space: Space, sample: Sample) -> Point:
    objects = {name: value for name, value in sample.params.items() if not is_data(value)}
    own = build(estimator, objects).get_params(deep=True) | objects
    codes: list[float | None] = list(sample.point[:1]) if space.picks_family else []
    for dimension in space.dimensions[len(codes) :]:
        is_active = dimension.active(codes)
        codes.append(_code(dimension.parameter, own.get(dimension.name)) if is_active else None)
    return tuple(codes)


def _code(parameter: Parameter, value: Any) -> float:
    if isinstance(parameter, Range) and is_number(value):
        value = min(max(value, parameter.low), parameter.high)
    code = parameter.code(value)
    return float(parameter.from_unit(np.array([0.5]))[0]) if code is None else code
