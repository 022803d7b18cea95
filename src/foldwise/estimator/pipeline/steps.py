"""Build a candidate's model, and look inside pipelines and wrappers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from foldwise.estimator.pipeline import wrappers
from foldwise.estimator.pipeline.cloning import clone
from foldwise.space.parameters import is_number


def build(estimator: Any, params: dict[str, Any]) -> Any:
    """Return a new, unfitted model. Estimators in `params` are cloned, so they stay unchanged."""
    return clone(estimator).set_params(**clone(params))


def clone_for_fingerprint(estimator: Any) -> Any:
    """Return a clone without the thread and logging settings, which change no score."""
    quiet = ("n_jobs", "verbose", "verbosity", "thread_count")
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] in quiet]
    try:
        return build(estimator, dict.fromkeys(names))
    except Exception:
        # An estimator may validate its params in `set_params`, and reject None.
        return clone(estimator)


def _nested(model: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield (params prefix, fit prefix, model) for a model and each last step or wrapped model."""
    prefix = fit_prefix = ""
    while True:
        yield prefix, fit_prefix, model
        if isinstance(model, Pipeline):
            name, model = model.steps[-1]
            fit_prefix += f"{name}__"
        elif name := wrappers.inner_name(model):
            model = getattr(model, name)
        else:
            return
        prefix += f"{name}__"


def last_step(model: Any) -> tuple[str, Any]:
    """Return the prefix and the estimator that ends any kind of pipeline or wrapper."""
    *_, (prefix, _, last) = _nested(model)
    return prefix, last


def models_within(model: Any) -> list[Any]:
    """Return a model and its nested last steps and inner models, for any kind of wrapper."""
    models = [part for *_, part in _nested(model)]
    inner = inner_param(models[-1])
    return models + models_within(getattr(models[-1], inner)) if inner else models


def inner_param(model: Any) -> str | None:
    """Return the param in which any wrapper, such as a calibrator, holds its model."""
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    return next((n for n in ("estimator", "regressor") if hasattr(params.get(n), "fit")), None)


def fit_prefix(model: Any) -> str:
    """Return the prefix that sends a keyword of `fit` to the last step, without routing."""
    *_, (_, prefix, _) = _nested(model)
    return prefix


def transforms_target(model: Any) -> bool:
    return any(isinstance(part, TransformedTargetRegressor) for *_, part in _nested(model))


def threshold_wrapper(model: Any) -> Any:
    """Return the outermost `FixedThresholdClassifier`, or None."""
    return next((part for *_, part in _nested(model) if wrappers.has_threshold(part)), None)


def _is_imbalanced_learns(model: Any) -> bool:
    return (type(model).__module__, type(model).__name__) == ("imblearn.pipeline", "Pipeline")


def _can_unroll(model: Any, fit_params: Collection[str]) -> bool:
    """Return whether fitting a pipeline's steps one by one is the same as fitting the pipeline.

    A subclass may fit in any way, and `transform_input` transforms fit parameters on the way.
    From scikit-learn 1.10 it names `X_val` by default, which matters only if that is passed.
    """
    if _is_imbalanced_learns(model):
        *leading, last = (step for _, step in model.steps)
        # imbalanced-learn rejects these steps, so its own `fit` is left to raise the error.
        is_both = (hasattr(s, "transform") and hasattr(s, "fit_resample") for s in leading)
        is_nested = (isinstance(s, Pipeline) for s in leading)
        if any(is_both) or any(is_nested) or hasattr(last, "fit_resample"):
            return False
    elif type(model) is not Pipeline:
        return False
    transformed = getattr(model, "transform_input", None) or ()
    is_plain = all(name == "X_val" and name not in fit_params for name in transformed)
    return is_plain and hasattr(model.steps[-1][1], "fit")


@dataclass
class Step:
    """An estimator at its place in a model, with the prefixes of its params and its keywords."""

    prefix: str
    fit_prefix: str
    estimator: Any
    owner: Pipeline | None = None
    index: int = 0
    #: For a wrapper of the steps after it, the name of the param that holds them.
    inner_name: str | None = None

    @property
    def skipped(self) -> bool:
        return self.estimator is None or isinstance(self.estimator, str)

    @property
    def resamples(self) -> bool:
        return _is_imbalanced_learns(self.owner) and hasattr(self.estimator, "fit_resample")

    @property
    def has_threshold(self) -> bool:
        return bool(self.inner_name) and wrappers.has_threshold(self.estimator)

    def owns(self, name: str) -> bool:
        is_inside = f"{name}__".startswith(f"{self.prefix}{self.inner_name}__")
        return f"{name}__".startswith(self.prefix) and not (self.inner_name and is_inside)

    def put_in_place(self, fitted: Any) -> None:
        if self.owner is not None:
            self.owner.steps[self.index] = (self.owner.steps[self.index][0], fitted)


def unroll(model: Any, fit_params: Collection[str] = ()) -> list[Step]:
    """Return a model's steps in order. Anything but a plain pipeline or wrapper is one step."""
    steps = [Step("", "", model)]
    while True:
        outer = steps[-1]
        if _can_unroll(outer.estimator, fit_params):
            pipeline = outer.estimator
            steps[-1:] = [
                Step(f"{outer.prefix}{name}__", f"{outer.fit_prefix}{name}__", step, pipeline, i)
                for i, (name, step) in enumerate(pipeline.steps)
            ]
        elif wrappers.can_unroll(outer.estimator, fit_params):
            name = outer.inner_name = str(wrappers.inner_name(outer.estimator))
            inner = getattr(outer.estimator, name)
            steps.append(Step(f"{outer.prefix}{name}__", outer.fit_prefix, inner))
        else:
            return steps


def threshold_name(steps: list[Step]) -> str | None:
    """Return the name of the decision threshold's param, if the model has exactly one."""
    names = [f"{step.prefix}threshold" for step in steps if step.has_threshold]
    return names[0] if len(names) == 1 else None


def tuned_threshold(steps: list[Step], params: dict[str, Any]) -> str | None:
    """Return the name of the decision threshold's param, if `params` sets it to a number."""
    name = threshold_name(steps)
    return name if is_number(params.get(name or "")) else None
