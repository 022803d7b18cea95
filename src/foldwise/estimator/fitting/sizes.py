"""Three ways to get an ensemble at several sizes: plain fits, after one fit, or during one fit.

The last two are short cuts. They make one fit, and give a stand-in for each smaller size. A short
cut is used only after it has agreed with a plain fit, so a change or an unknown quirk in a library
may slow a search, but cannot make a score wrong.
`python -m benchmarks self_check` measures what the check costs.
"""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.stop_rules import BoostingStop
from foldwise.errors import is_from_outside
from foldwise.estimator.data.folds import n_rows, take
from foldwise.estimator.scoring.stand_ins import METHODS, stand_in
from foldwise.models import Rows, adapter_for
from foldwise.models.adapter import Curve, Predict
from foldwise.space.parameters import is_number
from foldwise.space.values import token

#: Takes a size and the model at that size, and returns whether to skip the larger sizes.
Visit = Callable[[int, Any], bool]
ShortCut = Callable[["Ensemble", Visit], None]

#: The short cut is compared with a plain fit at the middle size. The first size shows that the size
#: matters, and the last that later members leave the earlier ones unchanged.
_SIZES = (2, 4, 6)
#: Outputs agree if they differ by at most this many units in the last place of the largest.
_ROUNDING = 64
_ROWS_FOR_OWN_SCORE = 50
#: Trees were added between two visits if the pause is at least this share of the fit so far.
_LEAST_PAUSE = 0.02


class StandInFailed(BaseException):
    """A stand-in's error. It is no `Exception`, so that a scorer does not blame it on the model."""


class _FitIsOver(Exception):
    """Ends a fit early. An exception also spares the library the work of finalising its model."""


@dataclass(frozen=True)
class Ensemble:
    """An unfitted ensemble, the rows to fit it on, and the sizes at which it is wanted."""

    model: Any
    #: Builds the model again. A fit changes it, and cloning each one beforehand would cost time.
    new_model: Callable[[], Any]
    rows: Rows
    #: In ascending order. The last is the model's own.
    sizes: Sequence[int]
    #: The smallest size at which a visit may end the fit.
    earliest_end: float = math.inf
    #: For a library that predicts only after its fit: the validation rows, and a visit that is
    #: given rough predictions for them during the fit.
    validation_X: Any = None
    rough_visit: Visit | None = None

    def with_sizes(self, sizes: Sequence[int], **params: Any) -> "Ensemble":
        """Return a copy with a new, unfitted model that has these params."""
        params[adapter_for(self.model).size_name(self.model)] = sizes[-1]

        def new_model() -> Any:
            return self.new_model().set_params(**params)

        return replace(self, model=new_model(), new_model=new_model, sizes=sizes)


def by_plain_fits(ensemble: Ensemble, visit: Visit) -> None:
    rows = ensemble.rows
    for size in ensemble.sizes:
        model = ensemble.with_sizes([size]).model
        model.fit(rows.X, rows.y, **rows.keywords)
        if visit(size, model):
            return


def by_shared_fit(ensemble: Ensemble, visit: Visit) -> None:
    model, (*smaller, largest) = ensemble.model, ensemble.sizes
    predict = adapter_for(model).fit_shared(model, ensemble.rows, smaller)
    if not any(visit(size, _at_size(model, predict, size)) for size in smaller):
        visit(largest, model)


def by_curve(ensemble: Ensemble, visit: Visit) -> None:
    """Visit each size while the fit passes it, so that a visit can end the fit."""
    model, adapter, rough_visit = ensemble.model, adapter_for(ensemble.model), ensemble.rough_visit
    classes = adapter.classes(model, ensemble.rows.y) if is_classifier(model) else None

    def on_size(size: int, predict: Predict) -> None:
        if visit(size, _at_size(model, predict, size, classes)) or size == ensemble.sizes[-1]:
            raise _FitIsOver

    def should_end(size: int, predict: Predict) -> bool:
        return bool(rough_visit and rough_visit(size, _at_size(model, predict, size, classes)))

    may_end = should_end if rough_visit else None
    curve = Curve(ensemble.sizes, on_size, ensemble.earliest_end, ensemble.validation_X, may_end)
    with contextlib.suppress(_FitIsOver):
        adapter.fit_curve(model, ensemble.rows, curve)


def _at_size(model: Any, predict: Predict, size: int, classes: Any = None) -> Any:
    def respond(method: str, X: Any) -> Any:
        try:
            return predict(method, X, size)
        except Exception as error:
            raise StandInFailed from error

    return stand_in(model, respond, classes)


