"""`Trial`: what an objective can ask of, and tell, the search while it runs."""

import functools
import os
import threading
from pathlib import Path
from typing import BinaryIO

from foldwise.core.reporter import as_step
from foldwise.core.task import Task
from foldwise.core.training_curves import GrowingCurve, Report, StepValue
from foldwise.errors import Pruned
from foldwise.function.folders import Attempt, Folders, as_line
from foldwise.function.relay import Relay


class Trial:
    """The current fit. An objective gets one if it has a parameter named `trial`.

    It works in any process that the objective starts, whether that is forked or gets it pickled.

    Attributes
    ----------
    id
        The candidate's number, as in the events.
    fold
        The fold's number, or 0 without `folds`.
    worker
        The worker's number, from 0 to `n_jobs` - 1. No two running fits share one.
    """

    def __init__(self, task: Task, run: "TrainingRun") -> None:
        self.id, self.fold, self.worker = task.candidate, task.fold, task.worker
        self._reporter, self._relay = task.reporter, run.relay
        self._thread = threading.get_ident()

    def report(self, value: StepValue, step: float | None = None) -> None:
        """Report the value at a step. Raises `Pruned` if the training run should end here.

        `step` is any rising number from 0, and by default counts the calls. With several
        objectives, give a dict or a tuple with a value for each.
        """
        values, is_home = self._reporter.by_objective(value), self._relay.is_home
        may_lag = not is_home or threading.get_ident() != self._thread
        try:
            self._relay.call("take", values, None if step is None else as_step(step), may_lag)
        except Pruned as pruned:
            if is_home:
                raise
            raise PrunedInChild(*pruned.args) from None

    @functools.cached_property
    def dir(self) -> Path:
        """An empty folder for this fit alone, created on first use."""
        return self._relay.call("dir")

    @functools.cached_property
    def previous_dir(self) -> Path | None:
        """The `dir` of this fit's attempt that was cut off, or None.

        Once you have read it, the curve goes on from the reports of that attempt.
        """
        return self._relay.call("previous_dir")

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, fold={self.fold}, worker={self.worker})"


def own_last_step(trial: Trial | Task) -> float:
    """Return the last step that this attempt has reported, from whichever process."""
    if isinstance(trial, Task):
        return trial.reporter.own_last_step()
    return trial._relay.call("own_last_step")


def last_value(trial: Trial) -> float | None:
    """Return the last value of the curve, which an earlier attempt may have reported."""
    return curve.values[-1] if (curve := trial._reporter.curve) else None


class PrunedInChild(Pruned, SystemExit, Exception):
    """`Pruned`, as a child process gets it.

    A `multiprocessing.Pool` passes on only an `Exception`, and would wait for ever after any other.
    A `multiprocessing.Process` ends without a traceback only on a `SystemExit` with no code.
    """

    code = None


class TrainingRun:
    """The state behind a `Trial`, which stays in the objective's process."""

    def __init__(self, task: Task, folders: Folders) -> None:
        self._task, self._folders, self._started_in = task, folders, os.getcwd()
        self.take, self.own_last_step = task.reporter.take, task.reporter.own_last_step
        self._attempt: Attempt | None = None
        self._previous: Attempt | None = None
        self._log: BinaryIO | None = None
        #: The reports of this attempt that were made before it had a folder, and so a log.
        self._unlogged = GrowingCurve()
        task.reporter.listeners.insert(0, self._write)
        self.relay = Relay(self)

    @property
    def folder(self) -> str | None:
        """The run's folder. One that had nothing left to do keeps that of its previous attempt."""
        attempt = self._attempt or self._previous
        return None if attempt is None else str(attempt.folder)

    def dir(self) -> Path:
        if self._attempt is None:
            self._attempt = self._folders.new_attempt(self._task)
            if not self._task.is_check:
                self._log = self._attempt.log.open("wb", buffering=0)
                self._log.write(b"".join(map(as_line, self._unlogged.reports)))
        return self._attempt.folder

    def _write(self, report: Report) -> None:
        if self._log is None:
            self._unlogged.add(report)
        else:
            self._log.write(as_line(report))

    def previous_dir(self) -> Path | None:
        self._previous, reports = self._folders.cut_off(self._task, self._attempt)
        listeners = self._task.reporter.listeners
        # The earlier reports stay in their own attempts' logs.
        listeners.remove(self._write)
        self._task.reporter.resume(reports)
        listeners.insert(0, self._write)
        return self._previous.folder if self._previous else None

    def close(self) -> None:
        self.relay.close()
        if self._log is not None:
            self._log.close()
        # The folder may be deleted, and must not stay the working folder of later runs.
        if self._attempt is not None and Path.cwd().is_relative_to(self._attempt.folder):
            os.chdir(self._started_in)
