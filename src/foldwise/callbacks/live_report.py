"""`LiveReport`: a report that a running search keeps up to date."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldwise import checks
from foldwise.core import events
from foldwise.core.record import Record
from foldwise.errors import describe, warn
from foldwise.report import Destination
from foldwise.report.files import destination
from foldwise.results import Results
from foldwise.search.options import Observation, Observer

#: Drawing blocks the search, so the next report waits this many times as long as the last took.
_PAUSE_IN_DRAWINGS = 20


class LiveReport(Observer):
    """A callback that writes the report as the search goes. An open browser tab reloads it.

    Parameters
    ----------
    path
        The HTML file to write.
    every
        The minimum seconds between reports. A long search spends at most 5% of its time on them.
    """

    def __init__(self, path: Destination, every: float = 10.0) -> None:
        self.path = destination(path).resolve()
        self.every = checks.number("every, in seconds,", every, 0)

    def observe(self, record: Record) -> Observation:
        return _Reporting(self.path, self.every, record)

    def __repr__(self) -> str:
        return f"LiveReport({str(self.path)!r}, every={self.every:g})"


class _Reporting(Observation):
    def __init__(self, path: Path, every: float, record: Record) -> None:
        self._path, self._every, self._record = path, every, record
        self._due, self._has_warned = 0.0, False

    def __call__(self, event: events.Event) -> None:
        shown = events.Started | events.Finished | events.Dropped | events.Result | events.Reported
        if isinstance(event, shown) and time.monotonic() >= self._due:
            self._write()

    def close(self, models: Mapping[str, Any], X: Any) -> None:
        self._write()

    def _write(self) -> None:
        start = time.monotonic()
        try:
            Results(self._record).report(self._path)
        except (OSError, ValueError) as error:
            # A full disk or a removed folder must not end the search.
            if not self._has_warned:
                self._has_warned = True
                warn(f"The report {self._path} could not be written: {describe(error)}")
        now = time.monotonic()
        # An empty search has no plots, so its report's time went into one-off imports.
        drawing = now - start if self._record.view.candidates else 0
        self._due = now + max(self._every, _PAUSE_IN_DRAWINGS * drawing)
