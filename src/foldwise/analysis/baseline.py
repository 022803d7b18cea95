"""Whether the winner beats the estimator as it was given.

`benchmarks/baseline.py` shows how often the verdict is right, on noise and on real tables.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import standard_error
from foldwise.analysis.ties import optimism

#: The level of each one-sided, paired t-test.
ALPHA = 0.1

Verdict = Literal["beats", "ties", "loses", "same", "unknown"]


@dataclass(frozen=True)
class Comparison:
    #: The baseline's mean, in the user's own sign.
    score: float
    verdict: Verdict


def compare(snapshot: Snapshot) -> Comparison | None:
    """None unless there is a winner, and the baseline has a score on every fold."""
    scores = snapshot.baseline
    if snapshot.winner is None or np.isnan(scores).any():
        return None
    return Comparison(snapshot.sign * float(scores.mean()), _verdict(snapshot, snapshot.winner))


def _verdict(snapshot: Snapshot, winner: int) -> Verdict:
    if snapshot.rows[winner].point == snapshot.baseline_point:
        return "same"
    if snapshot.n_folds == 1:
        return "unknown"
    gains = snapshot.scores[winner] - snapshot.baseline
    margin = special.stdtrit(len(gains) - 1, 1 - ALPHA) * standard_error(gains)
    if gains.mean() < -margin:
        return "loses"
    return "beats" if gains.mean() - optimism(snapshot, winner) > margin else "ties"
