"""Find a fold on which a metric is undefined, whatever the model predicts.

Only scikit-learn's named metrics are examined. They score made-up predictions, so no model is
fitted and none of the user's code runs.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target

from foldwise.core.blobs import Splits
from foldwise.estimator.pipeline.samples import SampleModels, estimators_in
from foldwise.estimator.pipeline.steps import last_step
from foldwise.estimator.scoring.stand_ins import stand_in
from foldwise.models import adapter_for


def mixins_metric(model: Any) -> str | None:
    """Return what a model's `score` computes, if that is the method of scikit-learn's mixins."""
    owner = next((kind for kind in type(model).__mro__ if "score" in vars(kind)), Pipeline)
    if isinstance(model, Pipeline) and not owner.__module__.startswith(("sklearn.", "imblearn.")):
        return None
    method = getattr(type(last_step(model)[1]), "score", None)
    return {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}.get(method)


def default_metric(samples: SampleModels) -> str | None:
    """Return the metric that every model's own `score` computes, or None if that is unsure."""
    names = set(map(mixins_metric, samples.models))
    return names.pop() if len(names) == 1 and samples.surely_all(mixins_metric) else None


def undefined_fold(
    metric: str, samples: SampleModels, y: Any, weights: Any, splits: Splits
) -> str | None:
    """Return a message about the first fold on which a named metric is undefined, or None."""
    try:
        labels = np.asarray(y)
        # Whole numbers as a regressor's target get a warning that is meant for classifiers.
        with warnings.catch_warnings(action="ignore"):
            target = type_of_target(labels)
    except (TypeError, ValueError):
        return None
    by_class = samples.surely_all(is_classifier) and target in ("binary", "multiclass")
    if labels.ndim != 1 or not (by_class or labels.dtype.kind in "iuf"):
        return None
    weights = np.asarray(weights) if np.ndim(weights) == 1 else None
    n_classes = len(np.unique(labels)) if by_class else 0
    keeps_classes = samples.surely_all(_keeps_classes)

    for fold, (train, test) in enumerate(splits):
        present = np.unique(labels[test]) if by_class else labels[:0]
        remedy = "Use fewer folds, a stratified cv, or another scoring."
        if not len(test):
            return f"The metric {metric!r} needs validation rows, and fold {fold} has none."
        if weights is not None and not weights[test].any():
            fault = "all have a sample_weight of 0"
            remedy = "Remove such rows, or shuffle them over the folds with cv."
        elif len(present) < n_classes:
            fault = f"hold {len(present)} of the {n_classes} classes"
        elif len(test) == 1:
            fault = "hold one row"
        else:
            continue
        class_sets = None
        if by_class:
            # A model may leave out a training label, as a semi-supervised one does with -1.
            class_sets = [np.unique(labels[train])]
            if not keeps_classes:
                class_sets.append(present)
        fold_weights = None if weights is None else weights[test]
        if not _has_value(metric, class_sets, labels[test], fold_weights):
            everywhere = [np.unique(labels)] if by_class else None
            # A metric that is also undefined on all the rows fails for another reason.
            if not _has_value(metric, everywhere, labels, weights):
                return None
            where = f"on fold {fold}, whose validation rows {fault}"
            return f"The metric {metric!r} is undefined {where}. {remedy}"
    return None


def _keeps_classes(model: Any) -> bool:
    """Return whether a model's classes are sure to be the labels of its training rows."""
    for part in estimators_in(model).values():
        module = type(part).__module__
        known = module.startswith("sklearn.") or adapter_for(part).is_own(part)
        if not known or module.startswith("sklearn.semi_supervised"):
            return False
    return True


def _has_value(
    metric: str, class_sets: list[np.ndarray] | None, y: np.ndarray, weights: np.ndarray | None
) -> bool:
    keywords = {} if weights is None else {"sample_weight": weights}
    scorer = get_scorer(metric)
    with warnings.catch_warnings(action="ignore"), config_context(enable_metadata_routing=False):
        for model, predictions in _made_up_predictions(class_sets, y):
            try:
                if math.isfinite(scorer(model, predictions, y, **keywords)):
                    return True
            except Exception:
                continue
    return False


def _made_up_predictions(
    class_sets: list[np.ndarray] | None, y: np.ndarray
) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield right and wrong predictions, since some metrics are undefined for only one kind."""
    if class_sets is None:
        regressor = stand_in(DummyRegressor(), lambda method, X: X)
        yield from ((regressor, y + error) for error in (0.0, 1.0))
    for classes in filter(len, class_sets or []):
        right = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        for indices in (right, right + 1, np.zeros_like(right), np.ones_like(right)):
            yield _classifier(classes), indices % len(classes)


def _classifier(classes: np.ndarray) -> Any:
    """Return a stand-in that predicts the class whose index is its input."""
    n = len(classes)

    def respond(method: str, X: np.ndarray) -> np.ndarray:
        return classes[X] if method == "predict" else 0.5 * np.eye(n)[X] + 0.5 / n

    return stand_in(DummyClassifier(), respond, classes)
