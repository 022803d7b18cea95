"""What the scores of a search are scores of."""

from dataclasses import dataclass

from foldwise.core.blobs import Blob
from foldwise.core.goal import Goal
from foldwise.core.splits import Splits


@dataclass(frozen=True)
class Problem:
    #: Of the code, data and metric. An objective that changes its own variables has one
    #: fingerprint before a run and another after it, and either identifies it.
    fingerprints: tuple[str, ...]
    goal: Goal
    n_folds: int
    #: A fingerprint of the splitter, and the splits that it gave.
    splitter: str = ""
    splits: Splits | None = None
    #: The labels, groups and weights, if predictions are saved.
    truth: Blob | None = None

    def same_as(self, other: "Problem") -> bool:
        """Whether the other's scores count here, once its splits are adopted."""
        return (
            not set(self.fingerprints).isdisjoint(other.fingerprints)
            and (self.goal, self.n_folds) == (other.goal, other.n_folds)
            and (self.splitter == other.splitter or self.splits == other.splits)
        )
