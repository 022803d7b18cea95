"""A row's paired gain over another model that was scored on the same folds.

`python -m benchmarks baseline` shows how often its interval is right, on noise and on real data.
"""

import math

import numpy as np
from scipy import special

from foldwise.analysis.estimate import Estimate
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import standard_error
from foldwise.analysis.ties import optimism


def gain_over(
    snapshot: Snapshot, row: int, other_scores: np.ndarray, level: float = 0.95
) -> Estimate:
    """Return how much better a complete row is. With one fold, the interval is NaN."""
    gains, k = snapshot.scores[row] - other_scores, snapshot.n_folds
    gain = float(gains.mean())
    if k == 1:
        return Estimate(gain, (math.nan, math.nan))
    # Folds share their training rows, so their scores vary too little (Nadeau and Bengio 2003).
    error = standard_error(gains) * math.sqrt(1 + k * snapshot.test_to_train)
    margin = float(special.stdtrit(k - 1, (1 + level) / 2)) * error
    # The row was chosen on these folds, so the interval lies lower than the gain that they show.
    centre = gain - optimism(snapshot, row)
    return Estimate(gain, (centre - margin, max(centre + margin, gain)))


def gain_over_baseline(snapshot: Snapshot, row: int | None) -> Estimate | None:
    """Return a row's gain over the baseline, or None unless both have every fold."""
    if row is None or snapshot.baseline_outcomes is None:
        return None
    if snapshot.is_baseline(row):
        return Estimate(0.0, (0.0, 0.0))
    return gain_over(snapshot, row, snapshot.baseline_scores)


def loses_to_baseline(snapshot: Snapshot, row: int) -> bool:
    """Return whether a row is clearly worse. A needless warning costs little, so 90% is enough."""
    if snapshot.baseline_outcomes is None or snapshot.is_baseline(row):
        return False
    return gain_over(snapshot, row, snapshot.baseline_scores, level=0.9).interval[1] < 0


def challenger(snapshot: Snapshot) -> int | None:
    """Return the winner, or if that is the baseline, the best of the other complete rows."""
    if snapshot.winner is None or not snapshot.is_baseline(snapshot.winner):
        return snapshot.winner
    return next((row for row in snapshot.leaders(3) if not snapshot.is_baseline(row)), None)
