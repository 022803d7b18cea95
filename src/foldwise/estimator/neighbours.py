"""Search for a fold's nearest neighbours once, for every `n_neighbors` and `weights`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from foldwise.estimator.cache import Cache, Key, Prepared, checksum
from foldwise.estimator.folds import n_rows, take
from foldwise.space import Space

#: The most validation rows times neighbours to keep for one fold, at 16 bytes each.
_MOST_PAIRS = 2_000_000


def most_neighbours(space: Space) -> int:
    """The largest `n_neighbors` that a space tries, or 0."""
    named = (d for d in space.dimensions if (d.name or "").rpartition("__")[2] == "n_neighbors")
    values = [d.parameter.value(code) for d in named for code in d.parameter.levels(2)]
    return max((value for value in values if type(value) is int), default=0)


@contextlib.contextmanager
def shared_neighbours(model: Any, X_fit: Any, X: Any, most: int, cache: Cache) -> Iterator[None]:
    """While this lasts, a fitted k-NN model finds the neighbours of `X` in the cache."""
    if type(model) not in (KNeighborsClassifier, KNeighborsRegressor) or not (
        X is not None
        and model.n_neighbors <= most
        # From half the rows on, scikit-learn searches in another way.
        and most + 1 < model.n_samples_fit_ // 2
        and most * (n_rows(X) or 0) <= min(_MOST_PAIRS, cache.limit // 16)
        and model.metric != "precomputed"
    ):
        yield
        return
    search, k = model.kneighbors, model.n_neighbors

    def kneighbors(rows: Any, return_distance: bool = True) -> Any:
        found = _nearest(model, search, X_fit, X, most, cache) if rows is X else None
        if found is None:
            return search(rows, return_distance=return_distance)
        distances, indices = (np.ascontiguousarray(part[:, :k]) for part in found)
        # Which of two equally near rows comes first depends on how many were asked for.
        tied = np.flatnonzero((np.diff(found[0][:, : k + 1]) == 0).any(axis=1))
        if len(tied) and not _searches_row_by_row(model, X_fit):
            return search(rows, return_distance=return_distance)
        if len(tied):
            distances[tied], indices[tied] = search(take(X, tied))
        return (distances, indices) if return_distance else indices

    model.kneighbors = kneighbors
    try:
        yield
    finally:
        del model.kneighbors


def _nearest(
    model: Any, search: Any, X_fit: Any, X: Any, most: int, cache: Cache
) -> tuple[np.ndarray, np.ndarray] | None:
    params = model.get_params() | {"n_neighbors": None, "weights": None}
    if (digest := checksum((params, X_fit, X))) is None:
        return None
    # The digest tells the folds apart. At this depth it never evicts any preprocessing.
    key = Key(rows=(0, 1), depth=10**6, setting=(digest.hex(),))
    if (entry := cache.get(key)) is None:
        entry = Prepared([], {"nearest": search(X, most + 1)})
        cache.put(key, entry)
    return entry.parts["nearest"]


def _searches_row_by_row(model: Any, X_fit: Any) -> bool:
    """Whether it surely uses a tree. Brute force may break a tie by the number of rows asked."""
    if sparse.issparse(X_fit) or model.metric_params:
        return False
    if model.algorithm == "auto":
        is_a_norm = model.effective_metric_ in ("euclidean", "manhattan", "chebyshev")
        return is_a_norm and model.n_features_in_ <= 15
    return model.algorithm != "brute"
