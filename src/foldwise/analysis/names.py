"""Which params are worth showing, and under what names."""

from collections import Counter
from typing import Any

from foldwise.analysis.rows import Row
from foldwise.analysis.tables import param_names
from foldwise.space import Space
from foldwise.space import values as plain


class Names:
    def __init__(self, space: Space, rows: list[Row]) -> None:
        ends = {name: name.rpartition("__")[2] for name in param_names(rows, space)}
        counts = Counter(ends.values())
        self._short = {name: end for name, end in ends.items() if end and counts[end] == 1}
        #: The params that have more than one value in the space.
        self.varied = _varied(space)

    def short(self, name: str) -> str:
        """A param's name without those of its steps, if no other ends in the same way."""
        return self._short.get(name, name)

    def show(self, params: dict[str, Any]) -> str:
        return plain.show({self.short(name): value for name, value in params.items()})


def _varied(space: Space) -> list[str]:
    """Several families may each fix a param, and fix it at different values."""
    searched, fixed = set(), set()
    for dimension in space.dimensions:
        if (parameter := dimension.parameter).size == 1:
            fixed.add((dimension.name, parameter.token(parameter.levels(1)[0])))
        else:
            searched.add(dimension.name)
    n_fixed = Counter(name for name, _ in fixed)
    return [name for name in space.names if name in searched or n_fixed[name] > 1]
