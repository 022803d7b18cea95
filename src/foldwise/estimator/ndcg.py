"""The normalised discounted cumulative gain of a ranker, as a mean over queries.

The name of this module is in the fingerprint of stored searches, so it must not move.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class NDCG:
    """A scorer. As in XGBoost and LightGBM, a row's gain is 2 ** relevance - 1.

    A query with no relevant row scores 1. Tied rows share their ranks, so that a model gains
    nothing from the order of the table.
    """

    #: The number of top-ranked rows that count in each query. None counts all.
    k: int | None = None

    @classmethod
    def named(cls, scoring: Any) -> "NDCG | None":
        """Return the scorer that "ndcg" or "ndcg@10" stands for; None for anything else."""
        match = isinstance(scoring, str) and re.fullmatch(r"ndcg(?:@([1-9]\d*))?", scoring)
        return cls(int(match[1]) if match[1] else None) if match else None

    def __call__(
        self, model: Any, X: Any, y: Any, qid: Any = None, sample_weight: Any = None
    ) -> float:
        if qid is None:
            raise ValueError("ndcg needs a ranker, and the query of each row: pass qid=.")
        queries, gains = pd.factorize(np.asarray(qid))[0], 2 ** np.ravel(y).astype(float) - 1
        predictions = np.ravel(model.predict(X))
        if np.isnan(predictions).any():
            # Sorting would leave such rows in the table's order, which may be the ideal one.
            raise ValueError("The ranker predicted NaN, so its rows cannot be ranked.")
        reached = self._by_query(queries, gains, predictions)
        ideal = self._by_query(queries, gains, gains)
        scores = np.divide(reached, ideal, out=np.ones(len(ideal)), where=ideal > 0)
        if sample_weight is None:
            return float(scores.mean())
        weights = np.bincount(queries, np.asarray(sample_weight)) / np.bincount(queries)
        return float(np.average(scores, weights=weights))

    def _by_query(self, queries: np.ndarray, gains: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return each query's discounted gain, with its rows in descending order of score."""
        order = np.lexsort((-scores, queries))
        queries, gains, scores = queries[order], gains[order], scores[order]
        places = np.arange(len(queries)) - np.searchsorted(queries, queries)
        discounts = (places < (self.k or len(places))) / np.log2(places + 2)
        ties = np.cumsum((places == 0) | (scores != np.roll(scores, 1))) - 1
        shared = (np.bincount(ties, discounts) / np.bincount(ties))[ties]
        return np.bincount(queries, gains * shared)
