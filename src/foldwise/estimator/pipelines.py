"""Build a candidate's model, and look inside pipelines."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline


def build(estimator: Any, params: dict[str, Any]) -> Any:
    """A new, unfitted model. Choices that are estimators are cloned, so they stay as they were."""
    return clone(estimator).set_params(**clone(params, safe=False))


def essence(estimator: Any) -> Any:
    """A clone without the settings that change no score, to tell problems apart by."""
    quiet = ("n_jobs", "verbose", "verbosity")
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] in quiet]
    try:
        return build(estimator, dict.fromkeys(names))
    except Exception:
        # An estimator may check its values as they are set, and None need not be among them.
        return clone(estimator)


def last_step(model: Any) -> tuple[str, Any]:
    """The estimator that ends any kind of pipeline, and the prefix of its parameters."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def can_unroll(model: Any, fit_params: Container[str] = ()) -> bool:
    """Whether fitting a pipeline's steps one by one is the same as fitting the pipeline.

    A subclass may resample rows, and `transform_input` transforms fit parameters on the way.
    From scikit-learn 1.10 it names `X_val` by default, which matters only if that is passed.
    """
    return (
        type(model) is Pipeline
        and all(name == "X_val" and name not in fit_params for name in model.transform_input or ())
        and hasattr(model.steps[-1][1], "fit")
    )


@dataclass
class Step:
    """An estimator at its place in a model, with the prefix of its parameters."""

    prefix: str
    estimator: Any
    owner: Pipeline | None = None
    index: int = 0

    @property
    def skipped(self) -> bool:
        return self.estimator is None or isinstance(self.estimator, str)

    def owns(self, name: str) -> bool:
        return f"{name}__".startswith(self.prefix)

    def replace(self, fitted: Any) -> None:
        assert self.owner is not None
        self.owner.steps[self.index] = (self.owner.steps[self.index][0], fitted)
        self.estimator = fitted


def unroll(model: Any, fit_params: Container[str] = ()) -> list[Step]:
    """The steps that a model runs in turn. Anything but a plain pipeline is one step."""
    steps = [Step("", model)]
    while can_unroll(steps[-1].estimator, fit_params):
        outer = steps.pop()
        steps += [
            Step(f"{outer.prefix}{name}__", estimator, outer.estimator, index)
            for index, (name, estimator) in enumerate(outer.estimator.steps)
        ]
    return steps
