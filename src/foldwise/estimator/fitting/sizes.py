"""Three ways to get an ensemble at several sizes: plain fits, after one fit, or during one fit.

The last two are short cuts. They make one fit, and give a stand-in for each smaller size.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.stop_rules import BoostingStop
from foldwise.estimator.scoring.stand_ins import stand_in
from foldwise.models import Rows, adapter_for
from foldwise.models.adapter import Curve, Predict

#: Takes a size and the model at that size, and returns whether to skip the larger sizes.
Visit = Callable[[int, Any], bool]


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

    def __call__(self, size: int, model: Any) -> bool:
        self.scores += (latest := self.score(model, size))
        if self.stop_rule is None:
            return False
        outcomes = np.array(list(map(self.goal.outcomes, latest)))
        if not len(outcomes := outcomes[np.isfinite(outcomes).all(axis=1)]):
            return False
        best = np.lexsort((-outcomes[:, 0], self.goal.shortfall(outcomes)))[0]
        self._curve[size] = outcomes[best]
        return size >= self.ensemble.earliest_end and self._should_stop(self.stop_rule)

    def _should_stop(self, rule: BoostingStop) -> bool:
        """Return whether to stop. If the best size misses a limit, that metric must agree too."""
        sizes, curves = list(self._curve), np.array(list(self._curve.values())).T
        is_missed = curves[1:, curves[0].argmax()] < self.goal.floors
        relevant = curves[0], *curves[1:][is_missed]
        return all(rule.should_stop(sizes, c.tolist(), self.ensemble.sizes[-1]) for c in relevant)
