"""Split a fold's training rows into those to fit and those held out for early stopping."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from foldwise.core.blobs import Split


def hold_out(
    train: np.ndarray, fraction: float, labels: Any, groups: Any, ordered: bool, seed: int
) -> Split:
    """Return the training rows to fit, and those to hold out for early stopping.

    `labels` (None for regression) and `groups` are those of `train`. Groups are held out whole. If
    `ordered`, the latest rows are held out; otherwise the split is stratified.
    """
    rng, n = np.random.default_rng(seed), len(train)
    classes = np.zeros(n, int) if labels is None else pd.factorize(labels)[0]
    units = np.arange(n) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    n_units, stop = units.max() + 1, np.zeros(n, dtype=bool)
    if ordered:
        stop = np.isin(units, units[np.argsort(train)[-max(1, round(fraction * n)) :]])
    elif groups is None:
        for label in range(classes.max() + 1):
            rows = rng.permutation(np.flatnonzero(classes == label))
            stop[rows[: max(1, round(fraction * len(rows)))]] = True
    elif n_units > 1:
        count = int(np.clip(round(1 / fraction), 2, min(n_units, np.bincount(classes).max())))
        splitter = StratifiedGroupKFold(max(count, 2), shuffle=True, random_state=seed)
        parts = (rows for _, rows in splitter.split(train, classes, units) if len(rows))
        stop[max(parts, key=lambda rows: len(np.unique(classes[rows])))] = True
    # The model must see every class, even if that leaves fewer rows to hold out.
    stop &= ~np.isin(units, units[~np.isin(classes, classes[~stop])])
    if not stop.any():
        raise ValueError(
            f"early_stopping_rounds finds no rows to hold out among a fold's {n} training rows "
            "without splitting a group or losing a class. Use fewer folds, or no early stopping."
        )
    return train[~stop], train[stop]
