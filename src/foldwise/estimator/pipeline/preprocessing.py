"""Fit a pipeline's leading steps on a fold, or take them from the cache."""

import contextlib
import copy
import hashlib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle

from foldwise.estimator.pipeline import wrappers
from foldwise.estimator.pipeline.steps import Step
from foldwise.space.values import token

#: The size limit of each process's cache.
CACHE_BYTES = 512 * 2**20
#: A step's keywords, by the name of the method that takes them.
Keywords = dict[str, dict[str, Any]]


class Key(NamedTuple):
    fold: int
    #: The number of fitted steps, and the candidate's params that they depend on.
    depth: int
    setting: tuple[str, ...]


@dataclass
class Prepared:
    """Fitted leading steps, and the fold's parts ("fit", "stop", "test", "train") after them."""

    transformers: list[Any]
    parts: dict[str, Any]
    #: The targets of the parts "fit" and "stop", once a step has replaced them.
    targets: dict[str, Any] = field(default_factory=dict)


class _ByteCounter:
    """A file that only counts what is written to it."""

    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


def checksum(value: Any) -> bytes | None:
    """Return a digest of an object's whole state in this process; None if it cannot be pickled."""
    try:
        return hashlib.sha256(cloudpickle.dumps(value, protocol=5)).digest()
    except Exception:
        return None


class Cache:
    """A cache of preprocessed folds. It returns copies, as some models write to their input."""

    def __init__(self, limit: int) -> None:
        self.limit, self.size = limit, 0
        self._entries: OrderedDict[Key, tuple[Prepared, int]] = OrderedDict()

    def get(self, key: Key) -> Prepared | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return _copied(self._entries[key][0])

    def put(self, key: Key, prepared: Prepared) -> None:
        counter = _ByteCounter()
        try:
            cloudpickle.dump(prepared, counter, protocol=5, buffer_callback=counter.write)
        except Exception:
            # An entry of unknown size could break the limit, so it is not cached.
            return
        if self.size + counter.size <= self.limit or self._make_room(key, counter.size):
            self._entries[key] = _copied(prepared), counter.size
            self.size += counter.size

    def _make_room(self, key: Key, size: int) -> bool:
        # Folds are visited in a cycle, so evicting one fold for another would never give a hit.
        # Entries with fewer steps serve more candidates, so they stay too.
        evictable = [
            old
            for old in self._entries
            if old.depth >= key.depth and (old.depth, old.setting) != (key.depth, key.setting)
        ]
        if self.size + size - sum(self._entries[old][1] for old in evictable) > self.limit:
            return False
        for old in evictable:
            if self.size + size > self.limit:
                self.size -= self._entries.pop(old)[1]
        return True


def _copied(prepared: Prepared) -> Prepared:
    parts, targets = copy.deepcopy((prepared.parts, prepared.targets))
    return Prepared(list(prepared.transformers), parts, targets)


def cache_keys(
    params: Mapping[str, Any], fold: int, steps: list[Step], parts: list[str]
) -> dict[int, Key]:
    """Return a key before each tuned step and before the last, by the number of earlier steps."""
    keys = {}
    # A threshold is applied to predictions, so no fitted step depends on it.
    with_threshold = [step for step in steps if step.has_threshold]
    params = {n: value for n, value in params.items() if not any(s.owns(n) for s in with_threshold)}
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
    """Fit all steps but the last on the part "fit", and transform the other parts.

    The returned transformers are as their fit left them, and may be the cache's own: copy them
    before use. As in a pipeline, a step may write to `y`. No step from that one on is cached.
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
    """Return a fitted last step inside its wrappers. The result takes transformed rows."""
    for step, fitted in reversed(list(zip(steps, prepared.transformers, strict=False))):
        if step.inner_name:
            last = wrappers.around(last, step.estimator, fitted, threshold)
    return last


def whole_model(
    model: Any, last: Any, steps: list[Step], prepared: Prepared, threshold: float | None
) -> Any:
    """Return the whole fitted model: fresh copies of the fitted leading steps, then `last`."""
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
    """Return a deep copy that shares only what cannot be copied, such as a lock."""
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
        # Only the rows to fit are resampled, as in imbalanced-learn's pipeline.
        resampled = step.estimator.fit_resample(parts["fit"], y, **keywords["fit_resample"])
        parts["fit"], prepared.targets["fit"] = resampled
        return step.estimator
    transformer = step.estimator
    if hasattr(transformer, "fit_transform"):
        parts["fit"] = transformer.fit_transform(parts["fit"], y, **keywords["fit_transform"])
    else:
        transformer.fit(parts["fit"], y, **keywords["fit"])
        parts["fit"] = transformer.transform(parts["fit"], **keywords["transform"])
    return _transform_other_parts(transformer, parts)


def _transform_other_parts(transformer: Any, parts: dict[str, Any]) -> Any:
    """Transform the early-stopping and scoring rows, and return the transformer as it was.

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
