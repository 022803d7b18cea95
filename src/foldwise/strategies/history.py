"""The read-only wrapper through which a strategy sees a search's view."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from foldwise.core.front import ByFront
from foldwise.core.ranking import ByScore

#: The methods by which the search changes a view and its ranking.
_MUTATORS = frozenset({"apply", "take", "take_pruned", "consider", "forget", "decide_again"})


class ReadOnly:
    """A read-only proxy of an object's public attributes, containers and arrays included."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name: str) -> Any:
        if name in _MUTATORS or name.startswith("_"):
            raise AttributeError(f"run.history is read-only, and has no {name}.")
        value = getattr(self._target, name)
        wrap = _WRAPPERS.get(type(value))
        return wrap(value) if wrap else value

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("run.history is read-only. Keep what you must remember in state.")


class _ReadOnlyList(Sequence[Any]):
    def __init__(self, items: list[Any]) -> None:
        self._items = items

    def __getitem__(self, where: Any) -> Any:
        return self._items[where]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


def _read_only_array(array: np.ndarray) -> np.ndarray:
    array = array.view()
    array.flags.writeable = False
    return array


_WRAPPERS: dict[type, Any] = {
    list: _ReadOnlyList,
    set: frozenset,
    dict: MappingProxyType,
    np.ndarray: _read_only_array,
    ByScore: ReadOnly,
    ByFront: ReadOnly,
}
