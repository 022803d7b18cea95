"""Find the default space of an estimator, also inside a pipeline or wrapper, for given data."""

import functools
import inspect
import math
import warnings
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from foldwise.estimator.data.folds import indexed, n_rows, take
from foldwise.estimator.pipeline.cloning import clone
from foldwise.estimator.pipeline.steps import inner_param, last_step, models_within
from foldwise.models import adapter_for

_SAMPLED_ROWS = 1000


class Table:
    """The user's rows as an estimator's last step gets them. X is None if they are not given."""

    def __init__(self, estimator: Any, X: Any = None, y: Any = None, may_fit: bool = True) -> None:
        """Unless it `may_fit` the preprocessing, nothing is known of a pipeline's features."""
        pipelines = [part for part in models_within(estimator) if isinstance(part, Pipeline)]
        self._steps = [s for p in pipelines for _, s in p.steps[:-1] if hasattr(s, "transform")]
        self._X, self._y, self.n_rows = X, y, n_rows(X)
        self._is_known = bool(self.n_rows) and (may_fit or not self._steps)

    @functools.cached_property
    def _sample(self) -> Any:
        """Some of the rows after the preprocessing, or None."""
        if not (self._is_known and self.n_rows):
            return None
        rows = np.linspace(0, self.n_rows - 1, min(self.n_rows, _SAMPLED_ROWS)).astype(int)
        try:
            X, y = take(self._X, rows), take(self._y, rows)
            with warnings.catch_warnings(action="ignore"):
                for step in self._steps:
                    X = clone(step).fit(X, y).transform(X)
        except Exception:
            # If the data is invalid, the first fit raises a clearer error.
            return None
        return X

    def variance(self) -> float:
        """Return 1 if it is unknown. Rounding keeps the space the same for similar tables."""
        try:
            if sparse.issparse(X := self._sample):
                variance = float(X.multiply(X).mean() - X.mean() ** 2)
            else:
                variance = float(np.asarray(X, dtype=float).var())
        except (TypeError, ValueError):
            return 1.0
        return 10.0 ** round(math.log10(variance)) if 0 < variance < math.inf else 1.0

    def most_categories(self) -> int:
        has_text = isinstance(X := self._X, pd.DataFrame) and X.select_dtypes(exclude="number").size
        if not (has_text and isinstance(self._sample, pd.DataFrame)):
            return 0
        return max(self._sample.select_dtypes("category").nunique(), default=0)


@overload
def default_space(
    estimator: Any, models: None = None, *, X: Any = None, y: Any = None
) -> dict[str, Any]: ...
@overload
def default_space(
    estimator: Any, models: Sequence[Any], *, X: Any = None, y: Any = None
) -> list[dict[str, Any]]: ...
def default_space(
    estimator: Any, models: Sequence[Any] | None = None, *, X: Any = None, y: Any = None
) -> Any:
    """Return a space for an estimator, or for the one that ends a pipeline or is in a wrapper.

    With `models`, it is a list of dicts: a family for each model as the pipeline's last step. The
    dicts are new and plain, so edit them freely. The ranges include the model's own values.

    With `X`, the space suits the data: an SVM's `gamma` follows the scale of the features, and
    LightGBM gets `extra_trees` on a small table, and params for any categories. On a large table,
    boosters get more leaves and bins. The other ranges for SVMs, linear models, k-NN and MLPs
    assume standardised features.

    >>> from sklearn.svm import SVC
    >>> default_space(SVC())
    {'C': Real(0.01, 1000.0, log=True), 'gamma': Real(1e-05, 1, log=True)}
    """
    table = Table(estimator, indexed(X), y)
    if models is None:
        return default_ranges(estimator, table)
    return _families(estimator, models, table)


def default_ranges(estimator: Any, table: Table) -> dict[str, Any]:
    if (ranges := _ranges(estimator, table)) is not None:
        return ranges
    prefix, model = last_step(estimator)
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    example = prefix + next(iter(params), "alpha")
    raise ValueError(
        f"There is no default space for {type(model).__name__}. Pass space, a dict such as "
        f"{{{example!r}: fw.Real(0.001, 10, log=True)}}, with fw.Int(low, high) for whole numbers "
        f"and a list for choices. Its parameters are {[prefix + name for name in params]}."
    )


def _ranges(estimator: Any, table: Table) -> dict[str, Any] | None:
    prefix, model = last_step(estimator)
    if (ranges := adapter_for(model).default_space(model, table)) is None:
        inner = inner_param(model)
        ranges = _ranges(getattr(model, inner), table) if inner else None
        prefix += f"{inner}__"
    return None if ranges is None else {prefix + name: values for name, values in ranges.items()}


def occasional_params(estimator: Any) -> dict[str, Any]:
    """Return the model's values of the params that its default space has only in some cases."""
    prefix, model = last_step(estimator)
    adapter, values = adapter_for(model), {}
    for name, default in adapter.occasional_params.items():
        own = model.get_params(deep=False).get(name := adapter.name_in_force(model, name))
        values[prefix + name] = default if own is None else own
    if not values and (inner := inner_param(model)):
        within = occasional_params(getattr(model, inner))
        return {f"{prefix}{inner}__{name}": value for name, value in within.items()}
    return values


def _families(estimator: Any, models: Any, table: Table) -> list[dict[str, Any]]:
    prefix, last = last_step(estimator)
    if not prefix:
        raise ValueError(
            "With models, estimator must be a pipeline, whose last step each of them replaces. For "
            "a bare model, pass Pipeline([('model', model)])."
        )
    is_list = isinstance(models, list | tuple) and len(models) > 0
    if not is_list or not all(hasattr(m, "fit") and not isinstance(m, type) for m in models):
        raise ValueError(
            f"models must be a list of objects such as [SVC(), SGDClassifier()]; got {models!r}."
        )
    if not hasattr(last, "fit"):
        raise ValueError(
            f"The pipeline's last step is {last!r}. Put one of the models there: it tells classes "
            "from numbers, and is the baseline."
        )
    tagged = [model for model in (last, *models) if hasattr(model, "__sklearn_tags__")]
    if any(map(is_classifier, tagged)) and any(map(is_regressor, tagged)):
        raise ValueError("models and the pipeline's last step must all classify, or all regress.")
    # A model with no default space takes part as it is.
    return [
        {prefix.removesuffix("__"): [model]}
        | {prefix + name: values for name, values in (_ranges(model, table) or {}).items()}
        for model in models
    ]


def default_space_for_stopping(
    estimator: Any, table: Table | None = None, is_champion: bool = False
) -> dict[str, Any]:
    """Return the default space for early stopping, in which the size is a fixed maximum.

    The maximum is the model's own size. A library's default of 100 rounds is too few for a low
    learning rate, so a size that was left at its default is replaced by the top of the range. So
    is a champion's, which is where an earlier search stopped.
    """
    space = default_ranges(estimator, table or Table(estimator))
    prefix, model = last_step(estimator)
    adapter = adapter_for(model)
    if adapter.can_stop(model):
        name = adapter.size_name(model)
        size, declared = model.get_params().get(name), inspect.signature(type(model)).parameters
        untouched = size is None or (name in declared and size == declared[name].default)
        space[prefix + name] = [space[prefix + name].high if untouched or is_champion else size]
    return space
