"""CatBoost's scikit-learn models."""

import contextlib
import os
from typing import Any

import psutil

from foldwise.models.adapter import Adapter, Ranges, for_both_tasks, log_range
from foldwise.space import Int

#: CatBoost has no public list of its aliases. These are from its manual.
_ALIASES = {
    "iterations": ("n_estimators", "num_boost_round", "num_trees"),
    "learning_rate": ("eta",),
    "depth": ("max_depth",),
    "l2_leaf_reg": ("reg_lambda",),
}


def _space(model: Any) -> Ranges:
    return {
        "iterations": Int(100, 1000, log=True),
        "learning_rate": log_range(0.01, 0.3),
        "depth": Int(3, 8),
        "l2_leaf_reg": log_range(0.5, 30),
        "random_strength": log_range(0.1, 10),
    }


class CatBoost(Adapter):
    library = "catboost"
    spaces = dict.fromkeys(for_both_tasks("CatBoost"), _space)

    def name_in_force(self, model: Any, name: str) -> str:
        # CatBoost refuses two names for one thing, and lists only the names that it was given.
        given = model.get_params()
        return next((alias for alias in _ALIASES.get(name, ()) if alias in given), name)

    def threads_name(self, model: Any) -> str:
        return "thread_count"

    def cap_threads(self, n_threads: int) -> None:
        """CatBoost reads no variable. It counts the cores that it may run on, once.

        So it is made to count while the process is confined. That caps every later fit and
        prediction, also those inside an objective. Only Linux lets a process confine itself.
        """
        import catboost

        if not hasattr(os, "sched_setaffinity"):
            return
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(cores)[:n_threads])
        try:
            catboost.Pool([[0.0]])
        finally:
            # The threads that it has started meanwhile have inherited the confinement.
            for thread in psutil.Process().threads():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)
