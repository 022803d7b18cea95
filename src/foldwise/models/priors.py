"""Read the priors in `models/prior_data`, which `benchmarks/priors` has learnt."""

import functools
import json
import math
from importlib import resources
from typing import Any, NamedTuple

import numpy as np


class Traits(NamedTuple):
    """What a prior knows of a table before any fit."""

    #: The number of training rows in a fold.
    n_rows: int
    n_columns: int
    has_classes: bool
    #: The standard deviation of a numeric target, and otherwise 1.
    spread: float = 1.0
    #: The variance of the features, for a model that depends on it.
    variance: float = 1.0

    def as_vector(self) -> np.ndarray:
        """Return the traits, centred on the tables behind the priors and clipped near them."""
        rows = math.log10(min(max(self.n_rows, 300), 100_000) / 3000)
        columns = math.log10(min(max(self.n_columns, 4), 100) / 15)
        return np.array([1.0, rows, columns, self.has_classes - 0.5])


@functools.cache
def learnt(name: str) -> dict[str, Any]:
    return json.loads((resources.files(__package__) / "prior_data" / f"{name}.json").read_bytes())


def position(axis: dict[str, Any], value: Any) -> np.ndarray:
    """Return the values' positions, from 0 to 1, in the range that a prior was learnt on."""
    low, high = axis["low"], axis["high"]
    value = np.clip(value, low, high)
    if axis["log"]:
        return np.log(value / low) / math.log(high / low)
    return (value - low) / (high - low)
