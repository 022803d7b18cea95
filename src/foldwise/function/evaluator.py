"""Call an objective for a task."""

import contextlib
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from foldwise.backends.autolog import without_autolog
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Task
from foldwise.errors import Pruned
from foldwise.function.folders import Folders
from foldwise.function.garbage import Collector
from foldwise.function.outputs import output_of
from foldwise.function.trial import TrainingRun, Trial

Objective = Callable[..., float | Sequence[float] | Mapping[str, Any]]

#: An objective that takes no trial is taken to train a model if a call lasts this many seconds.
_LONG_CALL = 0.5


@dataclass
class ObjectiveEvaluator:
    objective: Objective
    with_fold: bool
    goal: Goal
    #: Where each `trial.dir` lies, or None if the objective takes no trial.
    folders: Folders | None
    #: Whether to delete the folder of a fit that only checks a store.
    deletes_checks: bool
    #: Whether the search is logged to MLflow. If not, the objective's autologging is left on.
    replaces_autolog: bool
    _collector: Collector = field(default_factory=Collector)
    _was_long: bool = True

    def __call__(self, task: Task) -> list[LevelScore] | EndedEarly:
        if self.folders or self._was_long:
            self._collector.collect()
        start = time.perf_counter()
        try:
            with without_autolog() if self.replaces_autolog else contextlib.nullcontext():
                if self.folders:
                    return self._with_trial(task, self.folders)
                return output_of(task, self._call(task, {}), self.goal)
        finally:
            self._was_long = time.perf_counter() - start > _LONG_CALL

    def _with_trial(self, task: Task, folders: Folders) -> list[LevelScore] | EndedEarly:
        task = replace(task, key=uuid.uuid4().hex) if task.is_check else task
        try:
            with contextlib.closing(TrainingRun(task, folders)) as run:
                result = self._call(task, {"trial": Trial(task, run)})
            return output_of(task, result, self.goal, run.folder)
        finally:
            if task.is_check and self.deletes_checks:
                folders.delete(task)

    def _call(self, task: Task, keywords: dict[str, Trial]) -> Any:
        """Return the objective's result, or None if it has ended because it was pruned."""
        arguments = (task.params, task.fold) if self.with_fold else (task.params,)
        task.reporter.start_clock()
        try:
            return self.objective(*arguments, **keywords)
        except Pruned:
            task.reporter.end_here()
        except BaseExceptionGroup as group:
            # A task group wraps `Pruned`, beside any errors that it causes in the other tasks.
            pruned, others = group.split(Pruned)
            if others and others.subgroup((KeyboardInterrupt, SystemExit)):
                raise
            if pruned:
                task.reporter.end_here()
            elif not task.reporter.is_pruned:
                raise
        except (Exception, SystemExit):
            # A framework may wrap the exception of a callback, and a launcher exits with its child.
            if not task.reporter.is_pruned:
                raise
        return None
