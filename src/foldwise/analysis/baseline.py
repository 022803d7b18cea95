"""Whether the winner beats the estimator as it was given.

`python -m benchmarks baseline` shows how often the verdict is right, on noise and on real tables.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import standard_error
from foldwise.analysis.ties import optimism

#: The level of each one-sided, paired t-test.
ALPHA = 0.05

Verdict = Literal["beats", "ties", "loses", "same", "unknown"]


@dataclass(frozen=True)
class Comparison:
    #: The baseline's mean, in the user's own sign.
    score: float
    verdict: Verdict


def compare(snapshot: Snapshot) -> Comparison | None:
    """None unless there is a winner, and the baseline has a score on every fold."""
    scores = snapshot.baseline_scores
    if snapshot.winner is None or np.isnan(scores).any():
        return None
    return Comparison(snapshot.sign * float(scores.mean()), _verdict(snapshot, snapshot.winner))


def _verdict(snapshot: Snapshot, winner: int) -> Verdict:
    assert snapshot.baseline is not None
    row = snapshot.rows[winner]
    if row.candidate.origin == "baseline" or row.point == snapshot.baseline.point:
        return "same"
    if (k := snapshot.n_folds) == 1:
        return "unknown"
    gains = snapshot.scores[winner] - snapshot.baseline_scores
    # Folds share their training rows, so their scores vary too little (Nadeau and Bengio 2003).
    error = standard_error(gains) * np.sqrt(1 + k * snapshot.baseline.setup.test_to_train)
    margin, gain = (
        special.stdtrit(k - 1, 1 - ALPHA) * error,
        gains.mean() - optimism(snapshot, winner),
    )
    if gain > margin:
        return "beats"
    return "loses" if gain < -margin and gains.mean() < 0 else "ties"
