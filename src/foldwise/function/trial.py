"""`Trial`, and the conversion of an objective's return value into a task's output."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Task, as_scores
from foldwise.core.training_curves import StepValue, by_name, is_vector
from foldwise.errors import NotAScore
from foldwise.search.search import IDS_PER_SEARCH
from foldwise.space.values import is_data, label


class Trial:
    """The current fit. An objective gets one if it has a parameter named `trial`.

    Attributes
    ----------
    id
        The candidate's number, as in the events.
    fold
        The fold's number, or 0 without `folds`.
    worker
        The worker's number, from 0 to `n_jobs` - 1. No two running fits share one.
    """

    def __init__(self, task: Task, root: Path, has_folds: bool) -> None:
        self.id, self.fold, self.worker = task.candidate, task.fold, task.worker
        self._task, self._root, self._has_folds = task, root, has_folds
        self._dir: Path | None = None

    def report(self, value: StepValue, step: float | None = None) -> None:
        """Report the value of one more step. Raises `Pruned` if the training run should end here.

        With several objectives, give a dict or a tuple with a value for each.
        """
        self._task.report(value, step)

    @property
    def dir(self) -> Path:
        """An empty folder for this fit alone, created on first use."""
        if self._dir is None:
            search = f"search-{self._task.id // IDS_PER_SEARCH + 1}"
            name = f"candidate-{self.id}"
            if self._has_folds:
                name += f"-fold-{self.fold}"
            # The name is unique across stores, so the folder can be found again after a move.
            name += f"-{uuid.uuid4().hex[:8]}"
            self._dir = self._root / ("check" if self._task.is_check else search) / name
            self._dir.mkdir(parents=True)
        return self._dir

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, fold={self.fold}, worker={self.worker})"


def folder_of(trial: Trial) -> str | None:
    """Return the trial's folder, or None if the objective never used `trial.dir`."""
    return None if trial._dir is None else str(trial._dir)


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