@dataclass
class SizeScores:
    """A `Visit` that scores each size, and ends the fit when the stop rule says so."""

    score: Callable[[Any, int], list[LevelScore]]
    ensemble: Ensemble
    stop_rule: BoostingStop | None
    goal: Goal

    def __post_init__(self) -> None:
        self.scores: list[LevelScore] = []
        #: The validation curve: each size's outcomes, at its best threshold if it has several.
        self._curve: dict[int, np.ndarray] = {}
        self._started, self._last_visited = time.monotonic(), math.inf

    def __call__(self, size: int, model: Any) -> bool:
        is_late = self._is_late()
        self.scores += (latest := self.score(model, size))
        self._last_visited = time.monotonic()
        if self.stop_rule is None:
            return False
        outcomes = np.array(list(map(self.goal.outcomes, latest)))
        if not len(outcomes := outcomes[np.isfinite(outcomes).all(axis=1)]):
            return False
        best = np.lexsort((-outcomes[:, 0], self.goal.shortfall(outcomes)))[0]
        self._curve[size] = outcomes[best]
        return size >= self.ensemble.earliest_end and (is_late or self._should_stop(self.stop_rule))

    def _is_late(self) -> bool:
        """Return whether the fit is out of time. Sizes that are already fitted are never late."""
        if self.stop_rule is None or self.stop_rule.seconds is None:
            return False
        elapsed, pause = (time.monotonic() - then for then in (self._started, self._last_visited))
        return elapsed >= self.stop_rule.seconds and pause >= _LEAST_PAUSE * elapsed

    def _should_stop(self, rule: BoostingStop) -> bool:
        """Return whether to stop. If the best size misses a limit, that metric must agree too."""
        sizes, curves = list(self._curve), np.array(list(self._curve.values())).T
        is_missed = curves[1:, curves[0].argmax()] < self.goal.floors
        relevant = curves[0], *curves[1:][is_missed]
        return all(rule.should_stop(sizes, c.tolist(), self.ensemble.sizes[-1]) for c in relevant)


class CheckedShortCuts:
    """Remembers, for each kind of model that this process has met, whether its short cut works."""

    def __init__(self, uses_own_score: bool) -> None:
        self._uses_own_score = uses_own_score
        self._verdicts: dict[tuple[Any, ...], bool] = {}

    def scores(
        self,
        short_cut: ShortCut,
        ensemble: Ensemble,
        params: dict[str, Any],
        new_visit: Callable[[], SizeScores],
    ) -> list[LevelScore]:
        """Score a candidate's sizes by the short cut, or else by a plain fit for each."""
        try:
            if self._agrees(short_cut, ensemble, params):
                short_cut(ensemble, visit := new_visit())
                return visit.scores
        except StandInFailed:
            pass
        except Exception as error:
            # If the candidate itself is at fault, its first plain fit raises the error again.
            if is_from_outside(error):
                raise
        by_plain_fits(ensemble, visit := new_visit())
        return [replace(score, without_short_cut=True) for score in visit.scores]

    def _agrees(self, short_cut: ShortCut, ensemble: Ensemble, params: dict[str, Any]) -> bool:
        kind = short_cut, *_kind_of(ensemble, params)
        if kind in self._verdicts:
            return self._verdicts[kind]
        model = ensemble.model
        small = ensemble.with_sizes(_SIZES, **adapter_for(model).params_to_repeat(model))
        small = replace(small, earliest_end=0, rough_visit=lambda size, model: False)
        (plain,) = self._outputs(by_plain_fits, small.with_sizes(_SIZES[1:2]))
        first, second = self._outputs(short_cut, small)
        agrees = _are_close(second, plain)
        # A model that learns nothing agrees at any size, so the next fit is checked too.
        if not (agrees and _are_close(first, second)):
            self._verdicts[kind] = agrees
        return agrees

    def _outputs(self, way: ShortCut, ensemble: Ensemble) -> list[dict[str, Any]]:
        """Return every output that a scorer could read, at each size up to the one to compare."""
        outputs: list[dict[str, Any]] = []
        X, rows = ensemble.validation_X, ensemble.rows

        def visit(size: int, model: Any) -> bool:
            with np.errstate(divide="ignore"):
                own = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
            own["classes"] = getattr(model, "classes_", ()) if len(own) > 1 else ()
            if self._uses_own_score:
                first_rows = np.arange(min(n_rows(rows.X) or 0, _ROWS_FOR_OWN_SCORE))
                own["score"] = model.score(take(rows.X, first_rows), take(rows.y, first_rows))
            outputs.append(own)
            return size == _SIZES[1]

        way(ensemble, visit)
        return outputs


def _kind_of(ensemble: Ensemble, params: dict[str, Any]) -> tuple[Any, ...]:
    """Return what may change a library's code path. Numeric params are assumed not to."""
    switches = token({name: value for name, value in params.items() if not is_number(value)})
    return switches, type(ensemble.validation_X), n_rows(ensemble.validation_X) == 1


def _are_close(first: Any, second: Any) -> bool:
    """Return whether two outputs have the same shape, and differ by no more than rounding."""
    if isinstance(first, dict):
        return all(_are_close(first.get(name), second[name]) for name in second)
    if isinstance(first, list) and isinstance(second, list):
        # With several targets, each has an array of its own.
        return len(first) == len(second) and all(map(_are_close, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or first.dtype.kind != "f" or second.dtype.kind != "f":
        return np.array_equal(first, second)
    largest = np.abs(second[np.isfinite(second)]).max(initial=0)
    rounding = _ROUNDING * np.finfo(second.dtype).eps * largest
    return np.allclose(first, second, rtol=0, atol=rounding, equal_nan=True)
