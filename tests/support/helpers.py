"""Objectives and drivers that many test files share."""

import contextlib
import functools
import math
import random
import sqlite3
import subprocess
import sys
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import TargetEncoder

import foldwise as fw
from foldwise.strategies import STRATEGIES

NAMES = list(STRATEGIES)
ROOT = Path(__file__).parents[2]
SKLEARN = tuple(map(int, sklearn.__version__.split(".")[:2]))

MIXED = {
    "x": fw.Real(-2, 2),
    "rate": fw.Real(1e-4, 1, log=True),
    "n": fw.Int(1, 9),
    "size": fw.Ordinal([4, 8, 16]),
    "kind": ["a", "b", None],
    "degree": fw.Int(2, 4, when={"kind": ["b"]}),
}


def jitter(*keys):
    """Noise in [-0.5, 0.5) that is the same in every process."""
    return zlib.crc32(repr(keys).encode()) / 2**32 - 0.5


def loss(params, fold=0):
    """A bowl over MIXED, on folds of unequal difficulty."""
    return (
        (params["x"] - 0.5) ** 2
        + 0.1 * (math.log10(params["rate"]) + 2.5) ** 2
        + 0.05 * (params["n"] - 3) ** 2
        + 0.2 * (params["size"] != 8)
        + (0.1 * (params["degree"] - 3) ** 2 if params["kind"] == "b" else 0.4)
        + fold
        + 0.2 * jitter(sorted(params.items()), fold)
    )


def flaky(params, fold=0):
    """The same, with a region that raises and scattered folds that give NaN."""
    if params["x"] < -1.2:
        raise RuntimeError("too far left")
    return math.nan if jitter(fold, sorted(params.items())) > 0.47 else loss(params, fold)


NETWORK = {"x": fw.Real(-2, 2), "rate": fw.Real(0.1, 1, log=True)}


def losses(params, fold=0, n_steps=30):
    """A training curve that falls towards a bowl in x, and at first depends on its rate too."""
    floor = (params["x"] - 0.5) ** 2 + 3 * fold
    return [floor + math.exp(-params["rate"] * step) for step in range(1, n_steps + 1)]


def train(params, trial):
    for value in losses(params, trial.fold):
        trial.report(value)
    return value


class Calls:
    """An objective that keeps a list of its calls."""

    def __init__(self, objective):
        self.objective, self.calls = objective, []
        self.fingerprint = objective

    def __call__(self, *arguments):
        self.calls.append(arguments)
        return self.objective(*arguments)

    def repeats(self):
        keys = [repr((sorted(params.items()), *rest)) for params, *rest in self.calls]
        return len(keys) - len(set(keys))


def assert_same(first, second, rtol=0):
    """Two searches made the same table, and got the same score on each fold."""
    closeness = {"rtol": rtol, "atol": 0} if rtol else {"check_exact": True}
    pd.testing.assert_frame_equal(first.table(), second.table(), **closeness)
    folds = [results.folds().drop(columns="fit_time") for results in (first, second)]
    pd.testing.assert_frame_equal(*folds, **closeness)
    assert first.stop_reason == second.stop_reason


def target_encoder(**options):
    """One that draws no random numbers."""
    folds = {"cv": KFold(3)} if SKLEARN >= (1, 9) else {"cv": 3, "shuffle": False}
    return TargetEncoder(**folds, **options)


def answer(tuner, task, objective):
    try:
        score = objective(task.params, task.fold)
    except RuntimeError as error:
        tuner.tell(task, error=error)
    else:
        tuner.tell(task, score)


def run_shuffled(tuner, objective, seed, tells=math.inf, most_out=math.inf):
    """Take every task on offer, and answer them in a random order."""
    rng, out = random.Random(seed), []
    with tuner:
        while tells > 0:
            with contextlib.suppress(fw.Waiting):
                while len(out) < most_out and (task := tuner.ask()) is not None:
                    out.append(task)
            if not out:
                break
            answer(tuner, out.pop(rng.randrange(len(out))), objective)
            tells -= 1
        for task in out:
            tuner.release(task)
    return tuner.results


def python(script, *arguments, **keywords):
    """Start a script as a user would, with this folder importable."""
    source = f"import sys; sys.path.insert(0, {str(ROOT / 'tests/support')!r})\n{script}"
    return subprocess.Popen([sys.executable, "-c", source, *map(str, arguments)], **keywords)


def wait_for(condition, seconds=90):
    """Wait for another process. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


ODD = [r"$\frac{$", "<b>bold</b>", "学习率", "long" * 60, "_hidden"]
SCRIPT = "<script>alert(1)</script>"


@functools.cache
def odd_search(**options):
    """Markup, mathematics and other scripts in every place where a user's words can go."""

    def objective(params, fold):
        if params[ODD[2]] > 8:
            raise ValueError(SCRIPT + "\x1b[2J")
        return {ODD[0] + SCRIPT: params[ODD[0]] + params[ODD[3]] + jitter(params, fold)}

    kinds = [fw.Real(0, 1), [SCRIPT, "$x^$", "日本語" * 30], fw.Int(0, 9), fw.Real(0, 1), [1, 2]]
    options |= {"folds": 3, "n_iter": 20, "name": SCRIPT, "random_state": 0, "strategy": "random"}
    with warnings.catch_warnings(action="ignore"):
        return fw.maximize(objective, dict(zip(ODD, kinds, strict=True)), **options)


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def compare(estimator, grid, X, y=None, params=None, their_params=None, **options):
    ours = fw.SearchCV(estimator, grid, strategy="grid", **options).fit(X, y, **params or {})
    theirs = GridSearchCV(estimator, grid, **options).fit(X, y, **their_params or params or {})
    assert set(ours.cv_results_) == set(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key == "params":
            assert ours.cv_results_[key] == expected
        elif key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == expected.tolist()
        elif not key.endswith("_time"):
            np.testing.assert_allclose(ours.cv_results_[key], expected, 1e-12, 1e-14, err_msg=key)
    for name in ("best_index_", "best_params_", "best_score_", "n_splits_", "multimetric_"):
        assert getattr(ours, name, "unset") == getattr(theirs, name, "unset"), name
    if theirs.refit and not callable(theirs.refit):
        assert ours.score(X, y) == theirs.score(X, y)
    return ours, theirs


def race(scores, racing, **options):
    """Race the rows of a table of scores."""
    scores = np.asarray(scores, dtype=float)
    options = {"strategy": "grid", "folds": scores.shape[1], "random_state": 0} | options
    space = {"row": range(len(scores))}
    return fw.maximize(lambda p, fold: scores[p["row"], fold], space, racing=racing, **options)
