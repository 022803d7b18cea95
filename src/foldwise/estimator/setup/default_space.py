"""Find the default space of an estimator, also inside a pipeline or wrapper, for given data."""

import functools
import inspect
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from foldwise.estimator.data.folds import indexed, n_rows, take
from foldwise.estimator.pipeline.cloning import clone
from foldwise.estimator.pipeline.steps import inner_param, last_step, models_within
from foldwise.models import adapter_for

_SAMPLED_ROWS = 1000


class Table:
    """The user's rows. X is None where a default space is asked for without them."""

    def __init__(self, X: Any = None, y: Any = None) -> None:
        self._X, self._y, self._variance = X, y, math.nan

    def variance_for(self, estimator: Any, may_fit: bool = True) -> float:
        """Return the variance of the features that the model gets, as the nearest power of ten.

        Rounding keeps the space the same for similar tables. The result is 1 if the variance is
        unknown, or if it needs a fit of the preprocessing and `may_fit` is False.
        """
        if math.isnan(self._variance):
            pipelines = [part for part in models_within(estimator) if isinstance(part, Pipeline)]
            steps = [s for p in pipelines for _, s in p.steps[:-1] if hasattr(s, "transform")]
            variance = self._variance_after(steps) if may_fit or not steps else 1.0
            self._variance = 10.0 ** round(math.log10(variance)) if 0 < variance < math.inf else 1.0
        return self._variance

    def _variance_after(self, steps: list[Any]) -> float:
        if not (total := n_rows(self._X)):
            return 1.0
        rows = np.linspace(0, total - 1, min(total, _SAMPLED_ROWS)).astype(int)
        try:
            X, y = take(self._X, rows), take(self._y, rows)
            with warnings.catch_warnings(action="ignore"):
                for step in steps:
                    X = clone(step).fit(X, y).transform(X)
            if sparse.issparse(X):
                return float(X.multiply(X).mean() - X.mean() ** 2)
            return float(np.asarray(X, dtype=float).var())
        except Exception:
            # If the data is invalid, the first fit raises a clearer error.
            return 1.0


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

    With `X`, an SVM's `gamma` follows the scale of the features, as its default does. Otherwise
    the ranges for SVMs, linear models, k-NN and MLPs assume standardised features.

    >>> from sklearn.svm import SVC
    >>> default_space(SVC())
    {'C': Real(0.01, 1000.0, log=True), 'gamma': Real(1e-05, 1, log=True)}
    """
    table = Table(indexed(X), y)
    if models is None:
        return default_ranges(estimator, table)
    return _families(estimator, models, table)


def default_ranges(estimator: Any, table: Table) -> dict[str, Any]:
    if (ranges := _ranges(estimator, lambda: table.variance_for(estimator))) is not None:
        return ranges
    prefix, model = last_step(estimator)
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    example = prefix + next(iter(params), "alpha")
    raise ValueError(
        f"There is no default space for {type(model).__name__}. Pass space, a dict such as "
        f"{{{example!r}: fw.Real(0.001, 10, log=True)}}, with fw.Int(low, high) for whole numbers "
        f"and a list for choices. Its parameters are {[prefix + name for name in params]}."
    )


def _ranges(estimator: Any, variance: Callable[[], float]) -> dict[str, Any] | None:
    prefix, model = last_step(estimator)
    if (ranges := adapter_for(model).default_space(model, variance)) is None:
        inner = inner_param(model)
        ranges = _ranges(getattr(model, inner), variance) if inner else None
        prefix += f"{inner}__"
    return None if ranges is None else {prefix + name: values for name, values in ranges.items()}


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
    variance = functools.partial(table.variance_for, estimator)
    # A model with no default space takes part as it is.
    return [
        {prefix.removesuffix("__"): [model]}
        | {prefix + name: values for name, values in (_ranges(model, variance) or {}).items()}
        for model in models
    ]


def default_space_for_stopping(estimator: Any, table: Table | None = None) -> dict[str, Any]:
    """Return the default space for early stopping, in which the size is a fixed maximum.

    The maximum is the model's own size. A library's default of 100 rounds is too few for a low
    learning rate, so a size that was left at its default is replaced by the top of the range.
    """
    space = default_ranges(estimator, table or Table())
    prefix, model = last_step(estimator)
    adapter = adapter_for(model)
    if adapter.can_stop(model):
        name = adapter.size_name(model)
        size, declared = model.get_params().get(name), inspect.signature(type(model)).parameters
        untouched = size is None or (name in declared and size == declared[name].default)
        space[prefix + name] = [space[prefix + name].high if untouched else size]
    return space
