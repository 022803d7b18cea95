"""Keep each fold's preprocessing, within a fixed amount of memory."""

import copy
import hashlib
import pickle
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle

#: The most that one process keeps.
CACHE_BYTES = 512 * 2**20


class Key(NamedTuple):
    fold: int
    #: How many steps have been fitted, and the candidate's parameters that they depend on.
    depth: int
    setting: tuple[str, ...]


@dataclass
class Prepared:
    """Fitted leading steps, and the fold's parts after them."""

    transformers: list[Any]
    parts: dict[str, Any]
    #: The targets of the parts to fit and to stop on, once a step has replaced them.
    targets: dict[str, Any] = field(default_factory=dict)


class _Meter:
    """A file that only counts what is written to it."""

    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes

    def count(self, buffer: pickle.PickleBuffer) -> None:
        self.write(buffer)


def checksum(value: Any) -> bytes | None:
    """A digest of an object's whole state in this process; None if it cannot be pickled."""
    try:
        return hashlib.sha256(cloudpickle.dumps(value, protocol=5)).digest()
    except Exception:
        return None


class Cache:
    """Hands out copies of the data, because some models write to their input."""

    def __init__(self, limit: int) -> None:
        self.limit, self.size = limit, 0
        self._entries: OrderedDict[Key, tuple[Prepared, int]] = OrderedDict()

    def get(self, key: Key) -> Prepared | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return _copied(self._entries[key][0])

    def put(self, key: Key, prepared: Prepared) -> None:
        meter = _Meter()
        try:
            cloudpickle.dump(prepared, meter, protocol=5, buffer_callback=meter.count)
        except Exception:
            # What cannot be measured cannot be kept within a bound.
            return
        if self.size + meter.size <= self.limit or self._make_room(key, meter.size):
            self._entries[key] = _copied(prepared), meter.size
            self.size += meter.size

    def _make_room(self, key: Key, size: int) -> bool:
        # Folds come round in a cycle, so evicting one fold for another would never give a hit.
        # Shallower entries serve more candidates, so they stay too.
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
