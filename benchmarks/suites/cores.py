"""Wall-clock time of a search with a booster's default threads, alone and beside a busy process.

Run it on an idle computer. The three ways of running a search make the very same fits.
"""

import contextlib
import subprocess
import sys
import time
from unittest import mock

from threadpoolctl import threadpool_limits

import foldwise as fw
from benchmarks import output
from benchmarks.tasks import medium, small
from foldwise.backends.base import Serial
from foldwise.backends.threads import Cores
from foldwise.estimator import search_cv
from foldwise.estimator.setup import cores
from foldwise.search import driver

USES_ALL_CORES = True
N_CORES = cores.available_cores()
TASKS = small.DEVELOPMENT | medium.DEVELOPMENT | medium.LARGE


@contextlib.contextmanager
def busy_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def seconds(name, n_fits, n_threads=None, repeatable=True):
    """Return the time of a default search, or of its fits in turn with this many threads each."""
    task = TASKS[name]()
    if "n_jobs" in task.pipeline[-1].get_params():
        task.pipeline[-1].set_params(n_jobs=None)
    options = {"scoring": task.scoring, "cv": task.splits(0), "max_fits": n_fits, "refit": False}
    search = fw.SearchCV(task.pipeline, random_state=0, repeatable=repeatable, **options)
    with contextlib.ExitStack() as stack:
        if n_threads:

            def divide(*arguments):
                return Cores((cores.side_by_side(*arguments) or [1])[0], n_threads)

            stack.enter_context(mock.patch.object(search_cv, "side_by_side", divide))
            stack.enter_context(mock.patch.object(driver, "Threads", lambda _: Serial()))
            stack.enter_context(mock.patch.object(cores, "available_cores", lambda: N_CORES))
            stack.enter_context(threadpool_limits(n_threads))
        start = time.perf_counter()
        search.fit(task.X, task.y)
        return time.perf_counter() - start


def busy_cores(name, n_fits):
    """Without a seed, results are used as they arrive, so the fits differ from run to run."""
    start, before = time.perf_counter(), time.process_time()
    seconds(name, n_fits, repeatable=False)
    return (time.process_time() - before) / (time.perf_counter() - start)


def main(tasks=("credit_data", "votes", "diamonds", "wages"), fits=20):
    rows = []
    for name in tasks:
        rows.append([name])
        # The first fits in a process pay for imports.
        seconds(name, 5, n_threads=1)
        for beside in (contextlib.nullcontext, busy_process):
            with beside():
                one = seconds(name, fits, n_threads=1)
                others = seconds(name, fits), seconds(name, fits, n_threads=N_CORES)
            rows[-1] += [f"{one:.1f}", *(f"{one / each:.2f}" for each in others)]
        rows[-1].append(f"{busy_cores(name, fits):.2f}")
    ways = ["One thread: seconds", "Default: times as fast", "Threads within a fit"]
    header = ["Task", *ways, *ways, "Busy cores with no seed"]
    output.print_table("Alone, and beside a busy process", header, rows)
