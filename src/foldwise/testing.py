"""Contract tests for your own strategy or adapter. Each raises `AssertionError` on a fault."""

import contextlib
import math
import pickle
import random
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from foldwise.core.task import Task
from foldwise.errors import Waiting
from foldwise.estimator import SearchCV, default_space
from foldwise.function.tuner import Tuner
from foldwise.models import Adapter, adapter_for
from foldwise.results import Results
from foldwise.space import Int, Ordinal, Real, Space
from foldwise.strategies import Strategy

_SPACE = Space(
    {
        "x": Real(-2, 2),
        "size": Ordinal([4, 8, 16]),
        "kind": ["a", "b", None],
        "degree": Int(2, 4, when={"kind": ["b"]}),
    },
    constraint=lambda params: params["x"] < 1.5 or params["size"] > 4,
)
_N_FOLDS, _MAX_FITS = 3, 60


def check_strategy(strategy: Strategy) -> None:
    """Check that a strategy finds a winner, repeats itself, resumes exactly and keeps no state.

    The searches have a mixed space with a condition and a constraint, and some of their fits fail.
    """
    before = pickle.dumps(vars(strategy))
    for n_jobs in (1, 3):
        first = _search(strategy, n_jobs, seed=0)
        assert pickle.dumps(vars(strategy)) == before, "Keep what changes in state, not in self."
        assert first.has_winner, "The search ended without a winner."
        _assert_same(first, _search(clone(strategy), n_jobs, 1), "Take randomness from run.rng.")
        with tempfile.TemporaryDirectory() as folder:
            for seed in range(_MAX_FITS):
                resumed = _search(clone(strategy), n_jobs, seed, Path(folder, "s.db"), n_results=7)
                if resumed.stop_reason != "interrupted":
                    break
        _assert_same(first, resumed, "Keep whatever must be remembered in state, as JSON data.")
    with Tuner({"x": ["only"]}, direction="minimize", strategy=strategy) as tuner:
        while (task := tuner.ask()) is not None:
            tuner.tell(task, 0.0)
    assert tuner.results.n_fits == 1, "A space of one point must get one fit."


def _search(
    strategy: Strategy,
    n_jobs: int,
    seed: int,
    store: Path | None = None,
    n_results: float = math.inf,
) -> Results:
    """Run a search that asks for all it can, and tells the results in an order set by `seed`."""
    rng, pending = random.Random(seed), list[Task]()
    options: dict[str, Any] = {"folds": _N_FOLDS, "max_fits": _MAX_FITS, "random_state": 0}
    options |= {"direction": "minimize", "store": store, "name": "check", "n_jobs": n_jobs}
    with Tuner(_SPACE, strategy=strategy, **options) as tuner:
        while n_results > 0:
            with contextlib.suppress(Waiting):
                while (task := tuner.ask()) is not None:
                    pending.append(task)
            if not pending:
                break
            task = pending.pop(rng.randrange(len(pending)))
            tuner.tell(task, _loss(task))
            n_results -= 1
        for task in pending:
            tuner.release(task)
    return tuner.results


def _loss(task: Task) -> float:
    x, noise = task.params["x"], zlib.crc32(repr((task.params, task.fold)).encode()) / 2**32
    return math.nan if x < -1.5 else (x - 0.5) ** 2 + task.fold + noise / 5


def _assert_same(first: Results, second: Results, remedy: str) -> None:
    assert first.table().equals(second.table()), f"A seeded search gave another table. {remedy}"


def check_adapter(adapter: Adapter, model: Any, X: Any, y: Any, n_iter: int = 4) -> None:
    """Check a registered adapter with a seeded model of its library, on a small table.

    `n_iter` candidates from its default space must fit, and score as in `cross_val_score`.
    """
    assert adapter_for(model) is adapter, "Register the adapter, and list this class in its spaces."
    unknown = default_space(model).keys() - model.get_params().keys()
    assert not unknown or adapter.known_names(model), f"The model has no params {sorted(unknown)}."
    search = SearchCV(
        model, n_iter=n_iter, cv=2, random_state=0, error_score="raise", baseline=False
    ).fit(X, y)
    assert (
        any(c.levels.parameter for c in search.results_.record.view.candidates)
        or type(model).__name__ not in adapter.sharing
    ), "No fit was shared. Check size_name, and that safe_params has every param that is set."
    for row in search.results_.rows:
        candidate = clone(model).set_params(**row.params)
        for fold, (_, score) in row.folds.items():
            assert not score.without_short_cut, (
                "fit_shared or fit_curve has failed, or has given other outputs than a plain fit."
            )
            plain = cross_val_score(candidate, X, y, cv=[search.splits_[fold]], error_score="raise")
            np.testing.assert_allclose(score.metrics["score"], plain, 1e-9, err_msg=str(row.params))
