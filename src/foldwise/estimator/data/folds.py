"""Draw the splits once, and take a fold's rows from any container."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from foldwise.core.blobs import Split, Splits
from foldwise.fingerprint import fingerprint
from foldwise.search.options import MAX_FOLDS
from foldwise.space.values import label

_WRONG_COUNT = (
    f"cv must give from 1 to {MAX_FOLDS:,} splits. A generator gives none once it has been used, "
    "so pass a splitter or a list; for fewer splits, use KFold."
)


def n_rows(data: Any) -> int | None:
    """Return the number of rows, or None for anything that has no rows."""
    if hasattr(data, "shape") and not len(data.shape):
        return None
    if hasattr(data, "shape") and isinstance(data.shape[0], Integral):
        return int(data.shape[0])
    return len(data) if isinstance(data, Sized) and not isinstance(data, str | bytes) else None


def is_single_target(y: Any) -> bool:
    """Return whether each row's target is one value, and not several or a sequence."""
    try:
        values = np.asarray(y)
    except ValueError:
        # numpy refuses sequences of unequal lengths.
        return False
    if values.size != n_rows(y):
        return False
    return values.dtype != object or all(n_rows(value) is None for value in values.ravel())


def indexed(data: Any) -> Any:
    """Return the data in a form whose rows can be indexed. Some array-likes only convert."""
    if hasattr(data, "__array__") and not hasattr(data, "__getitem__"):
        return np.asarray(data)
    return data.tocsr() if sparse.issparse(data) else data


def take(data: Any, rows: np.ndarray, axis: int = 0) -> Any:
    """Return a copy of some rows. Despite its underscore, `_safe_indexing` is public API."""
    return None if data is None else _safe_indexing(data, rows, axis=axis)


def take_params(params: dict[str, Any], rows: np.ndarray, total: int | None) -> dict[str, Any]:
    """Return the params, with those that have a value for each row cut down to `rows`."""
    cut = dict(params)
    for name, value in params.items():
        value = indexed(value)
        if n_rows(value) == total and not isinstance(value, Mapping | Set):
            cut[name] = take(value, rows)
    return cut


def draw(
    cv: Any, estimator: Any, X: Any, y: Any, params: dict[str, Any], seed: int
) -> tuple[str, str, Splits]:
    """Return the splitter's description, fingerprint and splits. `seed` seeds an unseeded one."""
    index = np.arange(n_rows(X) or 0)
    if isinstance(cv, Iterable) and not hasattr(cv, "split"):
        # scikit-learn would first put every split in a list, however many there are.
        splits = Splits.of(_checked(cv, index))
        return f"{len(splits)} given splits", splits.digest, splits
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    identity = fingerprint(splitter, params)
    is_sklearns = type(splitter).__module__.startswith("sklearn.")
    description = label(splitter) if is_sklearns else type(splitter).__name__
    if _lacks_seed(splitter):
        splitter = copy.copy(splitter)
        splitter.random_state = seed % 2**32
    announced = 0
    with contextlib.suppress(Exception):
        announced = int(splitter.get_n_splits(X, y, **params))
    if announced > MAX_FOLDS:
        raise ValueError(_WRONG_COUNT)
    splits = Splits.of(_checked(splitter.split(X, y, **params), index))
    _check_groups(splitter, splits, params.get("groups"))
    return description, identity, splits


def _checked(drawn: Iterable[Any], index: np.ndarray) -> Iterator[Split]:
    if isinstance(drawn, Sized) and len(drawn) > MAX_FOLDS:
        raise ValueError(_WRONG_COUNT)
    count = 0
    for count, (train, test) in enumerate(drawn, start=1):
        if count > MAX_FOLDS:
            break
        try:
            yield _rows(index, train), _rows(index, test)
        except IndexError as error:
            message = f"cv has rows that X, with {len(index)} rows, lacks ({error})."
            raise ValueError(message) from None
    if not 0 < count <= MAX_FOLDS:
        raise ValueError(_WRONG_COUNT)


def _rows(index: np.ndarray, given: Any) -> np.ndarray:
    return index[np.asarray(given)] if len(given) else index[:0]


_IGNORING_GROUPS = (
    model_selection.KFold,
    model_selection.StratifiedKFold,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.ShuffleSplit,
    model_selection.StratifiedShuffleSplit,
    model_selection.LeaveOneOut,
    model_selection.LeavePOut,
)


def _check_groups(splitter: Any, splits: Splits, groups: Any) -> None:
    """Raise if `groups` were given, but the splitter ignores them and splits a group.

    Splits by time, and splits that the user lists, may share a group on purpose.
    """
    if groups is None or type(splitter) not in _IGNORING_GROUPS:
        return
    groups = np.asarray(groups).ravel()
    if any(not set(groups[train]).isdisjoint(groups[test]) for train, test in splits):
        raise ValueError(
            "groups were given, but cv ignores them and puts a group on both sides of a split. "
            "Use a splitter such as cv=GroupKFold(5), or leave groups out."
        )


def is_random(cv: Any, X: Any, y: Any, params: dict[str, Any], splits: Splits) -> bool:
    """Return whether a splitter is unseeded, or gives other splits when it is called again."""
    if not hasattr(cv, "split"):
        return False
    if _lacks_seed(cv):
        return True
    again = copy.deepcopy(cv).split(X, y, **params)
    return Splits.of(_checked(again, np.arange(n_rows(X) or 0))) != splits


def _lacks_seed(splitter: Any) -> bool:
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)
