"""Draw the splits once, and take a fold's rows from any container."""

import copy
import itertools
from collections.abc import Mapping, Set, Sized
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from foldwise.fingerprint import fingerprint
from foldwise.splits import Split
from foldwise.tuner.options import MAX_FOLDS

_SCATTERING = (
    model_selection.KFold,
    model_selection.StratifiedKFold,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.ShuffleSplit,
    model_selection.StratifiedShuffleSplit,
    model_selection.LeaveOneOut,
    model_selection.LeavePOut,
)


def n_rows(data: Any) -> int | None:
    """The length of anything that has rows; None for anything else."""
    if hasattr(data, "shape") and not len(data.shape):
        return None
    if hasattr(data, "shape") and isinstance(data.shape[0], Integral):
        return int(data.shape[0])
    return len(data) if isinstance(data, Sized) and not isinstance(data, str | bytes) else None


def indexed(data: Any) -> Any:
    """Data whose rows can be taken. Some array-likes offer nothing but conversion."""
    if hasattr(data, "__array__") and not hasattr(data, "__getitem__"):
        return np.asarray(data)
    return data.tocsr() if sparse.issparse(data) else data


def take(data: Any, rows: np.ndarray, axis: int = 0) -> Any:
    """A copy of some rows. Despite its underscore, `_safe_indexing` is in scikit-learn's API."""
    return None if data is None else _safe_indexing(data, rows, axis=axis)


def take_params(params: dict[str, Any], rows: np.ndarray, total: int | None) -> dict[str, Any]:
    """Parameters with a value per row are cut to the rows; the others pass as they are."""
    cut = dict(params)
    for name, value in params.items():
        value = indexed(value)
        if n_rows(value) == total and not isinstance(value, Mapping | Set):
            cut[name] = take(value, rows)
    return cut


def draw(
    cv: Any, estimator: Any, X: Any, y: Any, params: dict[str, Any], seed: int
) -> tuple[str, list[Split]]:
    """A fingerprint of the splitter, and its splits. `seed` serves a splitter that has none."""
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    identity = fingerprint(splitter, params)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = seed % 2**32
    index = np.arange(n_rows(X) or 0)
    drawn = itertools.islice(splitter.split(X, y, **params), MAX_FOLDS + 1)
    try:
        splits = [(_rows(index, train), _rows(index, test)) for train, test in drawn]
    except IndexError as error:
        raise ValueError(f"cv has rows that X, with {len(index)} rows, lacks ({error}).") from None
    if not 0 < len(splits) <= MAX_FOLDS:
        raise ValueError(
            f"cv must give from 1 to {MAX_FOLDS:,} splits. A generator gives none once it has "
            "been used, so pass a splitter or a list; for fewer splits, use KFold."
        )
    _check_groups(splitter, splits, params.get("groups"))
    return identity, splits


def _rows(index: np.ndarray, given: Any) -> np.ndarray:
    return index[np.asarray(given)] if len(given) else index[:0]


def _check_groups(splitter: Any, splits: list[Split], groups: Any) -> None:
    """Refuse a splitter that scatters rows with no regard to the groups that were given.

    Splits by time, and splits that the user lists, may share a group on purpose.
    """
    if groups is None or type(splitter) not in _SCATTERING:
        return
    groups = np.asarray(groups).ravel()
    if any(not set(groups[train]).isdisjoint(groups[test]) for train, test in splits):
        raise ValueError(
            "groups were given, but cv ignores them and puts a group on both sides of a split. "
            "Use a splitter such as cv=GroupKFold(5), or leave groups out."
        )
