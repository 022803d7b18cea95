"""Put the learnt prior of each model in a space into that space's own coordinates."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.estimator.pipeline.samples import Sample, SampleModels
from foldwise.estimator.pipeline.steps import last_step, transforms_target
from foldwise.models import adapter_for
from foldwise.models.priors import Traits, learnt, position
from foldwise.space import Space
from foldwise.space.parameters import Listed, is_number

_N_KNOTS = 17
_MOST_LISTED = 200
_MOST_PRIORS = 8


def priors_for(
    space: Space,
    samples: SampleModels,
    X: Any,
    y: Any,
    n_rows: int,
    variance: Callable[[], float] = lambda: 1.0,
) -> list[dict[str, Any]]:
    """Return the data for each model's `surrogate.prior.Prior`. `n_rows` is a training fold's."""
    if not samples.complete:
        return []
    groups: dict[tuple[Any, ...], list[Sample]] = {}
    for sample in samples.all:
        prefix, model = last_step(sample.model)
        if name := adapter_for(model).prior_name(model):
            family = sample.point[0] if space.picks_family else None
            groups.setdefault((name, prefix, family), []).append(sample)
    priors = []
    for (name, _, _), group in list(groups.items())[:_MOST_PRIORS]:
        traits = _traits(X, y, n_rows, is_classifier(last_step(group[0].model)[1]))
        if transforms_target(group[0].model):
            # A standardised target has this spread, and a logarithm has much the same.
            traits = traits._replace(spread=1.0)
        if any(axis["scale"] == "times_columns" for axis in learnt(name)["axes"]):
            traits = traits._replace(variance=variance())
        prior = _prior_in_space(name, space, group[0], traits)
        if any(axis["dimension"] is not None for axis in prior["axes"]):
            priors.append(prior | {"needs": _needs(space, group, samples.all)})
    return priors


def _traits(X: Any, y: Any, n_rows: int, has_classes: bool) -> Traits:
    shape = getattr(X, "shape", None) or np.array(X[:1], dtype=object).shape
    spread = 1.0
    if not has_classes and np.asarray(y).dtype.kind in "iuf":
        spread = float(np.std(np.asarray(y, dtype=float)))
    n_columns = shape[1] if len(shape) > 1 else 1
    return Traits(n_rows, n_columns, has_classes, spread if 0 < spread < math.inf else 1.0)


def _needs(space: Space, group: list[Sample], everything: list[Sample]) -> list[Any]:
    """Return the choices of the space that set a group of samples apart from the others."""
    needs = []
    for i, dimension in enumerate(space.dimensions):
        own = {sample.point[i] for sample in group}
        others = {sample.point[i] for sample in everything} - own - {None}
        if others and None not in own:
            places = dimension.parameter.to_unit(np.sort(np.array(list(own), dtype=float)))
            needs.append([i, places.tolist()])
    return needs


def _prior_in_space(name: str, space: Space, sample: Sample, traits: Traits) -> dict[str, Any]:
    prefix, model = last_step(sample.model)
    adapter, data, index = adapter_for(model), learnt(name), space.index(sample.point)
    prior, rate_scale = data["priors"][0], 1.0
    total_variance = traits.n_columns * traits.variance
    scales = {None: 1.0, "over_spread": 1 / traits.spread, "times_columns": total_variance}
    if prior["ceiling"]:
        ceiling = _ceiling(space, index.get(prefix + adapter.size_name(model)), model)
        prior = min(data["priors"], key=lambda p: abs(math.log(p["ceiling"] / ceiling)))
        # Twice the trees at half the rate make much the same model.
        rate_scale = ceiling / prior["ceiling"]

    axes = []
    for axis in data["axes"]:
        scale = rate_scale if axis["name"] == "learning_rate" else scales[axis["scale"]]
        param = adapter.name_in_force(model, axis["name"])
        dimension = index.get(prefix + param)
        knots, values = _knots(space, dimension) or ([], [model.get_params().get(param)])
        numbers = [adapter.as_number(model, axis["name"], value, traits) for value in values]
        positions = [0.5]
        if all(map(is_number, numbers)):
            positions = position(axis, scale * np.array(numbers, dtype=float)).round(4).tolist()
        if len(set(positions)) == 1:
            dimension, knots, positions = None, [], positions[:1]
        axes.append({"dimension": dimension, "knots": knots, "positions": positions})

    def for_this_table(by_trait: Sequence[Sequence[float]]) -> list[list[float]]:
        *known, by_offset = by_trait
        return [(traits.as_vector() @ np.array(known)).round(4).tolist(), list(by_offset)]

    log_size = [prior["log_size"][0] + math.log(rate_scale), *prior["log_size"][1:]]
    return {
        "name": name,
        "size_name": prefix + adapter.size_name(model),
        "axes": axes,
        "degrees": data["degrees"],
        "score": for_this_table(prior["score"]),
        "components": prior["components"],
        "log_cost": for_this_table(prior["log_cost"]),
        "log_size": log_size,
    }


def _ceiling(space: Space, dimension: int | None, model: Any) -> float:
    """Return the most trees that the space allows a booster."""
    own = model.get_params().get(adapter_for(model).size_name(model))
    _, sizes = _knots(space, dimension) or ([], [own])
    usual = adapter_for(model).default_size(model)
    return max((size for size in sizes if is_number(size) and size > 0), default=usual)


def _knots(space: Space, dimension: int | None) -> tuple[list[float], list[Any]] | None:
    """Return positions along a dimension's unit scale, and the param's values at them."""
    if dimension is None:
        return None
    parameter = space.dimensions[dimension].parameter
    if isinstance(parameter, Listed) and len(parameter.values) <= _MOST_LISTED:
        codes = np.array(parameter.levels(0))
    else:
        codes = np.unique(parameter.from_unit(np.linspace(0, 1, _N_KNOTS)))
    return parameter.to_unit(codes).round(6).tolist(), [parameter.value(code) for code in codes]
