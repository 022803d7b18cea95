"""Walk a grid over a space one point at a time, without ever listing it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.space.space import Point, Space

#: An index into each dimension's codes; 0 where it is inactive. Cursors sort in the grid's order.
Cursor = list[int]


class Lattice:
    """Every combination of the given codes of each dimension. The last one varies fastest."""

    def __init__(self, space: Space, levels: Sequence[Sequence[float]]) -> None:
        self.space, self.levels = space, levels

    def point(self, cursor: Cursor) -> Point:
        point: list[float | None] = []
        for dimension, codes, level in zip(self.space.dimensions, self.levels, cursor, strict=True):
            point.append(codes[level] if dimension.active(point) else None)
        return tuple(point)

    def nearest(self, point: Point) -> Point:
        """Return the nearest point of the lattice. A dimension that becomes active is central."""
        units = np.nan_to_num(self.space.encode([point])[0], nan=0.5)
        axes = zip(self.space.dimensions, self.levels, units, strict=True)
        gaps = (np.abs(d.parameter.to_unit(np.array(codes)) - unit) for d, codes, unit in axes)
        return self.point([int(gap.argmin()) for gap in gaps])

    def after(self, cursor: Cursor) -> Cursor | None:
        """Return the next cursor, or None at the end."""
        point = self.point(cursor)
        for i in reversed(range(len(cursor))):
            if point[i] is not None and cursor[i] + 1 < len(self.levels[i]):
                return [*cursor[:i], cursor[i] + 1, *[0] * (len(cursor) - i - 1)]
        return None

    def __iter__(self) -> Iterator[Point]:
        cursor: Cursor | None = [0] * len(self.space)
        while cursor is not None:
            yield self.point(cursor)
            cursor = self.after(cursor)


def most_points(space: Space, sizes: Sequence[float]) -> float:
    """Return an upper bound on a lattice's size, exact without conditions and constraints."""
    families = [(float(number),) for number in range(len(space.families))]
    return sum(math.prod(sizes[i] for i in space.index(first).values()) for first in families)


def grid_levels(space: Space, counts: Sequence[int]) -> list[list[float]]:
    """Return the codes of a grid, with a value that activates each conditional parameter."""
    levels = [set(d.parameter.levels(n)) for d, n in zip(space.dimensions, counts, strict=True)]
    for dimension in space.dimensions:
        for parent, codes in dimension.needs.items():
            if levels[parent].isdisjoint(codes):
                levels[parent].add(codes[0])
    return [sorted(codes) for codes in levels]
