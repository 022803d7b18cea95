"""Fit a boosted model, score it at each size as it grows, and end the fit where its watch says."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.core.goal import Objective
from foldwise.core.levels import LevelScore
from foldwise.core.task import Task
from foldwise.estimator.smaller import smaller_ensemble
from foldwise.models import Rows, adapter_for
from foldwise.models.curves import Curve, Predict


class _FitIsOver(Exception):
    """Leaving a fit by an exception also spares the library from packing up its model."""


def score_curve(
    model: Any,
    rows: Rows,
    validation_X: Any,
    task: Task,
    objective: Objective,
    score: Callable[[Any, int, bool], LevelScore],
) -> list[LevelScore]:
    """`score` gets a stand-in for the model at one size, that size, and whether it is rough."""
    adapter, watch, sizes = adapter_for(model), task.watch, [int(size) for size in task.levels]
    classes = np.unique(rows.y) if is_classifier(model) else None
    earliest_end = watch.earliest_end(adapter.learning_rate(model) or 0) if watch else math.inf
    scores: list[LevelScore] = []
    exact_curve: dict[int, float] = {}
    rough_curve: dict[int, float] = {}

    def is_over(curve: dict[int, float], size: int, latest: LevelScore) -> bool:
        value = objective.sign * latest.metrics.get(objective.metric, math.nan)
        if watch is None or not math.isfinite(value):
            return False
        curve[size] = value
        return size >= earliest_end and watch.is_over(list(curve), list(curve.values()), sizes[-1])

    def visit(size: int, predict: Predict) -> None:
        scores.append(score(smaller_ensemble(model, predict, size, classes), size, False))
        if size == sizes[-1] or is_over(exact_curve, size, scores[-1]):
            raise _FitIsOver

    def should_end(size: int, predict: Predict) -> bool:
        stand_in = smaller_ensemble(model, predict, size, classes)
        return is_over(rough_curve, size, score(stand_in, size, True))

    curve = Curve(sizes, visit, earliest_end, validation_X, should_end if watch else None)
    with contextlib.suppress(_FitIsOver):
        adapter.fit_curve(model, rows, curve)
    return scores
