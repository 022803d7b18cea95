"""Widen a default space until it holds the values that its model was given."""

from typing import Any

from foldwise.space import Int, Ordinal, Real
from foldwise.space.parameters import is_number
from foldwise.space.values import native


def with_own_values(ranges: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    return {name: _holding(name, values, native(own.get(name))) for name, values in ranges.items()}


def _holding(name: str, values: Any, own: Any) -> Any:
    if isinstance(values, Int | Real):
        return _wider_range(name, values, own)
    if isinstance(values, Ordinal):
        return _with_layers(values, own)
    # A list of one value is a setting that the other ranges depend on.
    is_new = own is not None and len(values) > 1 and own not in values
    return [*values, own] if is_new else values


def _wider_range(name: str, values: Int | Real, own: Any) -> Int | Real:
    if not is_number(own) or values.low <= own <= values.high:
        return values
    # Zero and below can mean "no limit" or "no penalty", which lie on no scale with other values.
    if own < 0 or (own == 0 and (values.log or isinstance(values, Int))):
        return values
    # To scikit-learn a whole number can be a count, where a real one is a share.
    is_whole = isinstance(own, int)
    if (isinstance(values, Int) and not is_whole) or (name == "max_features" and is_whole):
        return values
    return type(values)(min(values.low, own), max(values.high, own), log=values.log)


def _with_layers(values: Ordinal, own: Any) -> Ordinal:
    """The sizes of a network's layers, in the order of their sum."""
    layers = (own,) if is_number(own) else tuple(map(native, own))
    return Ordinal(sorted(dict.fromkeys([*values.values, layers]), key=sum))
