"""Fit a pipeline's leading steps on a fold, or take them from the cache."""

import contextlib
import copy
from collections.abc import Callable, Mapping
from typing import Any

from foldwise.estimator.cache import Cache, Key, Prepared, checksum
from foldwise.estimator.pipelines import Step
from foldwise.space.values import token

#: A step's keywords, by the name of the method that takes them.
Keywords = dict[str, dict[str, Any]]


def cache_keys(
    params: Mapping[str, Any], rows: tuple[int, float], steps: list[Step], parts: list[str]
) -> dict[int, Key]:
    """A key before each tuned step and before the last, by the number of steps that precede it."""
    keys = {}
    for depth in range(1, len(steps)):
        if depth == len(steps) - 1 or any(map(steps[depth].owns, params)):
            upstream = [n for n in params if not any(step.owns(n) for step in steps[depth:])]
            setting = [f"{name}={token(params[name])}" for name in sorted(upstream)]
            keys[depth] = Key(rows, depth, (*parts, *setting))
    return keys


def preprocess(
    steps: list[Step],
    keywords: list[Keywords],
    raw_parts: Callable[[], dict[str, Any]],
    y: Any,
    cache: Cache,
    keys: dict[int, Key],
) -> Prepared:
    """All steps but the last, fitted on the part named "fit", and the parts after them.

    The transformers are as their fit left them, and may be the cache's own: copy them before use.
    As in a pipeline, a step may write to `y`. No step from that one on is cached.
    """
    prepared = next(filter(None, map(cache.get, reversed(keys.values()))), None)
    if prepared is None:
        prepared = Prepared([], raw_parts())
    depths = range(len(prepared.transformers), len(steps) - 1)
    original_y = checksum(y) if depths else None
    for depth in depths:
        transformer = steps[depth].estimator
        if not steps[depth].skipped:
            _fit(transformer, prepared.parts, y, keywords[depth])
            transformer = _transform_other_parts(transformer, prepared.parts)
        prepared.transformers.append(transformer)
        if depth + 1 in keys and checksum(y) == original_y:
            cache.put(keys[depth + 1], prepared)
    return prepared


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
