"""Fits side by side in threads of this process, which need no pickling and no start-up."""

import copy
import sys
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sklearn
from threadpoolctl import ThreadpoolController

from foldwise.backends.base import Reply, Work
from foldwise.backends.local import Pool
from foldwise.backends.time_limit import REPEAT_SECONDS, raise_in_thread
from foldwise.core.task import Task


class Cores(NamedTuple):
    """How the cores are divided: this many fits at once, each with this many threads."""

    n_fits: int
    n_threads: int


class _Cancelled(BaseException):
    """It must pass through a model's own `except Exception`."""


class Threads(Pool):
    def __init__(self, cores: Cores) -> None:
        super().__init__()
        self._cores = cores

    @property
    def n_workers(self) -> int:
        return self._cores.n_fits

    def close(self) -> None:
        report = sys.unraisablehook

        def report_others(error: Any) -> None:
            # A library's callback from C swallows the error, and the next one ends the fit.
            if error.exc_type is not _Cancelled:
                report(error)

        sys.unraisablehook = report_others
        try:
            super().close()
        finally:
            sys.unraisablehook = report

    def start(self, work: Work, choices: Sequence[Any]) -> None:
        # Libraries change the warning filters for a moment, and in threads may not put them back.
        self._cleanup.enter_context(warnings.catch_warnings())
        # BLAS has one limit for the whole process. The surrogate sets it to 1 for each proposal,
        # and that must not change the rounding of a fit that runs meanwhile.
        pools = ThreadpoolController()
        self._cleanup.enter_context(pools.select(user_api="blas").limit(limits=1))
        for number in range(self.n_workers):
            own = replace(work, inputs=copy.deepcopy(work.inputs))
            self._add(_Worker(own, pools.select(user_api="openmp"), self._cores.n_threads), number)


class _Worker:
    def __init__(self, work: Work, openmp: ThreadpoolController, n_threads: int) -> None:
        self._work, self._openmp, self._n_threads = work, openmp, n_threads
        self._config, self._errors = sklearn.get_config(), np.geterr()
        self._filters = list(warnings.filters)
        self._changed, self._is_closed = threading.Condition(), False
        #: The thread, while it runs a fit.
        self._fitting: int | None = None

    def prepare(self) -> None:
        """Each of these settings is a thread's own."""
        sklearn.set_config(**self._config)
        np.seterr(**self._errors)
        self._openmp.limit(limits=self._n_threads)

    def run(self, task: Task, on_report: object) -> Reply:
        """Run a task. Only estimators are fitted in threads, and they make no reports."""
        with self._changed:
            if self._is_closed:
                raise _Cancelled
            self._fitting = threading.get_ident()
        # Two threads that both change the filters for a moment can leave the wrong ones behind.
        warnings.filters = list(self._filters)
        reply = self._work.perform(task)
        self.discard()
        return reply

    def discard(self) -> None:
        with self._changed:
            self._fitting = None
            raise_in_thread(threading.get_ident(), None)
            self._changed.notify()

    def close(self) -> None:
        """Give any fit a moment to end by itself, and then end it when it returns to Python."""
        with self._changed:
            self._is_closed = True
            while not self._changed.wait_for(lambda: self._fitting is None, REPEAT_SECONDS):
                raise_in_thread(self._fitting or 0, _Cancelled)
