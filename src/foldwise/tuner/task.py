"""The unit of work, and what may be given back for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.history import History, Outcome


@dataclass(frozen=True)
class Task:
    """Score `params` on fold number `fold`."""

    id: int
    params: dict[str, Any]
    fold: int
    #: The params of smaller ensembles to score from the same fit. Only `SearchCV` gets any.
    smaller: tuple[dict[str, Any], ...] = ()


def as_scores(result: Any, metric: str | None) -> dict[str, float]:
    """Named scores from a number, or from a dict of numbers."""
    named = result if isinstance(result, Mapping) else {metric or "score": result}
    scores = {}
    for name, value in named.items():
        try:
            if isinstance(value, str | bytes) or value is None:
                raise TypeError
            scores[str(name)] = float(value.item() if isinstance(value, np.ndarray) else value)
        except (TypeError, ValueError):
            raise TypeError(
                f"A score must be a number, or a dict of numbers; got {result!r}."
            ) from None
    return scores


def judge(history: History, outcomes: list[Outcome], any_metric: bool) -> None:
    """Settle which score steers, and turn one that is not finite into a failure."""
    for outcome in outcomes:
        if outcome.error is not None:
            continue
        names = list(outcome.scores)
        if history.metric is None and not (len(names) == 1 or (names and any_metric)):
            raise ValueError(f"The scores are {names}. Say which one steers, with metric=.")
        metric = checks.one_of("metric", history.metric or names[0], names)
        if math.isfinite(score := outcome.scores[metric]):
            history.metric = metric
        else:
            outcome.error = f"The score is {score}"
