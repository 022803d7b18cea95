"""A search space: families of parameters, flattened into one list of dimensions."""

import functools
import graphlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.space import values as plain
from foldwise.space.parameters import KINDS, Choice, Listed, Parameter, is_number
from foldwise.space.shorthand import as_parameter, looks_like_bounds

MAX_DIMENSIONS = 1000

#: One code per dimension; None where the dimension is inactive.
Point = tuple[float | None, ...]


@dataclass(frozen=True)
class Dimension:
    """One parameter of one family. The dimension that picks the family has no name."""

    name: str | None
    parameter: Parameter
    #: The codes that earlier dimensions must have for this one to be active.
    needs: dict[int, list[float]]

    def active(self, point: Sequence[float | None]) -> bool:
        return all(point[parent] in codes for parent, codes in self.needs.items())


class Space:
    """The candidates that a search may try.

    `parameters` is a dict from names to parameters, or a list of such dicts, one per model
    family. Families are equally likely, whatever their size. `constraint(params)` returns
    whether a candidate may be tried; a rejected one is never fitted and costs no budget.

    >>> space = Space({"a": [1, 5, 9], "b": [2, 4]}, constraint=lambda p: p["a"] + p["b"] < 10)
    """

    def __init__(
        self,
        parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        constraint: Callable[[dict[str, Any]], bool] | None = None,
    ) -> None:
        families = [parameters] if isinstance(parameters, Mapping) else parameters
        if not isinstance(families, Sequence) or not all(isinstance(f, Mapping) for f in families):
            raise ValueError(
                f"space must be a dict such as {{'C': fw.Real(0.1, 10)}}, or a list of such dicts; "
                f"got {parameters!r}."
            )
        if not families:
            raise ValueError("space is an empty list. Give a dict, as in {'C': fw.Real(0.1, 10)}.")
        if sum(map(len, families)) > MAX_DIMENSIONS:
            raise ValueError(f"space has over {MAX_DIMENSIONS:,} parameters; search fewer at once.")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"constraint must be a function of the params; got {constraint!r}.")
        for name in (name for family in families for name in family):
            if not isinstance(name, str):
                raise ValueError(f"The names in a space must be strings; got {name!r}.")
        self.constraint = constraint
        self.families = [
            {name: as_parameter(name, given) for name, given in family.items()}
            for family in families
        ]
        self._pairs = {
            name: tuple(map(plain.native, given))
            for family in families
            for name, given in family.items()
            if looks_like_bounds(given)
        }
        self.names = list(dict.fromkeys(name for family in self.families for name in family))
        #: For params that another search may have lacked, the values that it then had.
        self.implied: dict[str, Any] = {}
        self.dimensions: list[Dimension] = []
        #: For each family, the dimension of each name, in the order that the user wrote them.
        self._index: list[dict[str, int]] = []
        #: Whether the first dimension picks the family. A space with no parameters has one too,
        #: so that its only point is not empty.
        self.picks_family = len(families) > 1 or not self.names
        if self.picks_family:
            self.dimensions.append(Dimension(None, Choice(range(len(families))), {}))
        for number, family in enumerate(self.families):
            self._add_family(family, {0: [float(number)]} if self.picks_family else {})
        self.nominal = np.array([d.parameter.nominal for d in self.dimensions])
        #: The dimensions on which others are conditional.
        self.parents = sorted({parent for d in self.dimensions for parent in d.needs})
        named = [
            (d.name, i, d.parameter) for i, d in enumerate(self.dimensions) if d.name is not None
        ]
        self._by_name = sorted(named, key=lambda entry: entry[0])
        self._last_key: tuple[Point, tuple[str, ...]] = (), ()

    def _add_family(self, family: dict[str, Parameter], needs: dict[int, list[float]]) -> None:
        index: dict[str, int] = {}
        for name in _parents_first(family):
            conditions = {
                index[parent]: _condition(name, parent, family[parent], wanted)
                for parent, wanted in family[name].when.items()
            }
            index[name] = len(self.dimensions)
            self.dimensions.append(Dimension(name, family[name], needs | conditions))
        self._index.append({name: index[name] for name in family})

    def refuse_pairs(self) -> None:
        """Raise if a parameter was given as a tuple that may have been meant as a range."""
        for name, given in self._pairs.items():
            low, high = sorted(given[:2])
            are_counts = isinstance(low, int) and isinstance(high, int) and high - low > 1
            log = ", log=True" if "log-uniform" in given else ""
            raise ValueError(
                f"Parameter {name!r} is {given}, which could be a range or two values. For the "
                f"range write fw.{'Int' if are_counts else 'Real'}({low}, {high}{log}); for just "
                f"the two values, {list(given[:2])}."
            )

    def __len__(self) -> int:
        return len(self.dimensions)

    def __repr__(self) -> str:
        shown = self.families if len(self.families) > 1 else self.families[0]
        constraint = f", constraint={plain.label(self.constraint)}" if self.constraint else ""
        return f"Space({shown!r}{constraint})"

    def index(self, point: Point) -> dict[str, int]:
        """Return the dimension of each name in a point's family."""
        return self._index[int(point[0] or 0) if self.picks_family else 0]

    def params(self, point: Point) -> dict[str, Any]:
        """Return a point as a dict of the user's values. Inactive parameters are absent."""
        return {
            name: self.dimensions[i].parameter.value(code)
            for name, i in self.index(point).items()
            if (code := point[i]) is not None
        }

    def with_value(self, point: Point, name: str, value: Any) -> Point:
        """Return a point with a new value for one parameter, on which no other may depend."""
        i = self.index(point)[name]
        return (*point[:i], self.dimensions[i].parameter.code(value), *point[i + 1 :])

    def key(self, point: Point) -> tuple[str, ...]:
        """Return a candidate's identity: equal params have one key, in any family or space."""
        # The last key is cached, because a new point is looked up several times in a row.
        last_point, key = self._last_key
        if point != last_point:
            key = tuple(
                f"{name}={parameter.token(code)}"
                for name, i, parameter in self._by_name
                if (code := point[i]) is not None
            )
            self._last_key = point, key
        return key

    def locate(self, params: Mapping[str, Any]) -> Point | None:
        """Return the point with exactly these params, or None if the space has no such point."""
        for number, index in enumerate(self._index):
            codes: list[float | None] = [None] * len(self)
            if self.picks_family:
                codes[0] = float(number)
            for name in params.keys() & index.keys():
                codes[index[name]] = self.dimensions[index[name]].parameter.code(params[name])
            active = {name for name, i in index.items() if self.dimensions[i].active(codes)}
            if active == params.keys() and all(codes[index[name]] is not None for name in active):
                return tuple(codes) if self.feasible(tuple(codes)) else None
        return None

    def with_implied(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {name: v for name, v in self.implied.items() if name in self.names} | dict(params)

    def locate_same(self, params: Mapping[str, Any]) -> Point | None:
        """Return the point that can reuse the scores of another space's params, or None.

        The scores of 2 count for 2.0. Those of 1 do not count for 1.0, since scikit-learn reads the
        first as a count and the second as a share, as in `max_features`.
        """
        if (point := self.locate(params := self.with_implied(params))) is None:
            return None
        for name, own in self.params(point).items():
            if is_number(own) and own == 1 and plain.token(own) != plain.token(params[name]):
                return None
        return point

    def is_complete(self, point: Point) -> bool:
        """Return whether a point has a code in each active dimension."""
        pairs = zip(self.dimensions, point, strict=True)
        return all(code is not None or not dimension.active(point) for dimension, code in pairs)

    def feasible(self, point: Point) -> bool:
        """Return whether the constraint allows a point."""
        if self.constraint is None:
            return True
        params = self.params(point)
        try:
            return bool(self.constraint(params))
        except KeyError as error:
            raise ValueError(
                f"constraint asked for {error}, which the candidate {params} does not have. Check "
                "the spelling, and use params.get(name) for a parameter that may be inactive."
            ) from error

    def decode(self, unit: np.ndarray) -> np.ndarray:
        """Return codes for rows of the unit cube, with NaN where a dimension is inactive."""
        codes = np.empty(unit.shape)
        for i, dimension in enumerate(self.dimensions):
            codes[:, i] = dimension.parameter.from_unit(unit[:, i])
            for parent, wanted in dimension.needs.items():
                codes[~(codes[:, [parent]] == wanted).any(axis=1), i] = np.nan
        return codes

    def encode(self, codes: np.ndarray | Sequence[Point]) -> np.ndarray:
        """Return rows of the unit cube for codes or points, with NaN in inactive dimensions."""
        codes = np.array(codes, dtype=float).reshape(-1, len(self))
        unit = np.full(codes.shape, np.nan)
        for i, dimension in enumerate(self.dimensions):
            active = ~np.isnan(codes[:, i])
            unit[active, i] = dimension.parameter.to_unit(codes[active, i])
        return unit

    def imputed(self, unit: np.ndarray) -> np.ndarray:
        """Return rows with each inactive parameter at mid-range, or in a category of its own."""
        return np.where(np.isnan(unit), np.where(self.nominal, -1.0, 0.5), unit)

    def points(self, unit: np.ndarray) -> Iterator[Point]:
        """Return the points at rows of the unit cube."""
        return map(as_point, self.decode(np.atleast_2d(unit)))

    def identity(self) -> list[tuple[str | None, str, str]]:
        """Return data that is equal for spaces whose points mean the same, constraints aside."""
        return [
            (d.name, type(d.parameter).__name__, plain.token([d.parameter.arguments(), d.needs]))
            for d in self.dimensions
        ]

    @functools.cached_property
    def _stand_ins(self) -> dict[str, dict[str, tuple[Any, plain.Label]]]:
        """Each choice that is an object or a secret, with its label, by name and then by token."""
        found = {}
        for name in self.names:
            listed = [p for family in self.families if isinstance(p := family.get(name), Listed)]
            values = [value for parameter in listed for value in parameter.values]
            tokens = [parameter.token(code) for parameter in listed for code in parameter.levels(0)]
            triples = zip(tokens, values, plain.stand_ins(name, values), strict=True)
            if own := {token: (v, shown) for token, v, shown in triples if shown is not v}:
                found[name] = own
        return found

    def shown(self, params: dict[str, Any]) -> dict[str, Any]:
        """Return params with a label in place of each object or secret."""
        names = self._stand_ins.keys() & params
        return params | {name: self._stand_in(name, params[name]) for name in names}

    def _stand_in(self, name: str, value: Any) -> Any:
        pairs = self._stand_ins.get(name, {})
        if not plain.is_data(value):
            # Finding an object's token is slow, and the object may have changed since.
            for own, shown in pairs.values():
                if own is value:
                    return shown
        return pairs.get(plain.token(value), (None, value))[1]

    def dump(self) -> list[dict[str, Any]]:
        """Return the space as JSON data, without its constraint."""
        return [
            {name: [type(p).__name__, self._dump(name, p)] for name, p in family.items()}
            for family in self.families
        ]

    def _dump(self, name: str, parameter: Parameter) -> Any:
        arguments = parameter.arguments()
        if "values" in arguments:
            arguments["values"] = [self._stand_in(name, value) for value in arguments["values"]]
        when = {n: [self._stand_in(n, v) for v in wanted] for n, wanted in parameter.when.items()}
        return plain.dump(arguments | {"when": when})

    @property
    def secrets(self) -> dict[str, Any]:
        """The plain choices that are never stored, by the tokens of their labels."""
        pairs = (pair for own in self._stand_ins.values() for pair in own.values())
        return {shown.token: value for value, shown in pairs if plain.is_data(value)}

    @classmethod
    def restore(cls, data: list[dict[str, Any]], secrets: dict[str, Any] | None = None) -> "Space":
        """Return the space that `dump` wrote, with any of its `secrets` put back."""
        families = [
            {n: KINDS[kind](**plain.restore(given, secrets)) for n, (kind, given) in family.items()}
            for family in data
        ]
        return cls(families)


def as_space(given: Any) -> Space:
    return given if isinstance(given, Space) else Space(given)


def with_codes(point: Point, codes: Mapping[int, float | None]) -> Point:
    """Return a point with other codes on some dimensions."""
    return tuple(codes.get(axis, code) for axis, code in enumerate(point))


def as_point(codes: Any) -> Point:
    """Return the point for a row of codes, or for its JSON form."""
    return tuple(None if code is None or code != code else float(code) for code in codes)


def _parents_first(family: dict[str, Parameter]) -> list[str]:
    """Return names in alphabetical order, as in scikit-learn's grids, but parents first."""
    for name, parameter in family.items():
        for parent in parameter.when:
            if parent not in family:
                raise ValueError(
                    f"Parameter {name!r} depends on {parent!r}, which is not in the same dict. "
                    + checks.suggest(parent, family)
                )
    graph = {name: sorted(family[name].when) for name in sorted(family)}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise ValueError(f"The conditions {cycle} form a cycle; remove one when=.") from None


def _condition(name: str, parent: str, parameter: Parameter, wanted: list[Any]) -> list[float]:
    if parameter.size is None:
        raise ValueError(
            f"Parameter {name!r} depends on {parent!r}, which is continuous. "
            "Use fw.Space(..., constraint=...) for conditions on a range."
        )
    codes = [code for value in wanted if (code := parameter.code(value)) is not None]
    if not wanted or len(codes) < len(wanted):
        raise ValueError(
            f"Parameter {name!r} is active when {parent!r} is in {wanted}, but {parent!r} is "
            f"{parameter!r}. List only values that it can take."
        )
    return codes
