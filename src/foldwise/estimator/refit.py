"""Fit a candidate on all the rows."""

from typing import Any

import numpy as np

from foldwise.estimator import routing
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.folds import take, take_params
from foldwise.estimator.pipelines import build, fit_prefix, last_step
from foldwise.estimator.scoring import routing_enabled
from foldwise.models import adapter_for
from foldwise.search.interrupts import check_interrupts


def refit(evaluator: FoldEvaluator, params: dict[str, Any]) -> Any:
    model = build(evaluator.estimator, params)
    X, y, keywords = evaluator.X, evaluator.y, routing.for_model(model, evaluator.params.fit)
    last = last_step(model)[1]
    if evaluator.patience:
        keywords = adapter_for(last).keywords_without_stopping(keywords)
    if (queries := evaluator.queries) is not None:
        rows = queries.in_order(np.arange(len(queries.numbers)))
        X, y, keywords = take(X, rows), take(y, rows), take_params(keywords, rows, len(rows))
        prefix = "" if routing_enabled() else fit_prefix(model)
        own = queries.keywords(
            last, rows, {"sample_weight": keywords.get(f"{prefix}sample_weight")}
        )
        keywords |= {prefix + name: value for name, value in own.items()}
        if routing_enabled() and own:
            last.set_fit_request(**dict.fromkeys(own, True))
    model.fit(X, *(() if y is None else (y,)), **keywords)
    check_interrupts()
    return model
