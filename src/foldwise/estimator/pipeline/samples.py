"""Unfitted models of a few candidates, which show the kinds of model that a space can give."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foldwise.estimator.pipeline.steps import build
from foldwise.space import Point, Space
from foldwise.space.lattice import Lattice
from foldwise.space.parameters import Listed, is_number

_MOST_SAMPLES = 200


@dataclass
class Sample:
    point: Point
    params: dict[str, Any]
    feasible: bool
    #: None if the estimator refused the params, and then `error` says why.
    model: Any = None
    error: Exception | None = None


class SampleModels:
    """A candidate for each combination of the choices that are not numbers.

    Only such a choice can replace a step or switch a method on. Numbers keep one value each.
    """

    def __init__(self, estimator: Any, space: Space) -> None:
        levels = []
        for dimension in space.dimensions:
            parameter = dimension.parameter
            numbers = not isinstance(parameter, Listed) or all(map(is_number, parameter.values))
            codes = parameter.levels(1)
            levels.append(codes[:1] if numbers and dimension.name else codes)
        for dimension in space.dimensions:
            for parent, codes in dimension.needs.items():
                levels[parent] = sorted({*levels[parent], codes[0]})
        points = list(itertools.islice(Lattice(space, levels), _MOST_SAMPLES + 1))
        #: Whether every combination is here.
        self.complete = len(points) <= _MOST_SAMPLES
        self.all = [Sample(p, space.params(p), space.feasible(p)) for p in points]
        for sample in self.all:
            try:
                sample.model = build(estimator, sample.params)
            except Exception as error:
                sample.error = error
        self.models = [sample.model for sample in self.all if sample.error is None]

    def surely_all(self, test: Callable[[Any], Any]) -> bool:
        """Return whether a test holds for every model of the space; False if that is unknown."""
        return self.complete and len(self.models) == len(self.all) and all(map(test, self.models))


def estimators_in(model: Any) -> dict[str, Any]:
    """Return a model and every estimator inside it, by the prefix of its params."""
    inside = {
        f"{name}__": value
        for name, value in model.get_params(deep=True).items()
        if hasattr(value, "get_params") and not isinstance(value, type)
    }
    return {"": model} | inside
