"""Pareto dominance among rows of objectives, where higher is better."""

import numpy as np


def dominates(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether the first is at least as good in every objective, and better in one."""
    return np.logical_and((first >= second).all(axis=-1), (first > second).any(axis=-1))


def front_of(values: np.ndarray) -> np.ndarray:
    """The places of the rows that no other dominates, the best in the first objective first.

    Of equal rows it has only the earliest.
    """
    left, front = np.lexsort(-values.T[::-1]), []
    if values.shape[1] == 2:
        second = values[left, 1]
        return left[np.append(True, second[1:] > np.maximum.accumulate(second)[:-1])[: len(left)]]
    while len(left):
        front.append(left[0])
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return np.array(front, dtype=int)
