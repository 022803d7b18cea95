"""The folders of a task's attempts, and the log by which one that was cut off keeps its curve.

A folder's name follows from its task's key and the number of the attempt. So a later attempt, and
the search itself, can find it although a killed run has told nobody of it.
"""

import contextlib
import hashlib
import itertools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from foldwise.core.task import Task
from foldwise.core.training_curves import Report, before
from foldwise.search.search import IDS_PER_SEARCH


class Attempt(NamedTuple):
    folder: Path

    @property
    def log(self) -> Path:
        """The file of its own reports. It lies beside the folder until the task has its result."""
        return self.folder.with_name(f".{self.folder.name}.reports")


def as_line(report: Report) -> bytes:
    return json.dumps([report.step, *report.values]).encode() + b"\n"


def _reports_of(attempts: list[Attempt]) -> list[Report]:
    reports: list[Report] = []
    for line in (line for each in attempts for line in each.log.read_bytes().splitlines()):
        # A kill may have cut the last line short.
        with contextlib.suppress(ValueError):
            step, *values = json.loads(line)
            if reports and step <= reports[-1].step:
                reports = before(reports, step)
            reports.append(Report(step, tuple(values)))
    return reports


class Folders(NamedTuple):
    """The folders of one search's tasks, under `root`."""

    root: Path
    has_folds: bool

    def _all_of(self, task: Task) -> Iterator[Attempt]:
        search = "check" if task.is_check else f"search-{task.id // IDS_PER_SEARCH + 1}"
        name = f"candidate-{task.candidate}" + (f"-fold-{task.fold}" if self.has_folds else "")
        for number in itertools.count():
            suffix = hashlib.sha256(f"{task.key} {number}".encode()).hexdigest()[:8]
            yield Attempt(self.root / search / f"{name}-{suffix}")

    def attempts(self, task: Task) -> list[Attempt]:
        """Return the attempts that have made a folder, oldest first."""
        return list(itertools.takewhile(lambda each: each.folder.exists(), self._all_of(task)))

    def new_attempt(self, task: Task) -> Attempt:
        attempt = next(each for each in self._all_of(task) if not each.folder.exists())
        attempt.folder.mkdir(parents=True)
        return attempt

    def cut_off(self, task: Task, own: Attempt | None) -> tuple[Attempt | None, list[Report]]:
        """Return the latest attempt that has saved something, if any, and the reports up to it."""
        earlier = [each for each in self.attempts(task) if each != own and each.log.exists()]
        saved = [each for each in earlier if any(each.folder.iterdir())]
        # An attempt that was cut off before its first report may have no checkpoint of its own.
        if not (usable := [each for each in saved if each.log.stat().st_size] or saved):
            return None, []
        return usable[-1], _reports_of(earlier[: earlier.index(usable[-1]) + 1])

    def end(self, task: Task) -> bool:
        """Note that a task has its result, and return whether it has any folder."""
        for attempt in (attempts := self.attempts(task)):
            with contextlib.suppress(OSError):
                attempt.log.unlink()
        return bool(attempts)

    def delete(self, task: Task) -> None:
        self.end(task)
        for attempt in reversed(self.attempts(task)):
            shutil.rmtree(attempt.folder, ignore_errors=True)
