"""Turn an objective's return value into a task's output."""

import json
import os
from collections.abc import Mapping
from typing import Any

from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Task, as_scores
from foldwise.core.training_curves import by_name, is_vector
from foldwise.errors import NotAScore
from foldwise.space.values import is_data, label


def output_of(
    task: Task, result: Any, goal: Goal, folder: str | None = None
) -> list[LevelScore] | EndedEarly:
    """Turn an objective's return value into a task's output. After pruning, it is ignored."""
    curve = task.reporter.curve
    if task.reporter.is_pruned and curve is not None:
        return EndedEarly(curve, folder)
    # A plain number stands for the first metric other than `fit_time`, which is measured.
    names = [name for name in goal.metrics if name != "fit_time"]
    metric, notes = names[0] if goal.metric and names else None, {}
    result = by_name(result)
    if goal.other_objectives and is_vector(result):
        # The objective may leave out `fit_time`, since the search measures it.
        keys = [n for n in goal.signs if n != "fit_time" or len(result) == len(goal.signs)]
        if len(result) != len(keys):
            raise NotAScore(f"The scores must be one for each of {keys}; got {label(result)}.")
        result = dict(zip(keys, result, strict=True))
    if isinstance(result, Mapping):
        notes = {str(n): _as_note(value) for n, value in result.items() if not _is_score(value)}
        if metric in notes or len(notes) == len(result):
            wanted = "a number" if metric is None else f"a number for {metric!r}"
            raise NotAScore(f"A dict of scores must have {wanted}; got {label(result)}.")
        result = {name: value for name, value in result.items() if str(name) not in notes}
    metrics = as_scores(result, metric)
    if "fit_time" in goal.times:
        metrics = dict(task.reporter.timed(metrics))
    return [LevelScore(metrics=metrics, notes=notes or None, curve=curve, folder=folder)]


def _is_score(value: Any) -> bool:
    try:
        return not isinstance(value, Mapping) and bool(as_scores(value, None))
    except NotAScore:
        return False


def _as_note(value: Any) -> Any:
    """Return a value as a store would give it back. An object, such as a model, becomes a label."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if is_data(value):
        return json.loads(json.dumps(value, skipkeys=True, default=lambda number: number.item()))
    return label(value)
