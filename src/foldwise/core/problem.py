"""What the scores of a search are scores of."""

from dataclasses import dataclass, field
from typing import Any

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
    #: A fingerprint for each named piece of the problem. None in a store of format 1 or 2.
    parts: dict[str, str] | None = field(default_factory=dict)
    #: Facts for a reader: the model or function, the table's size, the splitter and the versions.
    provenance: dict[str, Any] = field(default_factory=dict)
    #: The hashes of some rows, which tell whether a later table still has them.
    row_sample: tuple[int, ...] = ()

    def has_fingerprint_of(self, other: "Problem") -> bool:
        return not set(self.fingerprints).isdisjoint(other.fingerprints)

    def is_comparable(self, other: "Problem") -> bool:
        """Whether the other's scores could stand for this one's, once its splits are adopted."""
        return (
            self.goal.shares_scores_with(other.goal)
            and self.n_folds == other.n_folds
            and (self.truth is None) == (other.truth is None)
            and (self.splits == other.splits or self._could_have_drawn(other))
        )

    def _could_have_drawn(self, other: "Problem") -> bool:
        """Whether this splitter could give the other's splits on these rows, with another seed."""
        if self.splitter != other.splitter or not (self.splits and other.splits):
            return False
        if "n_rows" in other.provenance:
            return bool(other.provenance["n_rows"] == self.provenance.get("n_rows"))
        # A store of format 1 or 2 did not record the number of rows.
        sizes = [sum(map(len, splits[0])) for splits in (self.splits, other.splits)]
        return sizes[0] == sizes[1] or self.has_fingerprint_of(other)
