"""Keep the model that is in use, the champion, unless a candidate beats it beyond noise."""

from dataclasses import dataclass

from foldwise.analysis.gains import gain_over_baseline
from foldwise.analysis.selection import RefitRule
from foldwise.analysis.snapshot import Snapshot
from foldwise.space import Space


@dataclass(frozen=True)
class KeepUnlessBeaten(RefitRule):
    def check(self, space: Space, n_folds: int) -> None:
        if n_folds < 2:
            raise ValueError(
                "refit=keep_unless_beaten() cannot tell a gain from noise on one fold. Give cv "
                "more folds, such as 5."
            )

    def apply(self, snapshot: Snapshot) -> tuple[int, list[int]]:
        assert snapshot.best is not None
        rows = (int(row) for row in snapshot.can_win.nonzero()[0])
        champion = next(filter(snapshot.is_baseline, rows), None)
        gain = gain_over_baseline(snapshot, snapshot.best)
        # A champion that has failed, or misses a limit, cannot win.
        if champion is None or gain is None or gain.interval[0] > 0:
            return snapshot.best, []
        return champion, []

    def __repr__(self) -> str:
        return "keep_unless_beaten()"


def keep_unless_beaten() -> RefitRule:
    """Return a `refit=` rule: the estimator as it was given, unless it is beaten beyond noise.

    The best candidate replaces it only if the 95% interval of their paired difference lies above 0.
    The estimator is scored first, whatever the strategy and the budget. If it is kept, it is
    refitted on all the rows, with its own params.
    """
    return KeepUnlessBeaten()
