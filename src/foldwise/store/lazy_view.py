"""A view of a long job queue that reads a candidate's events only when they are needed.

A job touches few candidates, so it starts from an *index*. That holds the view's arrays and counts
at some length of the log, and the candidate that each event and each task belongs to.
"""

import io
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from foldwise.core import events
from foldwise.core.candidates import Candidate
from foldwise.core.events import Event
from foldwise.core.goal import Goal
from foldwise.core.view import View
from foldwise.space import Space

#: A log gets an index at `_LEAST_EVENTS` events, and a new one after each `_RENEWAL` more.
_LEAST_EVENTS, _RENEWAL = 2000, 500
_SETS = (
    "pending", "due", "left_out", "retried", "retracted", "failed_from_outside", "failed", "spent",
)  # fmt: skip
_VALUES = ("finalist", "stop_reason", "n_levels", "iteration", "iterations_before", "n_extra_fits")
_ARRAYS = (*_SETS, "awaited", "arrived", "scores", "unit", "keys", "event_owners", "fit_owners")

#: Returns the events that have these numbers.
ReadEvents = Callable[[Sequence[int]], list[Event]]


def needs_new_index(view: View, n_indexed: int) -> bool:
    # An index cannot hold Pareto fronts or training curves, so searches with those get none.
    is_long = len(view.log) >= max(_LEAST_EVENTS, n_indexed + _RENEWAL)
    return is_long and view.goal.is_plain and not view.first_curves


def dump_index(view: View) -> bytes:
    old = view.index if isinstance(view, LazyView) else {}

    def extended(name: str, items: Sequence[Any], number_of: Callable[[Any], int]) -> np.ndarray:
        start = old.get(name, np.empty(0, np.int32))
        return np.append(start, np.array(list(map(number_of, items[len(start) :])), np.int32))

    arrays = {n: np.fromiter(getattr(view, n), np.int32) for n in (*_SETS, "awaited", "arrived")}
    arrays |= {"scores": view.scores, "unit": view.unit}
    arrays["keys"] = extended("keys", view.candidates, lambda c: _hash(view.space.key(c.point)))
    arrays["fit_owners"] = owners = extended("fit_owners", view.fits, lambda fit: fit.candidate)
    arrays["event_owners"] = extended("event_owners", view.log, lambda e: _owner(e, owners))
    values = {name: getattr(view, name) for name in _VALUES}
    values |= {"leader": view.leader and view.leader.id, "metric": view.goal.metric}
    file = io.BytesIO()
    file.write(json.dumps(values).encode() + b"\n")
    for name in _ARRAYS:
        np.save(file, arrays[name], allow_pickle=False)
    return file.getvalue()


def _hash(key: tuple[str, ...]) -> int:
    return zlib.crc32(ascii(key).encode()) >> 1


#: The owner that an index records for a `Guided` event, and for other events with no candidate.
_GUIDES, _NO_OWNER = -2, -1


def _owner(event: Any, fit_owners: np.ndarray) -> int:
    if hasattr(event, "task"):
        return int(fit_owners[event.task])
    return getattr(event, "candidate", _GUIDES if isinstance(event, events.Guided) else _NO_OWNER)


class LazyView(View):
    def __init__(self, space: Space, n_folds: int, goal: Goal, data: bytes, read: ReadEvents):
        file = io.BytesIO(data)
        values = json.loads(file.readline())
        super().__init__(space, n_folds, replace(goal, metric=values["metric"]))
        self.index = index = {name: np.load(file, allow_pickle=False) for name in _ARRAYS}
        self._read = read
        self._events = _LazyList(len(index["event_owners"]), self._load_events)
        self._candidates = _LazyList(len(index["keys"]), self._load_candidates)
        self._fits = _LazyList(len(index["fit_owners"]), self._load_fits)
        self.log, self.candidates = cast(Any, self._events), cast(Any, self._candidates)
        self.fits, self._by_key = cast(Any, self._fits), _LazyDict(self._load_key)
        self._scores, self._unit = index.pop("scores"), index.pop("unit")
        self._n_encoded = len(self.candidates)
        vars(self).update({name: values[name] for name in _VALUES})
        vars(self).update({name: set(index[name].tolist()) for name in _SETS})
        self._load_fits(index["awaited"].tolist())
        self.awaited = {id: self.fits[id] for id in index["awaited"].tolist()}
        self.arrived = {id: self.fits[id] for id in index["arrived"].tolist()}
        if values["leader"] is not None:
            self.ranking.consider(self, self.candidates[values["leader"]])
        for number in np.flatnonzero(index["event_owners"] == _GUIDES).tolist():
            self.guides = self._events[number]

    def _load_events(self, numbers: list[int]) -> None:
        items = self._events.items
        is_many = len(numbers) > len(items) / 10
        wanted = range(numbers[0], numbers[-1] + 1) if is_many else numbers
        for number, event in zip(wanted, self._read(wanted), strict=True):
            items[number] = items[number] or event

    def _load_fits(self, ids: list[int]) -> None:
        self._candidates.load(np.unique(self.index["fit_owners"][ids]).tolist())

    def _load_key(self, key: tuple[str, ...]) -> None:
        self._candidates.load(np.flatnonzero(self.index["keys"] == _hash(key)).tolist())

    def _load_candidates(self, ids: list[int]) -> None:
        """Rebuild these candidates and their fits, which depend only on their own events."""
        numbers = np.flatnonzero(np.isin(self.index["event_owners"], ids)).tolist()
        self._events.load(numbers)
        part = _PartialView(self)
        for number in numbers:
            part.apply(self._events[number])
        for candidate in part.candidates:
            self._candidates.items[candidate.id] = candidate
            self._by_key[self.space.key(candidate.point)] = candidate
        for fit in part.fits:
            self._fits.items[fit.id] = fit


class _PartialView(View):
    """A view that holds only some of the candidates of another view."""

    def __init__(self, whole: View) -> None:
        super().__init__(whole.space, whole.n_folds, whole.goal)
        self.candidates, self.fits = cast(Any, _ById()), cast(Any, _ById())
        self._scores = np.full((len(whole.candidates) + 1, whole.n_folds), np.nan)

    @property
    def scores(self) -> np.ndarray:
        return self._scores


class _ById(dict[int, Any]):
    def append(self, item: Any) -> None:
        self[item.id] = item

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values())


class _LazyList(Sequence[Any]):
    """A list that starts with `n_unread` placeholders, and calls `fill` to load those in use."""

    def __init__(self, n_unread: int, fill: Callable[[list[int]], None]) -> None:
        self.items: list[Any] = [None] * n_unread
        self.append, self._fill = self.items.append, fill

    def load(self, positions: Sequence[int]) -> None:
        if missing := [position for position in positions if self.items[position] is None]:
            self._fill(missing)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, where: Any) -> Any:
        positions = range(len(self.items))[where]
        self.load(positions if isinstance(positions, range) else [positions])
        return self.items[where]

    def __iter__(self) -> Iterator[Any]:
        return iter(self[:])

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self[:])


class _LazyDict(dict[tuple[str, ...], Candidate]):
    def __init__(self, fill: Callable[[tuple[str, ...]], None]) -> None:
        self._fill = fill

    def get(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self._fill(key)
        return super().get(key, default)
