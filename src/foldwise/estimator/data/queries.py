"""Read the query of each of a ranker's rows, and pass each fold's queries on to the model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise.estimator.data.folds import n_rows
from foldwise.estimator.pipeline.steps import last_step
from foldwise.models import adapter_for


@dataclass
class Queries:
    #: For each row, the number of its query.
    numbers: np.ndarray
    #: Whether the model itself reads the queries from the column `qid` of X.
    are_in_column: bool
    #: What the user gave as `groups`, which a splitter keeps whole. It may join several queries.
    groups: Any

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows sorted by query, as a ranker needs them."""
        return rows[np.argsort(self.numbers[rows], kind="stable")]

    def keywords(self, model: Any, rows: np.ndarray, weights: Any) -> dict[str, Any]:
        """Return the query keywords for a last step's `fit` on sorted rows with these weights."""
        if not is_ranker(model):
            return {}
        keywords = adapter_for(model).query_keywords(self.numbers[rows], weights)
        return {n: value for n, value in keywords.items() if n != "qid" or not self.are_in_column}

    def for_splitter(self, cv: Any, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the splitter and its keywords. A number of folds becomes a `GroupKFold`."""
        if cv is None or isinstance(cv, Integral):
            cv = GroupKFold(cv or 5)
        if self.groups is not None:
            return cv, params | {"groups": self.groups}
        takes_groups = get_routing_for_object(cv).consumes("split", ["groups"])
        return cv, params | {"groups": self.numbers} if takes_groups else params


def is_ranker(model: Any) -> bool:
    last = last_step(model)[1]
    return adapter_for(last).is_ranker(last)


def _reads_column(model: Any, X: Any) -> bool:
    is_xgboost = adapter_for(last_step(model)[1]).library == "xgboost"
    return is_xgboost and isinstance(X, pd.DataFrame) and "qid" in X.columns


def default_scoring(estimator: Any, X: Any = None) -> str | None:
    """Return "ndcg" for a ranker, unless a column `qid` lets its own `score` work; else None."""
    return "ndcg" if is_ranker(estimator) and not _reads_column(estimator, X) else None


def queries_of(
    models: Iterable[Any],
    X: Any,
    params: dict[str, Any],
    requested: Callable[[list[str]], Any],
    is_required: bool = True,
) -> tuple[Queries | None, dict[str, Any]]:
    """Return the queries (None without a ranker), and the other keywords with weights by row."""
    if not (rankers := list(filter(is_ranker, models))):
        return None, params
    names = [name for name in params if name.rpartition("__")[2] in ("qid", "group", "groups")]
    given = {name.rpartition("__")[2]: params[name] for name in names if params[name] is not None}
    in_column = _reads_column(rankers[0], X) and not given.keys() & {"qid", "group"}
    if in_column:
        numbers = pd.factorize(X["qid"], sort=True)[0]
    elif given:
        numbers = _numbers(given, n_rows(X) or 0)
    elif is_required:
        raise ValueError(
            "A ranker needs to know its queries. Pass qid=, a label for each row; or group=, the "
            "number of rows in each query, in their order."
        )
    else:
        return None, params

    # A scorer may have asked for one of these itself.
    asked_for = requested(names)
    others = {n: value for n, value in params.items() if n not in names or n in asked_for}
    for name in (name for name in others if name.endswith("sample_weight")):
        if n_rows(others[name]) == numbers.max() + 1 < len(numbers):
            others[name] = np.asarray(others[name])[numbers]
    return Queries(numbers, in_column, given.get("groups")), others


def _numbers(given: dict[str, Any], total: int) -> np.ndarray:
    """Number the queries by first appearance, so that rows already grouped keep their order."""
    name = next(name for name in ("qid", "group", "groups") if name in given)
    values = np.ravel(given[name])
    if name == "group":
        if values.dtype.kind not in "iuf" or values.sum() != total or (values < 0).any():
            raise ValueError(
                f"group must hold the number of rows in each query, and add up to {total}. For a "
                "label on each row, use qid=."
            )
        values = np.repeat(np.arange(len(values)), values.astype(int))
    if len(values) != total or pd.isna(values).any():
        raise ValueError(
            f"{name} must hold a query's label for each of the {total} rows, with none missing. "
            "For the sizes of the queries, use group=."
        )
    return pd.factorize(values)[0]
