"""Fit a boosted model, score it at each size as it grows, and end the fit where its watch says."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.core.levels import LevelScore
from foldwise.core.task import Task
from foldwise.estimator.smaller import smaller_ensemble
from foldwise.models import Rows, adapter_for
from foldwise.models.curves import Curve, Predict


class _FitIsOver(Exception):
    """Leaving a fit by an exception also spares the library from packing up its model."""


def score_curve(
    model: Any, rows: Rows, task: Task, metric: str, score: Callable[[Any, int], LevelScore]
) -> list[LevelScore]:
    """`score` is given a stand-in for the model at one size, and that size."""
    adapter, watch, last_size = adapter_for(model), task.watch, task.levels[-1]
    classes = np.unique(rows.y) if is_classifier(model) else None
    earliest_end = watch.earliest_end(adapter.learning_rate(model) or 0) if watch else math.inf
    scores: list[LevelScore] = []
    curve: dict[int, float] = {}

    def visit(size: int, predict: Predict) -> None:
        scores.append(score(smaller_ensemble(model, predict, size, classes), size))
        if math.isfinite(value := scores[-1].metrics.get(metric, math.nan)):
            curve[size] = value
        if size == last_size:
            raise _FitIsOver
        may_end = size >= earliest_end and size in curve
        if watch and may_end and watch.is_over(list(curve), list(curve.values()), last_size):
            raise _FitIsOver

    with contextlib.suppress(_FitIsOver):
        adapter.fit_curve(model, rows, Curve(task.levels, visit, earliest_end))
    return scores
