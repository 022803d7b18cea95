"""Correct the winner's score for the bias of having chosen it (Tsamardinos et al. 2018).

Each resample of the rows chooses a winner of its own, which is then scored on the rows that the
resample left out. Nothing is fitted: the scores come from out-of-fold predictions.
"""

from typing import Any, Self

import numpy as np

from foldwise.analysis.estimate import Estimate
from foldwise.analysis.metrics import METRICS
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.ties import within_reach
from foldwise.core.blobs import Arrays, Splits, unpack_arrays
from foldwise.core.view import View

RESAMPLES = 500
LEAST_UNITS = 10
#: Resamples are drawn in batches of about this many weights, to bound the memory.
_BATCH = 10_000_000


class CorrectedScore(Estimate):
    """A score with its 95% `interval`, and the `bias` that was taken off the best CV score."""

    bias: float

    def __new__(cls, score: float, interval: tuple[float, float], bias: float) -> Self:
        self = super().__new__(cls, score, interval)
        self.bias = bias
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return float(self), self.interval, self.bias


def rivals(view: View) -> list[int]:
    """Return the candidates that lack folds and could win a resample.

    Racing kept the candidates that were lucky on these rows, so alone they would hide the bias.
    """
    snapshot = Snapshot(view)
    return snapshot.candidates_of(np.flatnonzero(within_reach(snapshot, 0.0)).tolist())


def resampling_units(truth: Arrays, splits: Splits) -> np.ndarray:
    """Return the index of each row's resampling unit: its group, or else the row itself."""
    labels = truth["groups"].ravel() if "groups" in truth else np.arange(len(truth["y"]))
    scored = np.unique(labels[np.concatenate([test for _, test in splits])])
    if len(scored) < LEAST_UNITS:
        raise ValueError(
            f"corrected_score needs {LEAST_UNITS} validation rows, or groups, to resample; there "
            f"are {len(scored)}. Use nested cross-validation."
        )
    return np.searchsorted(scored, labels).clip(max=len(scored) - 1)


def corrected(
    snapshot: Snapshot, best_score: float, truth: Arrays, splits: Splits, metric: str
) -> CorrectedScore:
    """Return the corrected score.

    `snapshot` must have no `rivals` left, and `best_score` is from before they were finished.
    """
    units, rng = resampling_units(truth, splits), np.random.default_rng(0)
    complete = np.flatnonzero(snapshot.can_win).tolist()
    n_units, batches = units.max() + 1, []
    size = max(_BATCH // len(units), 10)
    for start in range(0, RESAMPLES, size):
        n_resamples = min(size, RESAMPLES - start)
        drawn = rng.multinomial(n_units, np.full(n_units, 1 / n_units), n_resamples)
        counts = np.vstack([np.ones(n_units), drawn, drawn == 0])
        scores = _scores(snapshot, complete, counts[:, units], truth, splits, metric)
        batches.append(scores[:, 1:].reshape(len(complete), 2, -1))
    inside, outside = np.concatenate(batches, axis=2).transpose(1, 0, 2)
    usable = ~np.isnan(inside + outside).any(axis=0)
    if usable.mean() < 0.5:
        raise ValueError(
            f"corrected_score cannot resample folds this small: {metric} is undefined on most "
            "resamples. Use fewer folds, or nested cross-validation."
        )
    inside, outside = inside[:, usable], outside[:, usable]
    means = snapshot.scores[complete].mean(axis=1)
    # On the few rows left out, metrics such as RMSE and F1 are biased by themselves. One fixed
    # candidate shows by how much.
    small_sample = outside[means.argmax()].mean() - means.max()
    chosen = inside == inside.max(axis=0)
    # Ties are broken at random, since the order of the candidates depends on their luck.
    picks = (chosen * rng.uniform(1, 2, chosen.shape)).argmax(axis=0)
    scores = outside[picks, np.arange(len(picks))] - small_sample
    score = min(float(scores.mean()), best_score)
    low, high = np.quantile(scores, [0.025, 0.975]).tolist()
    return CorrectedScore(score, (min(low, score), max(high, score)), best_score - score)


def _scores(
    snapshot: Snapshot,
    candidates: list[int],
    counts: np.ndarray,
    truth: Arrays,
    splits: Splits,
    metric: str,
) -> np.ndarray:
    """Return each candidate's mean for each row of `counts`, skipping undefined folds."""
    total, defined = np.zeros((2, len(candidates), len(counts)))
    y = truth["y"].ravel()
    for fold, (_, test) in enumerate(splits):
        weights = counts[:, test] * (truth["weights"][test] if "weights" in truth else 1.0)
        empty = weights.sum(axis=1) == 0
        for i, candidate in enumerate(candidates):
            _, score = snapshot.rows[candidate].folds[fold]
            assert score.predictions is not None
            saved = unpack_arrays(score.predictions)
            with np.errstate(invalid="ignore", divide="ignore"):
                scores = np.where(empty, np.nan, METRICS[metric](weights, y[test], saved))
            if not np.isclose(scores[0], snapshot.scores[candidate, fold], 1e-4, 1e-6):
                raise ValueError(
                    f"corrected_score cannot reproduce these scores as {metric} of the saved "
                    "predictions. Name the metric in scoring=, or use nested cross-validation."
                )
            total[i] += np.nan_to_num(scores)
            defined[i] += ~np.isnan(scores)
    return total / np.where(defined, defined, np.nan)
