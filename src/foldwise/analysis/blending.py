"""Choose a blend from out-of-fold predictions, by greedy selection (Caruana et al. 2004).

The weights are chosen by a smooth loss. A step function such as accuracy or AUC would be slower,
and would be overfitted. `python -m benchmarks blends` shows what blends give.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from foldwise.analysis.columns import to_average
from foldwise.core.blobs import Splits, unpack_arrays
from foldwise.core.candidates import Candidate
from foldwise.core.record import Problem
from foldwise.core.view import View

ROUNDS, MOST_MEMBERS = 25, 6
#: Only the best of a long search's complete candidates are considered.
_MOST_CONSIDERED = 40
#: The weights at which a dropped candidate is tried in the blend.
_TRIAL_WEIGHTS = (0.08, 0.2, 0.4)
_BY_ABSOLUTE_ERROR = ("neg_mean_absolute_error", "neg_median_absolute_error")


class Blender:
    """Reads the saved predictions of a search: probabilities for classes, otherwise numbers."""

    def __init__(self, y: np.ndarray, has_classes: bool, weights: Any, metric: str | None) -> None:
        self._y, self._metric = y, metric
        self.classes = np.unique(y) if has_classes else None
        self._weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
        self._outputs: dict[str, np.ndarray | None] = {}
        self._latest: tuple[list[int], dict[int, float]] = [], {}

    def outputs(self, view: View, splits: Splits, candidate: Candidate) -> dict[int, np.ndarray]:
        """Return the predictions of a candidate's best level by fold; empty if any is unusable."""
        outputs = {}
        for fold, (fit, score) in candidate.scores_at(candidate.best_level).items():
            if fit.id in view.awaited:
                continue
            if (blob := score.predictions) and blob.digest not in self._outputs:
                saved = unpack_arrays(blob)
                self._outputs[blob.digest] = to_average(saved, self.classes, len(splits[fold][1]))
            if not blob or (columns := self._outputs[blob.digest]) is None:
                return {}
            outputs[fold] = columns
        return outputs

    def pool(self, view: View, splits: Splits) -> list[Candidate]:
        """Return the complete candidates that can be blended, best first."""
        complete = [c for c in view.candidates if c.status == "complete"]
        complete.sort(key=lambda candidate: -view.scores[candidate.id].mean())
        return [c for c in complete[:_MOST_CONSIDERED] if self.outputs(view, splits, c)]

    def weights(self, view: View, splits: Splits, without: Any = ()) -> dict[int, float]:
        """Return each member's weight by its id, fitted on validation rows not in `without`."""
        pool, rows = self.pool(view, splits), np.concatenate([test for _, test in splits])
        kept = ~np.isin(rows, without)
        by_fold = (self.outputs(view, splits, candidate) for candidate in pool)
        stacked = (np.vstack([own[fold] for fold in range(len(splits))]) for own in by_fold)
        terms = np.array([self._terms(outputs[kept], rows[kept]) for outputs in stacked])
        counts = greedy_counts(terms, lambda mean: self._loss(mean, rows[kept]))
        return {c.id: n / counts.sum() for c, n in zip(pool, counts.tolist(), strict=True) if n}

    def mixed(self, view: View, splits: Splits, weights: dict[int, float], fold: int) -> np.ndarray:
        outputs = [self.outputs(view, splits, view.candidates[id])[fold] for id in weights]
        return np.average(np.array(outputs, dtype=float), axis=0, weights=list(weights.values()))

    def worth_finishing(self, view: View, problem: Problem) -> list[int]:
        """Return the dropped candidates that improve the blend, by their gain per missing fold.

        Such a candidate is both good and unlike the members. A copy of the leader adds nothing.
        """
        splits = problem.splits
        assert splits is not None
        if not (pool := [candidate.id for candidate in self.pool(view, splits)]):
            return []
        if self._latest[0] != pool:
            self._latest = pool, self.weights(view, splits)
        weights, tests = self._latest[1], [test for _, test in splits]
        blend = [self._terms(self.mixed(view, splits, weights, k), t) for k, t in enumerate(tests)]
        losses = np.array(list(map(self._loss, blend, tests)))
        gains = {}
        for candidate in view.candidates:
            n_lacking = view.n_folds - len(candidate.folds)
            if candidate.status != "dropped" or not n_lacking:
                continue
            if outputs := self.outputs(view, splits, candidate):
                own = {k: self._terms(outputs[k], tests[k]) for k in outputs}
                with_it = min(
                    np.mean([self._loss((1 - w) * blend[k] + w * own[k], tests[k]) for k in own])
                    for w in _TRIAL_WEIGHTS
                )
                gains[candidate.id] = (losses[list(own)].mean() - with_it) / n_lacking
        return sorted((id for id in gains if gains[id] > 0), key=lambda id: -gains[id])

    def _terms(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each row's input to the loss. A blend's terms are the mean of its members'."""
        if self.classes is None:
            return outputs - self._y[rows, None].astype(float)
        is_true = self._y[rows, None] == self.classes
        if self._metric == "neg_log_loss":
            return outputs[is_true][:, None].astype(float)
        errors = outputs.astype(float) - is_true
        return errors[:, 1:] if len(self.classes) == 2 else errors

    def _loss(self, terms: np.ndarray, rows: np.ndarray) -> Any:
        if self._metric == "neg_log_loss":
            by_row = -np.log(np.maximum(terms, 1e-15))
        else:
            by_row = np.abs(terms) if self._metric in _BY_ABSOLUTE_ERROR else terms**2
        return by_row.sum(axis=-1) @ self._weights[rows] / (self._weights[rows].sum() or 1)


def greedy_counts(terms: np.ndarray, loss: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return how often each model is picked, with replacement, up to the round of least loss.

    The first axis of `terms` is the models. `loss` gives one number for each such model.
    """
    counts, total = np.zeros(len(terms), dtype=int), np.zeros(terms.shape[1:])
    best_loss, best_counts = np.inf, counts
    for n in range(1, ROUNDS + 1):
        is_full = np.count_nonzero(counts) == MOST_MEMBERS
        allowed = np.flatnonzero(counts) if is_full else np.arange(len(terms))
        losses = loss((total + terms[allowed]) / n)
        pick = allowed[losses.argmin()]
        counts[pick] += 1
        total += terms[pick]
        # A gain that is only rounding must not add a member.
        if losses.min() < best_loss * (1 - 1e-9):
            best_loss, best_counts = losses.min(), counts.copy()
    return best_counts
