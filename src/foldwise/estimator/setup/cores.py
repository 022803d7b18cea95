"""Divide the cores that a booster would have taken between fits that run side by side.

A booster's threads wait for each other many times in each tree. On a small table a second thread
then gains little, and beside a busy process it loses much. `python -m benchmarks cores` shows both.
"""

import threading
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_info

from foldwise.backends.threads import Cores
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.ndcg import NDCG
from foldwise.estimator.pipeline.samples import SampleModels, estimators_in
from foldwise.estimator.pipeline.steps import unroll
from foldwise.models import adapter_for
from foldwise.search.options import Options

#: A fit gets a thread for each so many cells of its table before a second fit gets any.
CELLS_PER_THREAD = 4_000_000
#: Cores that are left over go to a fit only if it has so many cells for each.
_LEAST_CELLS_PER_THREAD = 200_000
#: More fits at once would wait for Python's lock, and would each be chosen from older results.
MOST_FITS = 4
_THREAD_SAFE = ("sklearn", "imblearn", "numpy", "builtins")


def side_by_side(e: FoldEvaluator, samples: SampleModels, options: Options) -> Cores | None:
    """Return how to divide the cores, or None to leave the model its own threads."""
    has_own_plan = options.n_jobs or options.backend or options.worker_env or options.fit_timeout
    # A search outside the main thread may be one of many in an outer loop.
    if has_own_plan or threading.current_thread() is not threading.main_thread():
        return None
    n_cores = available_cores()
    n_cells = len(e.splits[len(e.splits) // 2][0]) * int(np.prod(getattr(e.X, "shape", ())[1:]))
    n_cells = min(n_cells, getattr(e.X, "nnz", n_cells))
    n_fits = min(n_cores // max(n_cells // CELLS_PER_THREAD, 1), MOST_FITS)
    # LightGBM's wrapper ignores a limit on threads, so under one even a lone fit is told its share.
    is_limited = n_cores < physical_cores()
    if not (n_fits > 1 or is_limited) or e.goal.times or not _has_built_in_metrics(e):
        return None
    if not samples.surely_all(lambda model: _fits_at_once(model, e)):
        return None
    n_fits = int(min(max(n_fits, 1), *(_fits_at_once(model, e) for model in samples.models)))
    return Cores(n_fits, int(np.clip(n_cells // _LEAST_CELLS_PER_THREAD, 1, n_cores // n_fits)))


def physical_cores() -> int:
    return joblib.cpu_count(only_physical_cores=True)


def available_cores() -> int:
    """Return the physical cores, or any lower limit on OpenMP, such as an outer loop's."""
    limits = (pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")
    return min(physical_cores(), min(limits, default=1))


def _has_built_in_metrics(e: FoldEvaluator) -> bool:
    scorers = e.scoring.scorers.items()
    are_known = (e.scoring.builtin_name(name) or isinstance(s, NDCG) for name, s in scorers)
    return e.scoring.by_estimator or all(are_known)


def _fits_at_once(model: Any, e: FoldEvaluator) -> float:
    """Return 0 unless a model would take all the cores, and all its code is known to be safe."""
    last = unroll(model, e.params.fit)[-1].estimator
    if not (adapter := adapter_for(last)).is_own(last):
        return 0
    own = last.get_params(deep=False)
    if own.get(adapter.threads_name(last)) not in (None, -1) or own.get("callbacks"):
        return 0
    if any(name.rpartition("__")[2] not in adapter.plain_keywords for name in e.params.fit):
        return 0
    parts = estimators_in(model).values()
    values = [value for part in parts for value in part.get_params(deep=False).values()]
    code = [*parts, *filter(callable, values)]
    modules = (getattr(each, "__module__", None) or type(each).__module__ for each in code)
    is_safe = all(name.partition(".")[0] in (*_THREAD_SAFE, adapter.library) for name in modules)
    return adapter.fits_at_once(last) if is_safe else 0
