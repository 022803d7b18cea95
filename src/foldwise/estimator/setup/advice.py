"""What the summary says of a search's set-up: the metric's name, and what may be a mistake."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from foldwise.estimator.pipeline.steps import last_step
from foldwise.estimator.scoring.outputs import offset_keyword
from foldwise.estimator.setup.levels import ModelLevels
from foldwise.estimator.setup.undefined_metric import mixins_metric
from foldwise.models import adapter_for

#: A class is rare if it has less than this part of an even share of the rows.
_RARE = 0.25
_NAMES_OF_LOSS = ("loss", "objective", "loss_function")


def advice_on(levels: ModelLevels) -> dict[str, Any]:
    """Return the metric's name and the hints, for the problem's provenance."""
    metric, e = _metric_name(levels), levels.evaluator
    hints = _on_rare_classes(levels) if metric == "accuracy" else []
    hints += _on_quantiles(levels) if metric == "r2" else []
    hints += _on_lost_short_cuts(levels)
    if offset := offset_keyword(e.estimator, e.params.fit):
        hints.append(
            f"The scores include each row's offset. Predict with it: predict(X, {offset}=...)."
        )
    return {name: fact for name, fact in {"metric": metric, "hints": hints}.items() if fact}


def _last_steps(levels: ModelLevels) -> list[tuple[str, Any]]:
    return [last_step(model) for model in levels.samples.models]


def _metric_name(levels: ModelLevels) -> str | None:
    scoring, metric = levels.evaluator.scoring, levels.evaluator.goal.metric
    if metric not in (None, "score"):
        return scoring.builtin_name(metric or "") or metric
    if not scoring.by_estimator:
        return scoring.name_of_function()
    names = set()
    for model in levels.samples.models:
        last = last_step(model)[1]
        names.add(adapter_for(last).own_metric(last) or mixins_metric(model))
    return names.pop() if len(names) == 1 else None


def _on_rare_classes(levels: ModelLevels) -> list[str]:
    e = levels.evaluator
    if not (is_classifier(e.estimator) and e.goal.is_plain and np.ndim(e.y) == 1):
        return []
    shares = pd.Series(np.asarray(e.y)).value_counts(normalize=True)
    if shares.min() * len(shares) >= _RARE:
        return []
    better = "average_precision" if len(shares) == 2 else "balanced_accuracy"
    return [
        f"The rarest class has {100 * shares.min():.2g}% of the rows, so accuracy hardly sees it. "
        f'Try scoring="{better}" or "neg_log_loss".'
    ]


def _on_quantiles(levels: ModelLevels) -> list[str]:
    for _, model in _last_steps(levels):
        params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
        words = [type(model).__name__, *(params.get(name) for name in _NAMES_OF_LOSS)]
        if any(isinstance(word, str) and "quantile" in word.lower() for word in words):
            return [
                "The model predicts a quantile, and r2 rewards the mean. Try scoring="
                "make_scorer(mean_pinball_loss, alpha=..., greater_is_better=False)."
            ]
    return []


def _on_lost_short_cuts(levels: ModelLevels) -> list[str]:
    """Return a hint if the number of trees is searched, and each number will need its own fit."""
    cost = "so each number of trees cost a fit of its own"
    for prefix, model in _last_steps(levels):
        adapter = adapter_for(model)
        names = (kind.__name__ for kind in type(model).__mro__)
        base = next((name for name in names if name in adapter.sharing), None)
        if base is None or prefix + adapter.size_name(model) not in levels.space.names:
            continue
        if not adapter.is_own(model):
            return [
                f"{type(model).__name__} is a subclass, {cost}, and the search had no prior. For a "
                f"faster search, use {base} itself, with your changes in a pipeline."
            ]
        if levels.evaluator.scoring.custom and not levels.evaluator.patience:
            return [
                f"scoring is a function of the model, {cost}. For a faster search, give "
                "make_scorer a function of the labels and the predictions."
            ]
    return []
