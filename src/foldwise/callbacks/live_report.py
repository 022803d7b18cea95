"""`LiveReport`: a report that a running search keeps up to date."""

import importlib
import math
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
from foldwise.search.options import Observation, Observer, Options

#: Drawing blocks the search, so the next report waits this many times as long as the last took.
_PAUSE_IN_DRAWINGS = 20
#: The plots of a small search take about this many seconds.
_SECONDS_TO_PLOT = 1.5


class LiveReport(Observer):
    """A callback that writes the report as the search goes. An open browser tab reloads it.

    Parameters
    ----------
    path
        The HTML file to write.
    every
        The minimum seconds between reports. A long search spends at most 5% of its time on them.
        With a `max_time` under 30 seconds, the plots are drawn only once the search has ended.
    """

    def __init__(self, path: Destination, every: float = 10.0) -> None:
        self.path = destination(path).resolve()
        self.every = checks.number("every, in seconds,", every, 0)
        # Loading matplotlib takes a second, which should not come out of a search's `max_time`.
        importlib.import_module("foldwise.report.page")

    def observe(self, record: Record, options: Options) -> Observation:
        has_time = (options.max_time or math.inf) >= _PAUSE_IN_DRAWINGS * _SECONDS_TO_PLOT
        return _Reporting(self.path, self.every, record, has_time)

    def __repr__(self) -> str:
        return f"LiveReport({str(self.path)!r}, every={self.every:g})"


class _Reporting(Observation):
    def __init__(self, path: Path, every: float, record: Record, has_time_to_plot: bool) -> None:
        self._path, self._every, self._record = path, every, record
        self._has_time_to_plot = has_time_to_plot
        self._due, self._has_warned = 0.0, False

    def __call__(self, event: events.Event) -> None:
        shown = events.Started | events.Finished | events.Dropped | events.Result | events.Reported
        if isinstance(event, shown) and time.monotonic() >= self._due:
            self._write(self._has_time_to_plot)

    def close(self, models: Mapping[str, Any], X: Any) -> None:
        self._write(with_plots=True)

    def _write(self, with_plots: bool) -> None:
        from foldwise.report.page import write_report

        start = time.monotonic()
        try:
            results = Results(self._record)
            write_report(self._record, results.snapshot, results.summary, self._path, with_plots)
        except (OSError, ValueError) as error:
            # A full disk or a removed folder must not end the search.
            if not self._has_warned:
                self._has_warned = True
                warn(f"The report {self._path} could not be written: {describe(error)}")
        now = time.monotonic()
        # An empty search has no plots, so its report's time went into one-off imports.
        drawing = now - start if self._record.view.candidates else 0
        self._due = now + max(self._every, _PAUSE_IN_DRAWINGS * drawing)
