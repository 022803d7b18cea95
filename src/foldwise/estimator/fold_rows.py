"""Which rows a task fits, stops on and scores."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.core.splits import Split, Splits, pack, unpack
from foldwise.estimator.row_samples import sample_rows
from foldwise.estimator.stopping_rows import hold_out


@dataclass
class FoldRows:
    """Draws each sample and each set of stopping rows once."""

    splits: Splits
    #: Of all rows. There are no labels for regression.
    labels: Any
    groups: Any
    stopping_fraction: float
    _samples: dict[tuple[int, float], bytes] = field(default_factory=dict)
    _stopping: dict[tuple[int, float], bytes] = field(default_factory=dict)

    def split(self, fold: int, share: float) -> Split:
        """A fold's rows, or a share of its training rows with at most as many to validate on."""
        if share == 1:
            return self.splits[fold]
        if (fold, share) not in self._samples:
            train, test = self.splits[fold]
            train = sample_rows(train, share, *self._kinds(train), self.splits.in_time_order)
            if len(test) > len(train):
                test = sample_rows(test, len(train) / len(test), *self._kinds(test), ordered=False)
            self._samples[fold, share] = pack((train, test))
        return unpack(self._samples[fold, share])

    def stopping_split(self, fold: int, share: float = 1.0) -> Split:
        """The training rows, parted into those to fit and those to stop on."""
        if (fold, share) not in self._stopping:
            train, ordered = self.split(fold, share)[0], self.splits.in_time_order
            split = hold_out(train, self.stopping_fraction, *self._kinds(train), ordered, seed=fold)
            self._stopping[fold, share] = pack(split)
        return unpack(self._stopping[fold, share])

    def _kinds(self, rows: np.ndarray) -> tuple[Any, Any]:
        """The labels and the groups of some rows."""
        labels, groups = (
            None if column is None else np.asarray(column).ravel()[rows]
            for column in (self.labels, self.groups)
        )
        return labels, groups
