"""What curves give with a tuned threshold, under a limit, and on a single validation split."""

import contextlib
import time

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier

import foldwise as fw
from benchmarks import output
from benchmarks.tasks.medium import DEVELOPMENT
from benchmarks.tuners import without


def with_threshold(task):
    task.pipeline.steps[-1] = "m", FixedThresholdClassifier(task.pipeline[-1])
    task.space = {name.replace("m__", "m__estimator__"): v for name, v in task.space.items()}
    task.space["m__threshold"], task.scoring = fw.Real(0, 1), "f1"
    return {}


def under_a_limit(task):
    return {"subject_to": {"recall": (0.7, None)}}


def on_one_split(task):
    task.n_folds = 1
    return {}


def run(set_up, seed, n_iter):
    """Return the search's seconds, and its winner's held-out score."""
    options, start = set_up(task := DEVELOPMENT["votes"]()), time.process_time()
    options |= {"scoring": task.scoring, "cv": task.splits(seed), "random_state": seed}
    search = fw.SearchCV(task.pipeline, task.space, n_iter=n_iter, baseline=False, **options)
    search.fit(task.X, task.y)
    seconds = time.process_time() - start
    return seconds, get_scorer(task.scoring)(search, task.X_held, task.y_held)


def main(seeds=3, candidates=12):
    rows = []
    for set_up in (with_threshold, under_a_limit, on_one_split):
        rows.append([set_up.__name__])
        for patch in (contextlib.nullcontext(), without.CURVES):
            with patch:
                seconds, score = np.mean([run(set_up, s, candidates) for s in range(seeds)], axis=0)
            rows[-1] += [f"{seconds:.1f}", f"{score:.4f}"]
    header = ["Search", "Seconds", "Held-out score", "Without curves: seconds", "Score"]
    output.print_table(f"LightGBM on votes, {candidates} candidates", header, rows)
