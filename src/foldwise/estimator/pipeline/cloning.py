"""scikit-learn's `clone`, made to work for models that hold CatBoost.

`clone` checks that `get_params` returns the very objects that a model was made with, but CatBoost
returns deep copies. So a list such as `cat_features` fails, unless its deep copy is itself.
"""

import copy
import sys
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import sklearn
from sklearn.frozen import FrozenEstimator

from foldwise.models import adapter_for
from foldwise.space import Space
from foldwise.space.parameters import Listed

_LOGGING_PARAMS = ("verbose", "silent", "logging_level")
_FILE_PARAMS = ("allow_writing_files", "train_dir", "save_snapshot")


class _List(list):
    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        # A pickled model must open without foldwise.
        return list, (list(self),)


class _Dict(dict):
    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return dict, (dict(self),)


def clone(value: Any) -> Any:
    """Return a clone of an estimator, or of any value that may hold estimators."""
    return sklearn.clone(cloneable(value), safe=False)


def cloneable(value: Any) -> Any:
    """Return the value, or a copy whose CatBoost models can be cloned and write no output."""
    if "catboost" not in sys.modules:
        return value
    from catboost import CatBoost

    parts = list(_estimators(value))
    replacements = {id(p): _cloneable_catboost(p) for p in parts if isinstance(p, CatBoost)}
    if not replacements:
        return value
    frozen = {id(part): part for part in parts if isinstance(part, FrozenEstimator)}
    # `deepcopy` takes whatever its memo holds for an object as that object's copy.
    return copy.deepcopy(value, replacements | frozen)


def silenced(model: Any) -> Any:
    """Quieten each part of a new model that would print during a fit, though nobody asked it to."""
    for part in _estimators(model):
        if params := adapter_for(part).params_for_silence(part):
            part.set_params(**params)
    return model


def _estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, Space):
        value = value.families
    if isinstance(value, Listed):
        value = value.values
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _estimators(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        if not isinstance(value, FrozenEstimator):
            yield from _estimators(value.get_params(deep=False))


def _cloneable_catboost(model: Any) -> Any:
    params = {name: _as_never_copied(value) for name, value in model.get_params().items()}
    # Unless told otherwise, each fit prints a line for each tree and writes to `catboost_info`.
    if type(model).__module__.startswith("catboost."):
        if not params.keys() & _LOGGING_PARAMS:
            params["verbose"] = False
        if not params.keys() & _FILE_PARAMS:
            params["allow_writing_files"] = False
    return type(model)(**params)


def _as_never_copied(value: Any) -> Any:
    if isinstance(value, np.ndarray | pd.Index | pd.Series):
        value = value.tolist()
    if isinstance(value, dict):
        return _Dict(value)
    return _List(value) if isinstance(value, list) else value
