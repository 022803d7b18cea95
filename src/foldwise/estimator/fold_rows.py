"""Which of a fold's training rows a task fits, and which it stops on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.core.splits import Split, Splits, pack, unpack
from foldwise.estimator.stopping_rows import hold_out


@dataclass
class FoldRows:
    """Draws each set of stopping rows once."""

    splits: Splits
    #: Of all rows. There are no labels for regression.
    labels: Any
    groups: Any
    stopping_fraction: float
    _stopping: dict[int, bytes] = field(default_factory=dict)

    def stopping_split(self, fold: int) -> Split:
        """The training rows, parted into those to fit and those to stop on."""
        if fold not in self._stopping:
            train, ordered = self.splits[fold][0], self.splits.in_time_order
            labels, groups = (
                None if column is None else np.asarray(column).ravel()[train]
                for column in (self.labels, self.groups)
            )
            split = hold_out(train, self.stopping_fraction, labels, groups, ordered, seed=fold)
            self._stopping[fold] = pack(split)
        return unpack(self._stopping[fold])
