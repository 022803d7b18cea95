"""Find the default space of an estimator, inside whatever holds it."""

import inspect
from typing import Any

from foldwise.estimator.pipelines import last_step
from foldwise.models import adapter_for


def default_space(estimator: Any) -> dict[str, Any]:
    """A space for an estimator, or for the one that ends a pipeline or sits in a wrapper.

    It is a new plain dict, so edit it freely. Ranges for SVMs, linear models, k-NN and MLPs
    assume standardised features.

    >>> from sklearn.svm import SVC
    >>> default_space(SVC())
    {'C': Real(0.01, 1000.0, log=True), 'gamma': Real(1e-05, 1, log=True)}
    """
    prefix, model = last_step(estimator)
    if (ranges := adapter_for(model).default_space(model)) is not None:
        return {prefix + name: values for name, values in ranges.items()}
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    for inner in ("estimator", "regressor"):
        if hasattr(params.get(inner), "fit"):
            return {f"{prefix}{inner}__{n}": v for n, v in default_space(params[inner]).items()}
    example = prefix + next(iter(params), "alpha")
    raise ValueError(
        f"There is no default space for {type(model).__name__}. Pass space, a dict such as "
        f"{{{example!r}: fw.Real(0.001, 10, log=True)}}, with fw.Int(low, high) for whole numbers "
        f"and a list for choices. Its parameters are {[prefix + name for name in params]}."
    )


def default_space_for_stopping(estimator: Any) -> dict[str, Any]:
    """The default space where early stopping chooses the size, which is then only a ceiling.

    The ceiling is the model's own size. A library's default of 100 rounds is too few for a low
    learning rate, so a size that was left at its default gives way to the top of the range.
    """
    space = default_space(estimator)
    prefix, model = last_step(estimator)
    adapter = adapter_for(model)
    if adapter.can_stop(model):
        name = adapter.size_name(model)
        size, declared = model.get_params().get(name), inspect.signature(type(model)).parameters
        untouched = size is None or (name in declared and size == declared[name].default)
        space[prefix + name] = [space[prefix + name].high if untouched else size]
    return space
