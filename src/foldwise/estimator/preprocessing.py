"""Fit a pipeline's leading steps on a fold, or take them from the cache."""

import contextlib
import copy
from collections.abc import Callable, Mapping
from typing import Any

from foldwise.estimator import wrappers
from foldwise.estimator.cache import Cache, Key, Prepared, checksum
from foldwise.estimator.pipelines import Step
from foldwise.space.values import token

#: A step's keywords, by the name of the method that takes them.
Keywords = dict[str, dict[str, Any]]


def cache_keys(
    params: Mapping[str, Any], fold: int, steps: list[Step], parts: list[str]
) -> dict[int, Key]:
    """A key before each tuned step and before the last, by the number of steps that precede it."""
    keys = {}
    # A threshold is applied to predictions, so no fitted step depends on it.
    deciders = [step for step in steps if step.inner_name and wrappers.decides(step.estimator)]
    params = {n: value for n, value in params.items() if not any(s.owns(n) for s in deciders)}
    for depth in range(1, len(steps)):
        if depth == len(steps) - 1 or any(map(steps[depth].owns, params)):
            upstream = [n for n in params if not any(step.owns(n) for step in steps[depth:])]
            setting = [f"{name}={token(params[name])}" for name in sorted(upstream)]
            keys[depth] = Key(fold, depth, (*parts, *setting))
    return keys


def preprocess(
    steps: list[Step],
    keywords: list[Keywords],
    raw_parts: Callable[[], dict[str, Any]],
    targets: dict[str, Any],
    cache: Cache,
    keys: dict[int, Key],
) -> Prepared:
    """All steps but the last, fitted on the part named "fit", and the parts after them.

    The transformers are as their fit left them, and may be the cache's own: copy them before use.
    As in a pipeline, a step may write to its target. No step from that one on is cached.
    """
    prepared = next(filter(None, map(cache.get, reversed(keys.values()))), None)
    if prepared is None:
        prepared = Prepared([], raw_parts())
    depths = range(len(prepared.transformers), len(steps) - 1)
    original_y = checksum(targets["fit"]) if depths else None
    for depth in depths:
        fitted = _fit_step(steps[depth], prepared, targets | prepared.targets, keywords[depth])
        prepared.transformers.append(fitted)
        if depth + 1 in keys and checksum(targets["fit"]) == original_y:
            cache.put(keys[depth + 1], prepared)
    return prepared


def wrapped(last: Any, steps: list[Step], prepared: Prepared, threshold: float | None) -> Any:
    """A fitted last step inside its wrappers. It takes rows that have been transformed."""
    for step, fitted in reversed(list(zip(steps, prepared.transformers, strict=False))):
        if step.inner_name:
            last = wrappers.around(last, step.estimator, fitted, threshold)
    return last


def whole_model(
    model: Any, last: Any, steps: list[Step], prepared: Prepared, threshold: float | None
) -> Any:
    """The model that ends in a fitted last step, after fresh copies of the other fitted steps."""
    steps[-1].put_in_place(last)
    after = steps[-1]
    for step, fitted in reversed(list(zip(steps, copied(prepared.transformers), strict=False))):
        if step.inner_name:
            inner = last if after.owner is None else getattr(step.estimator, step.inner_name)
            fitted = last = wrappers.around(inner, step.estimator, fitted, threshold)
        step.put_in_place(fitted)
        after = step
    return last if steps[0].owner is None else model


def copied(value: Any) -> Any:
    """A deep copy, which shares with the original only what cannot be copied, such as a lock."""
    with contextlib.suppress(Exception):
        return copy.deepcopy(value)
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if not hasattr(value, "get_params"):
        return value
    duplicate = copy.copy(value)
    vars(duplicate).update({name: copied(item) for name, item in vars(value).items()})
    return duplicate


def _fit_step(step: Step, prepared: Prepared, targets: dict[str, Any], keywords: Keywords) -> Any:
    """Return the fitted step, and leave in `prepared` what the next one is given."""
    parts, y = prepared.parts, targets["fit"]
    if step.skipped:
        return step.estimator
    if step.inner_name:
        fitted, parts["fit"], changed = wrappers.fit_alone(step.estimator, parts["fit"], targets)
        prepared.targets |= changed
        return fitted
    if step.resamples:
        # The rows to stop on and to score stay as they are.
        resampled = step.estimator.fit_resample(parts["fit"], y, **keywords["fit_resample"])
        parts["fit"], prepared.targets["fit"] = resampled
        return step.estimator
    _fit(step.estimator, parts, y, keywords)
    return _transform_other_parts(step.estimator, parts)


def _fit(transformer: Any, parts: dict[str, Any], y: Any, keywords: Keywords) -> None:
    if hasattr(transformer, "fit_transform"):
        parts["fit"] = transformer.fit_transform(parts["fit"], y, **keywords["fit_transform"])
    else:
        transformer.fit(parts["fit"], y, **keywords["fit"])
        parts["fit"] = transformer.transform(parts["fit"], **keywords["transform"])


def _transform_other_parts(transformer: Any, parts: dict[str, Any]) -> Any:
    """Transform the rows to stop on and to score, and return the transformer as it was before.

    A step that draws random numbers as it transforms gives other rows at each call, and a scorer
    may call it several times. The parts to score are then dropped, so that the whole pipeline is
    scored instead.
    """
    if "stop" in parts:
        parts["stop"] = transformer.transform(parts["stop"])
    scored = [part for part in parts if part not in ("fit", "stop")]
    if not scored:
        return transformer
    original, before = copied(transformer), checksum(transformer)
    if before is not None:
        for part in scored:
            parts[part] = transformer.transform(parts[part])
    if before is None or checksum(transformer) != before:
        for part in scored:
            del parts[part]
    return original
