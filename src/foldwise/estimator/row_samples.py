"""Nested samples of a fold's rows, which a candidate is screened on before it gets them all."""

import math
from typing import Any

import numpy as np
import pandas as pd

#: With fewer groups than this, a sample takes rows from each, since a few groups are not typical.
_LEAST_GROUPS = 40
_SHARES, _LEAST_ROWS = (1 / 64, 1 / 16, 1 / 4), 40_000


def shares_to_screen(n_training_rows: int) -> tuple[float, ...]:
    """`benchmarks/screening.py` shows what screening gives. Smaller samples gain nothing."""
    return tuple(share for share in _SHARES if share * n_training_rows >= _LEAST_ROWS)


def sample_rows(
    rows: np.ndarray, share: float, labels: Any, groups: Any, ordered: bool
) -> np.ndarray:
    """About a share of the rows, in their order. A larger share has all those of a smaller one.

    `labels` (None for regression) and `groups` are for those rows. In time order the latest rows
    are taken; otherwise whole groups, or a share of each class. Every class is in every sample.
    """
    rng, n = np.random.default_rng(0), len(rows)
    classes = np.zeros(n, int) if labels is None else pd.factorize(labels)[0]
    units = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    if ordered:
        turn = -rows.astype(float)
    elif units is not None and units.max() + 1 >= _LEAST_GROUPS:
        turn = rng.permutation(units.max() + 1)[units].astype(float)
    else:
        strata = [classes] if units is None else [classes, units]
        by_stratum = pd.Series(rng.random(n)).groupby(strata)
        turn = ((by_stratum.rank() - 0.5) / by_stratum.transform("size")).to_numpy()
    chosen = turn <= np.sort(turn)[math.ceil(share * n) - 1]
    first_of_class = pd.Series(turn).groupby(classes).min().to_numpy()
    return rows[chosen | np.isin(turn, first_of_class)]
